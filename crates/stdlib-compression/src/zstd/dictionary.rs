//! `ZstdDict`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use keelback_builtins::text::buffer::Data;
use keelback_core::prelude::*;

use super::Error;
use super::context::{Dictionary, ForCompression, ForDecompression};

// The forms that a program asks for, with a pair of a dictionary and one of these.
const DIGESTED: i32 = 0;
const UNDIGESTED: i32 = 1;
const PREFIX: i32 = 2;

/// A dictionary, which makes small pieces of similar data compress better. Raw content may be any bytes.
#[class("compression.zstd.ZstdDict", methods = [methods])]
#[derive(Trace)]
pub struct ZstdDict {
    #[trace(skip)]
    content: Arc<[u8]>,
    /// By compression level.
    #[trace(skip)]
    for_compression: RefCell<HashMap<i32, Arc<ForCompression>>>,
    #[trace(skip)]
    for_decompression: RefCell<Option<Arc<ForDecompression>>>,
}

/// Reads a `zstd_dict` argument.
fn chosen<D>(
    vm: &Vm,
    argument: &Value,
    default: i32,
    digest: impl FnOnce(&ZstdDict) -> PyResult<Arc<D>>,
) -> PyResult<Dictionary<D>> {
    let (dictionary, form) = match argument.downcast_exact::<Tuple>().map(|pair| pair.items()) {
        Some([dictionary, form]) if form.as_int().is_some() => (dictionary, vm.to_i32(form)?),
        _ => (argument, default),
    };
    match (dictionary.downcast::<ZstdDict>(), form) {
        (Some(dictionary), DIGESTED) => digest(dictionary).map(Dictionary::Digested),
        (Some(dictionary), UNDIGESTED) => Ok(Dictionary::Undigested(dictionary.content.clone())),
        (Some(dictionary), PREFIX) => Ok(Dictionary::Prefix(dictionary.content.clone())),
        _ => Err(vm.type_error("zstd_dict argument should be a ZstdDict object.")),
    }
}

fn indigestible(vm: &Vm, kind: &str) -> Raised {
    vm.raise::<Error>(format!("Failed to create a {kind} instance from Zstandard dictionary content."))
}

pub fn for_compression(vm: &Vm, argument: &Value, level: i32) -> PyResult<Dictionary<ForCompression>> {
    chosen(vm, argument, UNDIGESTED, |ZstdDict { content, for_compression: known, .. }| {
        if let Some(digested) = known.borrow().get(&level) {
            return Ok(digested.clone());
        }
        let digested = vm.blocking(|| ForCompression::new(content, level));
        let digested = Arc::new(digested.ok_or_else(|| indigestible(vm, "ZSTD_CDict"))?);
        known.borrow_mut().insert(level, digested.clone());
        Ok(digested)
    })
}

pub fn for_decompression(vm: &Vm, argument: &Value) -> PyResult<Dictionary<ForDecompression>> {
    chosen(vm, argument, DIGESTED, |ZstdDict { content, for_decompression: known, .. }| {
        let digested = known.take().or_else(|| ForDecompression::new(content).map(Arc::new));
        known.replace(digested.clone());
        digested.ok_or_else(|| indigestible(vm, "ZSTD_DDict"))
    })
}

#[methods(ZstdDict)]
mod methods {
    #[new("dict_content, /, *, is_raw=False")]
    fn new(vm: &Vm, _: &Ref<Class>, content: Data, is_raw: bool) -> PyResult<Ref<ZstdDict>> {
        if content.len() < 8 {
            return Err(vm.value_error("Zstandard dictionary content too short (must have at least eight bytes)"));
        } else if !is_raw && zstd_safe::get_dict_id_from_dict(&content).is_none() {
            return Err(vm.value_error("invalid Zstandard dictionary"));
        }
        let (for_compression, for_decompression) = Default::default();
        Ok(vm.alloc(ZstdDict { content: Arc::from(&*content), for_compression, for_decompression }))
    }

    #[slot(repr)]
    fn repr(this: &ZstdDict) -> String {
        format!("<ZstdDict dict_id={} dict_size={}>", dict_id(this), len(this))
    }

    #[slot(len)]
    fn len(this: &ZstdDict) -> usize {
        this.content.len()
    }

    /// The number by which frames name this dictionary, or 0 for raw content.
    #[member]
    fn dict_id(this: &ZstdDict) -> u32 {
        zstd_safe::get_dict_id_from_dict(&this.content).map_or(0, u32::from)
    }

    /// The dictionary's bytes.
    #[getter]
    fn dict_content(this: &ZstdDict) -> &[u8] {
        &this.content
    }

    /// As `zstd_dict`, this prepares the dictionary once for each level. It overrides some parameters.
    #[getter]
    fn as_digested_dict(this: &Value) -> (&Value, i32) {
        (this, DIGESTED)
    }

    /// As `zstd_dict`, this prepares the dictionary for each compressor.
    #[getter]
    fn as_undigested_dict(this: &Value) -> (&Value, i32) {
        (this, UNDIGESTED)
    }

    /// As `zstd_dict`, this treats the content as data that came just before the first frame.
    #[getter]
    fn as_prefix(this: &Value) -> (&Value, i32) {
        (this, PREFIX)
    }
}
