//! Native modules for text, binary data and regular expressions.

mod array;
mod binascii;
mod character;
mod codecs;
mod csv;
mod json;
mod sre;
mod string;
mod structs;
mod unicodedata;

pub use array::numbers;
use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[
    &array::module::MODULE,
    &binascii::module::MODULE,
    &codecs::module::MODULE,
    &csv::module::MODULE,
    &json::module::MODULE,
    &sre::module::MODULE,
    &string::module::MODULE,
    &structs::module::MODULE,
    &unicodedata::module::MODULE,
];
