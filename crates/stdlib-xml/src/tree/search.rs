//! Finding elements, and walking a tree.

use std::cell::RefCell;

use keelback_core::prelude::*;

use super::element::Element;

/// Whether a path is just a tag, so that the children can be searched without `ElementPath`.
fn is_tag(path: &Value, namespaces: &Value) -> bool {
    let Some(path) = path.downcast::<Str>().filter(|_| namespaces.is_none()).map(|path| path.as_bytes()) else {
        return false;
    };
    let mut in_namespace = false;
    let is_plain = |&byte: &u8| {
        in_namespace = byte == b'{' || in_namespace && byte != b'}';
        in_namespace || !b"/*[@.".contains(&byte)
    };
    !path.starts_with(b"{}") && !path.starts_with(b"{*}") && path.iter().all(is_plain)
}

#[inline]
fn has_tag(vm: &Vm, element: &Element, wanted: &Value) -> PyResult<bool> {
    let tag = element.tag.get();
    match (tag.downcast_exact::<Str>(), wanted.downcast_exact::<Str>()) {
        (Some(tag), Some(wanted)) => Ok(tag.as_bytes() == wanted.as_bytes()),
        _ => vm.equal(&tag, wanted),
    }
}

fn matches(vm: &Vm, parent: &Element, tag: &Value) -> impl Iterator<Item = PyResult<Ref<Element>>> {
    parent.children().filter_map(move |child| has_tag(vm, &child, tag).map(|is_it| is_it.then_some(child)).transpose())
}

#[derive(Default)]
struct PathModule(Field<Option<Value>>);

fn by_path(vm: &Vm, function: &Ref<Str>, arguments: &[Value]) -> PyResult {
    let kept = &vm.state::<PathModule>().0;
    let module = kept.get().map_or_else(|| vm.import("xml.etree.ElementPath"), Ok)?;
    kept.set(Some(module.clone()));
    vm.call_method(&module, function, arguments)
}

#[methods(Element)]
pub mod methods {
    /// The first element that a tag or a path matches, or None.
    #[method("path, namespaces=None")]
    fn find(vm: &Vm, this: &Ref<Element>, path: &Value, namespaces: &Value) -> PyResult {
        if !is_tag(path, namespaces) {
            return by_path(vm, name!(vm, "find"), &[this.to_value(), path.clone(), namespaces.clone()]);
        }
        Ok(matches(vm, this, path).next().transpose()?.into_value(vm))
    }

    /// The text of the first element that a tag or a path matches, or `default` if there is no such element.
    #[method("path, default=None, namespaces=None")]
    fn findtext(vm: &Vm, this: &Ref<Element>, path: &Value, default: Value, namespaces: &Value) -> PyResult {
        if !is_tag(path, namespaces) {
            return by_path(vm, name!(vm, "findtext"), &[this.to_value(), path.clone(), default, namespaces.clone()]);
        }
        let text = matches(vm, this, path).next().transpose()?.map(|child| child.text.get());
        Ok(text.map_or(default, |text| if text.is_none() { vm.empty_str().to_value() } else { text }))
    }

    /// A list of the elements that a tag or a path matches.
    #[method("path, namespaces=None")]
    fn findall(vm: &Vm, this: &Ref<Element>, path: &Value, namespaces: &Value) -> PyResult {
        if !is_tag(path, namespaces) {
            return by_path(vm, name!(vm, "findall"), &[this.to_value(), path.clone(), namespaces.clone()]);
        }
        Ok(matches(vm, this, path).map(|child| child.map(Value::from)).collect::<PyResult<Vec<_>>>()?.into_value(vm))
    }

    /// An iterator over the elements that a tag or a path matches.
    #[method("path, namespaces=None")]
    fn iterfind(vm: &Vm, this: Value, path: Value, namespaces: Value) -> PyResult {
        by_path(vm, name!(vm, "iterfind"), &[this, path, namespaces])
    }

    /// An iterator over this element and all below it, or over those with a tag, in the order of the document.
    #[method("tag=None")]
    fn iter(vm: &Vm, this: &Ref<Element>, tag: Option<Value>) -> Ref<Walk> {
        let is_any = |tag: &Value| {
            tag.downcast::<Str>().map(|it| it.as_bytes()).or(tag.downcast::<Bytes>().map(|it| it.as_slice()))
                == Some(b"*")
        };
        Walk::new(vm, this, tag.filter(|tag| !is_any(tag)), false)
    }

    /// An iterator over the pieces of text inside this element, in the order of the document.
    #[method]
    fn itertext(vm: &Vm, this: &Ref<Element>) -> Ref<Walk> {
        Walk::new(vm, this, None, true)
    }
}

#[class("_elementtree._element_iterator", methods = [walk])]
#[derive(Trace)]
struct Walk {
    root: Field<Option<Ref<Element>>>,
    /// The elements that have been entered, each with the position of its next child.
    path: RefCell<Vec<(Ref<Element>, usize)>>,
    tag: Option<Value>,
    gives_text: bool,
}

enum Move {
    Into(Ref<Element>),
    OutOf(Ref<Element>),
}

impl Walk {
    fn new(vm: &Vm, root: &Ref<Element>, tag: Option<Value>, gives_text: bool) -> Ref<Self> {
        vm.alloc(Self { root: Some(root.clone()).into(), path: RefCell::default(), tag, gives_text })
    }

    /// The root is entered, and is not left.
    #[inline]
    fn advance(&self, vm: &Vm) -> PyResult<Option<Move>> {
        let mut path = self.path.borrow_mut();
        let next = match path.last_mut() {
            Some((parent, index)) => parent.child(std::mem::replace(index, *index + 1)),
            None => self.root.take(),
        };
        let Some(next) = next else {
            return Ok(path.pop().filter(|_| !path.is_empty()).map(|(it, _)| Move::OutOf(it)));
        };
        // A tree can contain itself.
        path.make_room(vm, 1)?;
        path.push((next.clone(), 0));
        Ok(Some(Move::Into(next)))
    }
}

#[methods(Walk)]
mod walk {
    #[slot(iter)]
    fn iter(this: &Value) -> &Value {
        this
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Walk) -> PyResult<Option<Value>> {
        while let Some(step) = this.advance(vm)? {
            let text = match (step, this.gives_text) {
                (Move::Into(element), false)
                    if this.tag.as_ref().map_or(Ok(true), |tag| has_tag(vm, &element, tag))? =>
                {
                    return Ok(Some(element.into()));
                }
                // A comment or a processing instruction has a function for its tag.
                (Move::Into(element), true) if element.tag.get().some().is_none_or(Value::is_a::<Str>) => {
                    element.text.get()
                }
                (Move::OutOf(element), true) => element.tail.get(),
                _ => Value::NONE,
            };
            if !text.is_none() && vm.is_true(&text)? {
                return Ok(Some(text));
            }
            vm.poll()?;
        }
        Ok(None)
    }
}
