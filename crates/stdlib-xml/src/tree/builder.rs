//! `TreeBuilder`.

use std::cell::{Cell, RefCell};

use keelback_core::prelude::*;

use super::element::Element;
use super::{Factories, ParseError};
use crate::driver::Recent;

/// How comments, or processing instructions, are made and whether they go into the tree.
#[derive(Default, Trace)]
struct Extra {
    factory: Field<Option<Value>>,
    is_inserted: Cell<bool>,
}

/// Builds a tree from calls of start(), data() and end().
#[class("xml.etree.ElementTree.TreeBuilder", subclassable, methods = [methods])]
#[derive(Default, Trace)]
pub struct TreeBuilder {
    element_factory: Field<Option<Value>>,
    comments: Extra,
    instructions: Extra,
    root: Field<Option<Value>>,
    open: RefCell<Vec<Value>>,
    /// The element that the next text belongs to, and whether as its tail.
    last: Field<Option<Value>>,
    is_tail: Cell<bool>,
    /// The text that has yet to be stored: pieces from data(), and then what a parser has added.
    pieces: RefCell<Vec<Value>>,
    text: RefCell<String>,
    indents: Recent,
}

impl TreeBuilder {
    pub fn new(vm: &Vm) -> Self {
        let (builder, Factories { comment, instruction }) = (Self::default(), vm.state());
        builder.comments.factory.set(comment.get());
        builder.instructions.factory.set(instruction.get());
        builder
    }

    #[inline]
    pub fn add_text(&self, vm: &Vm, text: &str) -> PyResult<()> {
        let mut pending = self.text.borrow_mut();
        pending.make_room(vm, text.len()).map(|()| pending.push_str(text))
    }

    #[inline]
    fn take_text(&self, vm: &Vm) -> PyResult<Option<Value>> {
        let mut text = self.text.borrow_mut();
        let make = || vm.ensure_room(text.len()).map(|()| text.as_str().into_value(vm));
        let is_indent = text.len() < 64 && text.starts_with('\n') && text.ends_with([' ', '\t']);
        let piece = (!text.is_empty()).then(|| if is_indent { self.indents.get(&text, make) } else { make() });
        text.clear();
        piece.transpose()
    }

    #[inline]
    fn store_text(&self, vm: &Vm) -> PyResult<()> {
        let mut text = self.take_text(vm)?;
        if !self.pieces.borrow().is_empty() {
            let mut pieces = self.pieces.take();
            pieces.extend(text);
            text = if pieces.len() == 1 { pieces.pop() } else { Some(joined(vm, pieces)?) };
        }
        let Some((text, last)) = text.and_then(|text| Some((text, self.last.get()?))) else { return Ok(()) };
        let extended = |old: Value| if old.is_none() { Ok(text) } else { joined(vm, vec![old, text]) };
        if let Some(element) = last.downcast_exact::<Element>() {
            let field = if self.is_tail.get() { &element.tail } else { &element.text };
            return extended(field.get()).map(|text| field.set(text));
        }
        let name = if self.is_tail.get() { name!(vm, "tail") } else { name!(vm, "text") };
        vm.set_attr(&last, name, &extended(vm.get_attr(&last, name)?)?)
    }

    /// Tells whether there is an open element.
    #[inline]
    fn add_to_open(&self, vm: &Vm, child: &Value) -> PyResult<bool> {
        let Some(parent) = self.open.borrow().last().cloned() else { return Ok(false) };
        match parent.downcast_exact::<Element>() {
            Some(parent) => parent.append(vm, super::element::as_element(vm, child.clone())?)?,
            None => drop(vm.call_method(&parent, name!(vm, "append"), std::slice::from_ref(child))?),
        }
        Ok(true)
    }

    pub fn start(&self, vm: &Vm, tag: Value, attributes: Option<Ref<Dict>>) -> PyResult {
        self.store_text(vm)?;
        let element = match self.element_factory.get() {
            None => vm.alloc(Element::new(tag, attributes)).into(),
            Some(factory) => vm.call(&factory, &[tag, attributes.unwrap_or_else(|| vm.new_dict()).into()])?,
        };
        if !self.add_to_open(vm, &element)? {
            if self.root.is_set() {
                return Err(vm.raise_with::<ParseError>(&["multiple elements on top level".into_value(vm)]));
            }
            self.root.set(Some(element.clone()));
        }
        self.open.borrow_mut().push(element.clone());
        self.last.set(Some(element.clone()));
        self.is_tail.set(false);
        Ok(element)
    }

    pub fn end(&self, vm: &Vm) -> PyResult {
        self.store_text(vm)?;
        let element = self.open.borrow_mut().pop().ok_or_else(|| vm.index_error("pop from empty stack"))?;
        self.last.set(Some(element.clone()));
        self.is_tail.set(true);
        Ok(element)
    }

    fn extra(&self, vm: &Vm, extra: &Extra, arguments: &[Value]) -> PyResult {
        let Some(factory) = extra.factory.get() else {
            return Ok(if let [text] = arguments { text.clone() } else { vm.tuple_cloned(arguments).into() });
        };
        let node = vm.call(&factory, arguments)?;
        if extra.is_inserted.get() {
            self.store_text(vm)?;
            if self.add_to_open(vm, &node)? {
                self.last.set(Some(node.clone()));
                self.is_tail.set(true);
            }
        }
        Ok(node)
    }

    pub fn comment(&self, vm: &Vm, text: Value) -> PyResult {
        self.extra(vm, &self.comments, &[text])
    }

    pub fn instruction(&self, vm: &Vm, target: Value, text: Value) -> PyResult {
        self.extra(vm, &self.instructions, &[target, text])
    }

    pub fn root(&self) -> Option<Value> {
        self.root.get()
    }
}

fn joined(vm: &Vm, pieces: Vec<Value>) -> PyResult {
    vm.call_method(vm.empty_str().as_value(), name!(vm, "join"), &[pieces.into_value(vm)])
}

#[methods(TreeBuilder)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<TreeBuilder>> {
        vm.alloc_as(class, TreeBuilder::default())
    }

    #[init("element_factory=None, *, comment_factory=None, pi_factory=None, insert_comments=False, insert_pis=False")]
    fn init(
        vm: &Vm,
        this: &TreeBuilder,
        element_factory: Option<Value>,
        comment_factory: Option<Value>,
        instruction_factory: Option<Value>,
        inserts_comments: bool,
        inserts_instructions: bool,
    ) {
        let Factories { comment, instruction } = vm.state();
        this.element_factory.set(element_factory);
        this.comments.factory.set(comment_factory.or_else(|| comment.get()));
        this.comments.is_inserted.set(inserts_comments);
        this.instructions.factory.set(instruction_factory.or_else(|| instruction.get()));
        this.instructions.is_inserted.set(inserts_instructions);
    }

    /// Open an element, and return it.
    #[method]
    fn start(vm: &Vm, this: &TreeBuilder, tag: Value, attrs: &Ref<Dict>) -> PyResult {
        this.start(vm, tag, Some(attrs.clone()))
    }

    /// Add text.
    #[method]
    fn data(vm: &Vm, this: &TreeBuilder, data: Value) -> PyResult<()> {
        this.take_text(vm).map(|earlier| this.pieces.borrow_mut().extend(earlier.into_iter().chain([data])))
    }

    /// Close the innermost element, and return it.
    #[method]
    fn end(vm: &Vm, this: &TreeBuilder, _tag: &Value) -> PyResult {
        this.end(vm)
    }

    /// Make a comment, and return it.
    #[method]
    fn comment(vm: &Vm, this: &TreeBuilder, text: Value) -> PyResult {
        this.comment(vm, text)
    }

    /// Make a processing instruction, and return it.
    #[method("target, text=None, /")]
    fn pi(vm: &Vm, this: &TreeBuilder, target: Value, text: Value) -> PyResult {
        this.instruction(vm, target, text)
    }

    /// Return the root.
    #[method]
    fn close(this: &TreeBuilder) -> Option<Value> {
        this.root()
    }
}
