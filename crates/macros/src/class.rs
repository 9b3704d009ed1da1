//! `#[class]`: a struct's static `TypeDef`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Fields, ItemStruct};

use crate::options::{Options, documentation};

pub const FLAGS: [&str; 6] = ["subclassable", "dict", "weakrefs", "sequence", "mapping", "match_self"];

pub fn expand(options: &Options, item: &ItemStruct) -> syn::Result<TokenStream> {
    options.allow(&[&FLAGS[..], &["base", "payload", "slots", "methods", "shortcuts", "core"]].concat())?;
    let (ident, name, doc) = (&item.ident, options.required_text()?, documentation(&item.attrs));
    let flags = FLAGS.iter().filter(|flag| options.has(flag)).map(|flag| format_ident!("{}", flag.to_uppercase()));
    let (bases, slots, methods) = (options.list("base"), options.list("slots"), options.list("methods"));
    let core = options.value("core").map(|core| quote!(const CORE: Option<k::Core> = Some(k::Core::#core);));
    let shortcuts = options.value("shortcuts").map_or(quote!(k::Shortcuts::NONE), |shortcuts| quote!(#shortcuts));
    let (layout, payload) = match item.fields {
        Fields::Unit => match options.value("payload") {
            Some(other) => (quote!(k::Storage::Like(<#other as k::NativeType>::def)), quote!()),
            None => (quote!(k::Storage::Inherited), quote!()),
        },
        _ => (quote!(k::Storage::Own(k::Layout::of::<#ident>())), quote!(impl k::Payload for #ident {})),
    };
    let is_bare = !["base", "slots", "dict", "weakrefs"].into_iter().any(|option| options.has(option));
    Ok(quote! {
        #item
        const _: () = {
            use ::keelback_core::native as k;
            static DEF: k::TypeDef = k::TypeDef {
                name: #name,
                doc: #doc,
                bases: &[#(<#bases as k::NativeType>::def),*],
                storage: #layout,
                flags: k::Flags::empty()#(.union(k::Flags::#flags))*,
                slots: &[#(#slots),*],
                members: &[#(&#methods::MEMBERS),*],
                shortcuts: &#shortcuts,
                core: <#ident as k::NativeType>::CORE,
                key: k::Key::new(),
            };
            impl k::NativeType for #ident {
                #core
                const IS_BARE: bool = #is_bare;
                #[inline(always)]
                fn def() -> &'static k::TypeDef {
                    &DEF
                }
            }
            #payload
        };
    })
}
