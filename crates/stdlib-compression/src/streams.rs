//! The behaviour that the compressor and decompressor classes share.

use std::cell::Cell;

use keelback_core::prelude::*;

use crate::codec::{self, Codec, Output};
use crate::exclusive::Exclusive;

/// A compressor whose one flush ends its stream.
#[derive(Trace)]
pub struct Compressor<C: Codec<Mode = bool>>(Exclusive<Option<C>>);

impl<C: Codec<Mode = bool>> Compressor<C> {
    pub fn new(codec: C) -> Self {
        Self(Exclusive::new(Some(codec)))
    }

    pub fn compress(&self, vm: &Vm, data: &[u8]) -> PyResult<Vec<u8>> {
        self.0.with(vm, |codec| {
            let codec = codec.as_mut().ok_or_else(|| vm.value_error("Compressor has been flushed"))?;
            codec::compress(vm, codec, data, false)
        })
    }

    pub fn flush(&self, vm: &Vm) -> PyResult<Vec<u8>> {
        self.0.with(vm, |codec| {
            let mut codec = codec.take().ok_or_else(|| vm.value_error("Repeated call to flush()"))?;
            codec::compress(vm, &mut codec, &[], true)
        })
    }
}

pub trait Decoder: Codec {
    /// The message of the `EOFError` for data that comes after the end.
    const AT_END: &str;
    /// Whether reaching `max_length` counts as a reason not to ask for input.
    const HOLDS_OUTPUT: bool;
}

pub struct Decoding<D> {
    pub decoder: D,
    /// Input that a limit on the output has left unread, from `start` on.
    pending: Vec<u8>,
    start: usize,
}

/// A decompressor of one stream, which keeps the input that it has not yet read.
#[derive(Trace)]
pub struct Decompressor<D: Decoder> {
    pub state: Exclusive<Decoding<D>>,
    /// Set at the end of the stream.
    pub unused: Field<Option<Value>>,
    pub needs_input: Cell<bool>,
}

impl<D: Decoder> Decompressor<D> {
    pub fn new(decoder: D) -> Self {
        let state = Exclusive::new(Decoding { decoder, pending: Vec::new(), start: 0 });
        Self { state, unused: Field::default(), needs_input: Cell::new(true) }
    }

    pub fn decompress(&self, vm: &Vm, data: &[u8], limit: Option<usize>) -> PyResult<Vec<u8>> {
        self.state.with(vm, |state| {
            if self.unused.is_set() {
                return Err(vm.raise::<exc::EOFError>(D::AT_END));
            }
            let (mut pending, mut start) = (std::mem::take(&mut state.pending), std::mem::take(&mut state.start));
            if !pending.is_empty() && !data.is_empty() {
                pending.drain(..std::mem::take(&mut start));
                pending.make_room(vm, data.len())?;
                pending.extend_from_slice(data);
            }
            let mut input = if pending.is_empty() { data } else { &pending[start..] };
            let mut output = Output::expanding(input, limit);
            self.needs_input.set(false);
            if output.fill(vm, &mut state.decoder, &mut input, D::Mode::default())? {
                self.unused.set(Some(codec::copied(vm, input)?.into_value(vm)));
            } else if input.is_empty() {
                self.needs_input.set(!(D::HOLDS_OUTPUT && output.is_full()));
            } else if pending.is_empty() {
                state.pending = codec::copied(vm, input)?;
            } else {
                state.start = pending.len() - input.len();
                state.pending = pending;
            }
            Ok(output.bytes)
        })
    }
}

/// Defines `compressing`, the methods of a class that wraps a [`Compressor`].
macro_rules! compressor_methods {
    ($class:ident) => {
        #[methods($class)]
        mod compressing {
            /// Take in data, and return whatever compressed data is ready.
            #[method]
            fn compress(vm: &Vm, this: &$class, data: Data) -> PyResult<Vec<u8>> {
                this.0.compress(vm, &data)
            }

            /// End the stream, and return the rest of the compressed data.
            #[method]
            fn flush(vm: &Vm, this: &$class) -> PyResult<Vec<u8>> {
                this.0.flush(vm)
            }
        }
    };
}

/// Defines `decompressing`, the methods of a class that wraps a [`Decompressor`].
macro_rules! decompressor_methods {
    ($class:ident) => {
        #[methods($class)]
        mod decompressing {
            /// Take in data, and return what it decompresses to: at most `max_length` bytes, unless that is negative.
            /// Input that is left over waits for the next call.
            #[method("data, max_length=-1")]
            fn decompress(vm: &Vm, this: &$class, data: Data, max_length: isize) -> PyResult<Vec<u8>> {
                this.0.decompress(vm, &data, max_length.try_into().ok())
            }

            /// Whether the end of the stream has been reached.
            #[member]
            fn eof(this: &$class) -> bool {
                this.0.unused.is_set()
            }

            /// Whether there can be no more output without more input.
            #[member]
            fn needs_input(this: &$class) -> bool {
                this.0.needs_input.get()
            }

            /// The data that followed the end of the stream.
            #[member]
            fn unused_data(vm: &Vm, this: &$class) -> Value {
                this.0.unused.get().unwrap_or_else(|| vm.bytes([]).into())
            }
        }
    };
}

pub(crate) use {compressor_methods, decompressor_methods};
