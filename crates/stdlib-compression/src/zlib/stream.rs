//! zlib's streams behind safe types.

use std::ffi::CStr;

use keelback_core::ToException;
use keelback_core::prelude::*;
use libz_rs_sys::{self as z, z_stream};

use super::Error;
use crate::codec::{Buffers, Codec, State};
use crate::streams::Decoder;

const STREAM_SIZE: i32 = size_of::<z_stream>() as i32;

pub struct Fault {
    pub code: i32,
    activity: &'static str,
    detail: Option<String>,
}

impl Fault {
    pub fn truncated() -> Self {
        Self { code: z::Z_BUF_ERROR, activity: "decompressing data", detail: None }
    }

    pub fn spent(activity: &'static str) -> Self {
        Self { code: z::Z_STREAM_ERROR, activity, detail: None }
    }
}

impl ToException for Fault {
    fn raise(self, vm: &Vm) -> Raised {
        let detail = self.detail.as_deref().or(match self.code {
            z::Z_MEM_ERROR => return vm.memory_error(),
            z::Z_BUF_ERROR => Some("incomplete or truncated stream"),
            z::Z_STREAM_ERROR => Some("inconsistent stream state"),
            z::Z_DATA_ERROR => Some("invalid input data"),
            _ => None,
        });
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        vm.raise::<Error>(format!("Error {} while {}{detail}", self.code, self.activity))
    }
}

#[derive(Default)]
struct Stream(Box<z_stream>);

// SAFETY: a stream owns its state, and its pointers to buffers are set afresh for each call.
unsafe impl Send for Stream {}

impl Stream {
    fn check(&self, code: i32, activity: &'static str) -> Result<(), Fault> {
        if code == z::Z_OK {
            return Ok(());
        }
        // SAFETY: a message is a static C string.
        let detail = (!self.0.msg.is_null()).then(|| unsafe { CStr::from_ptr(self.0.msg) }.to_string_lossy().into());
        Err(Fault { code, activity, detail })
    }

    /// # Safety
    /// `function` is `deflate` or `inflate`, whichever the stream was made for.
    unsafe fn run(
        &mut self,
        function: unsafe extern "C" fn(*mut z_stream, i32) -> i32,
        buffers: &mut Buffers,
        flush: i32,
    ) -> i32 {
        let (stream, given, room) = (&mut *self.0, buffers.input.len(), buffers.output.len());
        (stream.next_in, stream.avail_in) = (buffers.input.as_ptr(), given as u32);
        (stream.next_out, stream.avail_out) = (buffers.output.as_mut_ptr().cast(), room as u32);
        // SAFETY: the buffers outlive the call, which counts down the room as it fills it.
        unsafe {
            let code = function(stream, flush);
            buffers.record(given - stream.avail_in as usize, room - stream.avail_out as usize);
            code
        }
    }

    fn state(&self, code: i32, activity: &'static str) -> Result<State, Fault> {
        match code {
            z::Z_STREAM_END => Ok(State::Ended),
            z::Z_BUF_ERROR => Ok(State::Open),
            _ => self.check(code, activity).map(|()| State::Open),
        }
    }
}

pub struct Deflater(Stream);

impl Deflater {
    pub fn new(level: i32, method: i32, window_bits: i32, memory: i32, strategy: i32) -> Result<Self, Fault> {
        let (mut stream, version) = (Stream::default(), z::zlibVersion());
        // SAFETY: the stream is fresh, and the library checks the numbers.
        let code = unsafe {
            z::deflateInit2_(&mut *stream.0, level, method, window_bits, memory, strategy, version, STREAM_SIZE)
        };
        stream.check(code, "creating compression object").map(|()| Self(stream))
    }

    /// Starts a new stream with the same options, and tells whether it could.
    pub fn reset(&mut self) -> bool {
        // SAFETY: the stream is in use.
        unsafe { z::deflateReset(&mut *self.0.0) == z::Z_OK }
    }

    /// Tells whether the dictionary was accepted.
    pub fn set_dictionary(&mut self, dictionary: &[u8]) -> bool {
        // SAFETY: the library copies what it needs of the bytes.
        unsafe { z::deflateSetDictionary(&mut *self.0.0, dictionary.as_ptr(), dictionary.len() as u32) == z::Z_OK }
    }

    pub fn copy(&mut self) -> Result<Self, Fault> {
        let mut copy = Stream::default();
        // SAFETY: one stream is fresh and the other is in use.
        let code = unsafe { z::deflateCopy(&mut *copy.0, &mut *self.0.0) };
        self.0.check(code, "copying compression object").map(|()| Self(copy))
    }
}

impl Codec for Deflater {
    type Error = Fault;
    type Mode = i32;

    fn step(&mut self, buffers: &mut Buffers, flush: i32) -> Result<State, Fault> {
        let flush = if buffers.is_last { flush } else { z::Z_NO_FLUSH };
        // SAFETY: it is a stream for deflating.
        let code = unsafe { self.0.run(z::deflate, buffers, flush) };
        self.0.state(code, if flush == z::Z_NO_FLUSH { "compressing data" } else { "flushing" })
    }
}

impl Drop for Deflater {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        unsafe { z::deflateEnd(&mut *self.0.0) };
    }
}

pub struct Inflater {
    stream: Stream,
    /// For when the stream's header asks for one.
    dictionary: Option<Vec<u8>>,
}

impl Inflater {
    pub fn new(window_bits: i32, dictionary: Option<Vec<u8>>) -> Result<Self, Fault> {
        let mut stream = Stream::default();
        // SAFETY: the stream is fresh, and the library checks the number.
        let code = unsafe { z::inflateInit2_(&mut *stream.0, window_bits, z::zlibVersion(), STREAM_SIZE) };
        stream.check(code, "preparing to decompress data")?;
        let mut inflater = Self { stream, dictionary };
        if window_bits < 0 {
            inflater.set_dictionary()?;
        }
        Ok(inflater)
    }

    /// Starts a new stream that has no dictionary, and tells whether it could.
    pub fn reset(&mut self, window_bits: i32) -> bool {
        self.dictionary = None;
        // SAFETY: the stream is in use, and the library checks the number.
        unsafe { z::inflateReset2(&mut *self.stream.0, window_bits) == z::Z_OK }
    }

    /// Tells whether there was one.
    fn set_dictionary(&mut self) -> Result<bool, Fault> {
        let Some(dictionary) = &self.dictionary else { return Ok(false) };
        // SAFETY: the library copies what it needs of the bytes.
        let code =
            unsafe { z::inflateSetDictionary(&mut *self.stream.0, dictionary.as_ptr(), dictionary.len() as u32) };
        self.stream.check(code, "setting zdict").map(|()| true)
    }

    pub fn copy(&mut self) -> Result<Self, Fault> {
        let mut stream = Stream::default();
        // The library copies no stream that has yet to be given a place for its output.
        (self.stream.0.next_out, self.stream.0.avail_out) = (std::ptr::dangling_mut(), 0);
        // SAFETY: one stream is fresh and the other is in use.
        let code = unsafe { z::inflateCopy(&mut *stream.0, &*self.stream.0) };
        self.stream.check(code, "copying decompression object")?;
        Ok(Self { stream, dictionary: self.dictionary.clone() })
    }
}

impl Codec for Inflater {
    type Error = Fault;
    type Mode = ();

    fn step(&mut self, buffers: &mut Buffers, (): ()) -> Result<State, Fault> {
        // SAFETY: it is a stream for inflating.
        match unsafe { self.stream.run(z::inflate, buffers, z::Z_SYNC_FLUSH) } {
            z::Z_NEED_DICT if self.set_dictionary()? => Ok(State::Busy),
            code => self.stream.state(code, "decompressing data"),
        }
    }
}

impl Decoder for Inflater {
    const AT_END: &str = "End of stream already reached";
    const HOLDS_OUTPUT: bool = false;
}

impl Drop for Inflater {
    fn drop(&mut self) {
        // SAFETY: the stream is not used again.
        unsafe { z::inflateEnd(&mut *self.stream.0) };
    }
}

pub fn crc32(start: u32, data: &[u8]) -> u32 {
    // SAFETY: the pointer and the length are a slice's.
    unsafe { z::crc32_z(start.into(), data.as_ptr(), data.len()) as u32 }
}

pub fn adler32(start: u32, data: &[u8]) -> u32 {
    // SAFETY: the pointer and the length are a slice's.
    unsafe { z::adler32_z(start.into(), data.as_ptr(), data.len()) as u32 }
}

pub fn version() -> String {
    // SAFETY: it is a static C string.
    unsafe { CStr::from_ptr(z::zlibVersion()) }.to_string_lossy().into()
}
