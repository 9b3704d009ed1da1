//! `_lzma`.

mod stream;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;
use liblzma_sys as xz;

use self::stream::{DeltaOptions, Filter, LzmaOptions, Processor, Purpose, Stream};
use crate::streams::{Compressor, Decompressor, compressor_methods, decompressor_methods};

const FORMAT_AUTO: i32 = 0;
const FORMAT_XZ: i32 = 1;
const FORMAT_ALONE: i32 = 2;
const FORMAT_RAW: i32 = 3;
const MOST_FILTERS: usize = 4;

/// The data or an option is wrong.
#[class("_lzma.LZMAError", base = exc::Exception, subclassable, weakrefs)]
struct Error;

fn unsigned<T: TryFrom<IBig>>(vm: &Vm, value: &Value) -> PyResult<T> {
    vm.ensure_copies(1, value)?;
    let number = value.as_int().ok_or_else(|| vm.type_error("an integer is required"))?.to_big();
    if number < IBig::ZERO {
        return Err(vm.value_error("Cannot convert negative int"));
    }
    T::try_from(number)
        .map_err(|_| vm.overflow_error(format!("Python int too large for C uint{}_t", 8 * size_of::<T>())))
}

fn filter(vm: &Vm, spec: &Value) -> PyResult<Filter> {
    if !vm.has_slot(spec, Slot::GetItem) {
        return Err(vm.type_error("Filter specifier must be a dict or dict-like object"));
    }
    let id = vm.find_item(spec, name!(vm, "id").as_value())?;
    let id = unsigned(vm, &id.ok_or_else(|| vm.value_error("Filter specifier must have an \"id\" entry"))?)?;
    // `set` tells whether the filter has such an option.
    let read = |kind: &str, set: &mut dyn FnMut(&str, u32) -> bool| {
        let is_valid = spec.downcast::<Dict>().is_some_and(|options| {
            options.iter().all(|(key, value)| {
                let name = key.downcast::<Str>().and_then(|name| name.as_str()).unwrap_or_default();
                let number = value.as_int().and_then(|number| u32::try_from(number.small()?).ok());
                name == "id" || number.is_some_and(|number| set(name, number))
            })
        });
        if is_valid { Ok(()) } else { Err(vm.value_error(format!("Invalid filter specifier for {kind} filter"))) }
    };
    if let xz::LZMA_FILTER_LZMA1 | xz::LZMA_FILTER_LZMA2 = id {
        let preset = vm.find_item(spec, name!(vm, "preset").as_value())?;
        let mut options =
            preset_options(vm, preset.map_or(Ok(xz::LZMA_PRESET_DEFAULT), |preset| unsigned(vm, &preset))?)?;
        read("LZMA", &mut |name, number| {
            name == "preset" || options.field(name).map(|field| *field = number).is_some()
        })?;
        Ok(if id == xz::LZMA_FILTER_LZMA1 { Filter::Lzma1(options) } else { Filter::Lzma2(options) })
    } else if id == xz::LZMA_FILTER_DELTA {
        let mut options = DeltaOptions::default();
        options.distance = 1;
        read("delta", &mut |name, number| (name == "dist").then(|| options.distance = number).is_some())?;
        Ok(Filter::Delta(options))
    } else {
        let (processor, mut start) = (Processor::of(id).ok_or_else(|| unknown_filter(vm, id))?, 0);
        read("BCJ", &mut |name, number| (name == "start_offset").then(|| start = number).is_some())?;
        Ok(Filter::Branch(processor, start))
    }
}

fn unknown_filter(vm: &Vm, id: u64) -> Raised {
    vm.value_error(format!("Invalid filter ID: {id}"))
}

fn preset_options(vm: &Vm, preset: u32) -> PyResult<LzmaOptions> {
    LzmaOptions::preset(preset).ok_or_else(|| vm.raise::<Error>(format!("Invalid compression preset: {preset}")))
}

fn chain(vm: &Vm, specs: &Value) -> PyResult<Vec<Filter>> {
    let count = vm.len(specs)?;
    if !vm.is_sequence(specs) {
        return Err(vm.type_error(format!("{} is not a sequence", vm.type_name(specs))));
    } else if count > MOST_FILTERS {
        return Err(vm.value_error(format!("Too many filters - liblzma supports a maximum of {MOST_FILTERS}")));
    }
    (0..count).map(|index| filter(vm, &vm.get_item(specs, &index.into_value(vm))?)).collect()
}

/// Compresses data in pieces, with a preset from 0 to 9 or with a chain of filters.
#[class("_lzma.LZMACompressor", methods = [compressor, compressing])]
#[derive(Trace)]
struct LzmaCompressor(Compressor<Stream>);

compressor_methods!(LzmaCompressor);

#[methods(LzmaCompressor)]
mod compressor {
    #[new("format=1, check=-1, preset=None, filters=None")]
    fn new(
        vm: &Vm,
        _: &Ref<Class>,
        format: i32,
        check: i32,
        preset: Option<&Value>,
        filters: Option<&Value>,
    ) -> PyResult<Ref<LzmaCompressor>> {
        if format != FORMAT_XZ && check != -1 && check as u32 != xz::LZMA_CHECK_NONE {
            return Err(vm.value_error("Integrity checks are only supported by FORMAT_XZ"));
        } else if preset.is_some() && filters.is_some() {
            return Err(vm.value_error("Cannot specify both preset and filter chain"));
        }
        let check = if check == -1 { xz::LZMA_CHECK_CRC64 } else { check as u32 };
        let preset = preset.map_or(Ok(xz::LZMA_PRESET_DEFAULT), |preset| unsigned(vm, preset))?;
        let filters = filters.map(|filters| chain(vm, filters)).transpose()?;
        let purpose = match (format, filters.as_deref()) {
            (FORMAT_XZ, None) => Purpose::EncodeXzPreset { preset, check },
            (FORMAT_XZ, Some(filters)) => Purpose::EncodeXz { filters, check },
            (FORMAT_ALONE, None) => Purpose::EncodeAlone(&preset_options(vm, preset)?),
            (FORMAT_ALONE, Some([Filter::Lzma1(options)])) => Purpose::EncodeAlone(options),
            (FORMAT_ALONE, _) => {
                return Err(vm.value_error("Invalid filter chain for FORMAT_ALONE - must be a single LZMA1 filter"));
            }
            (FORMAT_RAW, Some(filters)) => Purpose::EncodeRaw(filters),
            (FORMAT_RAW, None) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        Ok(vm.alloc(LzmaCompressor(Compressor::new(Stream::new(purpose).or_raise(vm)?))))
    }
}

/// Decompresses one stream in pieces. The raw format needs the filters that the compressor had.
#[class("_lzma.LZMADecompressor", methods = [decompressor, decompressing])]
#[derive(Trace)]
struct LzmaDecompressor(Decompressor<Stream>);

decompressor_methods!(LzmaDecompressor);

#[methods(LzmaDecompressor)]
mod decompressor {
    #[new("format=0, memlimit=None, filters=None")]
    fn new(
        vm: &Vm,
        _: &Ref<Class>,
        format: i32,
        memory: Option<&Value>,
        filters: Option<&Value>,
    ) -> PyResult<Ref<LzmaDecompressor>> {
        if format == FORMAT_RAW && memory.is_some() {
            return Err(vm.value_error("Cannot specify memory limit with FORMAT_RAW"));
        }
        let memory = memory.map_or(Ok(u64::MAX), |memory| unsigned(vm, memory))?;
        let purpose = match (format, filters) {
            (FORMAT_RAW, Some(filters)) => Purpose::DecodeRaw(&chain(vm, filters)?),
            (FORMAT_RAW, None) => return Err(vm.value_error("Must specify filters for FORMAT_RAW")),
            (_, Some(_)) => return Err(vm.value_error("Cannot specify filters except with FORMAT_RAW")),
            (FORMAT_AUTO, _) => Purpose::DecodeAny { memory },
            (FORMAT_XZ, _) => Purpose::DecodeXz { memory },
            (FORMAT_ALONE, _) => Purpose::DecodeAlone { memory },
            _ => return Err(vm.value_error(format!("Invalid container format: {format}"))),
        };
        Ok(vm.alloc(LzmaDecompressor(Decompressor::new(Stream::new(purpose).or_raise(vm)?))))
    }

    /// The kind of integrity check that the stream has, once that is known.
    #[member]
    fn check(vm: &Vm, this: &LzmaDecompressor) -> PyResult<u32> {
        this.0.state.with(vm, |state| Ok(state.decoder.check))
    }
}

/// The native part of the `lzma` module.
#[module("_lzma", classes = [Error, LzmaCompressor, LzmaDecompressor])]
pub mod module {
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        macro_rules! define {
            ($($name:ident)*) => { $(dict.define(vm, &stringify!($name)["LZMA_".len()..], xz::$name);)* };
        }
        define!(LZMA_CHECK_NONE LZMA_CHECK_CRC32 LZMA_CHECK_CRC64 LZMA_CHECK_SHA256);
        define!(LZMA_FILTER_LZMA1 LZMA_FILTER_LZMA2 LZMA_FILTER_DELTA LZMA_FILTER_X86 LZMA_FILTER_IA64);
        define!(LZMA_FILTER_ARM LZMA_FILTER_ARMTHUMB LZMA_FILTER_SPARC LZMA_FILTER_POWERPC);
        define!(LZMA_MF_HC3 LZMA_MF_HC4 LZMA_MF_BT2 LZMA_MF_BT3 LZMA_MF_BT4);
        define!(LZMA_MODE_FAST LZMA_MODE_NORMAL LZMA_PRESET_DEFAULT LZMA_PRESET_EXTREME);
        dict.define(vm, "FORMAT_AUTO", FORMAT_AUTO);
        dict.define(vm, "FORMAT_XZ", FORMAT_XZ);
        dict.define(vm, "FORMAT_ALONE", FORMAT_ALONE);
        dict.define(vm, "FORMAT_RAW", FORMAT_RAW);
        dict.define(vm, "CHECK_ID_MAX", stream::CHECK_UNKNOWN - 1);
        dict.define(vm, "CHECK_UNKNOWN", stream::CHECK_UNKNOWN);
        Ok(())
    }

    /// Whether this kind of integrity check can be used.
    #[function]
    fn is_check_supported(check_id: i32) -> bool {
        stream::is_check_supported(check_id as u32)
    }

    /// A filter's options, as a stream's header has them.
    #[function("filter, /")]
    fn _encode_filter_properties(vm: &Vm, spec: &Value) -> PyResult<Vec<u8>> {
        filter(vm, spec)?.properties().or_raise(vm)
    }

    /// The filter that has this id and these encoded options.
    #[function]
    fn _decode_filter_properties(vm: &Vm, filter_id: &Value, encoded_props: Data) -> PyResult<Ref<Dict>> {
        let (id, spec) = (unsigned::<u64>(vm, filter_id)?, vm.new_dict());
        let options =
            Filter::read_properties(id, &encoded_props).or_raise(vm)?.ok_or_else(|| unknown_filter(vm, id))?;
        spec.define(vm, "id", id);
        options.into_iter().for_each(|(name, number)| spec.define(vm, name, number));
        Ok(spec)
    }
}
