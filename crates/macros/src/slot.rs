//! `#[slot(name)]`: adapts a typed function to the slot's own signature.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Ident, ItemFn};

use crate::signature::RustParameters;

const OPERATORS: [&str; 13] =
    ["add", "sub", "mul", "matmul", "truediv", "floordiv", "mod_", "divmod", "lshift", "rshift", "and", "xor", "or"];

pub fn expand(slot: &Ident, function: &ItemFn) -> TokenStream {
    let name = slot.to_string();
    // The variant of `SlotFn`, how many arguments follow the receiver, and whether the result is a Python value.
    let (kind, arity, gives_value) = match name.as_str() {
        "repr" | "str" | "iter" | "neg" | "pos" | "abs" | "invert" | "int" | "float" | "index" | "await_" | "aiter"
        | "anext" | "del" => ("Unary", 0, true),
        "hash" => ("Hash", 0, false),
        "len" => ("Len", 0, false),
        "bool" => ("Bool", 0, false),
        "next" => ("Next", 0, false),
        "pow" | "ipow" => ("Power", 2, true),
        "compare" => ("Compare", 2, true),
        "contains" => ("Contains", 1, false),
        "setitem" | "set" => ("Store", 2, false),
        "delitem" | "delete" => ("Delete", 1, false),
        "getattribute" => ("GetAttribute", 1, false),
        "setattr" => ("SetAttribute", 2, false),
        "get" => ("Get", 2, true),
        _ if OPERATORS.contains(&name.as_str()) => ("Operator", 1, true),
        _ => ("Binary", 1, true),
    };
    let (kind, ident, vm) = (format_ident!("{kind}"), &function.sig.ident, RustParameters::of(function).vm);
    let arguments: Vec<_> = (0..arity).map(|index| format_ident!("argument{index}")).collect();
    let call = quote!(#ident(#vm k::receiver(vm, this)?, #(#arguments),*));
    let result =
        if gives_value { quote!(k::IntoResult::into_result(#call, vm)) } else { quote!(k::Returns::get(#call)) };
    let name = name.trim_end_matches('_');
    quote! {
        k::Member::Slot(k::SlotDef {
            slot: k::Slot::called(#name),
            function: k::SlotFn::#kind(|vm, this, #(#arguments),*| #result),
        })
    }
}
