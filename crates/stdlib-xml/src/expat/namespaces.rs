//! Prefixes and the namespaces that they stand for. The default namespace has the empty prefix.

use std::collections::BTreeMap;

use super::{Code, Event, Parser, Run, Step, Stop};

const XML: &str = "http://www.w3.org/XML/1998/namespace";
const XMLNS: &str = "http://www.w3.org/2000/xmlns/";

#[derive(Default)]
pub struct Namespaces {
    default: Option<String>,
    prefixed: BTreeMap<String, String>,
    /// Each prefix that an open element has bound, with what it stood for before.
    undo: Vec<(String, Option<String>)>,
}

impl Namespaces {
    pub fn new(are_processed: bool) -> Self {
        Self { prefixed: are_processed.then(|| ("xml".into(), XML.into())).into_iter().collect(), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.undo.len()
    }

    fn replace(&mut self, prefix: &str, uri: Option<String>) -> Option<String> {
        match uri {
            _ if prefix.is_empty() => std::mem::replace(&mut self.default, uri),
            Some(uri) => self.prefixed.insert(prefix.into(), uri),
            None => self.prefixed.remove(prefix),
        }
    }

    /// The bindings, as the start of the context of an external entity.
    pub fn context(&self) -> String {
        let prefixed = self.prefixed.iter().map(|(prefix, uri)| (prefix.as_str(), uri));
        self.default
            .iter()
            .map(|uri| ("", uri))
            .chain(prefixed)
            .map(|(prefix, uri)| format!("{prefix}={uri}\x0c"))
            .collect()
    }

    pub fn adopt(&mut self, context: &str) {
        for (prefix, uri) in context.split('\x0c').filter_map(|part| part.split_once('=')) {
            self.replace(prefix, Some(uri.into()));
        }
    }
}

impl Parser {
    /// What comes before the prefix at the end of a name, if prefixes are reported.
    pub(super) fn prefix_separator(&self) -> Option<&str> {
        self.separator.as_deref().filter(|separator| self.settings.reports_prefixes.get() && !separator.is_empty())
    }

    /// Writes a name with its namespace, and tells whether it has one. The default is for elements only.
    #[inline]
    pub(super) fn expand_name(&self, name: &str, is_element: bool, out: &mut String) -> Step<bool> {
        let (namespaces, colon) = (self.namespaces.borrow(), name.bytes().position(|byte| byte == b':'));
        let (prefix, local) = colon.map_or((None, name), |colon| (Some(&name[..colon]), &name[colon + 1..]));
        let uri = match (prefix, &namespaces.default) {
            (Some(prefix), _) => namespaces.prefixed.get(prefix).ok_or(Stop::Fault(Code::UnboundPrefix))?,
            (None, Some(uri)) if is_element => uri,
            (None, _) => return Ok(false),
        };
        keelback_core::refusably(|| out.try_reserve(uri.len() + name.len()))
            .map_err(|_| Stop::Fault(Code::NoMemory))?;
        out.extend([uri, self.separator.as_deref().unwrap_or_default(), local]);
        if let Some((separator, prefix)) = self.prefix_separator().zip(prefix) {
            out.extend([separator, prefix]);
        }
        self.hold(out.len()).map(|()| true)
    }
}

impl Run<'_> {
    pub(super) fn bind(&mut self, prefix: &str, uri: &str) -> Step {
        // A separator inside a namespace would let a document forge names, unless any URI might have it anyway.
        let is_reserved = |char: char| !char.is_ascii_alphanumeric() && !"-._~%!$&'()*+,;=:/?#[]@".contains(char);
        let forges =
            self.parser.separator.iter().flat_map(|it| it.chars()).any(|char| is_reserved(char) && uri.contains(char));
        let fault = match (prefix, uri) {
            (_, "") if !prefix.is_empty() => Some(Code::UndeclaringPrefix),
            ("xmlns", _) => Some(Code::ReservedPrefixXmlns),
            _ if forges => Some(Code::Syntax),
            ("xml", XML) => None,
            ("xml", _) => Some(Code::ReservedPrefixXml),
            (_, XML | XMLNS) => Some(Code::ReservedNamespaceUri),
            _ => None,
        };
        fault.map_or(Ok(()), |code| Err(Stop::Fault(code)))?;
        let mut namespaces = self.parser.namespaces.borrow_mut();
        let old = namespaces.replace(prefix, unless_empty(uri).map(String::from));
        namespaces.undo.push((prefix.into(), old));
        drop(namespaces);
        self.offer(Event::StartNamespaceDecl { prefix: unless_empty(prefix), uri: unless_empty(uri) }).map(drop)
    }

    /// Undoes all but the first `len` bindings.
    #[inline]
    pub(super) fn unbind(&mut self, len: usize) -> Step {
        while self.parser.namespaces.borrow().len() > len {
            let mut namespaces = self.parser.namespaces.borrow_mut();
            let (prefix, old) = namespaces.undo.pop().unwrap_or_default();
            namespaces.replace(&prefix, old);
            drop(namespaces);
            self.offer(Event::EndNamespaceDecl(unless_empty(&prefix)))?;
        }
        Ok(())
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}
