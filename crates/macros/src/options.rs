//! The arguments of our attributes: an optional leading string, then flags and `key = value` pairs.

use proc_macro2::Span;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Meta, Token};

#[derive(Default)]
pub struct Options {
    pub text: Option<LitStr>,
    pub entries: Vec<(Ident, Option<Expr>)>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut options = Self::default();
        while !input.is_empty() {
            if input.peek(LitStr) {
                options.text = Some(input.parse()?);
            } else {
                let key = input.parse()?;
                let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
                options.entries.push((key, value));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Ok(options)
    }
}

impl Options {
    pub fn of(attribute: &Attribute) -> syn::Result<Self> {
        if matches!(attribute.meta, Meta::Path(_)) { Ok(Self::default()) } else { attribute.parse_args() }
    }

    pub fn allow(&self, known: &[&str]) -> syn::Result<()> {
        match self.entries.iter().find(|(key, _)| !known.iter().any(|name| key == name)) {
            Some((key, _)) => Err(syn::Error::new(key.span(), format!("expected one of {known:?}"))),
            None => Ok(()),
        }
    }

    pub fn required_text(&self) -> syn::Result<LitStr> {
        self.text.clone().ok_or_else(|| syn::Error::new(Span::call_site(), "expected a name in quotes"))
    }

    pub fn has(&self, flag: &str) -> bool {
        self.entries.iter().any(|(key, _)| key == flag)
    }

    pub fn value(&self, name: &str) -> Option<&Expr> {
        self.entries.iter().find(|(key, _)| key == name)?.1.as_ref()
    }

    pub fn string(&self, name: &str) -> Option<String> {
        self.value(name).and_then(string_of)
    }

    pub fn list(&self, name: &str) -> Vec<&Expr> {
        match self.value(name) {
            Some(Expr::Array(array)) => array.elems.iter().collect(),
            single => single.into_iter().collect(),
        }
    }
}

fn string_of(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

/// An item's doc comment, which is also its `__doc__`.
pub fn documentation(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter(|each| each.path().is_ident("doc"));
    let lines = lines.filter_map(|each| string_of(&each.meta.require_name_value().ok()?.value));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(&line).to_owned()).collect::<Vec<_>>().join("\n")
}
