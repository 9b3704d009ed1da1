//! What the four libraries have in common, and the loop that feeds one and collects its output.

use std::mem::MaybeUninit;

use keelback_core::ToException;
use keelback_core::prelude::*;

/// No call of a library gives more than this, so that there are polls between the calls.
const MOST_OUTPUT: usize = 4 << 20;
const LEAST_OUTPUT: usize = 1 << 10;

/// What one call of a library works on.
pub struct Buffers<'a> {
    pub input: &'a [u8],
    /// No more of the caller's input follows, so this is the time to flush.
    pub is_last: bool,
    pub output: &'a mut [MaybeUninit<u8>],
    read: usize,
    written: usize,
}

impl Buffers<'_> {
    /// # Safety
    /// The library has filled the first `written` bytes of the output.
    pub unsafe fn record(&mut self, read: usize, written: usize) {
        (self.read, self.written) = (read, written);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It wants another call only if there is more input, or if it filled the output.
    Open,
    /// It wants another call.
    Busy,
    Ended,
}

pub trait Codec: Send {
    type Error: ToException + Send;
    /// How much to flush.
    type Mode: Copy + Default + Sync;

    /// No call of the library gets more than this.
    const MOST_INPUT: usize = 256 << 10;

    fn step(&mut self, buffers: &mut Buffers, mode: Self::Mode) -> Result<State, Self::Error>;
}

/// Where a codec's output goes.
pub struct Output {
    pub bytes: Vec<u8>,
    expected: usize,
    limit: usize,
}

impl Output {
    pub fn expecting(expected: usize) -> Self {
        Self { bytes: Vec::new(), expected: expected.clamp(LEAST_OUTPUT, MOST_OUTPUT), limit: usize::MAX }
    }

    /// For what `input` decompresses to.
    pub fn expanding(input: &[u8], limit: Option<usize>) -> Self {
        Self { limit: limit.unwrap_or(usize::MAX), ..Self::expecting(input.len().saturating_mul(8)) }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() == self.limit
    }

    /// Makes room, and tells how much the next call may use.
    fn room(&mut self, vm: &Vm) -> PyResult<usize> {
        let (len, allowed) = (self.bytes.len(), self.limit - self.bytes.len());
        if len == self.bytes.capacity() {
            keelback_core::refusably(|| self.bytes.try_reserve_exact(len.max(self.expected).min(allowed)))
                .or_raise(vm)?;
        }
        Ok((self.bytes.capacity() - len).min(allowed).min(MOST_OUTPUT))
    }

    /// Runs a codec until it ends, the input runs out or the limit is reached. Tells whether it ended.
    pub fn fill<C: Codec>(&mut self, vm: &Vm, codec: &mut C, input: &mut &[u8], mode: C::Mode) -> PyResult<bool> {
        loop {
            let room = self.room(vm)?;
            let mut buffers = Buffers {
                input: &input[..input.len().min(C::MOST_INPUT)],
                is_last: input.len() <= C::MOST_INPUT,
                output: &mut self.bytes.spare_capacity_mut()[..room],
                read: 0,
                written: 0,
            };
            let state = vm.blocking(|| codec.step(&mut buffers, mode));
            let Buffers { read, written, .. } = buffers;
            // SAFETY: that much of the spare capacity is filled, by the promise made to `record`.
            unsafe { self.bytes.set_len(self.bytes.len() + written) };
            *input = &input[read..];
            let state = state.or_raise(vm)?;
            let is_starved = state == State::Open && written < room && input.is_empty();
            if is_starved || self.is_full() || state == State::Ended {
                return Ok(state == State::Ended);
            }
            vm.poll()?;
        }
    }
}

/// Compresses all of `input`.
pub fn compress<C: Codec>(vm: &Vm, codec: &mut C, mut input: &[u8], mode: C::Mode) -> PyResult<Vec<u8>> {
    let mut output = Output::expecting(input.len() / 2);
    output.fill(vm, codec, &mut input, mode)?;
    Ok(output.bytes)
}

pub fn copied(vm: &Vm, bytes: &[u8]) -> PyResult<Vec<u8>> {
    let mut copy = Vec::new();
    copy.make_exact_room(vm, bytes.len())?;
    copy.extend_from_slice(bytes);
    Ok(copy)
}
