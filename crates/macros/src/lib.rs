//! One definition for each native function and type.
//!
//! The macros emit static descriptions and thin shims; binding, conversion and errors live in `keelback_core::native`.
//! `docs/natives.md` shows how to use them.

mod class;
mod host;
mod members;
mod options;
mod signature;
mod slot;
mod trace;

use proc_macro::TokenStream;
use syn::parse_macro_input;

use crate::members::Owner;
use crate::options::Options;

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a struct the payload of a Python type. A unit struct names a type that adds no payload to its base.
#[proc_macro_attribute]
pub fn class(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(class::expand(&parse_macro_input!(options as Options), &parse_macro_input!(item)))
}

/// Gathers a module's marked functions into `MEMBERS` of the given type.
#[proc_macro_attribute]
pub fn methods(owner: TokenStream, item: TokenStream) -> TokenStream {
    finish(members::expand(&Owner::Class(parse_macro_input!(owner)), parse_macro_input!(item), None))
}

/// Gathers a module's marked functions into `MEMBERS`, as one part of the named Python module.
#[proc_macro_attribute]
pub fn functions(name: TokenStream, item: TokenStream) -> TokenStream {
    finish(members::expand(&Owner::Module(parse_macro_input!(name)), parse_macro_input!(item), None))
}

/// Describes a whole Python module as `MODULE`.
#[proc_macro_attribute]
pub fn module(options: TokenStream, item: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options as Options);
    let item = parse_macro_input!(item);
    finish(options.required_text().and_then(|name| members::expand(&Owner::Module(name), item, Some(&options))))
}

/// Shows the collector each field that is not marked `#[trace(skip)]`.
#[proc_macro_derive(Trace, attributes(trace))]
pub fn derive_trace(item: TokenStream) -> TokenStream {
    finish(trace::expand(&parse_macro_input!(item)))
}

/// The same definition as that of Keelback's own classes, for a host's type.
#[proc_macro_attribute]
pub fn host_class(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(host::class(&parse_macro_input!(options as Options), &parse_macro_input!(item)))
}

/// The same marks and signatures as those of Keelback's own methods, on a host's `impl` block.
#[proc_macro_attribute]
pub fn host_methods(_: TokenStream, item: TokenStream) -> TokenStream {
    finish(host::methods(parse_macro_input!(item)))
}

/// The same marks and signatures as those of Keelback's own modules, on a host's.
#[proc_macro_attribute]
pub fn host_module(options: TokenStream, item: TokenStream) -> TokenStream {
    finish(host::module(&parse_macro_input!(options as Options), parse_macro_input!(item)))
}

/// Shows the collector the handles in each field that is not marked `#[trace(skip)]`.
#[proc_macro_derive(HostTrace, attributes(trace))]
pub fn derive_host_trace(item: TokenStream) -> TokenStream {
    finish(host::trace(&parse_macro_input!(item)))
}
