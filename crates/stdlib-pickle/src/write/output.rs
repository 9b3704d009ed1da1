//! The bytes of a pickle on their way out, cut into frames from protocol 4 on.

use keelback_core::prelude::*;

use crate::opcode::FRAME;

const FRAME_TARGET: usize = 64 * 1024;
const FRAME_HEADER: usize = 9;
const SHORTEST_FRAME: usize = 4;

pub struct Output {
    bytes: Vec<u8>,
    /// Where the header of the open frame is.
    frame: Option<usize>,
    /// The length at which the next pause is due.
    pause_at: usize,
    /// The `write` method of the file, if there is one.
    sink: Option<Value>,
}

impl Output {
    pub fn new(sink: Option<Value>) -> Self {
        Self { bytes: Vec::with_capacity(256), frame: None, pause_at: FRAME_TARGET, sink }
    }

    #[inline(always)]
    pub fn op(&mut self, opcode: u8) {
        self.bytes.push(opcode);
    }

    #[inline(always)]
    pub fn op_with<const N: usize>(&mut self, opcode: u8, argument: [u8; N]) {
        self.bytes.reserve(N + 1);
        self.bytes.push(opcode);
        self.bytes.extend_from_slice(&argument);
    }

    #[inline]
    pub fn extend(&mut self, vm: &Vm, bytes: &[u8]) -> PyResult<()> {
        // The instructions that follow are added without asking, until the next pause.
        self.bytes.make_room(vm, bytes.len() + if bytes.len() < FRAME_TARGET { 0 } else { 2 * FRAME_TARGET })?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// An instruction whose argument ends with the line.
    pub fn line(&mut self, vm: &Vm, opcode: u8, argument: &[u8]) -> PyResult<()> {
        self.op(opcode);
        self.extend(vm, argument)?;
        self.op(b'\n');
        Ok(())
    }

    /// An instruction with a count and that many bytes. Many bytes stay out of frames, and go straight to a file: as
    /// `owner`, if an object holds just them.
    #[inline(always)]
    pub fn counted<const N: usize>(&mut self, vm: &Vm, opcode: u8, data: &[u8], owner: Option<&Value>) -> PyResult<()> {
        let count: [u8; N] = std::array::from_fn(|index| (data.len() as u64).to_le_bytes()[index]);
        if N == 1 || data.len() < FRAME_TARGET {
            self.op_with(opcode, count);
            return self.extend(vm, data);
        }
        let was_framing = self.close_frame();
        self.op_with(opcode, count);
        match self.sink.clone() {
            Some(sink) => {
                self.flush(vm)?;
                vm.ensure_room(if owner.is_some() { 0 } else { data.len() })?;
                vm.call(&sink, &[owner.cloned().unwrap_or_else(|| data.into_value(vm))])?;
            }
            None => self.extend(vm, data)?,
        }
        if was_framing {
            self.open_frame();
        }
        Ok(())
    }

    pub fn open_frame(&mut self) {
        self.frame = Some(self.bytes.len());
        self.op_with(FRAME, [0; 8]);
        self.pause_at = self.bytes.len() + FRAME_TARGET;
    }

    fn close_frame(&mut self) -> bool {
        let Some(header) = self.frame.take() else { return false };
        match self.bytes.len() - header - FRAME_HEADER {
            ..SHORTEST_FRAME => drop(self.bytes.drain(header..header + FRAME_HEADER)),
            len => self.bytes[header + 1..header + FRAME_HEADER].copy_from_slice(&(len as u64).to_le_bytes()),
        }
        true
    }

    /// Called between instructions, where a frame may end.
    #[inline(always)]
    pub fn boundary(&mut self, vm: &Vm) -> PyResult<()> {
        if self.bytes.len() < self.pause_at { Ok(()) } else { self.pause(vm) }
    }

    #[cold]
    fn pause(&mut self, vm: &Vm) -> PyResult<()> {
        if self.close_frame() {
            self.flush(vm)?;
            self.open_frame();
        }
        self.pause_at = self.bytes.len() + FRAME_TARGET;
        self.bytes.make_room(vm, 2 * FRAME_TARGET)?;
        vm.poll()
    }

    fn flush(&mut self, vm: &Vm) -> PyResult<()> {
        if let Some(sink) = &self.sink {
            vm.ensure_room(self.bytes.len())?;
            let chunk = self.bytes.as_slice().into_value(vm);
            self.bytes.clear();
            vm.call(sink, &[chunk])?;
        }
        Ok(())
    }

    /// The bytes that no file took.
    pub fn finish(mut self, vm: &Vm) -> PyResult<Vec<u8>> {
        self.close_frame();
        self.flush(vm)?;
        Ok(self.bytes)
    }
}
