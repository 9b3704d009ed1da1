//! `#[derive(Trace)]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Fields, Ident, Type};

/// For each variant, a pattern and the names that it gives to the traced fields.
pub type Arms = Vec<(TokenStream, Vec<Ident>)>;

/// The arms, and the types of all their fields.
pub fn traced_fields(item: &DeriveInput) -> syn::Result<(Arms, Vec<&Type>)> {
    let variants: Vec<(TokenStream, &Fields)> = match &item.data {
        Data::Struct(data) => vec![(quote!(Self), &data.fields)],
        Data::Enum(data) => {
            data.variants.iter().map(|v| (&v.ident, &v.fields)).map(|(v, f)| (quote!(Self::#v), f)).collect()
        }
        Data::Union(_) => return Err(syn::Error::new(item.ident.span(), "a union cannot be traced")),
    };
    let mut types = Vec::new();
    let mut arms = Vec::new();
    for (path, fields) in variants {
        let traced = fields.iter().zip(fields.members());
        let traced = traced.filter(|(field, _)| !field.attrs.iter().any(|each| each.path().is_ident("trace")));
        let (fields, members): (Vec<_>, Vec<_>) = traced.unzip();
        let names: Vec<_> = (0..members.len()).map(|index| format_ident!("field{index}")).collect();
        types.extend(fields.iter().map(|field| &field.ty));
        arms.push((quote!(#path { #(#members: #names,)* .. }), names));
    }
    Ok((arms, types))
}

pub fn expand(item: &DeriveInput) -> syn::Result<TokenStream> {
    let (arms, types) = traced_fields(item)?;
    let each = |method: TokenStream, argument: TokenStream| {
        let arms = arms.iter().map(|(pattern, names)| quote!(#pattern => { #(#method(#names, #argument);)* }));
        quote!(match self { #(#arms)* })
    };
    let trait_ = quote!(::keelback_core::Trace);
    let trace = each(quote!(#trait_::trace), quote!(visitor));
    let clear = each(quote!(#trait_::break_cycles), quote!());
    let let_go = each(quote!(#trait_::let_go), quote!());
    let (name, (generics, arguments, bounds)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        impl #generics #trait_ for #name #arguments #bounds {
            const HOLDS_OBJECTS: bool = false #(|| <#types as #trait_>::HOLDS_OBJECTS)*;
            fn trace(&self, visitor: &mut ::keelback_core::Visitor) { let _ = &visitor; #trace }
            fn break_cycles(&self) { #clear }
            fn let_go(&mut self) { #let_go }
        }
    })
}
