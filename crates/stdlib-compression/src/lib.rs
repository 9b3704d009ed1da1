//! `zlib`, `_bz2`, `_lzma` and `_zstd`. Each library is a `Codec`, and one loop drives them all.

mod bz2;
mod codec;
mod exclusive;
mod lzma;
mod streams;
mod zlib;
mod zstd;

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] =
    &[&bz2::module::MODULE, &lzma::module::MODULE, &zlib::module::MODULE, &zstd::module::MODULE];
