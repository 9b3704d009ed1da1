//! Zstandard's contexts and dictionaries behind safe types.
//!
//! A context shares the ownership of the dictionary that it points to.

use std::ffi::c_int;
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::Arc;

use keelback_core::ToException;
use keelback_core::prelude::*;
use zstd_safe::zstd_sys::{self as sys, ZSTD_CCtx, ZSTD_DCtx, ZSTD_EndDirective, ZSTD_ResetDirective, ZSTD_bounds};

use super::Error;
use crate::codec::{Buffers, Codec, State};
use crate::streams::Decoder;

// The bindings take parameters as enums, and programs give any number.
unsafe extern "C" {
    safe fn ZSTD_cParam_getBounds(parameter: c_int) -> ZSTD_bounds;
    safe fn ZSTD_dParam_getBounds(parameter: c_int) -> ZSTD_bounds;
    safe fn ZSTD_isError(code: usize) -> u32;
    fn ZSTD_CCtx_setParameter(context: *mut ZSTD_CCtx, parameter: c_int, value: c_int) -> usize;
    fn ZSTD_DCtx_setParameter(context: *mut ZSTD_DCtx, parameter: c_int, value: c_int) -> usize;
}

/// What could not be done, and the library's code for why.
pub struct Fault(pub &'static str, pub usize);

impl ToException for Fault {
    fn raise(self, vm: &Vm) -> Raised {
        vm.raise::<Error>(format!("Unable to {}: {}", self.0, zstd_safe::get_error_name(self.1)))
    }
}

fn check(activity: &'static str, code: usize) -> Result<usize, Fault> {
    if ZSTD_isError(code) == 0 { Ok(code) } else { Err(Fault(activity, code)) }
}

pub fn bounds(parameter: i32, is_compression: bool) -> Result<RangeInclusive<i32>, Fault> {
    let bounds = if is_compression { ZSTD_cParam_getBounds(parameter) } else { ZSTD_dParam_getBounds(parameter) };
    check("get zstd parameter bounds", bounds.error).map(|_| bounds.lowerBound..=bounds.upperBound)
}

/// A dictionary in one of the three forms that a context can take.
pub enum Dictionary<D> {
    Digested(Arc<D>),
    Undigested(Arc<[u8]>),
    Prefix(Arc<[u8]>),
}

macro_rules! digested {
    ($name:ident($raw:ty), $free:ident) => {
        pub struct $name(NonNull<$raw>);

        // SAFETY: a digested dictionary never changes.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the contexts that pointed to it have gone.
                unsafe { sys::$free(self.0.as_ptr()) };
            }
        }
    };
}

digested!(ForCompression(sys::ZSTD_CDict), ZSTD_freeCDict);
digested!(ForDecompression(sys::ZSTD_DDict), ZSTD_freeDDict);

impl ForCompression {
    pub fn new(content: &[u8], level: i32) -> Option<Self> {
        // SAFETY: the library copies the bytes.
        NonNull::new(unsafe { sys::ZSTD_createCDict(content.as_ptr().cast(), content.len(), level) }).map(Self)
    }
}

impl ForDecompression {
    pub fn new(content: &[u8]) -> Option<Self> {
        // SAFETY: the library copies the bytes.
        NonNull::new(unsafe { sys::ZSTD_createDDict(content.as_ptr().cast(), content.len()) }).map(Self)
    }
}

macro_rules! context {
    ($name:ident($raw:ty, $digested:ty): $create:ident $free:ident $reset:ident $set:ident $refer:ident $load:ident $prefix:ident) => {
        pub struct $name {
            raw: NonNull<$raw>,
            dictionary: Option<Dictionary<$digested>>,
        }

        // SAFETY: a context is tied to no thread.
        unsafe impl Send for $name {}

        impl $name {
            pub fn new() -> Option<Self> {
                // SAFETY: it only allocates.
                NonNull::new(unsafe { sys::$create() }).map(|raw| Self { raw, dictionary: None })
            }

            /// Tells whether the parameter and its value were accepted.
            pub fn set(&mut self, parameter: i32, value: i32) -> bool {
                // SAFETY: the library checks both numbers.
                ZSTD_isError(unsafe { $set(self.raw.as_ptr(), parameter, value) }) == 0
            }

            pub fn with_dictionary(mut self, dictionary: Dictionary<$digested>) -> Result<Self, Fault> {
                let raw = self.raw.as_ptr();
                // SAFETY: the context keeps the dictionary alive.
                let code = unsafe {
                    match self.dictionary.insert(dictionary) {
                        Dictionary::Digested(digested) => sys::$refer(raw, digested.0.as_ptr()),
                        Dictionary::Undigested(bytes) => sys::$load(raw, bytes.as_ptr().cast(), bytes.len()),
                        Dictionary::Prefix(bytes) => sys::$prefix(raw, bytes.as_ptr().cast(), bytes.len()),
                    }
                };
                check("load Zstandard dictionary or prefix", code).map(|_| self)
            }

            /// Abandons the current frame.
            pub fn reset(&mut self) {
                // SAFETY: the context is alive.
                unsafe { sys::$reset(self.raw.as_ptr(), ZSTD_ResetDirective::ZSTD_reset_session_only) };
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: the context is not used again. Its workers stop before the dictionary is dropped.
                unsafe { sys::$free(self.raw.as_ptr()) };
            }
        }
    };
}

context!(Packer(ZSTD_CCtx, ForCompression): ZSTD_createCCtx ZSTD_freeCCtx ZSTD_CCtx_reset ZSTD_CCtx_setParameter
    ZSTD_CCtx_refCDict ZSTD_CCtx_loadDictionary ZSTD_CCtx_refPrefix);
context!(Unpacker(ZSTD_DCtx, ForDecompression): ZSTD_createDCtx ZSTD_freeDCtx ZSTD_DCtx_reset ZSTD_DCtx_setParameter
    ZSTD_DCtx_refDDict ZSTD_DCtx_loadDictionary ZSTD_DCtx_refPrefix);

fn raw_buffers(buffers: &mut Buffers) -> (sys::ZSTD_inBuffer, sys::ZSTD_outBuffer) {
    let input = sys::ZSTD_inBuffer { src: buffers.input.as_ptr().cast(), size: buffers.input.len(), pos: 0 };
    (input, sys::ZSTD_outBuffer { dst: buffers.output.as_mut_ptr().cast(), size: buffers.output.len(), pos: 0 })
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Flush {
    #[default]
    Nothing,
    Block,
    Frame,
}

impl Packer {
    pub fn pledge(&mut self, size: u64) -> Result<(), Fault> {
        // SAFETY: the context is alive.
        let code = unsafe { sys::ZSTD_CCtx_setPledgedSrcSize(self.raw.as_ptr(), size) };
        check("set pledged uncompressed content size", code).map(drop)
    }
}

impl Codec for Packer {
    type Error = Fault;
    type Mode = Flush;

    /// A frame records its size only if the library sees all of it at once.
    const MOST_INPUT: usize = usize::MAX;

    fn step(&mut self, buffers: &mut Buffers, flush: Flush) -> Result<State, Fault> {
        let (mut input, mut output) = raw_buffers(buffers);
        let directive = match flush {
            Flush::Nothing => ZSTD_EndDirective::ZSTD_e_continue,
            Flush::Block => ZSTD_EndDirective::ZSTD_e_flush,
            Flush::Frame => ZSTD_EndDirective::ZSTD_e_end,
        };
        // SAFETY: the buffers outlive the call, which says how far it has filled the output.
        let left = unsafe {
            let code = sys::ZSTD_compressStream2(self.raw.as_ptr(), &mut output, &mut input, directive);
            buffers.record(input.pos, output.pos);
            check("compress Zstandard data", code)?
        };
        Ok(match (flush, left) {
            (Flush::Nothing, _) => State::Open,
            (_, 0) if input.pos == input.size => State::Ended,
            _ => State::Busy,
        })
    }
}

impl Codec for Unpacker {
    type Error = Fault;
    type Mode = ();

    const MOST_INPUT: usize = 16 << 20;

    fn step(&mut self, buffers: &mut Buffers, (): ()) -> Result<State, Fault> {
        let (mut input, mut output) = raw_buffers(buffers);
        // SAFETY: the buffers outlive the call, which says how far it has filled the output.
        let code = unsafe {
            let code = sys::ZSTD_decompressStream(self.raw.as_ptr(), &mut output, &mut input);
            buffers.record(input.pos, output.pos);
            code
        };
        let left = check("decompress Zstandard data", code).inspect_err(|_| self.reset())?;
        Ok(if left == 0 { State::Ended } else { State::Open })
    }
}

impl Decoder for Unpacker {
    const AT_END: &str = "Already at the end of a Zstandard frame.";
    const HOLDS_OUTPUT: bool = true;
}

/// Samples laid end to end.
pub struct Samples<'a> {
    bytes: &'a [u8],
    sizes: Vec<usize>,
}

impl<'a> Samples<'a> {
    /// `None` unless the sizes add up.
    pub fn new(bytes: &'a [u8], sizes: Vec<usize>) -> Option<Self> {
        let rest = sizes.iter().try_fold(bytes.len(), |rest, &size| rest.checked_sub(size));
        (rest == Some(0) && u32::try_from(sizes.len()).is_ok()).then_some(Self { bytes, sizes })
    }

    /// Fills the capacity of `dictionary`, with content of its own choosing.
    pub fn train(&self, dictionary: &mut Vec<u8>) -> Result<(), Fault> {
        let result = zstd_safe::train_from_buffer(dictionary, self.bytes, &self.sizes);
        result.map(drop).map_err(|code| Fault("train the Zstandard dictionary", code))
    }

    /// Fills the capacity of `dictionary`, with the given content.
    pub fn finalize(&self, dictionary: &mut Vec<u8>, content: &[u8], level: i32) -> Result<(), Fault> {
        // SAFETY: each pointer comes with its length, the sizes add up, and the result is the length that was filled.
        unsafe {
            let code = sys::ZDICT_finalizeDictionary(
                dictionary.as_mut_ptr().cast(),
                dictionary.capacity(),
                content.as_ptr().cast(),
                content.len(),
                self.bytes.as_ptr().cast(),
                self.sizes.as_ptr(),
                self.sizes.len() as u32,
                sys::ZDICT_params_t { compressionLevel: level, notificationLevel: 0, dictID: 0 },
            );
            check("finalize the Zstandard dictionary", code).map(|len| dictionary.set_len(len))
        }
    }
}
