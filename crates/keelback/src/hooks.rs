//! The table through which the core reaches every other crate. Cargo features choose what is in it.

use keelback_core::Hooks;

/// The same for the command and for every embedded interpreter.
pub static HOOKS: Hooks = Hooks {
    members: &[
        keelback_builtins::classes::MEMBERS,
        keelback_builtins::containers::MEMBERS,
        keelback_builtins::numbers::MEMBERS,
        keelback_builtins::runtime::MEMBERS,
        keelback_builtins::text::MEMBERS,
        keelback_stdlib_runtime::MEMBERS,
    ],
    modules: &[
        keelback_builtins::runtime::MODULES,
        keelback_explain::live::MODULES,
        keelback_stdlib_asyncio::MODULES,
        #[cfg(feature = "cjk")]
        keelback_stdlib_cjk::MODULES,
        keelback_stdlib_collections::MODULES,
        #[cfg(feature = "compression")]
        keelback_stdlib_compression::MODULES,
        #[cfg(feature = "ctypes")]
        keelback_stdlib_ctypes::MODULES,
        keelback_stdlib_decimal::MODULES,
        keelback_stdlib_math::MODULES,
        keelback_stdlib_objects::MODULES,
        keelback_stdlib_os::MODULES,
        keelback_stdlib_pickle::MODULES,
        keelback_stdlib_runtime::MODULES,
        #[cfg(feature = "sqlite")]
        keelback_stdlib_sqlite::MODULES,
        #[cfg(feature = "ssl")]
        keelback_stdlib_ssl::MODULES,
        keelback_stdlib_syntax::MODULES,
        keelback_stdlib_text::MODULES,
        keelback_stdlib_time::MODULES,
        #[cfg(feature = "xml")]
        keelback_stdlib_xml::MODULES,
    ],
    compile: keelback_stdlib_syntax::compile,
    import: keelback_stdlib_runtime::import,
    warn: keelback_builtins::runtime::warn,
    unraisable: keelback_stdlib_runtime::unraisable,
    signals: keelback_stdlib_os::signals,
    numbers: keelback_stdlib_text::numbers,
    service: keelback_builtins::runtime::service,
};
