//! `zlib`, `_bz2`, `_lzma` and `_zstd`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
