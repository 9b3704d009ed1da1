//! `_elementtree`.

mod builder;
mod element;
mod parser;
mod search;

use keelback_core::prelude::*;

use self::builder::TreeBuilder;
use self::element::Element;
use self::parser::TreeParser;

/// A document is not well-formed.
#[class("xml.etree.ElementTree.ParseError", base = exc::SyntaxError, subclassable, weakrefs)]
struct ParseError;

/// What makes comments and processing instructions, unless a builder has been given others.
#[derive(Default)]
struct Factories {
    comment: Field<Option<Value>>,
    instruction: Field<Option<Value>>,
}

/// The native part of `xml.etree.ElementTree`.
#[module("_elementtree", classes = [Element, ParseError, TreeBuilder, TreeParser])]
pub mod module {
    /// SubElement(parent, tag, attrib={}, **extra)
    ///
    /// Make an element, and append it to its parent.
    #[function("parent, tag, attrib=?, /, **extra", name = "SubElement")]
    fn sub_element(
        vm: &Vm,
        parent: &Element,
        tag: Value,
        attrib: Option<&Dict>,
        extra: Keywords,
    ) -> PyResult<Ref<Element>> {
        let child = vm.alloc(Element::new(tag, element::given_attributes(vm, attrib, extra)?));
        parent.append(vm, child.clone()).map(|()| child)
    }

    /// Set what makes comments and processing instructions, and return what did before.
    #[function]
    fn _set_factories(
        vm: &Vm,
        comment_factory: &Value,
        pi_factory: &Value,
    ) -> PyResult<(Option<Value>, Option<Value>)> {
        for (kind, factory) in [("Comment", comment_factory), ("PI", pi_factory)] {
            if !factory.is_none() && !vm.is_callable(factory) {
                return Err(vm.type_error(format!("{kind} factory must be callable, not {}", vm.type_name(factory))));
            }
        }
        let Factories { comment, instruction } = vm.state();
        Ok((comment.replace(comment_factory.some().cloned()), instruction.replace(pi_factory.some().cloned())))
    }
}
