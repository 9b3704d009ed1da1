//! Who must hear when a class, a function or a dict of names changes or dies.
//!
//! Compiled code borrows the objects that it takes for constant. So a change is reported while the old value is still
//! alive, and the frames that need it are rebuilt at once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ptr::NonNull;
use std::rc::{Rc, Weak};

use super::{Unit, Word};
use crate::{Class, Code, Dict, Ref, Str, Value, Vm};

type Units = Vec<Weak<Unit>>;

/// That a name is stored at some place, or is absent.
struct Binding {
    name: Ref<Str>,
    place: Option<NonNull<Value>>,
    /// Those that rely on the place, and those that rely on the value too.
    units: [Units; 2],
}

#[derive(Default)]
struct Watch {
    units: Units,
    bindings: Vec<Binding>,
    /// The places that have been overwritten. The interpreter may write to these without telling.
    changing: Vec<NonNull<Value>>,
}

/// Has an entry for each tracked object until it dies.
#[derive(Default)]
pub(crate) struct Assumptions(RefCell<HashMap<u64, Watch, foldhash::fast::FixedState>>);

fn invalidate(units: Units) {
    units.iter().filter_map(Weak::upgrade).for_each(|unit| unit.invalidate());
}

fn enlist(units: &mut Units, unit: &Rc<Unit>) {
    if units.len() == units.capacity() {
        units.retain(|unit| unit.strong_count() > 0);
    }
    units.push(Rc::downgrade(unit));
}

impl Assumptions {
    pub(super) fn track(&self, object: Word) {
        self.0.borrow_mut().entry(object.0).or_default();
    }

    pub(super) fn track_class(&self, class: &Class) {
        if !class.is_tracked.replace(true) {
            self.track(class.word());
        }
    }

    /// A class's own dict cannot be tracked.
    pub(super) fn track_dict(&self, dict: &Ref<Dict>) -> bool {
        dict.start_tracking().then(|| self.track(dict.as_value().word())).is_some()
    }

    pub(super) fn is_alive(&self, object: Word) -> bool {
        self.0.borrow().contains_key(&object.0)
    }

    pub(super) fn is_changing(&self, dict: Word, place: NonNull<Value>) -> bool {
        self.with(dict, |watch| watch.changing.contains(&place))
    }

    fn with<R: Default>(&self, object: Word, step: impl FnOnce(&mut Watch) -> R) -> R {
        self.0.borrow_mut().get_mut(&object.0).map(step).unwrap_or_default()
    }

    pub(super) fn rely_on(&self, object: Word, unit: &Rc<Unit>) {
        self.with(object, |watch| enlist(&mut watch.units, unit));
    }

    pub(super) fn rely_on_name(&self, dict: Word, name: &Ref<Str>, needs_value: bool, unit: &Rc<Unit>) {
        self.with(dict, |watch| {
            let index = watch.bindings.iter().position(|binding| binding.name.is(name)).unwrap_or_else(|| {
                let place = dict.payload::<Dict>().locate_str(name);
                watch.bindings.push(Binding { name: name.clone(), place, units: Default::default() });
                watch.bindings.len() - 1
            });
            enlist(&mut watch.bindings[index].units[usize::from(needs_value)], unit);
        });
    }

    /// Tells whether any unit relied on the object.
    pub fn note_change(&self, object: Word) -> bool {
        let units = self.with(object, |watch| std::mem::take(&mut watch.units));
        let was_relied_on = !units.is_empty();
        invalidate(units);
        was_relied_on
    }

    #[cold]
    pub fn note_overwrite(&self, dict: Word, place: NonNull<Value>) {
        invalidate(self.with(dict, |watch| {
            if watch.changing.contains(&place) {
                return Units::new();
            }
            watch.changing.push(place);
            let bindings = watch.bindings.iter_mut().filter(|binding| binding.place == Some(place));
            bindings.flat_map(|binding| std::mem::take(&mut binding.units[1])).collect()
        }));
    }

    #[cold]
    pub fn note_new_keys(&self, dict: Word) {
        let has_moved = |binding: &mut Binding| dict.payload::<Dict>().locate_str(&binding.name) != binding.place;
        invalidate(self.with(dict, |watch| {
            // The interpreter's cached stores are gone, so it will tell of these places again. Compiled code will not.
            if watch.changing.len() > 2 * dict.payload::<Dict>().len() {
                watch.changing.retain(|&place| watch.bindings.iter().any(|binding| binding.place == Some(place)));
            }
            watch.bindings.extract_if(.., has_moved).flat_map(|binding| binding.units).flatten().collect()
        }));
    }

    #[cold]
    pub fn forget(&self, object: Word) {
        let watch = self.0.borrow_mut().remove(&object.0).unwrap_or_default();
        invalidate(watch.units);
        watch.bindings.into_iter().flat_map(|binding| binding.units).for_each(invalidate);
    }
}

impl Vm {
    /// For just before a function of this code takes other code or defaults, or the code starts being watched.
    pub fn distrust(&self, code: &Code) {
        if code.profile().is_some() {
            self.tier.assumptions.note_change(code.word());
        }
    }
}
