//! `_zstd`.

mod context;
mod dictionary;

use std::cell::Cell;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use self::context::{Flush, Packer, Samples, Unpacker};
use self::dictionary::ZstdDict;
use crate::codec::Output;
use crate::exclusive::Exclusive;
use crate::streams::{Decompressor, decompressor_methods};

const LEVEL: i32 = 100;

/// Each parameter's constant, its name in messages, and its number.
type Parameters = [(&'static str, &'static str, i32)];

const COMPRESSION_PARAMETERS: &Parameters = &[
    ("ZSTD_c_compressionLevel", "compression_level", LEVEL),
    ("ZSTD_c_windowLog", "window_log", 101),
    ("ZSTD_c_hashLog", "hash_log", 102),
    ("ZSTD_c_chainLog", "chain_log", 103),
    ("ZSTD_c_searchLog", "search_log", 104),
    ("ZSTD_c_minMatch", "min_match", 105),
    ("ZSTD_c_targetLength", "target_length", 106),
    ("ZSTD_c_strategy", "strategy", 107),
    ("ZSTD_c_enableLongDistanceMatching", "enable_long_distance_matching", 160),
    ("ZSTD_c_ldmHashLog", "ldm_hash_log", 161),
    ("ZSTD_c_ldmMinMatch", "ldm_min_match", 162),
    ("ZSTD_c_ldmBucketSizeLog", "ldm_bucket_size_log", 163),
    ("ZSTD_c_ldmHashRateLog", "ldm_hash_rate_log", 164),
    ("ZSTD_c_contentSizeFlag", "content_size_flag", 200),
    ("ZSTD_c_checksumFlag", "checksum_flag", 201),
    ("ZSTD_c_dictIDFlag", "dict_id_flag", 202),
    ("ZSTD_c_nbWorkers", "nb_workers", 400),
    ("ZSTD_c_jobSize", "job_size", 401),
    ("ZSTD_c_overlapLog", "overlap_log", 402),
];
const DECOMPRESSION_PARAMETERS: &Parameters = &[("ZSTD_d_windowLogMax", "window_log_max", 100)];
const STRATEGIES: [&str; 9] = ["fast", "dfast", "greedy", "lazy", "lazy2", "btlazy2", "btopt", "btultra", "btultra2"];

/// The data or an option is wrong.
#[class("compression.zstd.ZstdError", base = exc::Exception, subclassable, weakrefs)]
struct Error;

/// The two enums of parameters, which must not be mixed up.
#[derive(Default)]
struct ParameterClasses {
    compression: Field,
    decompression: Field,
}

fn bad_parameter(vm: &Vm, is_compression: bool, key: i32, value: i32) -> Raised {
    let (kind, known) = if is_compression {
        ("compression", COMPRESSION_PARAMETERS)
    } else {
        ("decompression", DECOMPRESSION_PARAMETERS)
    };
    let name = known.iter().find(|parameter| parameter.2 == key);
    let name = name.map_or_else(|| format!("unknown parameter (key {key})"), |parameter| parameter.1.into());
    vm.value_error(match context::bounds(key, is_compression).map(|bounds| bounds.into_inner()) {
        Ok((least, most)) => {
            format!("{kind} parameter '{name}' received an illegal value {value}; the valid range is [{least}, {most}]")
        }
        Err(_) => format!("invalid {kind} parameter '{name}'"),
    })
}

fn read_options(vm: &Vm, options: &Value, is_compression: bool) -> PyResult<Vec<(i32, i32)>> {
    let classes = vm.state::<ParameterClasses>();
    let (owner, kind, other, other_class) = match is_compression {
        true => ("ZstdCompressor", "compression", "DecompressionParameter", classes.decompression.get()),
        false => ("ZstdDecompressor", "decompression", "CompressionParameter", classes.compression.get()),
    };
    let options = options.downcast::<Dict>().ok_or_else(|| {
        vm.type_error(format!("{owner}() argument 'options' must be dict, not {}", vm.qualified_type_name(options)))
    })?;
    let read = |(key, value): (Value, Value)| {
        if vm.type_of(&key).as_value().is(&other_class) {
            return Err(vm.type_error(format!("{kind} options dictionary key must not be a {other} attribute")));
        }
        Ok((vm.to_i32(&key)?, vm.to_i32(&value)?))
    };
    options.iter().map(read).collect()
}

/// `None` stands for a number too large to show.
fn checked_level(vm: &Vm, level: Option<i32>) -> PyResult<i32> {
    let (least, most) = (zstd_safe::min_c_level(), zstd_safe::max_c_level());
    level.filter(|level| (least..=most).contains(level)).ok_or_else(|| {
        let level = level.map(|level| format!(" {level}")).unwrap_or_default();
        vm.value_error(format!("illegal compression level{level}; the valid range is [{least}, {most}]"))
    })
}

/// Compresses data in pieces, at a level or with a dict of options.
#[class("compression.zstd.ZstdCompressor", methods = [compressor])]
#[derive(Trace)]
struct ZstdCompressor {
    packer: Exclusive<Packer>,
    last: Cell<Flush>,
}

impl ZstdCompressor {
    fn compress(&self, vm: &Vm, mut data: &[u8], flush: Flush) -> PyResult<Vec<u8>> {
        self.packer.with(vm, |packer| {
            // With room for the worst case, the library compresses a frame straight into the output.
            let mut output = Output::expecting(zstd_safe::compress_bound(data.len()));
            let result = output.fill(vm, packer, &mut data, flush).inspect_err(|_| packer.reset());
            self.last.set(if result.is_ok() { flush } else { Flush::Frame });
            result.map(|_| output.bytes)
        })
    }
}

#[methods(ZstdCompressor)]
mod compressor {
    #[setup]
    fn modes(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "CONTINUE", Flush::Nothing as i32);
        dict.define(vm, "FLUSH_BLOCK", Flush::Block as i32);
        dict.define(vm, "FLUSH_FRAME", Flush::Frame as i32);
        Ok(())
    }

    #[new("level=None, options=None, zstd_dict=None")]
    fn new(
        vm: &Vm,
        _: &Ref<Class>,
        level: Option<&Value>,
        options: Option<&Value>,
        dictionary: Option<&Value>,
    ) -> PyResult<Ref<ZstdCompressor>> {
        let options = match (level, options) {
            (Some(_), Some(_)) => return Err(vm.type_error("Only one of level or options should be used.")),
            (Some(level), None) => {
                let level = level.as_int().ok_or_else(|| vm.type_error("invalid type for level, expected int"))?;
                vec![(LEVEL, checked_level(vm, level.saturated().try_into().ok())?)]
            }
            (None, Some(options)) => read_options(vm, options, true)?,
            (None, None) => Vec::new(),
        };
        let (mut packer, mut level) = (Packer::new().ok_or_else(|| vm.memory_error())?, zstd_safe::CLEVEL_DEFAULT);
        for (key, value) in options {
            if key == LEVEL {
                level = checked_level(vm, Some(value))?;
            }
            if !packer.set(key, value) {
                return Err(bad_parameter(vm, true, key, value));
            }
        }
        if let Some(dictionary) = dictionary {
            packer = packer.with_dictionary(dictionary::for_compression(vm, dictionary, level)?).or_raise(vm)?;
        }
        Ok(vm.alloc(ZstdCompressor { packer: Exclusive::new(packer), last: Cell::new(Flush::Frame) }))
    }

    /// Take in data, and return whatever compressed data is ready. The mode can end the block or the frame.
    #[method("data, mode=0")]
    fn compress(vm: &Vm, this: &ZstdCompressor, data: Data, mode: i32) -> PyResult<Vec<u8>> {
        match [Flush::Nothing, Flush::Block, Flush::Frame].get(mode as usize) {
            Some(&flush) => this.compress(vm, &data, flush),
            None => Err(vm.value_error(
                "mode argument wrong value, it should be one of ZstdCompressor.CONTINUE, \
                 ZstdCompressor.FLUSH_BLOCK, ZstdCompressor.FLUSH_FRAME.",
            )),
        }
    }

    /// End the frame or the block, and return the data that was being held back. More data may follow.
    #[method("mode=2")]
    fn flush(vm: &Vm, this: &ZstdCompressor, mode: i32) -> PyResult<Vec<u8>> {
        match [Flush::Block, Flush::Frame].into_iter().find(|&flush| flush as i32 == mode) {
            Some(flush) => this.compress(vm, &[], flush),
            None => Err(vm.value_error(
                "mode argument wrong value, it should be ZstdCompressor.FLUSH_FRAME or ZstdCompressor.FLUSH_BLOCK.",
            )),
        }
    }

    /// Promise the size of the next frame's data, so that its header can record it. None means unknown.
    #[method]
    fn set_pledged_input_size(vm: &Vm, this: &ZstdCompressor, size: &Value) -> PyResult<()> {
        const LIMIT: u64 = u64::MAX - 1;
        let size = size.some().map_or(Ok(u64::MAX), |size| {
            let size = size.as_int().ok_or_else(|| vm.type_error("an integer is required"))?;
            let size = u64::try_from(size.to_big()).ok().filter(|&size| size < LIMIT);
            size.ok_or_else(|| vm.value_error(format!("size argument should be a positive int less than {LIMIT}")))
        })?;
        this.packer.with(vm, |packer| match this.last.get() {
            Flush::Frame => packer.pledge(size).or_raise(vm),
            _ => Err(vm.value_error("set_pledged_input_size() method must be called when last_mode == FLUSH_FRAME")),
        })
    }

    /// The mode of the last call. It begins as FLUSH_FRAME.
    #[member]
    fn last_mode(this: &ZstdCompressor) -> i32 {
        this.last.get() as i32
    }
}

/// Decompresses one frame in pieces.
#[class("compression.zstd.ZstdDecompressor", methods = [decompressor, decompressing])]
#[derive(Trace)]
struct ZstdDecompressor(Decompressor<Unpacker>);

decompressor_methods!(ZstdDecompressor);

#[methods(ZstdDecompressor)]
mod decompressor {
    #[new("zstd_dict=None, options=None")]
    fn new(
        vm: &Vm,
        _: &Ref<Class>,
        dictionary: Option<&Value>,
        options: Option<&Value>,
    ) -> PyResult<Ref<ZstdDecompressor>> {
        let mut unpacker = Unpacker::new().ok_or_else(|| vm.memory_error())?;
        if let Some(dictionary) = dictionary {
            unpacker = unpacker.with_dictionary(dictionary::for_decompression(vm, dictionary)?).or_raise(vm)?;
        }
        for (key, value) in options.map_or(Ok(Vec::new()), |options| read_options(vm, options, false))? {
            if !unpacker.set(key, value) {
                return Err(bad_parameter(vm, false, key, value));
            }
        }
        Ok(vm.alloc(ZstdDecompressor(Decompressor::new(unpacker))))
    }
}

/// The samples for a dictionary, and the room for it.
fn training<'a>(vm: &Vm, bytes: &'a Bytes, sizes: &Tuple, size: isize) -> PyResult<(Samples<'a>, Vec<u8>)> {
    if size <= 0 {
        return Err(vm.value_error("dict_size argument should be positive number."));
    }
    let size_of = |size: &Value| size.as_int().map(|size| size.saturated() as usize);
    let sizes = sizes.items().iter().map(size_of).collect::<Option<_>>();
    let samples = Samples::new(bytes.as_slice(), sizes.ok_or_else(|| vm.type_error("an integer is required"))?);
    let samples =
        samples.ok_or_else(|| vm.value_error("The samples size tuple doesn't match the concatenation's size."))?;
    let mut dictionary = Vec::new();
    dictionary.make_exact_room(vm, size as usize)?;
    Ok((samples, dictionary))
}

/// The native part of `compression.zstd`.
#[module("_zstd", classes = [Error, ZstdCompressor, ZstdDecompressor, ZstdDict])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        for &(constant, _, number) in COMPRESSION_PARAMETERS.iter().chain(DECOMPRESSION_PARAMETERS) {
            dict.define(vm, constant, number);
        }
        STRATEGIES.iter().zip(1..).for_each(|(name, number)| dict.define(vm, &format!("ZSTD_{name}"), number));
        dict.define(vm, "zstd_version", zstd_safe::version_string());
        dict.define(vm, "zstd_version_number", zstd_safe::version_number());
        dict.define(vm, "ZSTD_CLEVEL_DEFAULT", zstd_safe::CLEVEL_DEFAULT);
        dict.define(vm, "ZSTD_DStreamOutSize", zstd_safe::DCtx::out_size());
        Ok(())
    }

    /// Make a dictionary of at most `dict_size` bytes from samples that are laid end to end.
    #[function]
    fn train_dict(vm: &Vm, samples_bytes: &Bytes, samples_sizes: &Tuple, dict_size: isize) -> PyResult<Vec<u8>> {
        let (samples, mut dictionary) = training(vm, samples_bytes, samples_sizes, dict_size)?;
        vm.blocking(|| samples.train(&mut dictionary)).or_raise(vm)?;
        Ok(dictionary)
    }

    /// Make a dictionary from given content, with statistics from samples.
    #[function]
    fn finalize_dict(
        vm: &Vm,
        custom_dict_bytes: &Bytes,
        samples_bytes: &Bytes,
        samples_sizes: &Tuple,
        dict_size: isize,
        compression_level: i32,
    ) -> PyResult<Vec<u8>> {
        let (samples, mut dictionary) = training(vm, samples_bytes, samples_sizes, dict_size)?;
        let content = custom_dict_bytes.as_slice();
        vm.blocking(|| samples.finalize(&mut dictionary, content, compression_level)).or_raise(vm)?;
        Ok(dictionary)
    }

    /// The least and the greatest value of a parameter.
    #[function("parameter, is_compress")]
    fn get_param_bounds(vm: &Vm, parameter: i32, is_compression: bool) -> PyResult<(i32, i32)> {
        Ok(context::bounds(parameter, is_compression).or_raise(vm)?.into_inner())
    }

    /// The compressed size of the frame at the start of the buffer.
    #[function("frame_buffer")]
    fn get_frame_size(vm: &Vm, frame: Data) -> PyResult<usize> {
        zstd_safe::find_frame_compressed_size(&frame).map_err(|code| {
            vm.raise::<Error>(format!(
                "Error when finding the compressed size of a Zstandard frame. Ensure the frame_buffer argument starts \
                 from the beginning of a frame, and its length is not less than this complete frame. \
                 Zstd error message: {}.",
                zstd_safe::get_error_name(code)
            ))
        })
    }

    /// The decompressed size, if it is recorded, and the dictionary's id, from a frame's header.
    #[function("frame_buffer")]
    fn get_frame_info(vm: &Vm, frame: Data) -> PyResult<(Option<u64>, u32)> {
        let size = zstd_safe::get_frame_content_size(&frame).map_err(|_| {
            vm.raise::<Error>(
                "Error when getting information from the header of a Zstandard frame. Ensure the frame_buffer argument \
                 starts from the beginning of a frame, and its length is not less than the frame header (6~18 bytes).",
            )
        })?;
        Ok((size, zstd_safe::get_dict_id_from_frame(&frame).map_or(0, u32::from)))
    }

    /// Name the enums of parameters, so that one given in place of the other can be refused.
    #[function("c_parameter_type, d_parameter_type")]
    fn set_parameter_types(vm: &Vm, compression: &Ref<Class>, decompression: &Ref<Class>) {
        let classes = vm.state::<ParameterClasses>();
        classes.compression.set(compression.to_value());
        classes.decompression.set(decompression.to_value());
    }
}
