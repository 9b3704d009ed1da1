//! `_bz2`.

use bzip2::{Action, Compress, Compression, Decompress, Status};
use keelback_builtins::text::buffer::Data;
use keelback_core::ToException;
use keelback_core::prelude::*;

use crate::codec::{Buffers, Codec, State};
use crate::streams::{Compressor, Decoder, Decompressor, compressor_methods, decompressor_methods};

pub enum Fault {
    Library(bzip2::Error),
    Memory,
    Earlier,
}

impl ToException for Fault {
    fn raise(self, vm: &Vm) -> Raised {
        match self {
            Self::Library(bzip2::Error::Data | bzip2::Error::DataMagic) => {
                vm.raise_with::<exc::OSError>(&["Invalid data stream".into_value(vm)])
            }
            Self::Library(error) => vm.runtime_error(error.to_string()),
            Self::Memory => vm.memory_error(),
            Self::Earlier => vm.value_error("Decompressor is unusable after a previous error"),
        }
    }
}

impl Codec for Compress {
    type Error = Fault;
    type Mode = bool;

    fn step(&mut self, buffers: &mut Buffers, finishes: bool) -> Result<State, Fault> {
        let (read, written) = (self.total_in(), self.total_out());
        let action = if finishes { Action::Finish } else { Action::Run };
        let status = self.compress_uninit(buffers.input, buffers.output, action);
        // SAFETY: the totals count what the library has written.
        unsafe { buffers.record((self.total_in() - read) as usize, (self.total_out() - written) as usize) };
        Ok(match status.map_err(Fault::Library)? {
            Status::StreamEnd => State::Ended,
            Status::FinishOk => State::Busy,
            _ => State::Open,
        })
    }
}

/// The library's state is dropped at its first error, since it is not safe to use again.
pub struct Expander(Option<Decompress>);

impl Codec for Expander {
    type Error = Fault;
    type Mode = ();

    fn step(&mut self, buffers: &mut Buffers, (): ()) -> Result<State, Fault> {
        let mut stream = self.0.take().ok_or(Fault::Earlier)?;
        let (read, written) = (stream.total_in(), stream.total_out());
        let status = stream.decompress_uninit(buffers.input, buffers.output);
        // SAFETY: the totals count what the library has written.
        unsafe { buffers.record((stream.total_in() - read) as usize, (stream.total_out() - written) as usize) };
        match status.map_err(Fault::Library)? {
            Status::StreamEnd => Ok(State::Ended),
            Status::MemNeeded => Err(Fault::Memory),
            _ => {
                self.0 = Some(stream);
                Ok(State::Open)
            }
        }
    }
}

impl Decoder for Expander {
    const AT_END: &str = "End of stream already reached";
    const HOLDS_OUTPUT: bool = false;
}

/// Compresses data in pieces. The level is from 1 to 9.
#[class("_bz2.BZ2Compressor", methods = [compressor, compressing])]
#[derive(Trace)]
struct Bz2Compressor(Compressor<Compress>);

compressor_methods!(Bz2Compressor);

#[methods(Bz2Compressor)]
mod compressor {
    #[new("compresslevel=9, /")]
    fn new(vm: &Vm, _: &Ref<Class>, level: i32) -> PyResult<Ref<Bz2Compressor>> {
        if !(1..=9).contains(&level) {
            return Err(vm.value_error("compresslevel must be between 1 and 9"));
        }
        Ok(vm.alloc(Bz2Compressor(Compressor::new(Compress::new(Compression::new(level as u32), 0)))))
    }
}

/// Decompresses one stream in pieces.
#[class("_bz2.BZ2Decompressor", methods = [decompressor, decompressing])]
#[derive(Trace)]
struct Bz2Decompressor(Decompressor<Expander>);

decompressor_methods!(Bz2Decompressor);

#[methods(Bz2Decompressor)]
mod decompressor {
    #[new]
    fn new(vm: &Vm, _: &Ref<Class>) -> Ref<Bz2Decompressor> {
        vm.alloc(Bz2Decompressor(Decompressor::new(Expander(Some(Decompress::new(false))))))
    }
}

/// The native part of the `bz2` module.
#[module("_bz2", classes = [Bz2Compressor, Bz2Decompressor])]
pub mod module {}
