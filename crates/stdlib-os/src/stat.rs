//! `_stat`: reading a file's mode. The `stat` module has these in Python too, and takes ours for their speed.

use keelback_core::native::{FromArg, Parameter};
use keelback_core::prelude::*;

use crate::sys::{constants, define_all};

struct Mode(u32);

impl FromArg<'_> for Mode {
    fn from_arg(vm: &Vm, value: &Value, _: Parameter) -> PyResult<Self> {
        match vm.to_saturated(value)? {
            ..0 => Err(vm.overflow_error("can't convert negative value to unsigned int")),
            mode => mode.try_into().map(Self).map_err(|_| vm.overflow_error("mode out of range")),
        }
    }
}

const KINDS: [(u32, char); 7] = [
    (libc::S_IFREG, '-'),
    (libc::S_IFDIR, 'd'),
    (libc::S_IFLNK, 'l'),
    (libc::S_IFBLK, 'b'),
    (libc::S_IFCHR, 'c'),
    (libc::S_IFIFO, 'p'),
    (libc::S_IFSOCK, 's'),
];

/// The flags of other systems' files, which Linux lacks.
const FOREIGN_FLAGS: &[(&str, i64)] = &[
    ("S_IFDOOR", 0),
    ("S_IFPORT", 0),
    ("S_IFWHT", 0),
    ("UF_SETTABLE", 0xffff),
    ("UF_NODUMP", 1),
    ("UF_IMMUTABLE", 2),
    ("UF_APPEND", 4),
    ("UF_OPAQUE", 8),
    ("UF_NOUNLINK", 0x10),
    ("UF_COMPRESSED", 0x20),
    ("UF_TRACKED", 0x40),
    ("UF_DATAVAULT", 0x80),
    ("UF_HIDDEN", 0x8000),
    ("SF_SETTABLE", 0xffff_0000),
    ("SF_ARCHIVED", 0x1_0000),
    ("SF_IMMUTABLE", 0x2_0000),
    ("SF_APPEND", 0x4_0000),
    ("SF_NOUNLINK", 0x10_0000),
    ("SF_SNAPSHOT", 0x20_0000),
    ("SF_FIRMLINK", 0x80_0000),
    ("SF_DATALESS", 0x4000_0000),
];

/// The parts of a file's mode. The `stat` module is built on this.
#[module("_stat")]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            S_IFDIR S_IFCHR S_IFBLK S_IFREG S_IFIFO S_IFLNK S_IFSOCK S_ISUID S_ISGID S_ISVTX S_IREAD S_IWRITE S_IEXEC
            S_IRWXU S_IRUSR S_IWUSR S_IXUSR S_IRWXG S_IRGRP S_IWGRP S_IXGRP S_IRWXO S_IROTH S_IWOTH S_IXOTH
        );
        dict.define(vm, "S_ENFMT", libc::S_ISGID);
        define_all(vm, dict, FOREIGN_FLAGS);
        let fields = "MODE INO DEV NLINK UID GID SIZE ATIME MTIME CTIME".split(' ');
        fields.enumerate().for_each(|(index, name)| dict.define(vm, &format!("ST_{name}"), index));
        Ok(())
    }

    /// Return the part of a mode that says what kind of file it is.
    #[function(name = "S_IFMT")]
    fn kind(mode: Mode) -> u32 {
        mode.0 & libc::S_IFMT
    }

    /// Return the part of a mode that `chmod` can set.
    #[function(name = "S_IMODE")]
    fn permissions(mode: Mode) -> u32 {
        mode.0 & 0o7777
    }

    /// Tell whether the mode is a directory's.
    #[function(name = "S_ISDIR")]
    fn is_directory(mode: Mode) -> bool {
        kind(mode) == libc::S_IFDIR
    }

    /// Tell whether the mode is a regular file's.
    #[function(name = "S_ISREG")]
    fn is_regular(mode: Mode) -> bool {
        kind(mode) == libc::S_IFREG
    }

    /// Tell whether the mode is a symbolic link's.
    #[function(name = "S_ISLNK")]
    fn is_link(mode: Mode) -> bool {
        kind(mode) == libc::S_IFLNK
    }

    /// Tell whether the mode is a character device's.
    #[function(name = "S_ISCHR")]
    fn is_character_device(mode: Mode) -> bool {
        kind(mode) == libc::S_IFCHR
    }

    /// Tell whether the mode is a block device's.
    #[function(name = "S_ISBLK")]
    fn is_block_device(mode: Mode) -> bool {
        kind(mode) == libc::S_IFBLK
    }

    /// Tell whether the mode is a pipe's.
    #[function(name = "S_ISFIFO")]
    fn is_pipe(mode: Mode) -> bool {
        kind(mode) == libc::S_IFIFO
    }

    /// Tell whether the mode is a socket's.
    #[function(name = "S_ISSOCK")]
    fn is_socket(mode: Mode) -> bool {
        kind(mode) == libc::S_IFSOCK
    }

    /// Return False: Linux has no files of this kind.
    #[function(name = "S_ISDOOR")]
    #[function(name = "S_ISPORT")]
    #[function(name = "S_ISWHT")]
    fn is_foreign(_mode: Mode) -> bool {
        false
    }

    /// Write a mode as `ls` does, like '-rwxr-xr-x'.
    #[function]
    fn filemode(mode: Mode) -> String {
        let Mode(bits) = mode;
        let mut text =
            String::from(KINDS.iter().find(|&&(kind, _)| kind == bits & libc::S_IFMT).map_or('?', |kind| kind.1));
        for (shift, special, marks) in
            [(6, libc::S_ISUID, ['S', 's']), (3, libc::S_ISGID, ['S', 's']), (0, libc::S_ISVTX, ['T', 't'])]
        {
            let has = |bit: u32| usize::from(bits >> shift & bit != 0);
            let executes = if bits & special == 0 { ['-', 'x'] } else { marks };
            text.extend([['-', 'r'][has(4)], ['-', 'w'][has(2)], executes[has(1)]]);
        }
        text
    }
}
