//! `#[slot(name)]`: adapts a typed function to the slot's own signature.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, ItemFn};

use crate::signature::{RustParameters, named};

const OPERATORS: [&str; 13] =
    ["add", "sub", "mul", "matmul", "truediv", "floordiv", "mod_", "divmod", "lshift", "rshift", "and", "xor", "or"];

pub fn expand(slot: &Ident, function: &ItemFn) -> TokenStream {
    let name = slot.to_string();
    let (value, optional, text) = (quote!(&k::Value), quote!(Option<&k::Value>), quote!(&k::Ref<k::Str>));
    let (nothing, maybe) = (Some(quote!(())), Some(quote!(Option<k::Value>)));
    // The variant of `SlotFn`, the arguments that follow the receiver, and the result unless it is a Python value.
    let (kind, types, gives) = match name.as_str() {
        "repr" | "str" | "iter" | "neg" | "pos" | "abs" | "invert" | "int" | "float" | "index" | "await_" | "aiter"
        | "anext" | "del" => ("Unary", vec![], None),
        "hash" => ("Hash", vec![], Some(quote!(i64))),
        "len" => ("Len", vec![], Some(quote!(usize))),
        "bool" => ("Bool", vec![], Some(quote!(bool))),
        "next" => ("Next", vec![], maybe),
        "pow" | "ipow" => ("Power", vec![value; 2], None),
        "compare" => ("Compare", vec![value, quote!(k::CompareOp)], None),
        "contains" => ("Contains", vec![value], Some(quote!(bool))),
        "setitem" | "set" => ("Store", vec![value; 2], nothing),
        "delitem" | "delete" => ("Delete", vec![value], nothing),
        "getattribute" => ("GetAttribute", vec![text], maybe),
        "setattr" => ("SetAttribute", vec![text, optional], nothing),
        "get" => ("Get", vec![optional, value], None),
        _ if OPERATORS.contains(&name.as_str()) => ("Operator", vec![value], None),
        _ => ("Binary", vec![value], None),
    };
    let (kind, ident, vm) = (format_ident!("{kind}"), &function.sig.ident, RustParameters::of(function).vm);
    let arguments: Vec<_> = (0..types.len()).map(|index| format_ident!("argument{index}")).collect();
    let call = quote!(#ident(#vm k::receiver(vm, this)?, #(#arguments),*));
    let result =
        if gives.is_none() { quote!(k::IntoResult::into_result(#call, vm)) } else { quote!(k::Returns::get(#call)) };
    let function = named(ident, &quote!(#(#arguments: #types),*), &gives.unwrap_or(quote!(k::Value)), &result);
    let name = name.trim_end_matches('_');
    quote! {
        k::Member::Slot(k::SlotDef {
            slot: k::Slot::called(#name),
            function: k::SlotFn::#kind(#function),
        })
    }
}
