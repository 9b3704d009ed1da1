//! `_asyncio`.

use keelback_core::native::ModuleDef;

pub static MODULES: &[&ModuleDef] = &[];
