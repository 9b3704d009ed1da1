//! The Chinese, Japanese and Korean codecs.

#![forbid(unsafe_code)]

mod codec;
mod gb18030;
mod hangul;
mod iso2022;
mod objects;
mod recipes;
mod table;

use keelback_core::native::ModuleDef;
use keelback_core::prelude::*;

use self::objects::{IncrementalDecoder, IncrementalEncoder, MultibyteCodec, StreamReader, StreamWriter};

/// The classes that the Chinese, Japanese and Korean codecs share.
#[module("_multibytecodec", classes = [IncrementalDecoder, IncrementalEncoder, StreamReader, StreamWriter])]
mod classes {}

fn find(vm: &Vm, family: &str, name: &Value) -> PyResult<Ref<MultibyteCodec>> {
    let name = name.downcast::<Str>().ok_or_else(|| vm.type_error("encoding name must be a string."))?;
    let codec = codec::CODECS.iter().find(|codec| codec.family == family && codec.name.as_bytes() == name.as_bytes());
    Ok(vm.alloc(MultibyteCodec(codec.ok_or_else(|| vm.raise::<exc::LookupError>("no such codec is supported."))?)))
}

macro_rules! families {
    ($($family:ident $module:tt)*) => {
        $(
            /// A family of codecs.
            #[module($module)]
            mod $family {
                /// The codec with this name.
                #[function]
                fn getcodec(vm: &Vm, encoding: &Value) -> PyResult<Ref<MultibyteCodec>> {
                    find(vm, &$module["_codecs_".len()..], encoding)
                }
            }
        )*

        pub static MODULES: &[&ModuleDef] = &[&classes::MODULE, $(&$family::MODULE),*];
    };
}

families!(china "_codecs_cn" hong_kong "_codecs_hk" escaped "_codecs_iso2022" japan "_codecs_jp" korea "_codecs_kr" taiwan "_codecs_tw");
