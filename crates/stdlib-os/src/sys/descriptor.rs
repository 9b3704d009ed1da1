//! The calls on descriptors that take a buffer or a variable argument, and so cannot be declared safe as they stand.

use super::{Status, SysResult, Text, c, embedded, filled};

/// A descriptor that children do not inherit.
pub fn open(directory: i32, path: Text, flags: i32, mode: u32) -> SysResult<i32> {
    // SAFETY: the path is a C string.
    let opened = unsafe { libc::openat(directory, path.as_pointer(), flags | libc::O_CLOEXEC, mode) }.check();
    opened.or_else(|refusal| embedded::find(path, refusal)?.open(flags))
}

pub fn stat_at(directory: i32, path: Text, flags: i32) -> SysResult<libc::stat> {
    filled(|stat| c::fstatat(directory, path, stat, flags)).or_else(|refusal| embedded::find(path, refusal)?.status())
}

pub fn stat(fd: i32) -> SysResult<libc::stat> {
    filled(|result| c::fstat(fd, result))
}

/// Reads up to `count` bytes into the spare capacity of `buffer`, which need not be initialised.
pub fn read_more(fd: i32, buffer: &mut Vec<u8>, count: usize) -> SysResult<usize> {
    let spare = &mut buffer.spare_capacity_mut()[..count];
    // SAFETY: the pointer and the length are those of a slice, and the call initialises as many bytes as it reports.
    unsafe {
        let count = libc::read(fd, spare.as_mut_ptr().cast(), spare.len()).check()?;
        buffer.set_len(buffer.len() + count);
        Ok(count)
    }
}

pub fn write(fd: i32, data: &[u8]) -> SysResult<usize> {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::write(fd, data.as_ptr().cast(), data.len()) }.check()
}

/// Reads at `offset`, or at the file's position if that is -1.
pub fn read_at(fd: i32, buffer: &mut [u8], offset: i64, flags: i32) -> SysResult<usize> {
    let part = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: the one part is a slice.
    unsafe { libc::preadv2(fd, &part, 1, offset, flags) }.check()
}

/// Writes at `offset`, or at the file's position if that is -1.
pub fn write_at(fd: i32, data: &[u8], offset: i64, flags: i32) -> SysResult<usize> {
    let part = libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
    // SAFETY: the one part is a slice, which is only read.
    unsafe { libc::pwritev2(fd, &part, 1, offset, flags) }.check()
}

/// `fcntl`, for the commands below, whose argument is a number.
fn control(fd: i32, command: i32, argument: i32) -> SysResult<i32> {
    // SAFETY: none of these commands takes the argument for an address.
    unsafe { libc::fcntl(fd, command, argument) }.check()
}

fn set_flag(fd: i32, (get, set): (i32, i32), flag: i32, on: bool) -> SysResult<()> {
    let old = control(fd, get, 0)?;
    let new = if on { old | flag } else { old & !flag };
    if new == old { Ok(()) } else { control(fd, set, new).map(drop) }
}

/// A copy that children do not inherit.
pub fn duplicate(fd: i32) -> SysResult<i32> {
    control(fd, libc::F_DUPFD_CLOEXEC, 0)
}

pub fn is_inheritable(fd: i32) -> SysResult<bool> {
    Ok(control(fd, libc::F_GETFD, 0)? & libc::FD_CLOEXEC == 0)
}

pub fn set_inheritable(fd: i32, inheritable: bool) -> SysResult<()> {
    set_flag(fd, (libc::F_GETFD, libc::F_SETFD), libc::FD_CLOEXEC, !inheritable)
}

pub fn is_blocking(fd: i32) -> SysResult<bool> {
    Ok(control(fd, libc::F_GETFL, 0)? & libc::O_NONBLOCK == 0)
}

pub fn set_blocking(fd: i32, blocking: bool) -> SysResult<()> {
    set_flag(fd, (libc::F_GETFL, libc::F_SETFL), libc::O_NONBLOCK, !blocking)
}

/// Closes whatever is open in `first..=last`. It allocates nothing, so a forked child may call it.
pub fn close_range(first: i32, last: i32) {
    // SAFETY: the arguments are numbers.
    if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } != 0 {
        let highest = c::sysconf(libc::_SC_OPEN_MAX).min(last.into()) as i32;
        (first..=highest).for_each(|fd| _ = c::close(fd));
    }
}

pub fn window_size(fd: i32) -> SysResult<libc::winsize> {
    // SAFETY: this request fills in a `winsize`.
    filled(|size: &mut libc::winsize| unsafe { libc::ioctl(fd, libc::TIOCGWINSZ, std::ptr::from_mut(size)) })
}

pub fn set_window_size(fd: i32, size: &libc::winsize) -> SysResult<i32> {
    // SAFETY: this request reads a `winsize`.
    unsafe { libc::ioctl(fd, libc::TIOCSWINSZ, std::ptr::from_ref(size)) }.check()
}

/// Waits for events, for ever if `milliseconds` is negative.
pub fn poll(fds: &mut [libc::pollfd], milliseconds: i32) -> SysResult<i32> {
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, milliseconds) }.check()
}
