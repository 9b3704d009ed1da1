//! A `NameError` for a class variable, from code that a class body does not enclose as a function would.

use keelback_core::CodeFlags;
use keelback_core::class::classes;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::Hint;
use crate::words::{class_name, definer, shorten};

/// Whether `inner` is written inside the class or function with this qualified name.
fn is_within(inner: &Code, outer: &Str) -> bool {
    inner.qualname.as_bytes().strip_prefix(outer.as_bytes()).is_some_and(|rest| rest.starts_with(b"."))
}

fn is_class_body(frame: &Frame) -> bool {
    !frame.code().flags.contains(CodeFlags::OPTIMIZED) && frame.code().name.as_bytes() != b"<module>"
}

fn body_defines(frame: &Frame, name: &Ref<Str>) -> bool {
    let namespace = frame.namespace().and_then(|namespace| namespace.into_ref::<Dict>().ok());
    is_class_body(frame) && namespace.is_some_and(|namespace| namespace.get_str(name).is_some())
}

/// The class that a failing function is written in: that of a first argument, or else a global.
fn enclosing_class(vm: &Vm, frames: &[Ref<Frame>], failing: &Frame) -> Option<Ref<Class>> {
    let receivers =
        frames.iter().rev().filter(|frame| frame.code().arg_count > 0).filter_map(|frame| frame.variable(0));
    let of_receivers = receivers.map(|receiver| receiver.downcast().cloned().unwrap_or_else(|| vm.type_of(&receiver)));
    let globals = failing.globals().iter().filter_map(|(_, value)| value.into_ref::<Class>().ok());
    let mut orders = of_receivers.chain(globals).filter_map(|class| class.mro());
    orders.find_map(|order| classes(&order).find(|class| is_within(failing.code(), &class.qualname.get())).cloned())
}

pub fn unseen_class_variable(vm: &Vm, exception: &Ref<Exception>) -> Option<Hint> {
    let name = Some(exception.as_value()).filter(|error| error.is_exactly::<exc::NameError>())?.slot(0)?;
    let name = name.downcast::<Str>()?;
    let entries = std::iter::successors(exception.traceback.get(), |entry| entry.next.get());
    let frames: Vec<_> = entries.map(|entry| entry.frame.clone()).collect();
    let (failing, variable) = (frames.last()?, shorten(name.as_wtf8()));
    let encloses = |frame: &&Ref<Frame>| frame.is(failing) || is_within(failing.code(), &frame.code().qualname);
    if let Some(body) = frames.iter().rev().filter(encloses).find(|frame| body_defines(frame, name)) {
        let class = shorten(body.code().name.as_wtf8());
        let (reader, remedy) = if body.is(failing) || failing.code().name.as_bytes() == b"<genexpr>" {
            ("A comprehension has a scope of its own, apart from its first iterable, and", "Use a `for` statement")
        } else if is_class_body(failing) {
            ("A nested class has a scope of its own, and", "Assign the attribute after both classes are made")
        } else {
            ("A function has a scope of its own, and", "Pass it as an argument")
        };
        return Some(Hint {
            cause: format!("`{variable}` is a class variable of `{class}`. {reader} names there skip the class body."),
            remedy: format!("{remedy}, or define `{variable}` outside the class."),
        });
    }
    let class = enclosing_class(vm, &frames, failing)?;
    let (owner, class) = (class_name(&*definer(&class, name)?), class_name(&class));
    Some(Hint {
        cause: format!(
            "`{variable}` is an attribute of the class `{owner}`. Plain names in a method skip the class body."
        ),
        remedy: format!("Reach it through an instance or the class, as in `{class}.{variable}`."),
    })
}
