//! `Element`.
//!
//! Comparing or copying can run code that changes an element, so children are taken out one at a time, by position.

use std::cell::RefCell;

use keelback_core::objects::{Slice, SliceIndices};
use keelback_core::prelude::*;

use super::search;

/// An XML element: a tag, attributes, text, a sequence of children, and the text that follows it.
#[class("xml.etree.ElementTree.Element", subclassable, weakrefs, methods = [methods, copying, search::methods])]
#[derive(Default, Trace)]
pub struct Element {
    pub tag: Field,
    pub text: Field,
    pub tail: Field,
    /// Made when first needed.
    attributes: Field<Option<Ref<Dict>>>,
    children: RefCell<Vec<Ref<Element>>>,
}

impl Element {
    pub fn new(tag: Value, attributes: Option<Ref<Dict>>) -> Self {
        Self { tag: tag.into(), attributes: attributes.into(), ..Self::default() }
    }

    #[inline]
    pub fn child(&self, index: usize) -> Option<Ref<Self>> {
        self.children.borrow().get(index).cloned()
    }

    pub fn children(&self) -> impl Iterator<Item = Ref<Self>> {
        (0..).map_while(|index| self.child(index))
    }

    #[inline]
    pub fn append(&self, vm: &Vm, child: Ref<Self>) -> PyResult<()> {
        let mut children = self.children.borrow_mut();
        children.make_room(vm, 1)?;
        children.push(child);
        Ok(())
    }

    fn len(&self) -> usize {
        self.children.borrow().len()
    }

    fn attributes(&self, vm: &Vm) -> Ref<Dict> {
        let attributes = self.attributes.get().unwrap_or_else(|| vm.new_dict());
        self.attributes.set(Some(attributes.clone()));
        attributes
    }

    fn assign(&self, vm: &Vm, slice: SliceIndices, new: Vec<Ref<Self>>) -> PyResult<()> {
        let mut children = self.children.borrow_mut();
        let (slice, count) = slice.adjust(children.len());
        if slice.step == 1 {
            children.make_room(vm, new.len())?;
            children.splice(slice.start as usize..slice.start as usize + count, new);
        } else if new.len() == count {
            (0..).zip(new).for_each(|(nth, child)| children[(slice.start + nth * slice.step) as usize] = child);
        } else {
            let len = new.len();
            return Err(
                vm.value_error(format!("attempt to assign sequence of size {len} to extended slice of size {count}"))
            );
        }
        Ok(())
    }
}

pub fn as_element(vm: &Vm, value: Value) -> PyResult<Ref<Element>> {
    value.into_ref().map_err(|other| vm.type_error(format!("expected an Element, not \"{}\"", vm.type_name(&other))))
}

fn as_elements(vm: &Vm, values: Vec<Value>) -> PyResult<Vec<Ref<Element>>> {
    values.into_iter().map(|value| as_element(vm, value)).collect()
}

fn as_attributes(vm: &Vm, value: &Value) -> PyResult<Ref<Dict>> {
    value.downcast().cloned().ok_or_else(|| vm.type_error(format!("attrib must be dict, not {}", vm.type_name(value))))
}

fn copied(vm: &Vm, attributes: &Dict) -> Option<Ref<Dict>> {
    (!attributes.is_empty()).then(|| vm.alloc(attributes.copy()))
}

/// The attributes from a constructor's dict and keywords. The dict may be one of the keywords.
pub fn given_attributes(vm: &Vm, dict: Option<&Dict>, extra: Keywords) -> PyResult<Option<Ref<Dict>>> {
    let is_dict = |name: &Ref<Str>| dict.is_none() && name.as_bytes() == b"attrib";
    let mut attributes = match (dict, extra.iter().find(|(name, _)| is_dict(name))) {
        (Some(dict), _) => copied(vm, dict),
        (_, Some((_, dict))) => copied(vm, &*as_attributes(vm, dict)?),
        _ => None,
    };
    for (name, value) in extra.iter().filter(|(name, _)| !is_dict(name)) {
        attributes.get_or_insert_with(|| vm.new_dict()).set(vm, name.as_value(), value.clone())?;
    }
    Ok(attributes)
}

/// An index, or else a slice.
#[inline]
fn subscript(vm: &Vm, key: &Value) -> PyResult<Result<Index, SliceIndices>> {
    match (key.as_small_int(), key.downcast::<Slice>()) {
        (Some(index), _) => Ok(Ok(Index(index as isize))),
        (_, Some(slice)) => slice.unpack(vm).map(Err),
        _ if vm.has_slot(key, Slot::Index) => Ok(Ok(Index(vm.to_isize::<exc::IndexError>(key)?))),
        _ => Err(vm.type_error("element indices must be integers")),
    }
}

fn assignable(vm: &Vm, this: &Element, index: Index) -> PyResult<usize> {
    index.within(this.len()).ok_or_else(|| vm.index_error("child assignment index out of range"))
}

fn kept<'a>(vm: &Vm, value: Option<&'a Value>) -> PyResult<&'a Value> {
    value.ok_or_else(|| vm.attribute_error("can't delete element attribute"))
}

#[methods(Element)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _: Args) -> PyResult<Ref<Element>> {
        vm.alloc_as(class, Element::default())
    }

    #[init("tag, attrib=?, /, **extra")]
    fn init(vm: &Vm, this: &Element, tag: Value, attrib: Option<&Dict>, extra: Keywords) -> PyResult<()> {
        given_attributes(vm, attrib, extra)?.inspect(|attributes| this.attributes.set(Some(attributes.clone())));
        this.tag.set(tag);
        this.text.set(Value::NONE);
        this.tail.set(Value::NONE);
        Ok(())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Element>) -> PyResult<String> {
        let Some(_guard) = vm.repr_guard(this.as_value()) else {
            return Err(vm.runtime_error(format!("reentrant call inside {}.__repr__", vm.type_name(this.as_value()))));
        };
        Ok(format!("<Element {} at {:#x}>", vm.repr(&this.tag.get())?, this.as_value().id()))
    }

    #[slot(bool)]
    fn has_children(vm: &Vm, this: &Element) -> PyResult<bool> {
        let warning = "Testing an element's truth value will always return True in future versions.  \
                       Use specific 'len(elem)' or 'elem is not None' test instead.";
        vm.warn::<exc::DeprecationWarning>(warning, 1).map(|()| this.len() > 0)
    }

    #[slot(len)]
    fn len(this: &Element) -> usize {
        this.len()
    }

    #[slot(getitem)]
    fn get_item(vm: &Vm, this: &Element, key: &Value) -> PyResult {
        let (key, children) = (subscript(vm, key)?, this.children.borrow());
        match key {
            Ok(index) => match index.within(children.len()) {
                Some(index) => Ok(children[index].to_value()),
                None => Err(vm.index_error("child index out of range")),
            },
            Err(slice) => {
                Ok(slice.positions(children.len()).map(|at| children[at].to_value()).collect::<Vec<_>>().into_value(vm))
            }
        }
    }

    #[slot(setitem)]
    fn set_item(vm: &Vm, this: &Element, key: &Value, value: &Value) -> PyResult<()> {
        match subscript(vm, key)? {
            Ok(index) => {
                let index = assignable(vm, this, index)?;
                as_element(vm, value.clone()).map(|child| this.children.borrow_mut()[index] = child)
            }
            Err(_) if !vm.is_iterable(value) => Err(vm.type_error("assignment expects an iterable")),
            Err(slice) => this.assign(vm, slice, as_elements(vm, vm.collect(value)?)?),
        }
    }

    #[slot(delitem)]
    fn delete_item(vm: &Vm, this: &Element, key: &Value) -> PyResult<()> {
        match subscript(vm, key)? {
            Ok(index) => assignable(vm, this, index).map(|index| drop(this.children.borrow_mut().remove(index))),
            Err(slice) => {
                let mut stays = vec![true; this.len()];
                slice.positions(this.len()).for_each(|at| stays[at] = false);
                let mut stays = stays.into_iter();
                this.children.borrow_mut().retain(|_| stays.next() == Some(true));
                Ok(())
            }
        }
    }

    /// Add a child at the end.
    #[method]
    fn append(vm: &Vm, this: &Element, subelement: &Ref<Element>) -> PyResult<()> {
        this.append(vm, subelement.clone())
    }

    /// Add children at the end.
    #[method]
    fn extend(vm: &Vm, this: &Element, elements: &Value) -> PyResult<()> {
        vm.collect(elements)?.into_iter().try_for_each(|child| this.append(vm, as_element(vm, child)?))
    }

    /// Add a child before a position.
    #[method]
    fn insert(this: &Element, index: isize, subelement: &Ref<Element>) {
        let index = Clamped(index).within(this.len());
        this.children.borrow_mut().insert(index, subelement.clone());
    }

    /// Take out a child.
    #[method]
    fn remove(vm: &Vm, this: &Element, subelement: &Ref<Element>) -> PyResult<()> {
        for (index, child) in this.children().enumerate() {
            if child.is(subelement) || vm.equal(child.as_value(), subelement.as_value())? {
                if index < this.len() {
                    this.children.borrow_mut().remove(index);
                }
                return Ok(());
            }
        }
        Err(vm.value_error("Element.remove(x): element not found"))
    }

    /// Remove the children, the attributes, the text and the tail.
    #[method]
    fn clear(this: &Element) {
        this.children.take();
        this.attributes.set(None);
        this.text.set(Value::NONE);
        this.tail.set(Value::NONE);
    }

    /// The value of an attribute.
    #[method("key, default=None")]
    fn get(vm: &Vm, this: &Element, key: &Value, default: Value) -> PyResult {
        Ok(this.attributes.get().map_or(Ok(None), |attributes| attributes.get(vm, key))?.unwrap_or(default))
    }

    /// Set an attribute.
    #[method]
    fn set(vm: &Vm, this: &Element, key: &Value, value: Value) -> PyResult<()> {
        this.attributes(vm).set(vm, key, value)
    }

    /// A list of the names of the attributes.
    #[method]
    fn keys(this: &Element) -> Vec<Value> {
        this.attributes.get().iter().flat_map(|attributes| attributes.iter()).map(|(name, _)| name).collect()
    }

    /// A list of the attributes, as pairs of name and value.
    #[method]
    fn items(vm: &Vm, this: &Element) -> Vec<Value> {
        this.attributes.get().iter().flat_map(|attributes| attributes.iter()).map(|pair| pair.into_value(vm)).collect()
    }

    /// A new element.
    #[method]
    fn makeelement(vm: &Vm, _: &Element, tag: Value, attrib: &Dict) -> Ref<Element> {
        vm.alloc(Element::new(tag, copied(vm, attrib)))
    }

    /// The element's name.
    #[getter]
    fn tag(this: &Element) -> Value {
        this.tag.get()
    }

    #[setter]
    fn set_tag(vm: &Vm, this: &Element, tag: Option<&Value>) -> PyResult<()> {
        kept(vm, tag).map(|tag| this.tag.set(tag.clone()))
    }

    /// The text before the first child, or None.
    #[getter]
    fn text(this: &Element) -> Value {
        this.text.get()
    }

    #[setter]
    fn set_text(vm: &Vm, this: &Element, text: Option<&Value>) -> PyResult<()> {
        kept(vm, text).map(|text| this.text.set(text.clone()))
    }

    /// The text between this element's end and the next tag, or None.
    #[getter]
    fn tail(this: &Element) -> Value {
        this.tail.get()
    }

    #[setter]
    fn set_tail(vm: &Vm, this: &Element, tail: Option<&Value>) -> PyResult<()> {
        kept(vm, tail).map(|tail| this.tail.set(tail.clone()))
    }

    /// The dict of attributes.
    #[getter]
    fn attrib(vm: &Vm, this: &Element) -> Ref<Dict> {
        this.attributes(vm)
    }

    #[setter]
    fn set_attrib(vm: &Vm, this: &Element, attributes: Option<&Value>) -> PyResult<()> {
        as_attributes(vm, kept(vm, attributes)?).map(|attributes| this.attributes.set(Some(attributes)))
    }
}

/// `copy.deepcopy`, with short cuts for what trees are mostly made of.
fn deep_copy(vm: &Vm, value: Value, memo: &Ref<Dict>) -> PyResult {
    let is_simple = |value: &Value| value.is_none() || value.is_exactly::<Str>();
    // Nothing but its owner and this call refers to it, so the memo cannot need it.
    let is_unshared = value.reference_count() == Some(2);
    if is_simple(&value) {
        return Ok(value);
    } else if let Some(element) = value.downcast_exact::<Element>().filter(|_| is_unshared) {
        return copy_tree(vm, element, memo).map(Value::from);
    } else if let Some(dict) = value.downcast_exact::<Dict>().filter(|_| is_unshared)
        && dict.iter().all(|(key, value)| is_simple(&key) && is_simple(&value))
    {
        return vm.ensure_room(dict.buffer_bytes()).map(|()| vm.alloc(dict.copy()).into());
    }
    vm.call(&vm.import_attr("copy", "deepcopy")?, &[value, memo.to_value()])
}

fn copy_tree(vm: &Vm, original: &Element, memo: &Ref<Dict>) -> PyResult<Ref<Element>> {
    vm.check_stack(" in Element.__deepcopy__")?;
    vm.poll()?;
    let tag = deep_copy(vm, original.tag.get(), memo)?;
    let attributes = original.attributes.get().map(|it| as_attributes(vm, &deep_copy(vm, it.into(), memo)?));
    let copy = vm.alloc(Element::new(tag, attributes.transpose()?));
    copy.text.set(deep_copy(vm, original.text.get(), memo)?);
    copy.tail.set(deep_copy(vm, original.tail.get(), memo)?);
    for child in original.children() {
        copy.append(vm, as_element(vm, deep_copy(vm, child.into(), memo)?)?)?;
    }
    Ok(copy)
}

#[methods(Element)]
mod copying {
    #[method]
    fn __copy__(vm: &Vm, this: &Element) -> Ref<Element> {
        let [tag, text, tail] = [&this.tag, &this.text, &this.tail].map(|field| field.get().into());
        vm.alloc(Element { tag, text, tail, attributes: this.attributes.get().into(), children: this.children.clone() })
    }

    #[method]
    fn __deepcopy__(vm: &Vm, this: &Ref<Element>, memo: &Ref<Dict>) -> PyResult<Ref<Element>> {
        let copy = copy_tree(vm, this, memo)?;
        memo.set(vm, &this.as_value().id().into_value(vm), copy.to_value()).map(|()| copy)
    }

    #[method]
    fn __getstate__(vm: &Vm, this: &Element) -> Ref<Dict> {
        let state = vm.new_dict();
        state.define(vm, "tag", this.tag.get());
        state.define(vm, "_children", this.children().map(Value::from).collect::<Vec<_>>());
        state.define(vm, "attrib", this.attributes.get().unwrap_or_else(|| vm.new_dict()));
        state.define(vm, "text", this.text.get());
        state.define(vm, "tail", this.tail.get());
        state
    }

    #[method]
    fn __setstate__(vm: &Vm, this: &Element, state: &Value) -> PyResult<()> {
        let Some(state) = state.downcast_exact::<Dict>() else {
            return Err(vm.type_error(format!("Don't know how to unpickle \"{}\" as an Element", vm.repr(state)?)));
        };
        let [tag, attributes, text, tail, children] =
            ["tag", "attrib", "text", "tail", "_children"].map(|name| state.get_str(&vm.intern(name)));
        this.tag.set(tag.ok_or_else(|| vm.type_error("tag may not be NULL"))?);
        this.text.set(text.unwrap_or_default());
        this.tail.set(tail.unwrap_or_default());
        if let Some(children) = children {
            let children = children.downcast::<List>().ok_or_else(|| vm.type_error("'_children' is not a list"))?;
            this.children.replace(as_elements(vm, children.to_vec())?);
        }
        attributes.map_or(Ok(()), |it| as_attributes(vm, &it).map(|attributes| this.attributes.set(Some(attributes))))
    }
}
