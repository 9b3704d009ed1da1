//! The macros as a host sees them.
//!
//! A host never touches a `Value`. Each of its functions gets an adapter that converts arguments and catches panics,
//! and that adapter is a native like any other.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, DeriveInput, FnArg, GenericArgument, ImplItem, Item, ItemFn, ItemImpl, ItemMod, Pat, PathArguments,
    Signature, Type, parse_quote,
};

use crate::class::FLAGS;
use crate::members::{MARKS, member};
use crate::options::{Options, documentation};
use crate::signature::{is_named, split_outside_quotes};
use crate::trace::traced_fields;

fn replace(tokens: TokenStream, name: &str, with: &TokenStream) -> TokenStream {
    let each = |token| match token {
        TokenTree::Ident(ident) if ident == name => with.clone(),
        TokenTree::Group(group) => {
            Group::new(group.delimiter(), replace(group.stream(), name, with)).into_token_stream()
        }
        other => other.into_token_stream(),
    };
    tokens.into_iter().map(each).collect()
}

fn imports() -> TokenStream {
    quote!(
        #[allow(unused_imports)]
        use ::keelback::internals::{self as h, keelback_core::native as k};
    )
}

pub fn class(options: &Options, item: &DeriveInput) -> syn::Result<TokenStream> {
    options.allow(&FLAGS)?;
    if !item.generics.params.is_empty() {
        return Err(syn::Error::new_spanned(&item.generics, "a class cannot be generic, or borrow"));
    }
    let (ident, doc, imports) = (&item.ident, documentation(&item.attrs), imports());
    let name = options.text.as_ref().map_or_else(|| ident.unraw().to_string(), |text| text.value());
    let flags = FLAGS.iter().filter(|flag| options.has(flag)).map(|flag| format_ident!("{}", flag.to_uppercase()));
    Ok(quote! {
        #item
        const _: () = {
            #imports
            #[allow(unused_imports)]
            use h::WithoutMembers as _;
            static MEMBERS: k::Members = h::members::<#ident>(#ident::PYTHON_MEMBERS);
            static DEFINITION: k::TypeDef =
                h::definition::<#ident>(#name, #doc, k::Flags::empty()#(.union(k::Flags::#flags))*, &[&MEMBERS]);
            unsafe impl ::keelback::HostClass for #ident {
                #[inline(always)]
                fn definition() -> &'static k::TypeDef {
                    &DEFINITION
                }
            }
            impl ::keelback::IntoPython for #ident {
                fn into_python(self, python: &::keelback::Interpreter) -> ::keelback::Result<::keelback::Object> {
                    python.instance(self).map(::core::convert::Into::into)
                }
            }
        };
    })
}

pub fn trace(item: &DeriveInput) -> syn::Result<TokenStream> {
    let arms = traced_fields(item)?.0.into_iter();
    let arms = arms.map(|(pattern, names)| quote!(#pattern => { #(::keelback::Trace::visit(#names, visitor);)* }));
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        unsafe impl #generics ::keelback::Trace for #name #arguments #bounds {
            fn visit(&mut self, visitor: &mut ::keelback::Visitor) {
                let _ = &visitor;
                match self { #(#arms)* }
            }
        }
    })
}

pub fn methods(mut block: ItemImpl) -> syn::Result<TokenStream> {
    let class = block.self_ty.to_token_stream();
    let owner = quote!(k::Owner::Class(<#class as ::keelback::HostClass>::definition));
    let mut natives = Natives::new(owner, Some(class.clone()));
    for item in &mut block.items {
        if let ImplItem::Fn(function) = item {
            natives.add(&mut function.attrs, &function.sig)?;
        }
    }
    let members = natives.finish();
    Ok(quote! {
        #block
        impl #class {
            #[doc(hidden)]
            pub const PYTHON_MEMBERS: &'static [::keelback::internals::keelback_core::native::Member] = #members;
        }
    })
}

pub fn module(options: &Options, mut module: ItemMod) -> syn::Result<TokenStream> {
    options.allow(&["classes"])?;
    let name = options.text.as_ref().map_or_else(|| module.ident.unraw().to_string(), |text| text.value());
    let (doc, classes, imports) = (documentation(&module.attrs), options.list("classes"), imports());
    let Some((_, items)) = &mut module.content else {
        return Err(syn::Error::new(module.ident.span(), "expected an inline module"));
    };
    let mut natives = Natives::new(quote!(k::Owner::Module(#name)), None);
    for item in items.iter_mut() {
        if let Item::Fn(function) = item {
            natives.add(&mut function.attrs, &function.sig)?;
        }
    }
    let members = natives.finish();
    items.push(parse_quote! {
        /// This module, for `Interpreter::add_module`.
        pub static MODULE: ::keelback::HostModule = {
            #imports
            static MEMBERS: k::Members = k::Members { owner: k::Owner::Module(#name), members: #members };
            h::host_module(k::ModuleDef {
                name: #name,
                doc: #doc,
                parts: &[&MEMBERS],
                classes: &[#(<#classes as ::keelback::HostClass>::definition),*],
            })
        };
    });
    Ok(module.into_token_stream())
}

/// The adapters and members of one class or module.
struct Natives {
    owner: TokenStream,
    class: Option<TokenStream>,
    adapters: Vec<ItemFn>,
    members: Vec<TokenStream>,
    special: Vec<String>,
}

impl Natives {
    fn new(owner: TokenStream, class: Option<TokenStream>) -> Self {
        Self { owner, class, adapters: Vec::new(), members: Vec::new(), special: Vec::new() }
    }

    /// Takes the marks out of `attributes`.
    fn add(&mut self, attributes: &mut Vec<Attribute>, function: &Signature) -> syn::Result<()> {
        let is_mark = |each: &mut Attribute| MARKS.iter().any(|mark| each.path().is_ident(mark));
        let marks: Vec<_> = attributes.extract_if(.., is_mark).collect();
        let doc = documentation(attributes);
        for mark in marks {
            let (kind, options) = (mark.path().require_ident()?.to_string(), Options::of(&mark)?);
            let text = options.text.as_ref().map(|text| text.value());
            let ident = function.ident.unraw().to_string();
            let plain = if kind == "setter" { ident.replacen("set_", "", 1) } else { ident };
            let name = options.string("name").unwrap_or(plain);
            match (kind.as_str(), &self.class) {
                ("slot", Some(_)) => {
                    for (slot, _) in &options.entries {
                        let name = format!("__{}__", slot.unraw().to_string().trim_end_matches('_'));
                        self.adapt("method", &name, None, function, &doc)?;
                    }
                }
                ("call", Some(_)) => self.adapt("method", "__call__", text, function, &doc)?,
                ("new", Some(class)) => {
                    self.members.push(quote!(h::allocator::<#class>()));
                    self.adapt("init", &name, text, function, &doc)?;
                }
                ("method" | "classmethod" | "staticmethod" | "getter" | "setter", Some(_)) | ("function", None) => {
                    options.allow(&["name"])?;
                    self.adapt(&kind, &name, text, function, &doc)?;
                }
                _ => return Err(syn::Error::new_spanned(mark, "this mark has no meaning here")),
            }
        }
        Ok(())
    }

    fn adapt(
        &mut self,
        kind: &str,
        name: &str,
        text: Option<String>,
        function: &Signature,
        doc: &str,
    ) -> syn::Result<()> {
        let fail = |message: &str| syn::Error::new(function.ident.span(), message);
        let (class, has_receiver) = (&self.class, !matches!(kind, "function" | "staticmethod"));
        let mut parameters = parameters(function, class.as_ref())?;
        let borrow = match function.receiver().map(|receiver| receiver.to_token_stream().to_string()) {
            None => None,
            Some(_) if !matches!(kind, "method" | "getter" | "setter") => return Err(fail("this takes no `self`")),
            Some(text) if !text.contains('&') => {
                return Err(fail("Python keeps the object, so take `&self` or `&mut self`"));
            }
            Some(text) if text.contains("mut") => Some(quote!(&mut *h::borrow_mut::<#class>(vm, this)?)),
            Some(_) => Some(quote!(&*h::borrow::<#class>(vm, this)?)),
        };
        let mut given: Vec<_> = parameters.iter_mut().filter(|each| !is_named(&each.ty, "Interpreter")).collect();
        if has_receiver && borrow.is_none() && kind != "init" {
            if given.is_empty() {
                return Err(fail("expected a receiver"));
            }
            given.remove(0).source = Some(quote!(this));
        }
        let text = text.unwrap_or_else(|| given.iter().map(|each| each.spelling()).collect::<Vec<_>>().join(", "));
        let parts: Vec<_> =
            split_outside_quotes(&text).into_iter().filter(|part| !matches!(*part, "/" | "*")).collect();
        if parts.len() != given.len() {
            return Err(fail("the signature and the function have different numbers of parameters"));
        }
        let inputs =
            given.into_iter().zip(parts).map(|(each, part)| each.bind(if kind == "setter" { "" } else { part }));
        let inputs: Vec<_> = has_receiver.then(|| quote!(this: &k::Value)).into_iter().chain(inputs).collect();
        let (steps, arguments): (Vec<_>, Vec<_>) =
            parameters.iter().map(|each| each.convert(is_operator(name))).unzip();

        let (ident, arguments) = (&function.ident, borrow.into_iter().chain(arguments));
        let path = class.as_ref().map_or(quote!(self), |class| quote!(<#class>));
        let call = quote!(#path::#ident(#(#arguments),*));
        let (result, output) = match (kind, name) {
            ("init", _) => (quote!(h::initialise::<#class>(vm, this, #call)), quote!(k::Value)),
            ("setter", _) => (quote!(h::give(vm, #call).map(::core::mem::drop)), quote!(())),
            (_, "__next__") => (quote!(h::give_next(vm, #call)), quote!(k::Value)),
            _ => (quote!(h::give(vm, #call)), quote!(k::Value)),
        };
        let native = format_ident!("native{}", self.adapters.len());
        let adapter: ItemFn = parse_quote! {
            #[doc = #doc]
            #[inline]
            fn #native(vm: &h::Vm, #(#inputs),*) -> h::PyResult<#output> {
                h::guarded(vm, || { #(#steps)* let result = #result; result })
            }
        };
        let kind = format_ident!("{kind}");
        self.members.extend(member(&self.owner, &parse_quote!(#[#kind(#text, name = #name)]), &adapter)?);
        self.adapters.push(adapter);
        self.special.push(name.to_owned());
        Ok(())
    }

    /// An expression for the list of members, with those that Python would imply.
    fn finish(self) -> TokenStream {
        let Self { adapters, mut members, special, .. } = self;
        let implies = |present: &str, absent: &str| {
            special.iter().any(|name| name == present) && !special.iter().any(|name| name == absent)
        };
        members.extend(implies("__next__", "__iter__").then(|| quote!(h::OWN_ITERATOR)));
        members.extend(implies("__eq__", "__hash__").then(|| quote!(h::UNHASHABLE)));
        let (imports, core) = (imports(), quote!(keelback::internals::keelback_core));
        let members = replace(quote!(#(#members),*), "keelback_core", &core);
        quote!({ #imports #(#adapters)* &[#members] })
    }
}

/// An operator answers `NotImplemented` to an operand of another type.
fn is_operator(name: &str) -> bool {
    const OPERATORS: &str = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or";
    let Some(name) = name.strip_prefix("__").and_then(|name| name.strip_suffix("__")) else { return false };
    let is_form_of = |operator| matches!(name.strip_suffix(operator), Some("" | "r" | "i"));
    OPERATORS.split(' ').any(is_form_of) || ["lt", "le", "eq", "ne", "gt", "ge"].contains(&name)
}

/// A parameter of a host's function.
struct Parameter {
    name: String,
    local: Ident,
    ty: Type,
    /// A `&Value` to convert, or an `Option` of one. There is none for the interpreter.
    source: Option<TokenStream>,
    may_be_absent: bool,
}

fn parameters(function: &Signature, class: Option<&TokenStream>) -> syn::Result<Vec<Parameter>> {
    let typed = function.inputs.iter().filter_map(|input| if let FnArg::Typed(it) = input { Some(it) } else { None });
    let each = |(index, typed): (usize, &syn::PatType)| {
        let (local, ty) = (format_ident!("argument{index}"), typed.ty.to_token_stream());
        let name = if let Pat::Ident(it) = &*typed.pat { it.ident.unraw().to_string() } else { local.to_string() };
        let ty = syn::parse2(class.map_or(ty.clone(), |class| replace(ty, "Self", class)))?;
        Ok(Parameter { name: name.trim_start_matches('_').into(), local, ty, source: None, may_be_absent: false })
    };
    typed.enumerate().map(each).collect()
}

/// The `T` of an `Option<T>`.
fn optional(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = ty else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(list) = &last.arguments else { return None };
    if let GenericArgument::Type(inner) = list.args.first()? { Some(inner) } else { None }
}

impl Parameter {
    fn spelling(&self) -> String {
        if optional(&self.ty).is_some() { format!("{}=None", self.name) } else { self.name.clone() }
    }

    /// The adapter's own parameter, given this one's part of the signature.
    fn bind(&mut self, part: &str) -> TokenStream {
        let local = &self.local;
        self.may_be_absent = optional(&self.ty).is_some() && (part.ends_with("=None") || part.ends_with("=?"));
        let (ty, source) = match part.as_bytes() {
            [b'*', b'*', ..] => (quote!(k::Keywords), quote!(#local.to_dict(vm).as_value())),
            [b'*', ..] => (quote!(&[k::Value]), quote!(vm.tuple_cloned(#local).as_value())),
            _ if self.may_be_absent => (quote!(::core::option::Option<&k::Value>), quote!(#local)),
            _ => (quote!(&k::Value), quote!(#local)),
        };
        self.source = Some(source);
        quote!(#local: #ty)
    }

    /// The statements that convert the argument, and the expression that passes it.
    fn convert(&self, is_operand: bool) -> (TokenStream, TokenStream) {
        let (local, ty) = (&self.local, &self.ty);
        let Some(source) = &self.source else { return (quote!(), quote!(h::interpreter(vm))) };
        let source = if self.may_be_absent { quote!(#source.unwrap_or(k::Value::NONE_REF)) } else { source.clone() };
        let (conversion, argument) = match (ty, optional(ty)) {
            (Type::Reference(syn::TypeReference { elem, .. }), _) => {
                (quote!(<#elem as h::Lend>::lend(vm, #source)), quote!(&*#local))
            }
            (_, Some(Type::Reference(syn::TypeReference { elem, .. }))) => {
                (quote!(h::lend_unless_none::<#elem>(vm, #source)), quote!(#local.as_deref()))
            }
            _ => (quote!(h::take::<#ty>(vm, #source)), quote!(#local)),
        };
        let steps = match is_operand {
            true => quote! {
                let ::core::option::Option::Some(#local) = h::operand(vm, #conversion)? else {
                    return ::core::result::Result::Ok(k::Value::NOT_IMPLEMENTED);
                };
            },
            false => quote!(let #local = #conversion?;),
        };
        (steps, argument)
    }
}
