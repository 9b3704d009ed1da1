//! Open files, pipes and terminals.

use keelback_builtins::struct_sequence;
use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{DirFd, Fileno, Path, audit, fill, flag, zeros};
use crate::locale::locale_encoding;
use crate::signals;
use crate::sys::{self, Errno, Status, SysResult, Text, c, descriptor};

struct_sequence! {
    /// The size of a terminal's window, in characters.
    pub struct TerminalSize = "os.terminal_size" { columns, lines }
}

/// Where vectored calls take the file's own position.
const CURRENT_POSITION: i64 = -1;

fn length(vm: &Vm, count: isize) -> PyResult<usize> {
    usize::try_from(count).map_err(|_| Errno(libc::EINVAL).raise(vm))
}

fn position(vm: &Vm, offset: i64) -> PyResult<i64> {
    length(vm, offset as isize).map(|_| offset)
}

fn read_bytes(vm: &Vm, fd: i32, count: usize) -> PyResult<Vec<u8>> {
    let mut data = Vec::new();
    data.make_exact_room(vm, count)?;
    sys::blocking(vm, || descriptor::read_more(fd, &mut data, count)).map(|_| data)
}

fn sequence(vm: &Vm, buffers: &Value, function: &str) -> PyResult<Vec<Value>> {
    if vm.is_sequence(buffers) {
        vm.collect(buffers)
    } else {
        Err(vm.type_error(format!("{function}() arg 2 must be a sequence")))
    }
}

/// Spreads `data` over the buffers, in order.
pub fn scatter(buffers: &[WritableBuffer], data: &[u8]) -> usize {
    buffers.iter().fold(0, |done, buffer| done + fill(buffer, &data[done..]))
}

/// The bytes of all the buffers, as one.
pub fn gather(vm: &Vm, buffers: &[Value]) -> PyResult<Vec<u8>> {
    buffers.iter().try_fold(Vec::new(), |mut all, buffer| {
        let data = Data::of(vm, buffer)?;
        all.make_room(vm, data.len())?;
        all.extend_from_slice(&data);
        Ok(all)
    })
}

fn read_into_each(vm: &Vm, fd: i32, buffers: &[Value], offset: i64, flags: i32) -> PyResult<usize> {
    let buffers = buffers.iter().map(|buffer| WritableBuffer::new(vm, buffer)).collect::<PyResult<Vec<_>>>()?;
    let mut data = zeros(vm, buffers.iter().fold(0, |total: usize, buffer| total.saturating_add(buffer.len())))?;
    let count = sys::blocking(vm, || descriptor::read_at(fd, &mut data, offset, flags))?;
    Ok(scatter(&buffers, &data[..count]))
}

/// A terminal's two ends, which children do not inherit.
pub fn open_terminal() -> SysResult<(i32, i32)> {
    let (mut master, mut slave) = (0, 0);
    c::openpty(&mut master, &mut slave, None, None, None).check()?;
    [master, slave].into_iter().try_for_each(|fd| descriptor::set_inheritable(fd, false)).map(|()| (master, slave))
}

fn name_or_error(vm: &Vm, name: Option<Text>) -> PyResult {
    Ok(name.ok_or_else(|| Errno::last().raise(vm))?.into_value(vm))
}

#[functions("posix")]
pub mod functions {
    /// Open a file, and return a descriptor that children do not inherit. `mode` is for a file that this creates.
    #[function("path, flags, mode=511, *, dir_fd=None")]
    fn open(vm: &Vm, path: Path, flags: i32, mode: i32, dir_fd: DirFd) -> PyResult<i32> {
        audit!(vm, "open", &path.value, (), flags | libc::O_CLOEXEC)?;
        path.call(vm, |name| descriptor::open(dir_fd.0, name, flags, mode as u32))
    }

    /// Close a descriptor.
    #[function("fd")]
    fn close(vm: &Vm, fd: i32) -> PyResult<()> {
        sys::unlocked(vm, || c::close(fd)).done(vm)
    }

    /// Close the descriptors from `fd_low` up to, but not including, `fd_high`. Errors are ignored.
    #[function]
    fn closerange(vm: &Vm, fd_low: i32, fd_high: i32) {
        vm.blocking(|| descriptor::close_range(fd_low.max(0), fd_high.saturating_sub(1)));
    }

    /// Return a copy of a descriptor, which children do not inherit.
    #[function]
    fn dup(vm: &Vm, fd: i32) -> PyResult<i32> {
        descriptor::duplicate(fd).or_raise(vm)
    }

    /// Make `fd2` a copy of `fd`, closing it first if it is open. Return `fd2`.
    #[function("fd, fd2, inheritable=True")]
    fn dup2(vm: &Vm, fd: i32, fd2: i32, inheritable: bool) -> PyResult<i32> {
        sys::unlocked(vm, || if inheritable { c::dup2(fd, fd2) } else { c::dup3(fd, fd2, libc::O_CLOEXEC) })
            .or_raise(vm)
    }

    /// Read at most `length` bytes. At the end of the file there are none.
    #[function]
    fn read(vm: &Vm, fd: i32, length: isize) -> PyResult<Vec<u8>> {
        read_bytes(vm, fd, super::length(vm, length)?)
    }

    /// Read into a writable buffer, and return the number of bytes.
    #[function]
    fn readinto(vm: &Vm, fd: i32, buffer: WritableBuffer) -> PyResult<usize> {
        Ok(fill(&buffer, &read_bytes(vm, fd, buffer.len())?))
    }

    /// Read into a sequence of writable buffers, and return the number of bytes.
    #[function]
    fn readv(vm: &Vm, fd: i32, buffers: &Value) -> PyResult<usize> {
        read_into_each(vm, fd, &sequence(vm, buffers, "readv")?, CURRENT_POSITION, 0)
    }

    /// Like `read`, at an offset. The file's position does not move.
    #[function]
    fn pread(vm: &Vm, fd: i32, length: isize, offset: i64) -> PyResult<Vec<u8>> {
        let (mut data, offset) = (zeros(vm, super::length(vm, length)?)?, position(vm, offset)?);
        let count = sys::blocking(vm, || descriptor::read_at(fd, &mut data, offset, 0))?;
        data.truncate(count);
        Ok(data)
    }

    /// Like `readv`, at an offset. The file's position does not move.
    #[function("fd, buffers, offset, flags=0, /")]
    fn preadv(vm: &Vm, fd: i32, buffers: &Value, offset: i64, flags: i32) -> PyResult<usize> {
        read_into_each(vm, fd, &sequence(vm, buffers, "preadv2")?, offset, flags)
    }

    /// Write bytes, and return how many were taken.
    #[function]
    fn write(vm: &Vm, fd: i32, data: Data) -> PyResult<usize> {
        let data = &*data;
        // A signal cuts a write short without failing it.
        sys::blocking(vm, || descriptor::write(fd, data)).and_then(|count| signals(vm).map(|()| count))
    }

    /// Write a sequence of buffers, and return how many bytes were taken.
    #[function]
    fn writev(vm: &Vm, fd: i32, buffers: &Value) -> PyResult<usize> {
        write(vm, fd, Data::Borrowed(&gather(vm, &sequence(vm, buffers, "writev")?)?))
    }

    /// Like `write`, at an offset. The file's position does not move.
    #[function]
    fn pwrite(vm: &Vm, fd: i32, buffer: Data, offset: i64) -> PyResult<usize> {
        let (data, offset) = (&*buffer, position(vm, offset)?);
        sys::blocking(vm, || descriptor::write_at(fd, data, offset, 0))
    }

    /// Like `writev`, at an offset. The file's position does not move.
    #[function("fd, buffers, offset, flags=0, /")]
    fn pwritev(vm: &Vm, fd: i32, buffers: &Value, offset: i64, flags: i32) -> PyResult<usize> {
        let data = gather(vm, &sequence(vm, buffers, "pwritev")?)?;
        sys::blocking(vm, || descriptor::write_at(fd, &data, offset, flags))
    }

    /// Copy up to `count` bytes between descriptors, from `offset` or with None from the position. Return their number.
    #[function("out_fd, in_fd, offset, count")]
    fn sendfile(vm: &Vm, out_fd: i32, in_fd: i32, offset: &Value, count: isize) -> PyResult<usize> {
        let mut offset = offset.some().map(|offset| vm.to_i64(offset, "long")).transpose()?;
        sys::blocking(vm, || c::sendfile(out_fd, in_fd, offset.as_mut(), count as usize))
    }

    /// Move up to `count` bytes between two descriptors, of which one is a pipe. Return their number.
    #[function("src, dst, count, offset_src=None, offset_dst=None, flags=0")]
    fn splice(
        vm: &Vm,
        src: i32,
        dst: i32,
        count: isize,
        mut from: Option<i64>,
        mut to: Option<i64>,
        flags: i32,
    ) -> PyResult<usize> {
        let count = usize::try_from(count).map_err(|_| vm.value_error("negative value not allowed"))?;
        sys::blocking(vm, || c::splice(src, from.as_mut(), dst, to.as_mut(), count, flags as u32))
    }

    /// Move to `position`, counted from where `whence` says. Return the offset from the start.
    #[function]
    fn lseek(vm: &Vm, fd: i32, position: i64, whence: i32) -> PyResult<i64> {
        sys::blocking(vm, || c::lseek(fd, position, whence))
    }

    /// Cut or extend an open file to `length` bytes.
    #[function]
    fn ftruncate(vm: &Vm, fd: i32, length: i64) -> PyResult<()> {
        audit!(vm, "os.truncate", fd, length)?;
        sys::blocking(vm, || c::ftruncate(fd, length)).map(drop)
    }

    /// Write an open file to disk.
    #[function("fd")]
    fn fsync(vm: &Vm, fd: Fileno) -> PyResult<()> {
        sys::blocking(vm, || c::fsync(fd.0)).map(drop)
    }

    /// Like `fsync`, without the metadata that reading does not need.
    #[function("fd")]
    fn fdatasync(vm: &Vm, fd: Fileno) -> PyResult<()> {
        sys::blocking(vm, || c::fdatasync(fd.0)).map(drop)
    }

    /// Lock, test or unlock `length` bytes from the file's position on.
    #[function]
    fn lockf(vm: &Vm, fd: i32, command: i32, length: i64) -> PyResult<()> {
        audit!(vm, "os.lockf", fd, command, length)?;
        sys::blocking(vm, || c::lockf(fd, command, length)).map(drop)
    }

    /// Reserve disk space for part of a file.
    #[function]
    fn posix_fallocate(vm: &Vm, fd: i32, offset: i64, length: i64) -> PyResult<()> {
        sys::blocking(vm, || Errno::returned(c::posix_fallocate(fd, offset, length)))
    }

    /// Tell the kernel how part of a file will be used.
    #[function]
    fn posix_fadvise(vm: &Vm, fd: i32, offset: i64, length: i64, advice: i32) -> PyResult<()> {
        sys::blocking(vm, || Errno::returned(c::posix_fadvise(fd, offset, length, advice)))
    }

    /// Make a pipe that children do not inherit, and return its reading and its writing end.
    #[function]
    fn pipe(vm: &Vm) -> PyResult<(i32, i32)> {
        pipe2(vm, libc::O_CLOEXEC)
    }

    /// Like `pipe`, with a choice of O_NONBLOCK and O_CLOEXEC.
    #[function]
    fn pipe2(vm: &Vm, flags: i32) -> PyResult<(i32, i32)> {
        let mut ends = [0; 2];
        c::pipe2(&mut ends, flags).done(vm).map(|()| ends.into())
    }

    /// Tell whether children inherit a descriptor.
    #[function]
    fn get_inheritable(vm: &Vm, fd: i32) -> PyResult<bool> {
        descriptor::is_inheritable(fd).or_raise(vm)
    }

    /// Say whether children inherit a descriptor.
    #[function]
    fn set_inheritable(vm: &Vm, fd: i32, inheritable: i32) -> PyResult<()> {
        descriptor::set_inheritable(fd, inheritable != 0).or_raise(vm)
    }

    /// Tell whether calls on a descriptor wait until they can be done.
    #[function]
    fn get_blocking(vm: &Vm, fd: i32) -> PyResult<bool> {
        descriptor::is_blocking(fd).or_raise(vm)
    }

    /// Say whether calls on a descriptor wait until they can be done.
    #[function]
    fn set_blocking(vm: &Vm, fd: i32, blocking: bool) -> PyResult<()> {
        descriptor::set_blocking(fd, blocking).or_raise(vm)
    }

    /// Tell whether a descriptor is a terminal.
    #[function]
    fn isatty(fd: i32) -> bool {
        c::isatty(fd) == 1
    }

    /// Return the encoding of a terminal, or None for any other descriptor.
    #[function("fd")]
    fn device_encoding(vm: &Vm, fd: i32) -> PyResult<Option<String>> {
        let is_utf8 = flag(vm, name!(vm, "utf8_mode"))?;
        Ok(isatty(fd).then(|| if is_utf8 { "utf-8".into() } else { locale_encoding() }))
    }

    /// Return the size of a terminal's window: by default, that of standard output.
    #[function]
    fn get_terminal_size(vm: &Vm, fd: Option<i32>) -> PyResult {
        let size = descriptor::window_size(fd.unwrap_or(libc::STDOUT_FILENO)).or_raise(vm)?;
        Ok(TerminalSize::make(vm, [size.ws_col, size.ws_row].map(|number| number.into_value(vm))))
    }

    /// Return False. Only a C extension could install a hook that runs while the prompt waits.
    #[function]
    fn _is_inputhook_installed() -> bool {
        false
    }

    /// Return the path of a terminal.
    #[function]
    fn ttyname(vm: &Vm, fd: i32) -> PyResult {
        name_or_error(vm, c::ttyname(fd))
    }

    /// Return the path of this process's controlling terminal.
    #[function]
    fn ctermid(vm: &Vm) -> PyResult {
        name_or_error(vm, c::ctermid(&mut [0; _]))
    }

    /// Open a pseudo-terminal, and return its master and its slave.
    #[function]
    fn openpty(vm: &Vm) -> PyResult<(i32, i32)> {
        open_terminal().or_raise(vm)
    }

    /// Open the master of a new pseudo-terminal.
    #[function]
    fn posix_openpt(vm: &Vm, oflag: i32) -> PyResult<i32> {
        c::posix_openpt(oflag | libc::O_CLOEXEC).or_os_error(vm)
    }

    /// Give this user access to a pseudo-terminal's slave.
    #[function]
    fn grantpt(vm: &Vm, fd: Fileno) -> PyResult<()> {
        c::grantpt(fd.0).done(vm)
    }

    /// Let a pseudo-terminal's slave be opened.
    #[function]
    fn unlockpt(vm: &Vm, fd: Fileno) -> PyResult<()> {
        c::unlockpt(fd.0).done(vm)
    }

    /// Return the path of a pseudo-terminal's slave.
    #[function]
    fn ptsname(vm: &Vm, fd: Fileno) -> PyResult {
        name_or_error(vm, c::ptsname(fd.0))
    }

    /// Start a session with this terminal as its controlling one and its three standard streams. Close `fd`.
    #[function]
    fn login_tty(vm: &Vm, fd: Fileno) -> PyResult<()> {
        c::login_tty(fd.0).done(vm)
    }

    /// Return the process group in the foreground of a terminal.
    #[function]
    fn tcgetpgrp(vm: &Vm, fd: i32) -> PyResult<i32> {
        c::tcgetpgrp(fd).or_os_error(vm)
    }

    /// Put a process group in the foreground of a terminal.
    #[function]
    fn tcsetpgrp(vm: &Vm, fd: i32, pgid: i32) -> PyResult<()> {
        c::tcsetpgrp(fd, pgid).done(vm)
    }
}
