//! The Chinese, Japanese and Korean codecs.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
