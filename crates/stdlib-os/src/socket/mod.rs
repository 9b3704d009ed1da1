//! `_socket`: sockets for IPv4, IPv6, Unix and Linux's own addresses.
//!
//! A socket with a timeout is non-blocking underneath, and waits in `poll`.

mod address;
mod constants;
mod linux;
mod names;
mod transfer;

use std::cell::Cell;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use self::address::Address;
use self::names::{HostError, ResolverError};
use crate::arguments::{audit, warn_unclosed};
use crate::clock::{Deadline, Nanoseconds, Rounding};
use crate::signals;
use crate::sys::{self, Errno, Status, SysResult, c, descriptor};

const CLOSED: i32 = -1;
const LONGEST_OPTION: usize = 1024;

/// One end of a connection. The `socket` module's class extends this one.
#[class("_socket.socket", subclassable, methods = [methods, transfer::methods])]
#[derive(Trace)]
pub struct Socket {
    fd: Cell<i32>,
    /// The family, the type and the protocol.
    kind: Cell<[i32; 3]>,
    /// `None` waits for ever.
    timeout: Cell<Option<Nanoseconds>>,
}

#[derive(Default)]
struct DefaultTimeout(Cell<Option<Nanoseconds>>);

fn parse_timeout(vm: &Vm, timeout: &Value) -> PyResult<Option<Nanoseconds>> {
    match timeout.some().map(|timeout| Nanoseconds::from_seconds(vm, timeout, Rounding::AwayFromZero)).transpose()? {
        Some(Nanoseconds(..0)) => Err(vm.value_error("Timeout value out of range")),
        Some(timeout) if timeout.milliseconds() > i32::MAX.into() => {
            Err(vm.overflow_error("timeout doesn't fit into C timeval"))
        }
        timeout => Ok(timeout),
    }
}

/// Gives the option's length.
fn read_option(fd: i32, level: i32, name: i32, buffer: &mut [u8]) -> SysResult<usize> {
    // This one option counts a filter's instructions instead of bytes.
    let is_filter = (level, name) == (libc::SOL_SOCKET, libc::SO_GET_FILTER);
    let unit = if is_filter { size_of::<libc::sock_filter>() } else { 1 };
    let mut length = (buffer.len() / unit) as u32;
    // SAFETY: the pointer and the length are those of a slice.
    unsafe { libc::getsockopt(fd, level, name, buffer.as_mut_ptr().cast(), &mut length) }
        .check()
        .map(|_| length as usize * unit)
}

fn number_option(fd: i32, level: i32, name: i32) -> SysResult<i32> {
    let mut bytes = [0; 4];
    read_option(fd, level, name, &mut bytes).map(|_| i32::from_ne_bytes(bytes))
}

fn close_descriptor(vm: &Vm, fd: i32) -> PyResult<()> {
    match sys::unlocked(vm, || c::close(fd)) {
        Err(Errno(libc::ECONNRESET)) => Ok(()),
        result => result.done(vm),
    }
}

fn timed_out(vm: &Vm) -> Raised {
    vm.raise::<exc::TimeoutError>("timed out")
}

impl Socket {
    fn closed() -> Self {
        Self { fd: CLOSED.into(), kind: Cell::default(), timeout: Cell::default() }
    }

    fn adopt(&self, vm: &Vm, fd: i32, [family, kind, protocol]: [i32; 3]) -> PyResult<()> {
        self.fd.set(fd);
        self.kind.set([family, kind & !(libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC), protocol]);
        let timeout =
            if kind & libc::SOCK_NONBLOCK == 0 { vm.state::<DefaultTimeout>().0.get() } else { Some(Nanoseconds(0)) };
        self.timeout.set(None);
        timeout.map_or(Ok(()), |_| self.set_timeout(vm, timeout))
    }

    fn set_timeout(&self, vm: &Vm, timeout: Option<Nanoseconds>) -> PyResult<()> {
        self.timeout.set(timeout);
        descriptor::set_blocking(self.fd.get(), timeout.is_none()).or_raise(vm)
    }

    fn address(&self, vm: &Vm, address: &Value, function: &str) -> PyResult<Address> {
        let [family, _, protocol] = self.kind.get();
        Address::parse(vm, family, protocol, address, function)
    }

    /// Whether its options are numbers of 64 bits.
    fn has_wide_options(&self) -> bool {
        self.kind.get()[0] == libc::AF_VSOCK
    }

    /// `None` once closed.
    pub fn descriptor(&self) -> Option<i32> {
        Some(self.fd.get()).filter(|&fd| fd != CLOSED)
    }

    /// Whether its operations wait, for a time or for ever.
    pub fn waits(&self) -> bool {
        self.timeout.get() != Some(Nanoseconds(0))
    }

    /// Without a positive timeout, the call itself waits or fails.
    pub fn deadline(&self) -> Deadline {
        Deadline::after(self.timeout.get().filter(|timeout| timeout.0 > 0))
    }

    /// Gives false at the deadline.
    pub fn wait_for(&self, vm: &Vm, events: i16, deadline: Deadline) -> PyResult<bool> {
        let mut watched = [libc::pollfd { fd: self.fd.get(), events, revents: 0 }];
        Ok(sys::blocking(vm, || descriptor::poll(&mut watched, deadline.milliseconds()))? > 0)
    }

    fn when_ready<S: Status>(
        &self,
        vm: &Vm,
        events: i16,
        deadline: Deadline,
        mut call: impl FnMut(i32) -> S + Send,
    ) -> PyResult<S::Success> {
        loop {
            let fd = self.fd.get();
            match sys::attempt(vm, || call(fd))? {
                Err(Errno(libc::EAGAIN)) if deadline.left().is_some() => {}
                result => return result.or_raise(vm),
            }
            if deadline.milliseconds() == 0 || !self.wait_for(vm, events, deadline)? {
                return Err(timed_out(vm));
            }
        }
    }

    /// `None` at the timeout.
    fn connect(vm: &Vm, this: &Ref<Self>, address: &Value, function: &str) -> PyResult<Option<SysResult<()>>> {
        let (peer, fd) = (this.address(vm, address, function)?, this.fd.get());
        audit!(vm, "socket.connect", this, address)?;
        // SAFETY: the pointer and the length are those of an address.
        match sys::unlocked(vm, || unsafe { libc::connect(fd, peer.as_pointer(), peer.len) }) {
            // The kernel goes on connecting in both cases.
            Err(Errno(libc::EINTR | libc::EINPROGRESS)) if this.timeout.get() != Some(Nanoseconds(0)) => signals(vm)?,
            result => return Ok(Some(result.map(drop))),
        }
        let outcome = || number_option(fd, libc::SOL_SOCKET, libc::SO_ERROR).and_then(Errno::returned);
        Ok(this.wait_for(vm, libc::POLLOUT, this.deadline())?.then(outcome))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if self.fd.get() != CLOSED {
            c::close(self.fd.get());
        }
    }
}

#[methods(Socket)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _arguments: Args) -> PyResult<Ref<Socket>> {
        vm.alloc_as(class, Socket::closed())
    }

    #[init("family=-1, type=-1, proto=-1, fileno=None")]
    fn init(vm: &Vm, this: &Ref<Socket>, family: i32, kind: i32, proto: i32, fileno: Option<i32>) -> PyResult<()> {
        audit!(vm, "socket.__new__", this, family, kind, proto)?;
        let Some(fd) = fileno else {
            let or = |given, default| if given == -1 { default } else { given };
            let [family, kind, proto] = [or(family, libc::AF_INET), or(kind, libc::SOCK_STREAM), or(proto, 0)];
            return this.adopt(
                vm,
                c::socket(family, kind | libc::SOCK_CLOEXEC, proto).or_os_error(vm)?,
                [family, kind, proto],
            );
        };
        if fd < 0 {
            return Err(vm.value_error("negative file descriptor"));
        }
        let or_ask = |given, option| {
            number_option(fd, libc::SOL_SOCKET, option).or_raise(vm).map(|real| if given == -1 { real } else { given })
        };
        this.adopt(
            vm,
            fd,
            [or_ask(family, libc::SO_DOMAIN)?, or_ask(kind, libc::SO_TYPE)?, or_ask(proto, libc::SO_PROTOCOL)?],
        )
    }

    /// Give the socket a local address.
    #[method]
    fn bind(vm: &Vm, this: &Ref<Socket>, address: &Value) -> PyResult<()> {
        let (local, fd) = (this.address(vm, address, "bind")?, this.fd.get());
        audit!(vm, "socket.bind", this, address)?;
        // SAFETY: the pointer and the length are those of an address.
        sys::unlocked(vm, || unsafe { libc::bind(fd, local.as_pointer(), local.len) }).done(vm)
    }

    /// Start to accept connections, of which `backlog` may wait.
    #[method("backlog=128, /")]
    fn listen(vm: &Vm, this: &Socket, backlog: i32) -> PyResult<()> {
        c::listen(this.fd.get(), backlog.max(0)).done(vm)
    }

    /// Wait for a connection, and return its descriptor and the peer's address.
    #[method]
    fn _accept(vm: &Vm, this: &Socket) -> PyResult<(i32, Address)> {
        // SAFETY: the pointer and the length are those of an address.
        let accept =
            |fd| Address::from_call(|peer, length| unsafe { libc::accept4(fd, peer, length, libc::SOCK_CLOEXEC) });
        this.when_ready(vm, libc::POLLIN, this.deadline(), accept)
    }

    /// Connect to an address.
    #[method]
    fn connect(vm: &Vm, this: &Ref<Socket>, address: &Value) -> PyResult<()> {
        Socket::connect(vm, this, address, "connect")?.ok_or_else(|| timed_out(vm))?.or_raise(vm)
    }

    /// Like `connect`, and return an error's number, or 0, instead of raising.
    #[method]
    fn connect_ex(vm: &Vm, this: &Ref<Socket>, address: &Value) -> PyResult<i32> {
        Ok(Socket::connect(vm, this, address, "connect_ex")?
            .map_or(libc::EAGAIN, |result| result.err().map_or(0, |errno| errno.0)))
    }

    /// End the receiving (SHUT_RD), the sending (SHUT_WR) or both (SHUT_RDWR).
    #[method]
    fn shutdown(vm: &Vm, this: &Socket, flag: i32) -> PyResult<()> {
        c::shutdown(this.fd.get(), flag).done(vm)
    }

    /// Close the socket.
    #[method]
    fn close(vm: &Vm, this: &Socket) -> PyResult<()> {
        Some(detach(this)).filter(|&fd| fd != CLOSED).map_or(Ok(()), |fd| close_descriptor(vm, fd))
    }

    /// Give up the descriptor without closing it, and return it.
    #[method]
    fn detach(this: &Socket) -> i32 {
        this.fd.replace(CLOSED)
    }

    /// Return the descriptor, or -1 if the socket is closed.
    #[method]
    fn fileno(this: &Socket) -> i32 {
        this.fd.get()
    }

    /// Return the local address.
    #[method]
    fn getsockname(vm: &Vm, this: &Socket) -> PyResult<Address> {
        // SAFETY: the pointer and the length are those of an address.
        Ok(Address::from_call(|address, length| unsafe { libc::getsockname(this.fd.get(), address, length) })
            .or_raise(vm)?
            .1)
    }

    /// Return the peer's address.
    #[method]
    fn getpeername(vm: &Vm, this: &Socket) -> PyResult<Address> {
        // SAFETY: the pointer and the length are those of an address.
        Ok(Address::from_call(|address, length| unsafe { libc::getpeername(this.fd.get(), address, length) })
            .or_raise(vm)?
            .1)
    }

    /// Return an option as an integer, or if `buffersize` is given as bytes.
    #[method("level, option, buffersize=0, /")]
    fn getsockopt(vm: &Vm, this: &Socket, level: i32, option: i32, buffersize: i32) -> PyResult {
        let mut buffer = match buffersize as usize {
            0 if this.has_wide_options() => {
                let mut bytes = [0; 8];
                read_option(this.fd.get(), level, option, &mut bytes).or_raise(vm)?;
                return Ok(u64::from_ne_bytes(bytes).into_value(vm));
            }
            0 => return number_option(this.fd.get(), level, option).or_raise(vm).map(Value::small),
            size @ ..=LONGEST_OPTION => vec![0; size],
            _ => return Err(vm.raise::<exc::OSError>("getsockopt buflen out of range")),
        };
        let length = read_option(this.fd.get(), level, option, &mut buffer).or_raise(vm)?;
        buffer.truncate(length);
        Ok(buffer.into_value(vm))
    }

    /// Set an option to an integer or to bytes, or with None pass only the length `optlen`.
    #[method]
    fn setsockopt(vm: &Vm, this: &Socket, level: i32, option: i32, value: &Value, optlen: Option<i32>) -> PyResult<()> {
        let bytes = match optlen {
            Some(_) if !value.is_none() => {
                return Err(vm.type_error("setsockopt() takes exactly 3 arguments (4 given)"));
            }
            Some(_) => None,
            None if this.has_wide_options() => Some(vm.to_usize(value)?.to_ne_bytes().to_vec()),
            None if vm.has_slot(value, Slot::Index) => Some(vm.to_i32(value)?.to_ne_bytes().to_vec()),
            None => Some(Data::of(vm, value)?.to_vec()),
        };
        let (start, length) = bytes
            .as_ref()
            .map_or((std::ptr::null(), optlen.unwrap_or(0) as u32), |bytes| (bytes.as_ptr(), bytes.len() as u32));
        // SAFETY: the pointer is null, or comes with the length of its slice.
        unsafe { libc::setsockopt(this.fd.get(), level, option, start.cast(), length) }.done(vm)
    }

    /// Have calls wait at most this many seconds: not at all with 0, and for ever with None.
    #[method]
    fn settimeout(vm: &Vm, this: &Socket, timeout: &Value) -> PyResult<()> {
        this.set_timeout(vm, parse_timeout(vm, timeout)?)
    }

    /// The seconds that calls wait at most, or None.
    #[method]
    #[getter(name = "timeout")]
    fn gettimeout(this: &Socket) -> Option<f64> {
        this.timeout.get().map(Nanoseconds::seconds)
    }

    /// Set the timeout to None if `flag` is true, and else to 0.
    #[method]
    fn setblocking(vm: &Vm, this: &Socket, flag: bool) -> PyResult<()> {
        this.set_timeout(vm, (!flag).then_some(Nanoseconds(0)))
    }

    /// Tell whether calls wait at all.
    #[method]
    fn getblocking(this: &Socket) -> bool {
        this.timeout.get() != Some(Nanoseconds(0))
    }

    /// The family of its addresses.
    #[getter]
    fn family(this: &Socket) -> i32 {
        this.kind.get()[0]
    }

    /// The socket's type.
    #[getter(name = "type")]
    fn kind(this: &Socket) -> i32 {
        this.kind.get()[1]
    }

    /// The socket's protocol.
    #[getter]
    fn proto(this: &Socket) -> i32 {
        this.kind.get()[2]
    }

    #[slot(repr)]
    fn repr(this: &Socket) -> String {
        let [family, kind, protocol] = this.kind.get();
        format!("<socket object, fd={}, family={family}, type={kind}, proto={protocol}>", this.fd.get())
    }

    #[slot(del)]
    fn finalize(vm: &Vm, this: &Ref<Socket>) {
        if this.fd.get() != CLOSED {
            warn_unclosed(vm, "", this.as_value());
            c::close(detach(this));
        }
    }
}

/// Sockets and the resolver. The `socket` module is built on this.
#[module("_socket", parts = [names::functions, transfer::functions], classes = [Socket, HostError, ResolverError])]
pub mod module {
    #[setup]
    fn setup(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "SocketType", vm.class::<Socket>());
        dict.define(vm, "error", vm.class::<exc::OSError>());
        dict.define(vm, "timeout", vm.class::<exc::TimeoutError>());
        dict.define(vm, "has_ipv6", true);
        constants::define(vm, dict);
        Ok(())
    }

    /// Return two sockets that are connected to each other.
    #[function("family=1, type=1, proto=0, /")]
    fn socketpair(vm: &Vm, family: i32, kind: i32, proto: i32) -> PyResult<(Ref<Socket>, Ref<Socket>)> {
        let mut fds = [CLOSED; 2];
        c::socketpair(family, kind | libc::SOCK_CLOEXEC, proto, &mut fds).done(vm)?;
        let ends = fds.map(|fd| vm.alloc(Socket { fd: fd.into(), kind: Cell::default(), timeout: Cell::default() }));
        ends.iter().try_for_each(|end| end.adopt(vm, end.fd.get(), [family, kind, proto])).map(|()| ends.into())
    }

    /// Close a socket's descriptor.
    #[function]
    fn close(vm: &Vm, fd: i32) -> PyResult<()> {
        close_descriptor(vm, fd)
    }

    /// Return a copy of a socket's descriptor, which children do not inherit.
    #[function]
    fn dup(vm: &Vm, fd: i32) -> PyResult<i32> {
        descriptor::duplicate(fd).or_raise(vm)
    }

    /// Return the timeout that new sockets get.
    #[function]
    fn getdefaulttimeout(vm: &Vm) -> Option<f64> {
        vm.state::<DefaultTimeout>().0.get().map(Nanoseconds::seconds)
    }

    /// Set the timeout that new sockets get.
    #[function]
    fn setdefaulttimeout(vm: &Vm, timeout: &Value) -> PyResult<()> {
        parse_timeout(vm, timeout).map(|timeout| vm.state::<DefaultTimeout>().0.set(timeout))
    }
}
