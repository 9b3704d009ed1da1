//! The bytes of a pickle on their way in. A file is never consumed beyond the pickle's end.

use keelback_core::prelude::*;

use crate::{UnpicklingError, as_bytes};

const STRADDLES: &str = "pickle exhausted before end of frame";
const PREFETCH: i32 = 128 * 1024;

#[derive(Trace)]
struct File {
    read: Value,
    readline: Value,
    peek: Option<Value>,
}

#[derive(Trace)]
pub struct Input {
    chunk: Ref<Bytes>,
    at: usize,
    /// Where the chunk ends, or the frame in it.
    end: usize,
    is_in_frame: bool,
    file: Option<File>,
    /// The chunk came from `peek`, so the file has yet to give it up.
    is_peeked: bool,
}

#[cold]
pub fn truncated(vm: &Vm) -> Raised {
    vm.raise::<UnpicklingError>("pickle data was truncated")
}

impl Input {
    pub fn of_bytes(chunk: Ref<Bytes>) -> Self {
        Self { at: 0, end: chunk.as_slice().len(), is_in_frame: false, chunk, file: None, is_peeked: false }
    }

    pub fn of_file(vm: &Vm, file: &Value) -> PyResult<Self> {
        let method = |name| vm.find_attr(file, name);
        let (peek, Some(read), Some(readline)) =
            (method(name!(vm, "peek"))?, method(name!(vm, "read"))?, method(name!(vm, "readline"))?)
        else {
            return Err(vm.type_error("file must have 'read' and 'readline' attributes"));
        };
        Ok(Self { file: Some(File { read, readline, peek }), ..Self::of_bytes(vm.bytes([])) })
    }

    #[inline(always)]
    fn rest(&self) -> &[u8] {
        &self.chunk.as_slice()[self.at..self.end]
    }

    fn start(&mut self, chunk: Ref<Bytes>, is_peeked: bool) {
        (self.at, self.end, self.is_in_frame) = (0, chunk.as_slice().len(), false);
        (self.chunk, self.is_peeked) = (chunk, is_peeked);
    }

    /// Nothing may straddle the end of a frame.
    fn leave_frame(&mut self, vm: &Vm, fault: &str) -> PyResult<()> {
        if std::mem::take(&mut self.is_in_frame) && self.at < self.end {
            return Err(vm.raise::<UnpicklingError>(fault));
        }
        self.end = self.chunk.as_slice().len();
        Ok(())
    }

    pub fn enter_frame(&mut self, vm: &Vm, len: usize) -> PyResult<()> {
        self.leave_frame(vm, "beginning of a new frame before end of current frame")?;
        self.require(vm, len)?;
        (self.end, self.is_in_frame) = (self.at + len, true);
        Ok(())
    }

    /// Takes from the file what has been used of a peeked chunk, and forgets the rest.
    pub fn settle(&mut self, vm: &Vm) -> PyResult<()> {
        if let Some(read) = self.file.as_ref().filter(|_| self.is_peeked).map(|file| file.read.clone()) {
            let used = self.at;
            self.start(vm.bytes([]), false);
            if used > 0 {
                vm.call(&read, &[used.into_value(vm)])?;
            }
        }
        Ok(())
    }

    /// Puts what a file gave after the bytes that are still unread.
    fn append(&mut self, vm: &Vm, more: &Value) -> PyResult<()> {
        let more = as_bytes(vm, more)?;
        self.start(
            if self.rest().is_empty() { more } else { vm.bytes([self.rest(), more.as_slice()].concat()) },
            false,
        );
        Ok(())
    }

    /// Whether `count` bytes could be made ready.
    #[cold]
    fn refill(&mut self, vm: &Vm, count: usize) -> PyResult<bool> {
        self.leave_frame(vm, STRADDLES)?;
        if count <= self.rest().len() {
            return Ok(true);
        }
        self.settle(vm)?;
        let missing = count - self.rest().len();
        let Some(file) = &mut self.file else { return Ok(false) };
        if let Some(peek) = file.peek.as_ref().filter(|_| missing == count && count < PREFETCH as usize) {
            match vm.catch::<exc::NotImplementedError, _>(vm.call(peek, &[Value::small(PREFETCH)]))? {
                None => file.peek = None,
                Some(ahead) => {
                    let ahead = as_bytes(vm, &ahead)?;
                    if ahead.as_slice().len() >= count {
                        self.start(ahead, true);
                        return Ok(true);
                    }
                }
            }
        }
        let more = vm.call(&file.read, &[missing.into_value(vm)])?;
        self.append(vm, &more)?;
        Ok(self.rest().len() >= count)
    }

    #[inline(always)]
    pub fn require(&mut self, vm: &Vm, count: usize) -> PyResult<()> {
        if count <= self.rest().len() || self.refill(vm, count)? { Ok(()) } else { Err(truncated(vm)) }
    }

    #[inline(always)]
    pub fn opcode(&mut self, vm: &Vm) -> PyResult<u8> {
        loop {
            if let Some(&opcode) = self.chunk.as_slice().get(self.at).filter(|_| self.at < self.end) {
                self.at += 1;
                return Ok(opcode);
            } else if !self.refill(vm, 1)? {
                return Err(vm.raise::<exc::EOFError>("Ran out of input"));
            }
        }
    }

    #[inline(always)]
    pub fn take(&mut self, vm: &Vm, count: usize) -> PyResult<&[u8]> {
        // Whatever is taken is copied into an object.
        self.require(vm, count).and_then(|()| vm.ensure_room(count))?;
        self.at += count;
        Ok(&self.chunk.as_slice()[self.at - count..self.at])
    }

    /// Like `take`, but a chunk that is wanted whole is not copied.
    pub fn take_bytes(&mut self, vm: &Vm, count: usize) -> PyResult<Ref<Bytes>> {
        self.require(vm, count)?;
        if count == self.chunk.as_slice().len() {
            self.at = count;
            return Ok(self.chunk.clone());
        }
        Ok(vm.bytes(self.take(vm, count)?))
    }

    /// An unsigned little-endian number of `N` bytes.
    #[inline(always)]
    pub fn number<const N: usize>(&mut self, vm: &Vm) -> PyResult<u64> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(self.take(vm, N)?);
        Ok(u64::from_le_bytes(bytes))
    }

    /// The next line, without its newline.
    pub fn line(&mut self, vm: &Vm) -> PyResult<&[u8]> {
        let mut len = memchr::memchr(b'\n', self.rest());
        if len.is_none() && self.is_in_frame {
            self.leave_frame(vm, STRADDLES)?;
            return self.line(vm);
        } else if len.is_none() {
            self.settle(vm)?;
            let more = vm.call(&self.file.as_ref().ok_or_else(|| truncated(vm))?.readline, &[])?;
            self.append(vm, &more)?;
            len = memchr::memchr(b'\n', self.rest());
        }
        let len = len.ok_or_else(|| truncated(vm))?;
        Ok(&self.take(vm, len + 1)?[..len])
    }
}
