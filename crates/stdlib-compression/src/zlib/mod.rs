//! `zlib`.

mod stream;

use std::cell::Cell;

use keelback_builtins::text::buffer::{Data, has_buffer};
use keelback_core::ToException;
use keelback_core::prelude::*;
use libz_rs_sys as z;

use self::stream::{Deflater, Fault, Inflater};
use crate::codec::{self, Output};
use crate::exclusive::Exclusive;
use crate::streams::{Decompressor, decompressor_methods};

const DEFAULT_MEMORY_LEVEL: i32 = 8;

/// The data or an option is wrong.
#[class("zlib.error", base = exc::Exception, subclassable, weakrefs)]
struct Error;

/// The streams of the latest `compress` and `decompress`, with their options. For short data, setting one up costs more
/// than running it.
#[derive(Default)]
struct Spares {
    deflater: Cell<Option<(Deflater, [i32; 2])>>,
    inflater: Cell<Option<(Inflater, i32)>>,
}

fn bad_option(vm: &Vm, fault: Fault) -> Raised {
    if fault.code == z::Z_STREAM_ERROR { vm.value_error("Invalid initialization option") } else { fault.raise(vm) }
}

fn dictionary<'a>(vm: &Vm, value: &'a Value) -> PyResult<Data<'a>> {
    let data = Data::of(vm, value)?;
    u32::try_from(data.len()).map_err(|_| vm.overflow_error("zdict length does not fit in an unsigned int"))?;
    Ok(data)
}

fn inflater(vm: &Vm, window_bits: i32, zdict: Option<&Value>) -> PyResult<Inflater> {
    if zdict.is_some_and(|zdict| !has_buffer(vm, zdict)) {
        return Err(vm.type_error("zdict argument must support the buffer protocol"));
    }
    let zdict = zdict.map(|zdict| codec::copied(vm, &dictionary(vm, zdict)?)).transpose()?;
    Inflater::new(window_bits, zdict).map_err(|fault| bad_option(vm, fault))
}

fn checksum(vm: &Vm, function: fn(u32, &[u8]) -> u32, data: &[u8], start: &Value) -> PyResult<u32> {
    let start = match start.as_small_int() {
        Some(start) => start as u32,
        None => vm.to_i64(&vm.binary(BinaryOp::And, &vm.index(start)?, &u32::MAX.into_value(vm))?, "long")? as u32,
    };
    Ok(if data.len() < 1 << 16 { function(start, data) } else { vm.blocking(|| function(start, data)) })
}

/// Compresses data in pieces.
#[class("zlib.Compress", methods = [compress])]
#[derive(Trace)]
struct Compress(Exclusive<Option<Deflater>>);

#[methods(Compress)]
mod compress {
    /// Take in data, and return whatever compressed data is ready.
    #[method]
    fn compress(vm: &Vm, this: &Compress, data: Data) -> PyResult<Vec<u8>> {
        this.0.with(vm, |deflater| {
            let deflater = deflater.as_mut().ok_or(Fault::spent("compressing data")).or_raise(vm)?;
            codec::compress(vm, deflater, &data, z::Z_NO_FLUSH)
        })
    }

    /// Return the compressed data that is being held back. The default mode, Z_FINISH, also ends the stream.
    #[method("mode=4, /")]
    fn flush(vm: &Vm, this: &Compress, mode: i32) -> PyResult<Vec<u8>> {
        if mode == z::Z_NO_FLUSH {
            return Ok(Vec::new());
        }
        this.0.with(vm, |state| {
            let deflater = state.as_mut().ok_or(Fault::spent("flushing")).or_raise(vm)?;
            let mut output = Output::expecting(1 << 14);
            if output.fill(vm, deflater, &mut &[][..], mode)? {
                *state = None;
            }
            Ok(output.bytes)
        })
    }

    /// Another compressor in the same state.
    #[method]
    #[method(name = "__copy__")]
    fn copy(vm: &Vm, this: &Compress) -> PyResult<Ref<Compress>> {
        this.0.with(vm, |deflater| {
            let deflater = deflater.as_mut().ok_or_else(|| vm.value_error("Inconsistent stream state"))?;
            Ok(vm.alloc(Compress(Exclusive::new(Some(deflater.copy().or_raise(vm)?)))))
        })
    }

    #[method]
    fn __deepcopy__(vm: &Vm, this: &Compress, _memo: &Value) -> PyResult<Ref<Compress>> {
        copy(vm, this)
    }
}

/// Decompresses data in pieces.
#[class("zlib.Decompress", methods = [decompress])]
#[derive(Trace)]
struct Decompress {
    inflater: Exclusive<Option<Inflater>>,
    unused: Field<Ref<Bytes>>,
    unconsumed: Field<Ref<Bytes>>,
    eof: Cell<bool>,
}

impl Decompress {
    fn inflate(&self, vm: &Vm, inflater: &mut Inflater, mut input: &[u8], limit: Option<usize>) -> PyResult<Vec<u8>> {
        let mut output = Output::expanding(input, limit);
        let result = output.fill(vm, inflater, &mut input, ());
        if matches!(result, Ok(true)) {
            self.eof.set(true);
            if !input.is_empty() {
                self.unused.set(vm.bytes([self.unused.get().as_slice(), std::mem::take(&mut input)].concat()));
            }
        }
        if !input.is_empty() || !self.unconsumed.get().as_slice().is_empty() {
            self.unconsumed.set(vm.bytes(codec::copied(vm, input)?));
        }
        result.map(|_| output.bytes)
    }
}

#[methods(Decompress)]
mod decompress {
    /// Return what the data decompresses to: at most `max_length` bytes, unless that is 0. Input that is left over
    /// goes to `unconsumed_tail`, and must be passed again.
    #[method("data, /, max_length=0")]
    fn decompress(vm: &Vm, this: &Decompress, data: Data, max_length: isize) -> PyResult<Vec<u8>> {
        let limit = usize::try_from(max_length).map_err(|_| vm.value_error("max_length must be non-negative"))?;
        this.inflater.with(vm, |inflater| {
            let inflater = inflater.as_mut().ok_or(Fault::spent("decompressing data")).or_raise(vm)?;
            this.inflate(vm, inflater, &data, (limit > 0).then_some(limit))
        })
    }

    /// Return the rest of the decompressed data.
    #[method("length=16384, /")]
    fn flush(vm: &Vm, this: &Decompress, length: isize) -> PyResult<Vec<u8>> {
        if length <= 0 {
            return Err(vm.value_error("length must be greater than zero"));
        }
        this.inflater.with(vm, |state| {
            let Some(inflater) = state else { return Ok(Vec::new()) };
            let rest = this.inflate(vm, inflater, this.unconsumed.get().as_slice(), None)?;
            if this.eof.get() {
                *state = None;
            }
            Ok(rest)
        })
    }

    /// Another decompressor in the same state.
    #[method]
    #[method(name = "__copy__")]
    fn copy(vm: &Vm, this: &Decompress) -> PyResult<Ref<Decompress>> {
        this.inflater.with(vm, |inflater| {
            let inflater = inflater.as_mut().ok_or_else(|| vm.value_error("Inconsistent stream state"))?;
            Ok(vm.alloc(Decompress {
                inflater: Exclusive::new(Some(inflater.copy().or_raise(vm)?)),
                unused: this.unused.get().into(),
                unconsumed: this.unconsumed.get().into(),
                eof: this.eof.clone(),
            }))
        })
    }

    #[method]
    fn __deepcopy__(vm: &Vm, this: &Decompress, _memo: &Value) -> PyResult<Ref<Decompress>> {
        copy(vm, this)
    }

    /// The data that followed the end of the stream.
    #[member]
    fn unused_data(this: &Decompress) -> Ref<Bytes> {
        this.unused.get()
    }

    /// The input that `max_length` left unread.
    #[member]
    fn unconsumed_tail(this: &Decompress) -> Ref<Bytes> {
        this.unconsumed.get()
    }

    /// Whether the end of the stream has been reached.
    #[member]
    fn eof(this: &Decompress) -> bool {
        this.eof.get()
    }
}

/// Decompresses one stream in pieces, and keeps the input that it has not yet read.
#[class("zlib._ZlibDecompressor", methods = [decompressor, decompressing])]
#[derive(Trace)]
struct ZlibDecompressor(Decompressor<Inflater>);

decompressor_methods!(ZlibDecompressor);

#[methods(ZlibDecompressor)]
mod decompressor {
    #[new("wbits=15, zdict=b''")]
    fn new(vm: &Vm, _: &Ref<Class>, window_bits: i32, zdict: Option<&Value>) -> PyResult<Ref<ZlibDecompressor>> {
        Ok(vm.alloc(ZlibDecompressor(Decompressor::new(inflater(vm, window_bits, zdict)?))))
    }
}

/// Compression in the deflate, zlib and gzip formats.
///
/// `wbits` gives the format and the size of the window: 9 to 15 for zlib, -9 to -15 for raw deflate, and 25 to 31 for
/// gzip. To decompress either zlib or gzip, add 32.
#[module("zlib", classes = [Error, ZlibDecompressor])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        macro_rules! define {
            ($($name:ident)*) => { $(dict.define(vm, stringify!($name), z::$name);)* };
        }
        define!(Z_NO_COMPRESSION Z_BEST_SPEED Z_BEST_COMPRESSION Z_DEFAULT_COMPRESSION);
        define!(Z_FILTERED Z_HUFFMAN_ONLY Z_RLE Z_FIXED Z_DEFAULT_STRATEGY);
        define!(Z_NO_FLUSH Z_PARTIAL_FLUSH Z_SYNC_FLUSH Z_FULL_FLUSH Z_FINISH Z_BLOCK Z_TREES);
        dict.define(vm, "MAX_WBITS", 15);
        dict.define(vm, "DEFLATED", z::Z_DEFLATED);
        dict.define(vm, "DEF_MEM_LEVEL", DEFAULT_MEMORY_LEVEL);
        dict.define(vm, "DEF_BUF_SIZE", 1 << 14);
        dict.define(vm, "ZLIB_VERSION", stream::version());
        dict.define(vm, "ZLIB_RUNTIME_VERSION", stream::version());
        dict.define(vm, "__version__", "1.0");
        Ok(())
    }

    /// The Adler-32 checksum of `data`, continuing from `value`.
    #[function("data, value=1, /")]
    fn adler32(vm: &Vm, data: Data, value: &Value) -> PyResult<u32> {
        checksum(vm, stream::adler32, &data, value)
    }

    /// The CRC-32 of `data`, continuing from `value`.
    #[function("data, value=0, /")]
    fn crc32(vm: &Vm, data: Data, value: &Value) -> PyResult<u32> {
        checksum(vm, stream::crc32, &data, value)
    }

    /// Compress data, at a level from 0 to 9.
    #[function("data, /, level=-1, wbits=15")]
    fn compress(vm: &Vm, data: Data, level: i32, window_bits: i32) -> PyResult<Vec<u8>> {
        let (spare, options) = (&vm.state::<Spares>().deflater, [level, window_bits]);
        let used =
            spare.take().and_then(|(mut deflater, its)| (its == options && deflater.reset()).then_some(deflater));
        let fresh = || Deflater::new(level, z::Z_DEFLATED, window_bits, DEFAULT_MEMORY_LEVEL, z::Z_DEFAULT_STRATEGY);
        match used.map_or_else(fresh, Ok) {
            Ok(mut deflater) => {
                codec::compress(vm, &mut deflater, &data, z::Z_FINISH).inspect(|_| spare.set(Some((deflater, options))))
            }
            Err(fault) if fault.code == z::Z_STREAM_ERROR => Err(vm.raise::<Error>("Bad compression level")),
            Err(fault) => Err(fault.raise(vm)),
        }
    }

    /// Decompress a whole stream. `bufsize` is a guess at the size of the result.
    #[function("data, /, wbits=15, bufsize=16384")]
    fn decompress(vm: &Vm, data: Data, window_bits: i32, size: isize) -> PyResult<Vec<u8>> {
        let size = usize::try_from(size).map_err(|_| vm.value_error("bufsize must be non-negative"))?;
        let spare = &vm.state::<Spares>().inflater;
        let used = spare.take().and_then(|(mut used, its)| (its == window_bits && used.reset(its)).then_some(used));
        let mut inflater = used.map_or_else(|| Inflater::new(window_bits, None), Ok).or_raise(vm)?;
        let mut output = Output::expecting(size.max(data.len().saturating_mul(8)));
        let has_ended = output.fill(vm, &mut inflater, &mut &*data, ())?;
        spare.set(Some((inflater, window_bits)));
        if has_ended { Ok(output.bytes) } else { Err(Fault::truncated().raise(vm)) }
    }

    /// An object that compresses data in pieces. `zdict` holds sequences that the data is likely to contain.
    #[function("level=-1, method=8, wbits=15, memLevel=8, strategy=0, zdict=?")]
    fn compressobj(
        vm: &Vm,
        level: i32,
        method: i32,
        window_bits: i32,
        memory: i32,
        strategy: i32,
        zdict: Option<&Value>,
    ) -> PyResult<Ref<Compress>> {
        let zdict = zdict.map(|zdict| dictionary(vm, zdict)).transpose()?;
        let deflater = Deflater::new(level, method, window_bits, memory, strategy);
        let mut deflater = deflater.map_err(|fault| bad_option(vm, fault))?;
        if zdict.is_some_and(|zdict| !deflater.set_dictionary(&zdict)) {
            return Err(vm.value_error("Invalid dictionary"));
        }
        Ok(vm.alloc(Compress(Exclusive::new(Some(deflater)))))
    }

    /// An object that decompresses data in pieces. `zdict` is the dictionary that the compressor had.
    #[function("wbits=15, zdict=b''")]
    fn decompressobj(vm: &Vm, window_bits: i32, zdict: Option<&Value>) -> PyResult<Ref<Decompress>> {
        let (inflater, empty) = (Exclusive::new(Some(inflater(vm, window_bits, zdict)?)), vm.bytes([]));
        Ok(vm.alloc(Decompress { inflater, unused: empty.clone().into(), unconsumed: empty.into(), eof: false.into() }))
    }
}
