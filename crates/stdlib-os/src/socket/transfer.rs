//! Sending and receiving. Every form of each is one call of `sendmsg` or `recvmsg`.

use keelback_builtins::text::buffer::{Data, WritableBuffer};
use keelback_core::prelude::*;

use super::Socket;
use super::address::Address;
use crate::arguments::{audit, fill, zeros};
use crate::posix::descriptors::{gather, scatter};
use crate::signals;
use crate::sys::{Status, SysResult, Zeroed};

const HEADER_SIZE: usize = size_of::<libc::cmsghdr>();
const WORD: usize = size_of::<usize>();

struct Message {
    data: Vec<u8>,
    /// What the kernel reported, which with `MSG_TRUNC` can be more than it gave.
    count: usize,
    ancillary: Vec<u8>,
    flags: i32,
    sender: Address,
}

fn send_message(fd: i32, data: &[u8], ancillary: &[u8], flags: i32, to: Option<&Address>) -> SysResult<usize> {
    let mut part = libc::iovec { iov_base: data.as_ptr().cast_mut().cast(), iov_len: data.len() };
    let mut header = libc::msghdr::zeroed();
    (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
    (header.msg_control, header.msg_controllen) = (ancillary.as_ptr().cast_mut().cast(), ancillary.len() as _);
    if let Some(to) = to {
        (header.msg_name, header.msg_namelen) = (to.as_pointer().cast_mut().cast(), to.len);
    }
    // SAFETY: each pointer comes with the length of what it points to, and is only read.
    unsafe { libc::sendmsg(fd, &header, flags) }.check()
}

impl Message {
    /// Fills the capacity of `data`, up to `most`, and the length of `ancillary`.
    fn receive(&mut self, fd: i32, most: usize, flags: i32) -> SysResult<()> {
        let room = &mut self.data.spare_capacity_mut()[..most];
        let mut part = libc::iovec { iov_base: room.as_mut_ptr().cast(), iov_len: room.len() };
        let mut header = libc::msghdr::zeroed();
        (header.msg_iov, header.msg_iovlen) = (&raw mut part, 1);
        (header.msg_control, header.msg_controllen) = (self.ancillary.as_mut_ptr().cast(), self.ancillary.len() as _);
        if flags & libc::MSG_TRUNC != 0 {
            // With this flag a stream reports bytes that it does not write.
            room.fill(std::mem::MaybeUninit::new(0));
        }
        // SAFETY: each pointer comes with the length of what it points to, and the bytes reported are initialised.
        unsafe {
            (self.count, self.sender) = Address::from_call(|address, length| {
                (header.msg_name, header.msg_namelen) = (address.cast(), *length);
                let count = libc::recvmsg(fd, &mut header, flags);
                *length = header.msg_namelen;
                count
            })?;
            self.data.set_len(self.count.min(most));
        }
        self.ancillary.truncate(header.msg_controllen as _);
        self.flags = header.msg_flags;
        Ok(())
    }

    /// The control messages, each as (level, type, data).
    fn controls(&self, vm: &Vm) -> Vec<Value> {
        let (mut rest, mut controls) = (&self.ancillary[..], Vec::new());
        while let Some((header, body)) = rest.split_first_chunk::<HEADER_SIZE>() {
            let number = |at: usize| i32::from_ne_bytes(std::array::from_fn(|index| header[at + index]));
            let length = usize::from_ne_bytes(std::array::from_fn(|index| header[index])).saturating_sub(HEADER_SIZE);
            controls.push((number(WORD), number(WORD + 4), &body[..length.min(body.len())]).into_value(vm));
            rest = body.get(length.next_multiple_of(WORD)..).unwrap_or_default();
        }
        controls
    }
}

fn pack_controls(vm: &Vm, controls: &Value) -> PyResult<Vec<u8>> {
    let mut packed = Vec::new();
    for control in iterable(vm, controls, "sendmsg() argument 2")? {
        let items = if vm.is_sequence(&control) { vm.collect(&control)? } else { Vec::new() };
        let [level, kind, data] = &items[..] else {
            return Err(vm.type_error(format!(
                "[sendmsg ancillary data items]() argument must be 3-item sequence, not {}",
                vm.type_name(&control)
            )));
        };
        let (level, kind, data) = (vm.to_i32(level)?, vm.to_i32(kind)?, Data::of(vm, data)?);
        packed.extend(
            [&(HEADER_SIZE + data.len()).to_ne_bytes()[..], &level.to_ne_bytes(), &kind.to_ne_bytes(), &data].concat(),
        );
        packed.resize(packed.len().next_multiple_of(WORD), 0);
    }
    Ok(packed)
}

fn iterable(vm: &Vm, value: &Value, what: &str) -> PyResult<Vec<Value>> {
    if vm.is_iterable(value) { vm.collect(value) } else { Err(vm.type_error(format!("{what} must be an iterable"))) }
}

fn size(vm: &Vm, size: isize, complaint: &str) -> PyResult<usize> {
    size.try_into().map_err(|_| vm.value_error(complaint))
}

impl Socket {
    fn receive(&self, vm: &Vm, most: usize, ancillary: usize, flags: i32) -> PyResult<Message> {
        let mut message =
            Message { data: Vec::new(), count: 0, ancillary: zeros(vm, ancillary)?, flags, sender: Address::BLANK };
        message.data.make_exact_room(vm, most)?;
        self.when_ready(vm, libc::POLLIN, self.deadline(), |fd| message.receive(fd, most, flags)).map(|()| message)
    }

    fn receive_with_controls(&self, vm: &Vm, most: usize, ancillary: isize, flags: i32) -> PyResult<Message> {
        let ancillary = if ancillary > i32::MAX as isize { -1 } else { ancillary };
        self.receive(vm, most, size(vm, ancillary, "invalid ancillary data buffer length")?, flags)
    }

    fn send(&self, vm: &Vm, data: &[u8], ancillary: &[u8], flags: i32, to: Option<&Address>) -> PyResult<usize> {
        self.when_ready(vm, libc::POLLOUT, self.deadline(), |fd| send_message(fd, data, ancillary, flags, to))
    }
}

#[methods(Socket)]
pub mod methods {
    /// Receive at most `buffersize` bytes. There are none once the other end has closed.
    #[method("buffersize, flags=0, /")]
    fn recv(vm: &Vm, this: &Socket, buffersize: isize, flags: i32) -> PyResult<Vec<u8>> {
        match size(vm, buffersize, "negative buffersize in recv")? {
            0 => Ok(Vec::new()),
            most => Ok(this.receive(vm, most, 0, flags)?.data),
        }
    }

    /// Like `recv`. Also return the sender's address.
    #[method("buffersize, flags=0, /")]
    fn recvfrom(vm: &Vm, this: &Socket, buffersize: isize, flags: i32) -> PyResult<(Vec<u8>, Address)> {
        let message = this.receive(vm, size(vm, buffersize, "negative buffersize in recvfrom")?, 0, flags)?;
        Ok((message.data, message.sender))
    }

    /// Receive at most `nbytes`, or with 0 as many as fit, into a writable buffer. Return their number.
    #[method("buffer, nbytes=0, flags=0")]
    fn recv_into(vm: &Vm, this: &Socket, buffer: WritableBuffer, nbytes: isize, flags: i32) -> PyResult<usize> {
        if size(vm, nbytes, "negative buffersize in recv_into")? > buffer.len() {
            return Err(vm.value_error("buffer too small for requested bytes"));
        }
        if buffer.is_empty() { Ok(0) } else { Ok(recvfrom_into(vm, this, buffer, nbytes, flags)?.0) }
    }

    /// Like `recv_into`. Also return the sender's address.
    #[method("buffer, nbytes=0, flags=0")]
    fn recvfrom_into(
        vm: &Vm,
        this: &Socket,
        buffer: WritableBuffer,
        nbytes: isize,
        flags: i32,
    ) -> PyResult<(usize, Address)> {
        let most = size(vm, nbytes, "negative buffersize in recvfrom_into")?;
        if most > buffer.len() {
            return Err(vm.value_error("nbytes is greater than the length of the buffer"));
        }
        let message = this.receive(vm, if most == 0 { buffer.len() } else { most }, 0, flags)?;
        fill(&buffer, &message.data);
        Ok((message.count, message.sender))
    }

    /// Receive data and control messages. Return (data, ancdata, msg_flags, address).
    #[method("bufsize, ancbufsize=0, flags=0, /")]
    fn recvmsg(vm: &Vm, this: &Socket, bufsize: isize, ancbufsize: isize, flags: i32) -> PyResult {
        let message =
            this.receive_with_controls(vm, size(vm, bufsize, "negative buffer size in recvmsg()")?, ancbufsize, flags)?;
        let controls = message.controls(vm);
        Ok((message.data, controls, message.flags, message.sender).into_value(vm))
    }

    /// Like `recvmsg`, into writable buffers. The first result is the number of bytes.
    #[method("buffers, ancbufsize=0, flags=0, /")]
    fn recvmsg_into(vm: &Vm, this: &Socket, buffers: &Value, ancbufsize: isize, flags: i32) -> PyResult {
        let writable = |buffer| {
            let buffer = vm.catch::<exc::Exception, _>(WritableBuffer::new(vm, buffer))?;
            buffer.ok_or_else(|| {
                vm.type_error("recvmsg_into() argument 1 must be an iterable of single-segment read-write buffers")
            })
        };
        let buffers = iterable(vm, buffers, "recvmsg_into() argument 1")?;
        let buffers = buffers.iter().map(writable).collect::<PyResult<Vec<_>>>()?;
        let message =
            this.receive_with_controls(vm, buffers.iter().map(|buffer| buffer.len()).sum(), ancbufsize, flags)?;
        scatter(&buffers, &message.data);
        Ok((message.count, message.controls(vm), message.flags, message.sender).into_value(vm))
    }

    /// Send some of the bytes, and return how many.
    #[method("data, flags=0, /")]
    fn send(vm: &Vm, this: &Socket, data: Data, flags: i32) -> PyResult<usize> {
        this.send(vm, &data, &[], flags, None)
    }

    /// Send all the bytes. The timeout is for the whole of it.
    #[method("data, flags=0, /")]
    fn sendall(vm: &Vm, this: &Socket, data: Data, flags: i32) -> PyResult<()> {
        let (mut rest, deadline) = (&*data, this.deadline());
        loop {
            rest =
                &rest[this.when_ready(vm, libc::POLLOUT, deadline, |fd| send_message(fd, rest, &[], flags, None))?..];
            signals(vm)?;
            if rest.is_empty() {
                return Ok(());
            }
        }
    }

    /// sendto(data[, flags], address): like `send`, to an address.
    #[method]
    fn sendto(vm: &Vm, this: &Ref<Socket>, args: &[Value]) -> PyResult<usize> {
        let (data, flags, address) = match args {
            [data, address] => (Data::of(vm, data)?, 0, address),
            [data, flags, address] => (Data::of(vm, data)?, vm.to_i32(flags)?, address),
            _ => return Err(vm.type_error(format!("sendto() takes 2 or 3 arguments ({} given)", args.len()))),
        };
        let to = this.address(vm, address, "sendto")?;
        audit!(vm, "socket.sendto", this, address)?;
        this.send(vm, &data, &[], flags, Some(&to))
    }

    /// Send buffers as one message, with control messages of the form (level, type, data). Return the bytes sent.
    #[method("buffers, ancdata=(), flags=0, address=None, /")]
    fn sendmsg(
        vm: &Vm,
        this: &Ref<Socket>,
        buffers: &Value,
        ancdata: &Value,
        flags: i32,
        address: &Value,
    ) -> PyResult<usize> {
        let to = address.some().map(|address| this.address(vm, address, "sendmsg")).transpose()?;
        audit!(vm, "socket.sendmsg", this, address)?;
        let data = gather(vm, &iterable(vm, buffers, "sendmsg() argument 1")?)?;
        this.send(vm, &data, &pack_controls(vm, ancdata)?, flags, to.as_ref())
    }
}

fn control_size(vm: &Vm, function: &str, length: isize, alignment: usize) -> PyResult<usize> {
    let size = usize::try_from(length).ok().map(|length| HEADER_SIZE + length.next_multiple_of(alignment));
    // As in CPython, there must be room for the most padding that any length could need.
    size.filter(|_| length as usize + HEADER_SIZE + (alignment & !1) <= i32::MAX as usize)
        .ok_or_else(|| vm.overflow_error(format!("{function}() argument out of range")))
}

#[functions("_socket")]
pub mod functions {
    /// Return the length of a control message that has this much data.
    #[function(name = "CMSG_LEN")]
    fn control_length(vm: &Vm, length: isize) -> PyResult<usize> {
        control_size(vm, "CMSG_LEN", length, 1)
    }

    /// Like `CMSG_LEN`, with the padding that comes before another message.
    #[function(name = "CMSG_SPACE")]
    fn control_space(vm: &Vm, length: isize) -> PyResult<usize> {
        control_size(vm, "CMSG_SPACE", length, WORD)
    }
}
