//! Lets programs read the embedded library through its paths, as if it were a read-only folder.
//!
//! Those paths lead through the executable, so the kernel refuses them with `ENOTDIR`. Only then are they looked up here.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::OnceLock;

use keelback_library::File;

use super::{Errno, Status, SysResult, Text, c, descriptor, filled};

static ROOT: OnceLock<Vec<u8>> = OnceLock::new();

/// Says where the library appears to be. That is the same for every interpreter of the process.
pub fn mount_library(root: &std::path::Path) {
    ROOT.get_or_init(|| root.as_os_str().as_encoded_bytes().to_vec());
}

pub enum Node {
    File(&'static File),
    Folder(Vec<&'static str>),
}

/// What the library has at a path that the kernel refused with `refusal`.
pub fn find(path: Text, refusal: Errno) -> SysResult<Node> {
    let inside = ROOT.get().and_then(|root| path.as_bytes().strip_prefix(&root[..]));
    let inside = inside.filter(|inside| refusal.0 == libc::ENOTDIR && matches!(inside, [] | [b'/', ..]));
    let mut parts = Vec::new();
    for part in str::from_utf8(inside.ok_or(refusal)?).map_err(|_| Errno(libc::ENOENT))?.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop().ok_or(refusal)?,
            _ => parts.push(part),
        }
    }
    let path = parts.join("/");
    let folder =
        || Some(keelback_library::list(&path).collect::<Vec<_>>()).filter(|names| !names.is_empty()).map(Node::Folder);
    keelback_library::file(&path).map(Node::File).or_else(folder).ok_or(Errno(libc::ENOENT))
}

pub fn holds(path: Text) -> bool {
    find(path, Errno(libc::ENOTDIR)).is_ok()
}

impl Node {
    /// A descriptor of a private copy in memory.
    pub fn open(self, flags: i32) -> SysResult<i32> {
        match self {
            _ if flags & libc::O_ACCMODE != libc::O_RDONLY => Err(Errno(libc::EROFS)),
            Self::Folder(_) => Err(Errno(libc::EISDIR)),
            Self::File(_) if flags & libc::O_DIRECTORY != 0 => Err(Errno(libc::ENOTDIR)),
            Self::File(file) => {
                let (fd, contents) =
                    (c::memfd_create(Text::new(c"library"), libc::MFD_CLOEXEC).check()?, file.contents());
                let filled = descriptor::write_at(fd, &contents, 0, 0)
                    .and_then(|count| if count == contents.len() { Ok(fd) } else { Err(Errno(libc::ENOMEM)) });
                filled.inspect_err(|_| _ = c::close(fd))
            }
        }
    }

    pub fn status(self) -> SysResult<libc::stat> {
        let mut status = filled(|status| c::fstatat(libc::AT_FDCWD, Text::new(c"/proc/self/exe"), status, 0))?;
        let mut identity = DefaultHasher::new();
        (status.st_mode, status.st_size) = match self {
            Self::File(file) => {
                file.path().hash(&mut identity);
                (libc::S_IFREG | 0o444, file.size() as i64)
            }
            Self::Folder(names) => {
                names.hash(&mut identity);
                (libc::S_IFDIR | 0o555, 0)
            }
        };
        status.st_ino = identity.finish() >> 1;
        Ok(status)
    }
}
