//! Payloads that are a few fields and little else.

use std::cell::Cell;

use crate::interpreter::Frame;
use crate::native::{Member, ModuleDef};
use crate::{Class, Dict, Field, IntoValue, PyResult, Ref, Str, Trace, Tuple, Value, Vm, class, name};

#[class("NoneType", core = None)]
/// The class whose only instance is None.
pub struct NoneType;

#[class("NotImplementedType", core = NotImplemented)]
/// The class whose only instance is NotImplemented.
pub struct NotImplementedType;

#[class("ellipsis", core = Ellipsis)]
/// The class whose only instance is Ellipsis.
pub struct EllipsisType;

#[class("cell", core = Cell)]
/// Holds a variable that closures share.
#[derive(Default, Trace)]
pub struct ClosureCell {
    pub contents: Field<Option<Value>>,
}

#[class("slice", core = Slice)]
/// slice(stop)
/// slice(start, stop[, step])
///
/// The bounds of an extended subscript, such as a[0:10:2].
#[derive(Trace)]
pub struct Slice {
    pub start: Value,
    pub stop: Value,
    pub step: Value,
}

/// A slice's bounds as machine integers.
#[derive(Clone, Copy)]
pub struct SliceIndices {
    pub start: isize,
    pub stop: isize,
    pub step: isize,
}

impl Slice {
    /// Runs `__index__`, which may change the sequence: read its length afterwards, for `adjust`.
    #[inline]
    pub fn unpack(&self, vm: &Vm) -> PyResult<SliceIndices> {
        let bound = |value: &Value, default| value.some().map_or(Ok(default), |value| vm.to_slice_bound(value));
        let step = bound(&self.step, 1)?.max(-isize::MAX);
        if step == 0 {
            return Err(vm.value_error("slice step cannot be zero"));
        }
        let (first, last) = if step < 0 { (isize::MAX, isize::MIN) } else { (0, isize::MAX) };
        Ok(SliceIndices { start: bound(&self.start, first)?, stop: bound(&self.stop, last)?, step })
    }
}

impl SliceIndices {
    /// Clips the bounds to a sequence, and gives them with the number of items selected.
    #[inline]
    pub fn adjust(self, len: usize) -> (Self, usize) {
        let (len, backwards) = (len as isize, isize::from(self.step < 0));
        let clip = |bound: isize| if bound < 0 { (bound + len).max(-backwards) } else { bound.min(len - backwards) };
        let (start, stop, step) = (clip(self.start), clip(self.stop), self.step);
        let span = (if step < 0 { start - stop } else { stop - start }).max(0).unsigned_abs();
        (Self { start, stop, step }, if step.unsigned_abs() == 1 { span } else { span.div_ceil(step.unsigned_abs()) })
    }

    /// The indices that the slice selects from a sequence.
    #[inline]
    pub fn positions(self, len: usize) -> impl ExactSizeIterator<Item = usize> + DoubleEndedIterator + Clone {
        let (Self { start, step, .. }, count) = self.adjust(len);
        (0..count).map(move |nth| (start + nth as isize * step) as usize)
    }
}

#[class("BaseException", subclassable, dict)]
/// The base of all exceptions.
#[derive(Trace)]
pub struct Exception {
    pub args: Field<Ref<Tuple>>,
    pub traceback: Field<Option<Ref<Traceback>>>,
    pub context: Field<Option<Ref<Exception>>>,
    pub cause: Field<Option<Ref<Exception>>>,
    pub suppress_context: Cell<bool>,
}

#[class("traceback")]
/// One frame that an exception passed through, and the next one inwards.
#[derive(Trace)]
pub struct Traceback {
    pub next: Field<Option<Ref<Traceback>>>,
    pub frame: Ref<Frame>,
    /// In bytes.
    pub lasti: i32,
    /// Set only when a program chose it; otherwise it follows from `lasti`.
    pub chosen_line: Option<i32>,
}

impl Traceback {
    pub fn line(&self) -> Option<i32> {
        self.chosen_line.or_else(|| self.frame.code().line_at(self.lasti))
    }
}

#[class("module", core = Module, subclassable, dict, weakrefs)]
/// A namespace with a name, and optionally a docstring.
#[derive(Trace)]
pub struct Module {
    /// Also the instance's `__dict__`, which cannot be replaced.
    dict: Ref<Dict>,
}

impl Module {
    #[inline(always)]
    pub fn dict(&self) -> &Ref<Dict> {
        &self.dict
    }

    /// What `module.__init__` does.
    pub fn initialise(&self, vm: &Vm, name: &Ref<Str>, doc: Value) {
        self.dict.set_str(name!(vm, "__name__"), name.to_value());
        self.dict.set_str(name!(vm, "__doc__"), doc);
        for unset in [name!(vm, "__package__"), name!(vm, "__loader__"), name!(vm, "__spec__")] {
            self.dict.set_str(unset, Value::NONE);
        }
    }
}

impl Vm {
    /// Takes an object that can be in no cycle out of the collector's sight.
    #[inline(always)]
    pub fn untrack(&self, value: &Value) {
        value.header().inspect(|header| self.heap.untrack(header));
    }

    fn with_own_dict(&self, module: Ref<Module>) -> Ref<Module> {
        self.set_instance_dict(module.as_value(), module.dict.clone());
        module
    }

    /// What `module.__new__` does.
    pub fn empty_module(&self, class: &Ref<Class>) -> PyResult<Ref<Module>> {
        Ok(self.with_own_dict(self.alloc_as(class, Module { dict: self.new_dict() })?))
    }

    pub fn new_module(&self, name: &Ref<Str>) -> Ref<Module> {
        let module = self.with_own_dict(self.alloc(Module { dict: self.new_dict() }));
        module.initialise(self, name, Value::NONE);
        module
    }

    /// Gives a module what a native module's description lists.
    pub fn fill_module(&self, module: &Ref<Module>, def: &'static ModuleDef) -> PyResult<()> {
        let (dict, name) = (module.dict(), self.intern(def.name));
        dict.set_str(name!(self, "__doc__"), Some(def.doc).filter(|doc| !doc.is_empty()).into_value(self));
        def.classes.iter().for_each(|class| dict.define(self, class().short_name(), self.class_of_def(class())));
        let members = def.parts.iter().flat_map(|part| part.members);
        for member in members.clone() {
            let Member::Function(native) = member else { continue };
            if let Some(why) = self.withheld(def.name, Some(native.name)) {
                dict.define(self, native.name, self.refusing_function(why));
            } else {
                let function = self.native_function(native, module.to_value());
                function.module.set(name.to_value());
                dict.define(self, native.name, function);
            }
        }
        members
            .into_iter()
            .try_for_each(|member| if let Member::Setup(setup) = member { setup(self, dict) } else { Ok(()) })
    }
}
