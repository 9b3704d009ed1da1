//! `select`: waiting until descriptors are ready.

use std::cell::{Cell, RefCell};

use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::arguments::{Fileno, Unsigned};
use crate::clock::{Deadline, Nanoseconds, Rounding};
use crate::sys::{self, Errno, Status, c, constants, descriptor};

fn timeout_in(vm: &Vm, timeout: &Value, unit: i64, kind: &str) -> PyResult<Option<Nanoseconds>> {
    let convert = |timeout| {
        let time = vm.catch::<exc::TypeError, _>(Nanoseconds::from_units(vm, timeout, unit, Rounding::AwayFromZero))?;
        time.ok_or_else(|| vm.type_error(format!("timeout must be {kind} or None")))
    };
    timeout.some().map(convert).transpose()
}

/// For `poll` and `epoll`, where a negative timeout is none.
fn poll_deadline(vm: &Vm, timeout: &Value, unit: i64) -> PyResult<Deadline> {
    let timeout = timeout_in(vm, timeout, unit, "an integer")?;
    if timeout.is_some_and(|timeout| i32::try_from(timeout.milliseconds()).is_err()) {
        return Err(vm.overflow_error("timeout is too large"));
    }
    Ok(Deadline::after(timeout.filter(|timeout| timeout.0 >= 0)))
}

/// One of `select`'s three sets.
struct Watched {
    objects: Vec<(usize, Value)>,
    bits: [u64; libc::FD_SETSIZE / 64],
}

impl Watched {
    fn new(vm: &Vm, objects: &Value) -> PyResult<Self> {
        if !vm.is_iterable(objects) {
            return Err(vm.type_error("arguments 1-3 must be sequences"));
        }
        let mut this = Self { objects: Vec::new(), bits: [0; _] };
        vm.for_each(objects, |object| {
            let fd = Fileno::of(vm, &object)?.0 as usize;
            *this.bits.get_mut(fd / 64).ok_or_else(|| vm.value_error("filedescriptor out of range in select()"))? |=
                1 << (fd % 64);
            this.objects.push((fd, object));
            if this.objects.len() > libc::FD_SETSIZE {
                Err(vm.value_error("too many file descriptors in select()"))
            } else {
                Ok(())
            }
        })?;
        Ok(this)
    }
}

#[class("select.poll", methods = [poll])]
#[derive(Default, Trace)]
struct Poll {
    #[trace(skip)]
    watched: RefCell<Vec<libc::pollfd>>,
    is_running: Cell<bool>,
}

impl Poll {
    fn position(&self, fd: Fileno) -> Option<usize> {
        self.watched.borrow().iter().position(|watched| watched.fd == fd.0)
    }
}

#[methods(Poll)]
mod poll {
    /// Watch a descriptor for some events: by default, for being readable or writable.
    #[method("fd, eventmask=7, /")]
    fn register(vm: &Vm, this: &Poll, fd: Fileno, eventmask: Unsigned) -> PyResult<()> {
        let entry = libc::pollfd { fd: fd.0, events: eventmask.fit::<u16>(vm, "unsigned short")? as i16, revents: 0 };
        match this.position(fd) {
            Some(known) => this.watched.borrow_mut()[known] = entry,
            None => this.watched.borrow_mut().push(entry),
        }
        Ok(())
    }

    /// Change the events that a descriptor is watched for.
    #[method]
    fn modify(vm: &Vm, this: &Poll, fd: Fileno, eventmask: Unsigned) -> PyResult<()> {
        eventmask.fit::<u16>(vm, "unsigned short")?;
        this.position(fd).ok_or_else(|| Errno(libc::ENOENT).raise(vm))?;
        register(vm, this, fd, eventmask)
    }

    /// Stop watching a descriptor.
    #[method]
    fn unregister(vm: &Vm, this: &Poll, fd: Fileno) -> PyResult<()> {
        let known = this.position(fd).ok_or_else(|| vm.key_error(fd.0))?;
        this.watched.borrow_mut().remove(known);
        Ok(())
    }

    /// Wait for events, for at most `timeout` milliseconds. Return a list of descriptors, each with its events.
    #[method("timeout=None, /")]
    fn poll(vm: &Vm, this: &Poll, timeout: &Value) -> PyResult<Vec<Value>> {
        let deadline = poll_deadline(vm, timeout, Nanoseconds::MILLISECOND)?;
        if this.is_running.replace(true) {
            return Err(vm.runtime_error("concurrent poll() invocation"));
        }
        let mut watched = this.watched.borrow().clone();
        let result = sys::blocking(vm, || descriptor::poll(&mut watched, deadline.milliseconds()));
        this.is_running.set(false);
        let ready = watched.iter().filter(|entry| entry.revents != 0);
        result.map(|_| ready.map(|entry| (entry.fd, entry.revents as u16).into_value(vm)).collect())
    }
}

/// A set of watched descriptors that the kernel keeps.
#[class("select.epoll", methods = [epoll])]
#[derive(Trace)]
struct Epoll(Cell<Option<i32>>);

impl Epoll {
    fn fd(&self, vm: &Vm) -> PyResult<i32> {
        self.0.get().ok_or_else(|| vm.value_error("I/O operation on closed epoll object"))
    }

    fn control(&self, vm: &Vm, operation: i32, fd: Fileno, events: i64) -> PyResult<()> {
        c::epoll_ctl(self.fd(vm)?, operation, fd.0, &mut libc::epoll_event { events: events as u32, u64: fd.0 as u64 })
            .done(vm)
    }
}

impl Drop for Epoll {
    fn drop(&mut self) {
        epoll::close(self);
    }
}

#[methods(Epoll)]
mod epoll {
    #[new("sizehint=-1, flags=0")]
    fn new(vm: &Vm, class: &Ref<Class>, sizehint: i32, flags: i32) -> PyResult<Ref<Epoll>> {
        if sizehint != -1 && sizehint <= 0 {
            return Err(vm.value_error("negative sizehint"));
        } else if flags & !libc::EPOLL_CLOEXEC != 0 {
            return Err(vm.raise::<exc::OSError>("invalid flags"));
        }
        fromfd(vm, class, c::epoll_create1(libc::EPOLL_CLOEXEC).or_os_error(vm)?)
    }

    /// Take over the descriptor of an existing set.
    #[classmethod]
    fn fromfd(vm: &Vm, class: &Ref<Class>, fd: i32) -> PyResult<Ref<Epoll>> {
        vm.alloc_as(class, Epoll(Some(fd).into()))
    }

    /// Close the set's own descriptor.
    #[method]
    pub(super) fn close(this: &Epoll) {
        this.0.take().inspect(|&fd| _ = c::close(fd));
    }

    /// Whether the set is closed.
    #[getter]
    fn closed(this: &Epoll) -> bool {
        this.0.get().is_none()
    }

    /// Return the set's own descriptor.
    #[method]
    fn fileno(vm: &Vm, this: &Epoll) -> PyResult<i32> {
        this.fd(vm)
    }

    /// Watch a descriptor for some events: by default, for being readable or writable.
    #[method("fd, eventmask=7")]
    fn register(vm: &Vm, this: &Epoll, fd: Fileno, eventmask: i64) -> PyResult<()> {
        this.control(vm, libc::EPOLL_CTL_ADD, fd, eventmask)
    }

    /// Change the events that a descriptor is watched for.
    #[method("fd, eventmask")]
    fn modify(vm: &Vm, this: &Epoll, fd: Fileno, eventmask: i64) -> PyResult<()> {
        this.control(vm, libc::EPOLL_CTL_MOD, fd, eventmask)
    }

    /// Stop watching a descriptor.
    #[method("fd")]
    fn unregister(vm: &Vm, this: &Epoll, fd: Fileno) -> PyResult<()> {
        this.control(vm, libc::EPOLL_CTL_DEL, fd, 0)
    }

    /// Wait for events, for at most `timeout` seconds. Return a list of descriptors, each with its events.
    #[method("timeout=None, maxevents=-1")]
    fn poll(vm: &Vm, this: &Epoll, timeout: &Value, maxevents: i32) -> PyResult<Vec<Value>> {
        let (fd, deadline) = (this.fd(vm)?, poll_deadline(vm, timeout, Nanoseconds::SECOND)?);
        let most = match maxevents {
            -1 => libc::FD_SETSIZE as i32 - 1,
            ..1 => return Err(vm.value_error(format!("maxevents must be greater than 0, got {maxevents}"))),
            _ => maxevents,
        };
        let mut events = Vec::<libc::epoll_event>::new();
        events.make_exact_room(vm, most as usize)?;
        // SAFETY: there is room for `most` events, and the call initialises as many as it reports.
        unsafe {
            let count = sys::blocking(vm, || libc::epoll_wait(fd, events.as_mut_ptr(), most, deadline.milliseconds()))?;
            events.set_len(count as usize);
        }
        Ok(events.into_iter().map(|event| (event.u64 as i32, event.events).into_value(vm)).collect())
    }

    #[method]
    fn __enter__(vm: &Vm, this: &Ref<Epoll>) -> PyResult {
        this.fd(vm).map(|_| this.to_value())
    }

    #[method]
    fn __exit__(this: &Epoll, _exception: &[Value]) {
        close(this);
    }
}

/// Waiting until descriptors can be read or written.
#[module("select", classes = [Epoll])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        constants!(vm, dict,
            PIPE_BUF POLLIN POLLPRI POLLOUT POLLERR POLLHUP POLLNVAL POLLRDNORM POLLRDBAND POLLWRNORM POLLWRBAND POLLRDHUP
            EPOLLIN EPOLLOUT EPOLLPRI EPOLLERR EPOLLHUP EPOLLRDHUP EPOLLONESHOT EPOLLEXCLUSIVE EPOLLRDNORM EPOLLRDBAND
            EPOLLWRNORM EPOLLWRBAND EPOLLMSG EPOLLWAKEUP EPOLL_CLOEXEC
        );
        dict.define(vm, "POLLMSG", libc::EPOLLMSG);
        dict.define(vm, "EPOLLET", libc::EPOLLET as u32);
        dict.define(vm, "error", vm.class::<exc::OSError>());
        Ok(())
    }

    /// Wait, for at most `timeout` seconds, until some of the files can be read, can be written or have urgent data.
    ///
    /// Return the three lists, cut down to those that are ready.
    #[function("rlist, wlist, xlist, timeout=None, /")]
    fn select(vm: &Vm, rlist: &Value, wlist: &Value, xlist: &Value, timeout: &Value) -> PyResult<Ref<Tuple>> {
        let timeout = timeout_in(vm, timeout, Nanoseconds::SECOND, "a float")?;
        if timeout.is_some_and(|timeout| timeout.0 < 0) {
            return Err(vm.value_error("timeout must be non-negative"));
        }
        let sets = [Watched::new(vm, rlist)?, Watched::new(vm, wlist)?, Watched::new(vm, xlist)?];
        let count = sets.iter().flat_map(|set| &set.objects).map(|&(fd, _)| fd as i32 + 1).max().unwrap_or(0);
        let (deadline, mut bits) = (Deadline::after(timeout), sets.each_ref().map(|set| set.bits));
        sys::blocking(vm, || {
            let ([read, write, urgent], mut left) =
                (bits.each_mut().map(|bits| bits.as_mut_ptr().cast()), deadline.left().map(Nanoseconds::timeval));
            // SAFETY: each array has the size of an `fd_set`, which a failed call leaves as it is.
            unsafe {
                libc::select(count, read, write, urgent, left.as_mut().map_or(std::ptr::null_mut(), std::ptr::from_mut))
            }
        })?;
        let ready = |(set, bits): (Watched, [u64; _])| {
            let objects = set.objects.into_iter().filter(|(fd, _)| bits[fd / 64] >> (fd % 64) & 1 == 1);
            objects.map(|(_, object)| object).collect::<Vec<_>>().into_value(vm)
        };
        Ok(vm.tuple_from(sets.into_iter().zip(bits).map(ready).collect()))
    }

    /// Return an object that descriptors are registered with, and that then waits for events on them.
    #[function]
    fn poll(vm: &Vm) -> Value {
        vm.alloc(Poll::default()).into()
    }
}
