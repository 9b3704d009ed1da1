//! liblzma's streams and filters behind safe types.

use std::ptr;

use keelback_core::ToException;
use keelback_core::prelude::*;
use liblzma_sys::{self as xz, lzma_filter, lzma_options_lzma, lzma_ret, lzma_stream};

use super::Error;
use crate::codec::{Buffers, Codec, State};
use crate::streams::Decoder;

pub const CHECK_UNKNOWN: u32 = 16;

pub struct Fault(lzma_ret);

impl ToException for Fault {
    fn raise(self, vm: &Vm) -> Raised {
        vm.raise::<Error>(match self.0 {
            xz::LZMA_MEM_ERROR => return vm.memory_error(),
            xz::LZMA_UNSUPPORTED_CHECK => "Unsupported integrity check",
            xz::LZMA_MEMLIMIT_ERROR => "Memory usage limit exceeded",
            xz::LZMA_FORMAT_ERROR => "Input format not supported by decoder",
            xz::LZMA_OPTIONS_ERROR => "Invalid or unsupported options",
            xz::LZMA_DATA_ERROR => "Corrupt input data",
            xz::LZMA_BUF_ERROR => "Insufficient buffer space",
            _ => "Internal error",
        })
    }
}

fn check(code: lzma_ret) -> Result<(), Fault> {
    if code == xz::LZMA_OK { Ok(()) } else { Err(Fault(code)) }
}

pub fn is_check_supported(check: u32) -> bool {
    // SAFETY: any number will do.
    unsafe { xz::lzma_check_is_supported(check) != 0 }
}

/// The options of an LZMA1 or LZMA2 filter. They never have a preset dictionary.
pub struct LzmaOptions(lzma_options_lzma);

impl LzmaOptions {
    pub fn preset(preset: u32) -> Option<Self> {
        // SAFETY: the structure holds numbers and raw pointers, and the library fills it in.
        unsafe {
            let mut options = std::mem::zeroed();
            (xz::lzma_lzma_preset(&mut options, preset) == 0).then_some(Self(options))
        }
    }

    pub fn field(&mut self, name: &str) -> Option<&mut u32> {
        Some(match name {
            "dict_size" => &mut self.0.dict_size,
            "lc" => &mut self.0.lc,
            "lp" => &mut self.0.lp,
            "pb" => &mut self.0.pb,
            "mode" => &mut self.0.mode,
            "nice_len" => &mut self.0.nice_len,
            "mf" => &mut self.0.mf,
            "depth" => &mut self.0.depth,
            _ => return None,
        })
    }
}

/// `lzma_options_delta`, which the bindings lack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DeltaOptions {
    kind: u32,
    pub distance: u32,
    reserved: [usize; 4],
}

/// Each kind of filter has the options that its id calls for.
pub enum Filter {
    Lzma1(LzmaOptions),
    Lzma2(LzmaOptions),
    Delta(DeltaOptions),
    /// With its start offset.
    Branch(Processor, u32),
}

/// The id of a filter for one processor's branch instructions.
#[derive(Clone, Copy)]
pub struct Processor(u64);

impl Processor {
    pub fn of(id: u64) -> Option<Self> {
        (xz::LZMA_FILTER_X86..=xz::LZMA_FILTER_SPARC).contains(&id).then_some(Self(id))
    }
}

unsafe extern "C" {
    fn free(block: *mut std::ffi::c_void);
}

impl Filter {
    /// It points into `self`, and the library only reads through it.
    fn raw(&self) -> lzma_filter {
        let (id, options): (u64, *const ()) = match self {
            Self::Lzma1(options) => (xz::LZMA_FILTER_LZMA1, ptr::from_ref(&options.0).cast()),
            Self::Lzma2(options) => (xz::LZMA_FILTER_LZMA2, ptr::from_ref(&options.0).cast()),
            Self::Delta(options) => (xz::LZMA_FILTER_DELTA, ptr::from_ref(options).cast()),
            Self::Branch(processor, start) => (processor.0, ptr::from_ref(start).cast()),
        };
        lzma_filter { id, options: options.cast_mut().cast() }
    }

    fn chain(filters: &[Self]) -> Vec<lzma_filter> {
        let end = lzma_filter { id: xz::LZMA_VLI_UNKNOWN, options: ptr::null_mut() };
        filters.iter().map(Self::raw).chain([end]).collect()
    }

    pub fn properties(&self) -> Result<Vec<u8>, Fault> {
        let (filter, mut size) = (self.raw(), 0);
        // SAFETY: the filter's options match its id.
        check(unsafe { xz::lzma_properties_size(&mut size, &filter) })?;
        let mut properties = vec![0; size as usize];
        // SAFETY: as above, and there is the room that the library asked for.
        check(unsafe { xz::lzma_properties_encode(&filter, properties.as_mut_ptr()) }).map(|()| properties)
    }

    /// The options that encoded properties give, by name. `None` is for a filter that Python has no name for.
    pub fn read_properties(id: u64, properties: &[u8]) -> Result<Option<Vec<(&'static str, u32)>>, Fault> {
        let mut filter = lzma_filter { id, options: ptr::null_mut() };
        // SAFETY: the library reads a slice, and allocates options of the kind that the id calls for, or none.
        unsafe {
            check(xz::lzma_properties_decode(&mut filter, ptr::null(), properties.as_ptr(), properties.len()))?;
            let lzma = || &*filter.options.cast::<lzma_options_lzma>();
            let options = match id {
                xz::LZMA_FILTER_LZMA1 => {
                    Some(vec![("lc", lzma().lc), ("lp", lzma().lp), ("pb", lzma().pb), ("dict_size", lzma().dict_size)])
                }
                xz::LZMA_FILTER_LZMA2 => Some(vec![("dict_size", lzma().dict_size)]),
                xz::LZMA_FILTER_DELTA => Some(vec![("dist", (*filter.options.cast::<DeltaOptions>()).distance)]),
                _ => Processor::of(id).map(|_| {
                    filter.options.cast::<u32>().as_ref().map(|&at| ("start_offset", at)).into_iter().collect()
                }),
            };
            free(filter.options);
            Ok(options)
        }
    }
}

/// What a stream is for.
pub enum Purpose<'a> {
    EncodeXzPreset { preset: u32, check: u32 },
    EncodeXz { filters: &'a [Filter], check: u32 },
    EncodeAlone(&'a LzmaOptions),
    EncodeRaw(&'a [Filter]),
    DecodeAny { memory: u64 },
    DecodeXz { memory: u64 },
    DecodeAlone { memory: u64 },
    DecodeRaw(&'a [Filter]),
}

pub struct Stream {
    raw: lzma_stream,
    /// The kind of integrity check in the data that is being decoded.
    pub check: u32,
}

// SAFETY: a stream owns its state, and its pointers to buffers are set afresh for each call.
unsafe impl Send for Stream {}

impl Stream {
    pub fn new(purpose: Purpose) -> Result<Self, Fault> {
        const TELLS: u32 = xz::LZMA_TELL_ANY_CHECK | xz::LZMA_TELL_NO_CHECK;
        let has_check = matches!(purpose, Purpose::DecodeAny { .. } | Purpose::DecodeXz { .. });
        // SAFETY: all zeros is how a stream begins.
        let raw = unsafe { std::mem::zeroed() };
        let mut stream = Self { raw, check: if has_check { CHECK_UNKNOWN } else { xz::LZMA_CHECK_NONE } };
        let raw = &mut stream.raw;
        // SAFETY: chains are terminated, options match their ids, and the library keeps no pointer to either.
        let code = unsafe {
            match purpose {
                Purpose::EncodeXzPreset { preset, check } => xz::lzma_easy_encoder(raw, preset, check),
                Purpose::EncodeXz { filters, check } => {
                    xz::lzma_stream_encoder(raw, Filter::chain(filters).as_ptr(), check)
                }
                Purpose::EncodeAlone(options) => xz::lzma_alone_encoder(raw, &options.0),
                Purpose::EncodeRaw(filters) => xz::lzma_raw_encoder(raw, Filter::chain(filters).as_ptr()),
                Purpose::DecodeAny { memory } => xz::lzma_auto_decoder(raw, memory, TELLS),
                Purpose::DecodeXz { memory } => xz::lzma_stream_decoder(raw, memory, TELLS),
                Purpose::DecodeAlone { memory } => xz::lzma_alone_decoder(raw, memory),
                Purpose::DecodeRaw(filters) => xz::lzma_raw_decoder(raw, Filter::chain(filters).as_ptr()),
            }
        };
        check(code).map(|()| stream)
    }
}

impl Codec for Stream {
    type Error = Fault;
    type Mode = bool;

    fn step(&mut self, buffers: &mut Buffers, finishes: bool) -> Result<State, Fault> {
        let (raw, given, room) = (&mut self.raw, buffers.input.len(), buffers.output.len());
        (raw.next_in, raw.avail_in) = (buffers.input.as_ptr(), given);
        (raw.next_out, raw.avail_out) = (buffers.output.as_mut_ptr().cast(), room);
        // SAFETY: the buffers outlive the call, which counts down the room as it fills it.
        let code = unsafe {
            let code = xz::lzma_code(raw, if finishes { xz::LZMA_FINISH } else { xz::LZMA_RUN });
            buffers.record(given - raw.avail_in, room - raw.avail_out);
            code
        };
        match code {
            xz::LZMA_STREAM_END => Ok(State::Ended),
            xz::LZMA_GET_CHECK | xz::LZMA_NO_CHECK => {
                // SAFETY: these two codes say that the check is known.
                self.check = unsafe { xz::lzma_get_check(raw) };
                Ok(State::Busy)
            }
            xz::LZMA_BUF_ERROR if given == 0 || room == 0 => Ok(State::Open),
            _ => check(code).map(|()| if finishes { State::Busy } else { State::Open }),
        }
    }
}

impl Decoder for Stream {
    const AT_END: &str = "Already at end of stream";
    const HOLDS_OUTPUT: bool = true;
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        unsafe { xz::lzma_end(&mut self.raw) };
    }
}
