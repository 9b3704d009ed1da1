//! `#[methods]`, `#[functions]` and `#[module]`: the static list of what a Rust module's functions are in Python.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Item, ItemFn, ItemMod, LitStr, Type, parse_quote};

use crate::options::{Options, documentation};
use crate::signature::{RustParameters, is_named, named, shim};
use crate::slot;

pub const MARKS: [&str; 12] = [
    "function",
    "method",
    "classmethod",
    "staticmethod",
    "getter",
    "member",
    "setter",
    "slot",
    "new",
    "init",
    "call",
    "setup",
];

pub enum Owner {
    Class(Box<Type>),
    Module(LitStr),
}

pub fn expand(owner: &Owner, mut module: ItemMod, whole: Option<&Options>) -> syn::Result<TokenStream> {
    let owner = match owner {
        Owner::Class(class) => quote!(k::Owner::Class(<#class as k::NativeType>::def)),
        Owner::Module(name) => quote!(k::Owner::Module(#name)),
    };
    let doc = documentation(&module.attrs);
    let Some((_, items)) = &mut module.content else {
        return Err(syn::Error::new(module.ident.span(), "expected an inline module"));
    };
    let mut members = Vec::new();
    for item in items.iter_mut() {
        let Item::Fn(function) = item else { continue };
        let is_mark = |each: &mut Attribute| MARKS.iter().any(|mark| each.path().is_ident(mark));
        let marks: Vec<_> = function.attrs.extract_if(.., is_mark).collect();
        if !marks.is_empty() && !function.attrs.iter().any(|each| each.path().is_ident("inline")) {
            // So that a native and its shim are one function.
            function.attrs.push(parse_quote!(#[inline]));
        }
        for mark in marks {
            members.extend(member(&owner, &mark, function)?);
        }
    }
    items.insert(
        0,
        parse_quote!(
            #[allow(unused_imports)]
            use super::*;
        ),
    );
    items.push(parse_quote! {
        pub static MEMBERS: ::keelback_core::native::Members = {
            use ::keelback_core::native as k;
            k::Members { owner: #owner, members: &[#(#members),*] }
        };
    });
    if let Some(options) = whole {
        options.allow(&["parts", "classes"])?;
        let (name, parts, classes) = (&options.text, options.list("parts"), options.list("classes"));
        items.push(parse_quote! {
            pub static MODULE: ::keelback_core::native::ModuleDef = ::keelback_core::native::ModuleDef {
                name: #name,
                doc: #doc,
                parts: &[#(&#parts::MEMBERS,)* &MEMBERS],
                classes: &[#(<#classes as ::keelback_core::native::NativeType>::def),*],
            };
        });
    }
    // A block of members is often named after its file.
    Ok(quote!(#[allow(clippy::module_inception)] #module))
}

fn native_call(ident: &syn::Ident, body: &TokenStream) -> TokenStream {
    named(ident, &quote!(args: k::Args), &quote!(k::Value), body)
}

pub fn member(owner: &TokenStream, mark: &Attribute, function: &ItemFn) -> syn::Result<Vec<TokenStream>> {
    let kind = mark.path().require_ident()?.to_string();
    let options = Options::of(mark)?;
    if kind == "slot" {
        return Ok(options.entries.iter().map(|(name, _)| slot::expand(name, function)).collect());
    }
    options.allow(&["name"])?;
    let ident = &function.sig.ident;
    let name = options.string("name").unwrap_or_else(|| ident.unraw().to_string());
    let doc = documentation(&function.attrs);
    let RustParameters { vm, rest } = RustParameters::of(function);
    let member = match kind.as_str() {
        "setup" => quote!(k::Member::Setup(#ident)),
        "getter" | "member" => {
            let body = quote!(k::IntoResult::into_result(#ident(#vm k::receiver(vm, this)?), vm));
            let get = named(ident, &quote!(), &quote!(k::Value), &body);
            let variant = if kind == "getter" { quote!(Getter) } else { quote!(Field) };
            quote!(k::Member::#variant(k::GetterDef {
                name: #name,
                doc: #doc,
                get: #get,
            }))
        }
        "setter" => {
            let name = options.string("name").unwrap_or_else(|| name.replacen("set_", "", 1));
            let deletes = rest.last().is_some_and(|(_, ty)| is_named(ty, "Option"));
            let value = if deletes { quote!(value) } else { quote!(k::not_deleted(vm, value)?) };
            let call = quote!(#ident(#vm k::receiver(vm, this)?, #value));
            quote!(k::Member::Setter(#name, |vm, this, value| k::Returns::get(#call)))
        }
        "new" | "init" | "call" => {
            let (body, text) = shim(function, "", owner, options.text.map(|text| text.value()), true)?;
            let call = native_call(ident, &body);
            quote!(k::Member::Slot(k::SlotDef {
                slot: k::Slot::called(#kind),
                function: k::SlotFn::Call(#call, #text),
            }))
        }
        _ => {
            let (variant, receiver) = match kind.as_str() {
                "function" => ("Function", "$module"),
                "method" => ("Method", "$self"),
                "classmethod" => ("ClassMethod", "$type"),
                _ => ("StaticMethod", ""),
            };
            let has_receiver = matches!(receiver, "$self" | "$type");
            let (body, text) = shim(function, &name, owner, options.text.map(|text| text.value()), has_receiver)?;
            let call = native_call(ident, &body);
            let slash = if receiver.is_empty() || text.split(", ").any(|part| part == "/") { "" } else { "/" };
            let parts: Vec<_> = [receiver, slash, &text].into_iter().filter(|part| !part.is_empty()).collect();
            let (variant, text) = (format_ident!("{variant}"), format!("({})", parts.join(", ")));
            quote!(k::Member::#variant(k::NativeDef {
                name: #name,
                doc: #doc,
                text_signature: #text,
                call: #call,
            }))
        }
    };
    Ok(vec![member])
}
