//! Turns a Python signature and a Rust parameter list into a static `Signature` and the shim that binds it.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{FnArg, ItemFn, Type};

/// A native's Rust parameters, less the optional leading `&Vm`.
pub struct RustParameters {
    pub vm: Option<TokenStream>,
    pub rest: Vec<(String, Type)>,
}

impl RustParameters {
    pub fn of(function: &ItemFn) -> Self {
        let typed = function.sig.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => Some((typed.pat.to_token_stream().to_string(), (*typed.ty).clone())),
            FnArg::Receiver(_) => None,
        });
        let mut rest: Vec<_> =
            typed.map(|(name, ty)| (name.trim_start_matches("mut ").trim_start_matches("r#").into(), ty)).collect();
        let takes_vm = rest.first().is_some_and(|(_, ty)| is_named(ty, "Vm"));
        let vm = takes_vm.then(|| {
            rest.remove(0);
            quote!(vm,)
        });
        Self { vm, rest }
    }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    match ty {
        Type::Reference(reference) => is_named(&reference.elem, name),
        Type::Path(path) => path.path.segments.last().is_some_and(|segment| segment.ident == name),
        _ => false,
    }
}

/// The signature of a native that gives none: its Rust parameters, all positional.
fn implied(parameters: &[(String, Type)]) -> String {
    let (mut named, mut starred) = (Vec::new(), None);
    for (name, ty) in parameters {
        match ty {
            _ if is_named(ty, "Args") => starred = Some("*args, **kwargs".to_owned()),
            Type::Reference(to) if matches!(*to.elem, Type::Slice(_)) => starred = Some(format!("*{name}")),
            _ if is_named(ty, "Option") => named.push(format!("{name}=?")),
            _ => named.push(name.trim_start_matches('_').to_owned()),
        }
    }
    if !named.is_empty() {
        named.push("/".into());
    }
    named.into_iter().chain(starred).collect::<Vec<_>>().join(", ")
}

pub fn split_outside_quotes(text: &str) -> Vec<&str> {
    let mut quoted = false;
    let parts = text.split(|c| {
        quoted ^= c == '\'';
        c == ',' && !quoted
    });
    parts.map(str::trim).filter(|part| !part.is_empty()).collect()
}

fn default_value(text: &str) -> Option<TokenStream> {
    Some(match text {
        "None" => quote!(k::Value::NONE),
        "True" => quote!(k::Value::TRUE),
        "False" => quote!(k::Value::FALSE),
        "()" => quote!(k::Value::from(vm.empty_tuple().clone())),
        "sys.maxsize" => quote!(vm.int(i64::MAX)),
        _ if text.starts_with('\'') => {
            let text = text.trim_matches('\'').replace("\\n", "\n");
            quote!(::keelback_core::name!(vm, #text).to_value())
        }
        _ if text.starts_with("0o") => i64::from_str_radix(&text[2..], 8).ok().map(|n| quote!(vm.int(#n)))?,
        _ => match text.parse::<i64>() {
            Ok(number) => quote!(vm.int(#number)),
            Err(_) => text.parse::<f64>().ok().map(|number| quote!(vm.float(#number)))?,
        },
    })
}

/// The statements of a shim over `(vm, this, args)` that end in a call of `function`, and its Python signature.
pub fn shim(
    function: &ItemFn,
    name: &str,
    owner: &TokenStream,
    text: Option<String>,
    has_receiver: bool,
) -> syn::Result<(TokenStream, String)> {
    let fail = |message: &str| syn::Error::new(function.sig.ident.span(), message);
    let RustParameters { vm, rest } = RustParameters::of(function);
    let rest = rest.get(usize::from(has_receiver)..).ok_or_else(|| fail("expected a receiver"))?;
    let text = text.unwrap_or_else(|| implied(rest));
    let mut types = rest.iter().map(|(_, ty)| ty);
    let mut arguments: Vec<_> = has_receiver.then(|| quote!(k::receiver(vm, this)?)).into_iter().collect();
    let mut names = Vec::new();
    let (mut positional_only, mut positional, mut required) = (0, None, 0u32);
    let (mut star, mut double_star, mut forwards) = (false, false, false);
    for part in split_outside_quotes(&text) {
        let mut next_type = || types.next().ok_or_else(|| fail("the signature has more parameters than the function"));
        if part == "/" {
            positional_only = names.len();
        } else if part == "*" {
            positional = Some(names.len());
        } else if part.starts_with("**") {
            double_star = true;
            if !forwards {
                next_type()?;
                arguments.push(quote!(SIGNATURE.other_keywords(args)));
            }
        } else if part.starts_with('*') {
            let count = names.len();
            (star, positional, forwards) = (true, Some(count), is_named(next_type()?, "Args"));
            arguments.push(if forwards { quote!(args.skip(#count)) } else { quote!(args.skip(#count).positional()) });
        } else {
            let (parameter, default) = part.split_once('=').map_or((part, None), |(a, b)| (a, Some(b)));
            let index = names.len();
            let at = quote!(k::Parameter::new(&SIGNATURE, #index));
            names.push(parameter.to_owned());
            arguments.push(match (default, is_named(next_type()?, "Option")) {
                (None, _) => {
                    required |= 1 << index;
                    quote!(k::FromArg::from_arg(vm, bound[#index].unwrap_or(k::Value::NONE_REF), #at)?)
                }
                (Some("None"), true) => quote!(k::optional(vm, bound[#index].filter(|v| !v.is_none()), #at)?),
                (Some(_), true) => quote!(k::optional(vm, bound[#index], #at)?),
                (Some(default), false) => {
                    let value = default_value(default).ok_or_else(|| fail("this default needs an `Option`"))?;
                    quote!(k::FromArg::from_arg(vm, k::Given::or(bound[#index], || #value).value(), #at)?)
                }
            });
        }
    }
    if types.next().is_some() {
        return Err(fail("the function has more parameters than its signature"));
    }
    let (count, ident) = (names.len(), &function.sig.ident);
    let positional = positional.unwrap_or(count);
    let body = quote! {
        static SIGNATURE: k::Signature = k::Signature {
            name: #name,
            owner: #owner,
            parameters: &[#(#names),*],
            positional_only: #positional_only,
            positional: #positional,
            required: #required,
            var_positional: #star,
            var_keyword: #double_star,
        };
        let bound = SIGNATURE.bind::<#count>(vm, args)?;
        let _ = (this, bound);
        k::IntoResult::into_result(#ident(#vm #(#arguments),*), vm)
    };
    Ok((body, text.replace("=?", "=<unrepresentable>").replace(", **_", "")))
}

/// A function of `vm`, `this` and more, named after the native that it calls. Profiles and the linker could not tell
/// closures apart.
pub fn named(native: &syn::Ident, parameters: &TokenStream, result: &TokenStream, body: &TokenStream) -> TokenStream {
    let name = quote::format_ident!("py_{}", native.to_string().trim_start_matches("r#").trim_matches('_'));
    quote!({
        fn #name(vm: &k::Vm, this: &k::Value, #parameters) -> k::PyResult<#result> {
            #body
        }
        #name
    })
}
