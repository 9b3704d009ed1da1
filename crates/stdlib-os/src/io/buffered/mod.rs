//! Buffers over a raw stream.
//!
//! The reader, the writer and the random-access buffer share one payload. At any time it holds bytes read ahead or
//! bytes not yet written, never both. Whatever calls the raw stream holds the buffer's lock, because other threads and
//! signal handlers run meanwhile; what only touches memory needs no more than to see that the lock is free.

mod methods;
mod pair;

use std::cell::{Cell, RefCell};

use keelback_core::prelude::*;

use self::methods::{common, random_only, reader_only, reading, writer_only, writing};
pub use self::pair::BufferedRwPair;
use super::base::{BufferedIoBase, require};
use super::bytes::{append, byte_array, leading_bytes, view_of};
use super::file::{FileIo, Mode};
use super::{Finalizer, Size, Underlying, call_uninterrupted, direct, discard, is_closed, layer};
use crate::arguments::zeros;
use crate::signals;
use crate::thread::{self, Mutex};

/// A buffer that reads ahead in a raw stream.
#[class("_io.BufferedReader", base = BufferedIoBase, subclassable, methods = [common, reading, reader_only, layer])]
#[derive(Default, Trace)]
pub struct Buffered {
    raw: Underlying,
    size: Cell<usize>,
    writes: Cell<bool>,
    #[trace(skip)]
    ahead: RefCell<ReadAhead>,
    #[trace(skip)]
    pending: RefCell<Vec<u8>>,
    raw_position: Cell<Option<i64>>,
    #[trace(skip)]
    lock: Mutex,
    holder: Cell<Option<u64>>,
    /// How many forks lay behind the process when the lock was last taken.
    forks: Cell<u32>,
    pub(super) finalizer: Finalizer,
}

/// A buffer that gathers writes to a raw stream.
#[class("_io.BufferedWriter", base = BufferedIoBase, payload = Buffered, subclassable, methods = [common, writing, writer_only, layer])]
pub struct BufferedWriter;

/// A buffer for reading and writing one seekable raw stream.
#[class("_io.BufferedRandom", base = BufferedIoBase, payload = Buffered, subclassable, methods = [common, reading, writing, random_only, layer])]
pub struct BufferedRandom;

#[derive(Default)]
struct ReadAhead {
    data: Vec<u8>,
    consumed: usize,
}

impl ReadAhead {
    #[inline]
    fn unread(&self) -> &[u8] {
        &self.data[self.consumed..]
    }

    /// Consumes `count` bytes, or as many as there are.
    #[inline]
    fn take(&mut self, count: usize) -> &[u8] {
        let start = self.consumed;
        self.consumed += count.min(self.data.len() - start);
        &self.data[start..self.consumed]
    }

    /// How much of a line is here, and whether that is all of it or reaches `limit`.
    #[inline]
    fn line_length(&self, limit: usize) -> (usize, bool) {
        let window = &self.unread()[..limit.min(self.unread().len())];
        memchr::memchr(b'\n', window).map_or((window.len(), window.len() == limit), |at| (at + 1, true))
    }

    fn clear(&mut self) {
        self.data.clear();
        self.consumed = 0;
    }
}

struct Held<'a>(&'a Buffered);

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.holder.set(None);
        self.0.lock.release();
    }
}

fn would_block(vm: &Vm, written: usize) -> Raised {
    let message = "write could not complete without blocking".into_value(vm);
    vm.raise_with::<exc::BlockingIOError>(&[Value::small(libc::EAGAIN), message, written.into_value(vm)])
}

fn invalid_length(vm: &Vm, method: &str, got: isize, most: usize) -> Raised {
    vm.raise::<exc::OSError>(format!(
        "raw {method}() returned invalid length {got} (should have been between 0 and {most})"
    ))
}

fn offset<E: NativeType>(vm: &Vm, value: &Value) -> PyResult<i64> {
    let number = vm.index(value)?.as_int().and_then(|number| number.small());
    number.ok_or_else(|| vm.raise::<E>(format!("cannot fit '{}' into an offset-sized integer", vm.type_name(value))))
}

impl Buffered {
    /// The kind of buffer that suits `mode`.
    pub fn over(vm: &Vm, raw: &Value, mode: Mode, size: usize) -> PyResult {
        let class = match (mode.reads(), mode.writes()) {
            (true, true) => vm.class::<BufferedRandom>(),
            (true, false) => vm.class::<Self>(),
            _ => vm.class::<BufferedWriter>(),
        };
        let this = vm.alloc_as(class, Self::default())?;
        this.attach(vm, raw, mode.reads(), mode.writes(), size as isize)?;
        Ok(this.into())
    }

    fn attach(&self, vm: &Vm, raw: &Value, reads: bool, writes: bool, size: isize) -> PyResult<()> {
        self.raw.set(None);
        let needs =
            [(reads && writes, name!(vm, "seekable")), (reads, name!(vm, "readable")), (writes, name!(vm, "writable"))];
        for (_, ability) in needs.into_iter().filter(|&(is_needed, _)| is_needed) {
            require(vm, raw, ability)?;
        }
        let size = usize::try_from(size).ok().filter(|&size| size > 0);
        let size = size.ok_or_else(|| vm.value_error("buffer size must be strictly positive"))?;
        // Buffers are allocated on first use, but a size that cannot be had is refused now.
        if size > super::DEFAULT_BUFFER_SIZE {
            Vec::<u8>::new().try_reserve_exact(size).or_raise(vm)?;
        }
        self.size.set(size);
        self.writes.set(writes);
        self.forget_contents();
        self.raw.set(Some(raw.clone()));
        Ok(())
    }

    fn forget_contents(&self) {
        self.ahead.take();
        self.pending.take();
        self.raw_position.set(None);
    }

    #[inline]
    fn raw(&self, vm: &Vm) -> PyResult {
        self.raw.get(vm, "raw stream")
    }

    #[inline]
    pub fn is_closed(&self, vm: &Vm) -> PyResult<bool> {
        let raw = self.raw(vm)?;
        match raw.downcast_exact::<FileIo>() {
            Some(file) => Ok(file.is_closed()),
            None => vm.check_stack("").and_then(|()| is_closed(vm, &raw)),
        }
    }

    /// What was read ahead stays readable after the raw stream is closed.
    #[inline]
    fn check_open(&self, vm: &Vm, complaint: &str) -> PyResult<()> {
        if self.is_closed(vm)? && self.unread() == 0 { Err(vm.value_error(complaint)) } else { Ok(()) }
    }

    #[inline]
    fn unread(&self) -> usize {
        self.ahead.borrow().unread().len()
    }

    fn hold<'a>(vm: &Vm, this: &'a Ref<Self>) -> PyResult<Held<'a>> {
        let forks = thread::fork_count(vm);
        if this.holder.get() == Some(thread::ident()) {
            return Err(vm.runtime_error(format!("reentrant call inside {}", vm.repr(this.as_value())?)));
        } else if this.forks.replace(forks) != forks || thread::is_finalizing(vm) {
            // Any holder will never run again. It took along the bytes that it was moving, so the rest is in order.
            this.lock.release();
        }
        this.lock.acquire_uninterrupted(vm)?;
        this.holder.set(Some(thread::ident()));
        Ok(Held(this))
    }

    #[inline]
    fn is_idle(&self) -> bool {
        self.holder.get().is_none()
    }

    fn advance_raw_position(&self, count: Option<usize>) -> Option<usize> {
        count.inspect(|&count| self.raw_position.set(self.raw_position.get().map(|at| at.saturating_add(count as i64))))
    }

    /// Appends up to `count` bytes to `buffer` with one read. `None` if the raw stream would block.
    fn raw_read(&self, vm: &Vm, buffer: &mut Vec<u8>, count: usize) -> PyResult<Option<usize>> {
        let (raw, method) = (self.raw(vm)?, name!(vm, "readinto"));
        if let Some(file) = direct::<FileIo>(vm, &raw, method) {
            return Ok(self.advance_raw_position(file.read_more(vm, buffer, count)?));
        }
        let scratch = byte_array(vm, zeros(vm, count)?);
        let result = call_uninterrupted(vm, &raw, method, &[view_of(vm, &scratch)?])?;
        let Some(result) = result.some() else { return Ok(None) };
        let got = (vm.to_isize::<exc::ValueError>(result))
            .map_err(|cause| vm.raise_from(cause, || vm.raise::<exc::OSError>("raw readinto() failed")))?;
        let data = leading_bytes(vm, &scratch, got)?.ok_or_else(|| invalid_length(vm, "readinto", got, count))?;
        append(vm, buffer, &data)?;
        Ok(self.advance_raw_position(Some(data.len())))
    }

    /// One write. `None` if the raw stream would block.
    fn raw_write(&self, vm: &Vm, data: &[u8]) -> PyResult<Option<usize>> {
        let (raw, method) = (self.raw(vm)?, name!(vm, "write"));
        self.raw_position.set(None);
        if let Some(file) = direct::<FileIo>(vm, &raw, method) {
            return file.write(vm, data);
        }
        vm.ensure_room(data.len())?;
        let result = call_uninterrupted(vm, &raw, method, &[view_of(vm, &data.into_value(vm))?])?;
        let Some(result) = result.some() else { return Ok(None) };
        let count = discard(vm, vm.to_isize::<exc::ValueError>(result)).unwrap_or(-1);
        let valid = usize::try_from(count).ok().filter(|&count| count <= data.len());
        valid.map(Some).ok_or_else(|| invalid_length(vm, "write", count, data.len()))
    }

    /// Calls the raw stream's `seek` or `tell`.
    fn raw_move(&self, vm: &Vm, method: &Ref<Str>, arguments: &[Value]) -> PyResult<i64> {
        let position = offset::<exc::ValueError>(vm, &vm.call_method(&self.raw(vm)?, method, arguments)?)?;
        if position < 0 {
            return Err(vm.raise::<exc::OSError>(format!("Raw stream returned invalid position {position}")));
        }
        self.raw_position.set(Some(position));
        Ok(position)
    }

    fn raw_seek(&self, vm: &Vm, target: i64, whence: i32) -> PyResult<i64> {
        self.raw_move(vm, name!(vm, "seek"), &[vm.int(target), Value::small(whence)])
    }

    /// Replaces what was read ahead with one more read.
    fn fill(&self, vm: &Vm) -> PyResult<Option<usize>> {
        let mut ahead = self.ahead.take();
        ahead.clear();
        let count = self.raw_read(vm, &mut ahead.data, self.size.get());
        self.ahead.replace(ahead);
        count
    }

    /// Writes out what is pending, and tells whether the raw stream took it all without blocking.
    fn try_drain(&self, vm: &Vm) -> PyResult<bool> {
        let (mut pending, mut written) = (self.pending.take(), 0);
        let mut drain = || {
            while written < pending.len() {
                let Some(count) = self.raw_write(vm, &pending[written..])? else { return Ok(false) };
                written += count;
                // A signal cuts a write short, and its handler must run before the next one blocks.
                signals(vm)?;
            }
            Ok(true)
        };
        let result = drain();
        pending.drain(..written);
        self.pending.replace(pending);
        result
    }

    fn drain(&self, vm: &Vm) -> PyResult<()> {
        if self.try_drain(vm)? { Ok(()) } else { Err(would_block(vm, 0)) }
    }

    /// Gives back what was read ahead, so that the raw stream stands where the reader does.
    fn rewind(&self, vm: &Vm) -> PyResult<()> {
        let unread = self.unread();
        self.ahead.borrow_mut().clear();
        if unread == 0 { Ok(()) } else { self.raw_seek(vm, -(unread as i64), libc::SEEK_CUR).map(drop) }
    }

    /// `None` if nothing can be read without blocking.
    fn read_exactly(vm: &Vm, this: &Ref<Self>, wanted: usize, just_once: bool) -> PyResult<Option<Vec<u8>>> {
        if this.is_idle() && (wanted <= this.unread() || just_once && this.unread() > 0 && wanted <= this.size.get()) {
            return Ok(Some(this.ahead.borrow_mut().take(wanted).to_vec()));
        }
        let _held = Self::hold(vm, this)?;
        this.drain(vm)?;
        let mut data = this.ahead.borrow_mut().take(wanted).to_vec();
        while data.len() < wanted {
            let (missing, size) = (wanted - data.len(), this.size.get());
            let count = if missing >= size {
                this.ahead.borrow_mut().clear();
                this.raw_read(vm, &mut data, if just_once { missing } else { missing - missing % size })?
            } else if just_once && !data.is_empty() {
                break;
            } else {
                this.fill(vm)?.inspect(|_| data.extend_from_slice(this.ahead.borrow_mut().take(missing)))
            };
            match count {
                None if data.is_empty() => return Ok(None),
                Some(1..) if !just_once => {}
                _ => break,
            }
        }
        Ok(Some(data))
    }

    /// `None` if nothing can be read without blocking.
    pub fn read_rest(vm: &Vm, this: &Ref<Self>) -> PyResult<Option<Vec<u8>>> {
        this.check_open(vm, "read of closed file")?;
        let _held = Self::hold(vm, this)?;
        this.drain(vm)?;
        let mut data = this.ahead.take().unread().to_vec();
        this.raw_position.set(None);
        let (raw, method) = (this.raw(vm)?, name!(vm, "readall"));
        if let Some(file) = direct::<FileIo>(vm, &raw, method) {
            return file.read_rest(vm, data);
        }
        let has_readall = vm.find_attr(&raw, method)?.is_some();
        let method = if has_readall { method } else { name!(vm, "read") };
        loop {
            let more = vm.call_method(&raw, method, &[])?;
            let Some(more) = more.some() else { return Ok(Some(data).filter(|data| !data.is_empty())) };
            let more =
                more.downcast::<Bytes>().ok_or_else(|| vm.type_error(format!("{method}() should return bytes")))?;
            append(vm, &mut data, more.as_slice())?;
            if has_readall || more.as_slice().is_empty() {
                return Ok(Some(data));
            }
        }
    }

    /// `read1`: what was read ahead, or else one read of the raw stream.
    pub fn read_some(vm: &Vm, this: &Ref<Self>, size: Size) -> PyResult<Vec<u8>> {
        this.check_open(vm, "read of closed file")?;
        let wanted = usize::try_from(size.0).unwrap_or(this.size.get());
        let _held = Self::hold(vm, this)?;
        let mut data = this.ahead.borrow_mut().take(wanted).to_vec();
        if data.is_empty() && wanted > 0 {
            this.drain(vm)?;
            this.ahead.borrow_mut().clear();
            this.raw_read(vm, &mut data, wanted)?;
        }
        Ok(data)
    }

    fn read_line(vm: &Vm, this: &Ref<Self>, limit: usize) -> PyResult<Ref<Bytes>> {
        this.check_open(vm, "readline of closed file")?;
        let (length, is_whole) = this.ahead.borrow().line_length(limit);
        if is_whole && this.is_idle() {
            return Ok(vm.bytes(this.ahead.borrow_mut().take(length)));
        }
        let _held = Self::hold(vm, this)?;
        this.drain(vm)?;
        let mut line = Vec::new();
        loop {
            let (length, is_whole) = this.ahead.borrow().line_length(limit - line.len());
            append(vm, &mut line, this.ahead.borrow_mut().take(length))?;
            if is_whole || this.fill(vm)?.unwrap_or(0) == 0 {
                return Ok(vm.bytes(line));
            }
            vm.poll()?;
        }
    }

    /// Keeps `data` for later if there is room.
    #[inline]
    fn try_keep(&self, data: &[u8]) -> bool {
        let mut pending = self.pending.borrow_mut();
        let fits = data.len() < self.size.get() && pending.len() + data.len() <= self.size.get();
        if fits {
            pending.extend_from_slice(data);
        }
        fits
    }

    pub fn write(vm: &Vm, this: &Ref<Self>, data: &[u8]) -> PyResult<usize> {
        if !this.is_closed(vm)? && this.is_idle() && this.unread() == 0 && this.try_keep(data) {
            return Ok(data.len());
        }
        let _held = Self::hold(vm, this)?;
        if this.is_closed(vm)? {
            return Err(vm.value_error("write to closed file"));
        }
        this.rewind(vm)?;
        if this.try_keep(data) {
            return Ok(data.len());
        }
        let (mut written, size) = (0, this.size.get());
        if this.try_drain(vm)? {
            while data.len() - written >= size
                && let Some(count) = this.raw_write(vm, &data[written..])?
            {
                written += count;
                signals(vm)?;
            }
        }
        let kept = (data.len() - written).min(size.saturating_sub(this.pending.borrow().len()));
        this.pending.borrow_mut().extend_from_slice(&data[written..written + kept]);
        if written + kept < data.len() { Err(would_block(vm, written + kept)) } else { Ok(data.len()) }
    }

    pub fn writes(&self) -> bool {
        self.writes.get()
    }

    fn tell(&self, vm: &Vm) -> PyResult<i64> {
        let raw = self.raw_move(vm, name!(vm, "tell"), &[])?;
        Ok((raw - self.unread() as i64).saturating_add(self.pending.borrow().len() as i64).max(0))
    }

    /// Moves within what was read ahead, if the target lies there.
    fn seek_in_memory(&self, vm: &Vm, target: i64, whence: i32) -> PyResult<Option<i64>> {
        if !matches!(whence, libc::SEEK_SET | libc::SEEK_CUR) || self.unread() == 0 {
            return Ok(None);
        }
        let end = self.raw_position.get().map_or_else(|| self.raw_move(vm, name!(vm, "tell"), &[]), Ok)?;
        let mut ahead = self.ahead.borrow_mut();
        let start = end - ahead.data.len() as i64;
        let index = target.saturating_add(if whence == libc::SEEK_SET { -start } else { ahead.consumed as i64 });
        Ok(usize::try_from(index).ok().filter(|&index| index <= ahead.data.len()).map(|index| {
            ahead.consumed = index;
            (start + index as i64).max(0)
        }))
    }

    fn seek(vm: &Vm, this: &Ref<Self>, target: i64, whence: i32) -> PyResult<i64> {
        let _held = Self::hold(vm, this)?;
        if let Some(position) = this.seek_in_memory(vm, target, whence)? {
            return Ok(position);
        }
        this.drain(vm)?;
        let target = if whence == libc::SEEK_CUR { target.saturating_sub(this.unread() as i64) } else { target };
        this.raw_seek(vm, target, whence).inspect(|_| this.ahead.borrow_mut().clear())
    }

    /// Brings the raw stream to where the user of the buffer is.
    fn synchronize(vm: &Vm, this: &Ref<Self>) -> PyResult<()> {
        let _held = Self::hold(vm, this)?;
        this.drain(vm)?;
        this.rewind(vm)
    }
}
