//! Exception groups, and the splitting and merging that `except*` does with them.

use std::collections::HashSet;
use std::slice::from_ref;

use keelback_core::objects::Traceback;
use keelback_core::prelude::*;

use super::{check_count, initialise, joined, set_slots};
use crate::classes::generic_alias;

const MESSAGE: usize = 0;
const EXCEPTIONS: usize = 1;
/// The `repr` of a sequence that is neither a list nor a tuple, as it was when the group was made.
const EXCEPTIONS_TEXT: usize = 2;

/// The exceptions directly in a group. `None` for anything else.
fn members(vm: &Vm, value: &Value) -> Option<Ref<Tuple>> {
    vm.is_of::<exc::BaseExceptionGroup>(value).then(|| value.slot(EXCEPTIONS)?.into_ref().ok())?
}

fn new_group(vm: &Vm, message: Value, exceptions: Value) -> PyResult {
    vm.call(vm.class::<exc::BaseExceptionGroup>().as_value(), &[message, exceptions])
}

/// The exception classes in a class or a tuple, if it has nothing else.
fn exception_classes<'a>(vm: &Vm, value: &'a Value) -> Option<Vec<&'a Ref<Class>>> {
    let choices = value.downcast::<Tuple>().map_or(from_ref(value), |tuple| tuple.items());
    choices
        .iter()
        .map(|class| class.downcast::<Class>().filter(|class| class.is_subclass(vm.class::<Exception>())))
        .collect()
}

enum Matcher<'a> {
    Classes(Vec<&'a Ref<Class>>),
    Predicate(&'a Value),
    /// The ids of exceptions that are no groups.
    Leaves(HashSet<usize>),
}

impl<'a> Matcher<'a> {
    fn new(vm: &Vm, condition: &'a Value) -> PyResult<Self> {
        if vm.is_callable(condition) && !condition.is_a::<Class>() {
            return Ok(Self::Predicate(condition));
        }
        exception_classes(vm, condition).map(Self::Classes).ok_or_else(|| {
            vm.type_error("expected an exception type, a tuple of exception types, or a callable (other than a class)")
        })
    }

    fn accepts(&self, vm: &Vm, exception: &Value) -> PyResult<bool> {
        match self {
            Self::Classes(classes) => Ok(classes.iter().any(|class| vm.is_of_class(exception, class))),
            Self::Predicate(test) => vm.is_true(&vm.call(test, from_ref(exception))?),
            Self::Leaves(ids) => Ok(ids.contains(&exception.id())),
        }
    }

    /// The part that matches, and if it is wanted the rest, each with the nesting of the whole.
    fn split(&self, vm: &Vm, exception: &Value, wants_rest: bool) -> PyResult<(Option<Value>, Option<Value>)> {
        if self.accepts(vm, exception)? {
            return Ok((Some(exception.clone()), None));
        }
        let Some(members) = members(vm, exception) else { return Ok((None, wants_rest.then(|| exception.clone()))) };
        vm.check_stack(" in exceptiongroup_split_recursive")?;
        let (mut matching, mut rest) = (Vec::new(), Vec::new());
        for member in members.items() {
            let parts = self.split(vm, member, wants_rest)?;
            matching.extend(parts.0);
            rest.extend(parts.1);
        }
        Ok((subset(vm, exception, matching)?, subset(vm, exception, rest)?))
    }
}

/// A group of some of `whole`'s exceptions, with its traceback, context, cause and notes.
fn subset(vm: &Vm, whole: &Value, exceptions: Vec<Value>) -> PyResult<Option<Value>> {
    let Some(original) = whole.downcast::<Exception>().filter(|_| !exceptions.is_empty()) else { return Ok(None) };
    let part = vm.call_method(whole, name!(vm, "derive"), &[vm.list(exceptions).into()])?;
    let group = part.downcast::<Exception>().filter(|_| vm.is_of::<exc::BaseExceptionGroup>(&part));
    let group = group.ok_or_else(|| vm.type_error("derive must return an instance of BaseExceptionGroup"))?;
    if original.traceback.is_set() {
        group.traceback.set(original.traceback.get());
    }
    group.context.set(original.context.get());
    group.set_cause(original.cause.get());
    if let Some(notes) = vm.find_attr(whole, name!(vm, "__notes__"))?.filter(|notes| vm.is_sequence(notes)) {
        vm.set_attr(&part, name!(vm, "__notes__"), vm.list(vm.collect(&notes)?).as_value())?;
    }
    Ok(Some(part))
}

/// One `except*` clause: the pair of what it leaves and what it catches.
pub fn match_clause(vm: &Vm, exception: &Value, pattern: &Value) -> PyResult {
    let (rest, caught) = match (Matcher::new(vm, pattern)?.accepts(vm, exception)?, members(vm, exception)) {
        (true, Some(_)) => (Value::NONE, exception.clone()),
        (true, None) => (Value::NONE, wrap_naked(vm, exception)?),
        (false, Some(_)) => split_by_method(vm, exception, pattern)?,
        (false, None) => (exception.clone(), Value::NONE),
    };
    Ok((rest, caught).into_value(vm))
}

fn wrap_naked(vm: &Vm, exception: &Value) -> PyResult {
    let wrapper = new_group(vm, vm.empty_str().to_value(), vm.tuple([exception.clone()]).into())?;
    if let (Some(group), Some(frame)) = (wrapper.downcast::<Exception>(), vm.current_frame()) {
        let here = Traceback { next: Field::default(), lasti: frame.lasti(), frame, chosen_line: None };
        group.traceback.set(Some(vm.alloc(here)));
    }
    Ok(wrapper)
}

fn split_by_method(vm: &Vm, group: &Value, pattern: &Value) -> PyResult<(Value, Value)> {
    let pair = vm.call_method(group, name!(vm, "split"), from_ref(pattern))?;
    let complaint = match pair.downcast_exact::<Tuple>().map(|pair| pair.items()) {
        Some([caught, rest, ..]) => return Ok((rest.clone(), caught.clone())),
        Some(short) => format!("a 2-tuple, got tuple of size {}", short.len()),
        None => format!("a tuple, not {}", vm.type_name(&pair)),
    };
    Err(vm.type_error(format!("{}.split must return {complaint}", vm.type_name(group))))
}

fn collect_leaves(vm: &Vm, exception: &Value, ids: &mut HashSet<usize>) -> PyResult<()> {
    vm.check_stack(" in collect_exception_group_leaf_ids")?;
    let Some(members) = members(vm, exception) else {
        ids.insert(exception.id());
        return Ok(());
    };
    members.items().iter().try_for_each(|member| collect_leaves(vm, member, ids))
}

/// Whether `exception` is a part of `original` that was passed on untouched.
fn is_reraised(exception: &Value, original: &Value) -> bool {
    let history = |exception: &Value| {
        let exception = exception.downcast::<Exception>()?;
        let traceback = exception.traceback.get().map(Value::from);
        let parts = [traceback, exception.cause.get().map(Value::from), exception.context.get().map(Value::from)];
        Some(parts.map(|part| part.map(|part| part.id())))
    };
    history(exception) == history(original)
}

/// What a `try` with `except*` clauses raises in the end, given what each clause raised and what none caught.
pub fn merge_clauses(vm: &Vm, original: &Value, outcomes: &Value) -> PyResult {
    let outcomes = vm.collect(outcomes)?;
    if members(vm, original).is_none() {
        // Only one clause can have run.
        return Ok(outcomes.into_iter().next().unwrap_or_default());
    }
    let outcomes = outcomes.into_iter().filter(|outcome| !outcome.is_none());
    let (reraised, mut raised): (Vec<_>, Vec<_>) = outcomes.partition(|outcome| is_reraised(outcome, original));
    let mut leaves = HashSet::new();
    reraised.iter().try_for_each(|part| collect_leaves(vm, part, &mut leaves))?;
    raised.extend(Matcher::Leaves(leaves).split(vm, original, false)?.0);
    if raised.len() > 1 {
        return new_group(vm, vm.empty_str().to_value(), vm.list(raised).into());
    }
    Ok(raised.pop().unwrap_or_default())
}

/// `ExceptionGroup` holds only instances of `Exception`, and `BaseExceptionGroup` becomes it when it can.
fn class_to_hold<'a>(vm: &'a Vm, class: &'a Ref<Class>, exceptions: &[Value]) -> PyResult<&'a Ref<Class>> {
    let narrow = vm.class::<exc::ExceptionGroup>();
    if exceptions.iter().all(|exception| vm.is_of::<exc::Exception>(exception)) {
        Ok(if class.is(vm.class::<exc::BaseExceptionGroup>()) { narrow } else { class })
    } else if class.is(narrow) {
        Err(vm.type_error("Cannot nest BaseExceptions in an ExceptionGroup"))
    } else if class.is_subclass(vm.class::<exc::Exception>()) {
        Err(vm.type_error(format!("Cannot nest BaseExceptions in '{}'", class.name())))
    } else {
        Ok(class)
    }
}

#[methods(exc::BaseExceptionGroup)]
pub mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<Ref<Exception>> {
        let arguments = args.positional();
        check_count(vm, "BaseExceptionGroup.__new__()", arguments.len(), 2, 2)?;
        let (message, sequence) = (&arguments[0], &arguments[1]);
        if !message.is_a::<Str>() {
            let got = if message.is_none() { "None".into() } else { vm.type_name(message) };
            return Err(vm.type_error(format!("BaseExceptionGroup.__new__() argument 1 must be str, not {got}")));
        }
        if !vm.is_sequence(sequence) {
            return Err(vm.type_error("second argument (exceptions) must be a sequence"));
        }
        let text = (!sequence.is_a::<List>() && !sequence.is_a::<Tuple>()).then(|| vm.repr(sequence)).transpose()?;
        let exceptions = vm.to_tuple(sequence)?;
        if exceptions.is_empty() {
            return Err(vm.value_error("second argument (exceptions) must be a non-empty sequence"));
        }
        if let Some(index) = exceptions.items().iter().position(|item| !item.is_a::<Exception>()) {
            return Err(vm.value_error(format!("Item {index} of second argument (exceptions) is not an exception")));
        }
        let class = class_to_hold(vm, class, exceptions.items())?;
        let this = vm.alloc_as(class, Exception::new(vm.tuple_cloned(arguments)))?;
        set_slots(&this, MESSAGE, [Some(message), Some(exceptions.as_value()), text.as_ref().map(Ref::as_value)]);
        Ok(this)
    }

    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        initialise(vm, this, args).map(drop)
    }

    /// What the exceptions have in common.
    #[member]
    fn message(this: &Value) -> Value {
        this.slot(MESSAGE).unwrap_or_default()
    }

    /// The exceptions in the group.
    #[member]
    fn exceptions(vm: &Vm, this: &Value) -> Ref<Tuple> {
        members(vm, this).unwrap_or_else(|| vm.empty_tuple().clone())
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Value) -> PyResult<Wtf8Buf> {
        let count = exceptions(vm, this).len();
        let count = format!(" ({count} sub-exception{})", if count > 1 { "s" } else { "" });
        Ok(joined(&[vm.to_str(&message(this))?.as_wtf8(), count.as_str().as_ref()]))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Exception>) -> PyResult<String> {
        let was_list = matches!(this.args.get().items(), [_, sequence] if sequence.is_a::<List>());
        let (this, exceptions) = (this.as_value(), exceptions(vm, this.as_value()));
        let text = match this.slot(EXCEPTIONS_TEXT) {
            Some(text) => vm.to_str(&text)?,
            None if was_list => vm.repr(vm.list(exceptions.items().to_vec()).as_value())?,
            None => vm.repr(exceptions.as_value())?,
        };
        Ok(format!("{}({}, {text})", vm.type_of(this).name.get(), vm.repr(&message(this))?))
    }

    /// A group with the same message and other exceptions.
    #[method]
    fn derive(vm: &Vm, this: &Value, excs: Value) -> PyResult {
        new_group(vm, message(this), excs)
    }

    /// The pair of the part that matches a class, a tuple of classes or a predicate, and the rest.
    #[method]
    fn split(vm: &Vm, this: &Value, matcher_value: &Value) -> PyResult<(Option<Value>, Option<Value>)> {
        Matcher::new(vm, matcher_value)?.split(vm, this, true)
    }

    /// The part that matches a class, a tuple of classes or a predicate.
    #[method]
    fn subgroup(vm: &Vm, this: &Value, matcher_value: &Value) -> PyResult<Option<Value>> {
        Ok(Matcher::new(vm, matcher_value)?.split(vm, this, false)?.0)
    }

    /// See PEP 585.
    #[classmethod]
    fn __class_getitem__(vm: &Vm, class: &Ref<Class>, object: &Value) -> PyResult {
        generic_alias(vm, class, object)
    }
}
