//! `count`, `cycle` and `repeat`.

use std::cell::Cell;

use keelback_builtins::containers::iterators::self_iterating;
use keelback_builtins::containers::refuse_keywords;
use keelback_builtins::containers::sequence::{class_name, write_repr};
use keelback_core::objects::{Complex, Integer};
use keelback_core::prelude::*;

/// The numbers start, start + step, and so on for ever.
#[class("itertools.count", subclassable, methods = [self_iterating, count])]
#[derive(Trace)]
pub struct Count {
    next: Field,
    step: Value,
}

impl Count {
    fn steps_by_one(&self) -> bool {
        matches!(self.step.as_int(), Some(Integer::Small(1)))
    }
}

#[methods(Count)]
mod count {
    #[new("start=0, step=1")]
    fn new(vm: &Vm, class: &Ref<Class>, start: Value, step: Value) -> PyResult<Ref<Count>> {
        let is_number = |value: &Value| {
            value.is_a::<Complex>()
                || [Slot::Index, Slot::Int, Slot::Float].iter().any(|&slot| vm.has_slot(value, slot))
        };
        if !is_number(&start) || !is_number(&step) {
            return Err(vm.type_error("a number is required"));
        }
        let mut count = Count { next: start.clone().into(), step };
        if let Some(start) = start.as_int().and_then(Integer::small).filter(|_| count.steps_by_one()) {
            count = Count { next: vm.int(start).into(), step: Value::small(1) };
        }
        vm.alloc_as(class, count)
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Count) -> PyResult<Option<Value>> {
        Ok(Some(this.next.replace(vm.binary(BinaryOp::Add, &this.next.get(), &this.step)?)))
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Count>) -> PyResult<String> {
        let (name, next) = (class_name(vm, this.as_value()), vm.repr(&this.next.get())?);
        Ok(if this.steps_by_one() {
            format!("{name}({next})")
        } else {
            format!("{name}({next}, {})", vm.repr(&this.step)?)
        })
    }
}

/// The iterable's items, over and over.
#[class("itertools.cycle", subclassable, methods = [self_iterating, cycle])]
#[derive(Trace)]
pub struct Cycle {
    /// Dropped after the first round.
    iterator: Field<Option<Value>>,
    saved: List,
    position: Cell<usize>,
}

#[methods(Cycle)]
mod cycle {
    #[new("iterable, /, **_")]
    fn new(vm: &Vm, class: &Ref<Class>, iterable: &Value, keywords: Keywords) -> PyResult<Ref<Cycle>> {
        refuse_keywords::<Cycle>(vm, class, keywords, Slot::Init)?;
        vm.alloc_as(
            class,
            Cycle { iterator: Some(vm.iter(iterable)?).into(), saved: List::default(), position: 0.into() },
        )
    }

    #[slot(next)]
    fn next(vm: &Vm, this: &Cycle) -> PyResult<Option<Value>> {
        if let Some(iterator) = this.iterator.get() {
            match vm.next(&iterator)? {
                Some(item) => return this.saved.append(vm, item.clone()).map(|()| Some(item)),
                None => this.iterator.set(None),
            }
        }
        let position = this.position.get();
        this.position.set(if position + 1 < this.saved.len() { position + 1 } else { 0 });
        Ok(this.saved.get(position))
    }
}

/// One object, so many times or else for ever.
#[class("itertools.repeat", subclassable, methods = [self_iterating, repeat])]
#[derive(Trace)]
pub struct Repeat {
    object: Value,
    remaining: Cell<Option<usize>>,
}

#[methods(Repeat)]
mod repeat {
    #[new("object, times=?")]
    fn new(vm: &Vm, class: &Ref<Class>, object: Value, times: Option<isize>) -> PyResult<Ref<Repeat>> {
        vm.alloc_as(class, Repeat { object, remaining: times.map(|times| times.max(0) as usize).into() })
    }

    #[slot(next)]
    fn next(this: &Repeat) -> Option<Value> {
        if let Some(remaining) = this.remaining.get() {
            this.remaining.set(Some(remaining.checked_sub(1)?));
        }
        Some(this.object.clone())
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Repeat>) -> PyResult<Wtf8Buf> {
        let mut text = Wtf8Buf::from(format!("{}(", class_name(vm, this.as_value())));
        write_repr(vm, &mut text, &this.object)?;
        text.push_str(&this.remaining.get().map_or(")".into(), |remaining| format!(", {remaining})")));
        Ok(text)
    }

    /// How many items are left.
    #[method]
    fn __length_hint__(vm: &Vm, this: &Repeat) -> PyResult<usize> {
        this.remaining.get().ok_or_else(|| vm.type_error("len() of unsized object"))
    }
}
