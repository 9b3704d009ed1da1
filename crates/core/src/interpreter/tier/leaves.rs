//! Functions that compiled code calls with no ceremony, because they run no Python code, serve no poll and free nothing.
//!
//! One that cannot answer so gives zero, having changed nothing. Only compiled code may call them, with live operands
//! of the types that each names.

#![expect(clippy::missing_safety_doc)]

use std::mem::ManuallyDrop;

use keelback_text::scan::find_byte;

use super::super::access::{self, Kind};
use super::super::handlers::items;
pub use super::exceptions::{abandon_frame, begin_handling, catch, may_end_frame};
use super::{Recipe, ShapeRef, Word};
use crate::objects::set::Set;
use crate::objects::{DictIterator, DictPart};
use crate::{BinaryOp, Bytes, CompareOp, Dict, List, Ref, Slot, Str, Tuple, Value, Vm};

fn answer(value: Option<Value>) -> Word {
    value.map_or(Word(0), Value::into_word)
}

/// An instance whose slots are empty, and whose attributes the caller writes.
pub unsafe extern "C" fn new_instance(vm: &Vm, shape: ShapeRef) -> Word {
    // SAFETY: the shape has no payload.
    unsafe { vm.allocate_instance(shape.get(), 0) }.unwrap_or_else(|| crate::heap::out_of_memory()).word()
}

/// Takes over the fields.
pub unsafe extern "C" fn new_object(vm: &Vm, recipe: &Recipe, fields: *const Word, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    vm.follow(*recipe, unsafe { std::slice::from_raw_parts(fields, count) }).into_word()
}

pub unsafe extern "C" fn new_tuple(vm: &Vm, items: *const Word, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    vm.follow(Recipe::Tuple, unsafe { std::slice::from_raw_parts(items, count) }).into_word()
}

pub unsafe extern "C" fn new_float(vm: &Vm, number: f64) -> Word {
    vm.float(number).into_word()
}

pub unsafe extern "C" fn new_set(vm: &Vm) -> Word {
    Value::from(vm.alloc(Set::default())).into_word()
}

/// Joins two exact strings. If `may_grow` is `True`, compiled code has no further use for its reference to the first.
pub unsafe extern "C" fn concatenate(vm: &Vm, left: Word, right: Word, may_grow: Word) -> Word {
    let (left, right) = (left.value(), right.payload::<Str>());
    let Some(left) = left.downcast::<Str>() else { return Word(0) };
    // SAFETY: if that is the only reference, nothing else can be using the string.
    if may_grow == Word::TRUE && unsafe { left.append_in_place(right) } {
        return left.to_value().into_word();
    }
    answer(vm.quietly(|| vm.concat(left, right)).map(Value::from))
}

/// Joins two exact `bytes`.
pub unsafe extern "C" fn concatenate_bytes(vm: &Vm, left: Word, right: Word) -> Word {
    let parts = [left, right].map(|part| part.payload::<Bytes>().as_slice());
    match parts {
        [_, []] => left.retained_object(),
        [[], _] => right.retained_object(),
        _ => answer(vm.quietly(|| vm.concat_bytes(parts)).map(Value::from)),
    }
}

/// Makes room in a list for one more item.
pub unsafe extern "C" fn reserve(_: &Vm, list: Word) -> Word {
    if list.payload::<List>().try_grow().is_ok() { Word::NONE } else { Word(0) }
}

/// Takes an item out of a list, by an int.
pub unsafe extern "C" fn pop(_: &Vm, list: Word, index: Word) -> Word {
    let list = list.payload::<List>();
    answer(crate::native::Index(index.to_int() as isize).within(list.len()).and_then(|index| list.remove(index)))
}

/// A dict that takes over pairs of a distinct name and a value.
pub unsafe extern "C" fn new_dict(vm: &Vm, pairs: *const Word, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    vm.follow(Recipe::Dict, unsafe { std::slice::from_raw_parts(pairs, count) }).into_word()
}

/// The length of an exact string, bytes, dict or set.
pub unsafe extern "C" fn len(vm: &Vm, sized: Word) -> Word {
    let len = sized.exact(vm).map(Str::len).or_else(|| sized.exact(vm).map(Dict::len));
    let len = len.or_else(|| Some(sized.value().downcast_exact::<Bytes>()?.as_slice().len()));
    len.or_else(|| Some(sized.value().downcast_exact::<Set>()?.len()))
        .map_or(Word(0), |len| Word::small_int(len as i64))
}

/// Borrowed, from a dict. `UNBOUND` if the key is absent.
pub unsafe extern "C" fn look_up(vm: &Vm, dict: Word, key: Word) -> Word {
    let (dict, key) = (dict.payload::<Dict>(), key.value());
    let found = vm.hash_plainly(&key).and_then(|hash| dict.find_plainly(&key, hash));
    found.map_or(Word(0), |position| {
        position.and_then(|at| dict.value_at(at)).map_or(Word::UNBOUND, |value| value.word())
    })
}

/// Stores in a dict that nobody watches. Gives the value that was there, owned, or `UNBOUND`.
pub unsafe extern "C" fn store(vm: &Vm, dict: Word, key: Word, value: Word) -> Word {
    let (dict, key) = (dict.payload::<Dict>(), key.value());
    let old = vm.hash_plainly(&key).and_then(|hash| dict.set_plainly(&key, hash, &value.value()));
    old.map_or(Word(0), |old| old.map_or(Word::UNBOUND, Value::into_word))
}

/// For an exact list, tuple or string.
pub unsafe extern "C" fn contains(vm: &Vm, container: Word, item: Word) -> Word {
    let wanted = item.value();
    let found = if let Some(items) = items::items(vm, container) {
        let start = wanted.first_candidate(items, 0..items.len()).unwrap_or(items.len());
        let mut answers = items[start..].iter().map(|item| vm.equal_plainly(item, &wanted));
        answers.find(|&is_equal| is_equal != Some(false)).unwrap_or(Some(false))
    } else {
        match (container.payload::<Str>().as_bytes(), item.exact(vm).map(Str::as_bytes)) {
            (text, Some(&[byte])) if text.len() <= 64 => Some(text.contains(&byte)),
            (_, Some(_)) => vm.quietly(|| vm.contains(&container.value(), &wanted)),
            (_, None) => None,
        }
    };
    found.map_or(Word(0), Word::bool)
}

/// For an exact dict.
pub unsafe extern "C" fn has_key(vm: &Vm, dict: Word, key: Word) -> Word {
    let (dict, key) = (dict.payload::<Dict>(), key.value());
    vm.hash_plainly(&key)
        .and_then(|hash| dict.find_plainly(&key, hash))
        .map_or(Word(0), |found| Word::bool(found.is_some()))
}

/// For an exact set or frozen set.
pub unsafe extern "C" fn has_member(vm: &Vm, set: Word, item: Word) -> Word {
    let (set, item) = (set.payload::<Set>(), item.value());
    vm.hash_plainly(&item).and_then(|hash| set.contains_plainly(&item, hash)).map_or(Word(0), Word::bool)
}

/// `==` on exact strings, small ints and `None`.
pub unsafe extern "C" fn equal_atoms(_: &Vm, left: Word, right: Word) -> Word {
    Word::bool(
        left == right || left.is_object() && right.is_object() && left.payload::<Str>() == right.payload::<Str>(),
    )
}

/// `BUILD_STRING`.
pub unsafe extern "C" fn join(vm: &Vm, parts: *const Value, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    let parts = unsafe { std::slice::from_raw_parts(parts, count) };
    answer(vm.quietly(|| vm.join(vm.empty_str(), parts).transpose()).flatten().map(Value::from))
}

/// For an exact set.
pub unsafe extern "C" fn add(vm: &Vm, set: Word, item: Word) -> Word {
    let (set, item) = (set.payload::<Set>(), item.value());
    answer(vm.hash_plainly(&item).and_then(|hash| set.add_plainly(&item, hash)).map(|()| Value::NONE))
}

pub unsafe extern "C" fn compare(vm: &Vm, left: Word, right: Word, op: usize) -> Word {
    let (op, left, right) = (CompareOp::ALL[op], left.value(), right.value());
    let holds = match op {
        CompareOp::Eq | CompareOp::Ne if !left.is_exactly::<crate::Float>() => {
            vm.equal_plainly(&left, &right).map(|is_equal| is_equal == (op == CompareOp::Eq))
        }
        _ => left.plain_order(&right).map(|order| crate::ops::holds(op, Some(order))),
    };
    holds.map_or(Word(0), Word::bool)
}

pub(super) fn is_long_int(value: &Value) -> bool {
    value.downcast::<crate::Int>().is_some_and(|int| i128::try_from(&int.0).is_err())
}

/// Arithmetic on floats, and on ints that are too short to take long.
pub unsafe extern "C" fn arithmetic(vm: &Vm, left: Word, right: Word, op: usize) -> Word {
    let (op, left, right) = (BinaryOp::ALL[op], left.value(), right.value());

    let is_bounded = !matches!(op, BinaryOp::Power | BinaryOp::Lshift)
        || right.as_small_int().is_some_and(|count| count <= 128)
        || left.word().is_float();
    let operate = || vm.binary_on_numbers(Slot::of_operator(op), &left, &right).transpose();
    answer((!is_long_int(&left) && !is_long_int(&right) && is_bounded).then(|| vm.quietly(operate)).flatten().flatten())
}

/// An item or a slice by a class's native `__getitem__`, for a key that is an int.
pub unsafe extern "C" fn item(vm: &Vm, container: Word, index: Word) -> Word {
    let (container, index) = (container.value(), index.value());
    answer(vm.quietly(|| items::get_plainly(vm, &container, &index).unwrap_or_else(|| vm.get_item(&container, &index))))
}

/// Of an exact string, by an int.
pub unsafe extern "C" fn character(vm: &Vm, text: Word, index: Word) -> Word {
    #[inline(never)]
    extern "C" fn any_character(vm: &Vm, text: &Str, index: isize) -> Word {
        let index = crate::native::Index(index).within(text.len());
        answer(index.map(|index| vm.character_at(text.as_wtf8(), text.byte_offset(index)).0.into()))
    }
    let (text, index) = (text.payload::<Str>(), index.to_int() as isize);
    match text.ascii_within_wide(index as usize) {
        Some(byte) => vm.latin1(byte).to_value().into_word(),
        None => any_character(vm, text, index),
    }
}

/// The address of an array's items, if they have this type. Their number goes to `len`.
pub unsafe extern "C" fn numbers(vm: &Vm, array: Word, typecode: u8, len: &mut usize) -> usize {
    (vm.hooks.numbers)(&array.value()).filter(|numbers| numbers.typecode == typecode).map_or(0, |numbers| {
        *len = numbers.len;
        numbers.address
    })
}

/// Stores a number by a class's native `__setitem__`, in a container that holds no objects.
pub unsafe extern "C" fn set_number(vm: &Vm, container: Word, index: Word, number: Word) -> Word {
    answer(vm.quietly(|| vm.set_item(&container.value(), &index.value(), &number.value())).map(|()| Value::NONE))
}

/// Of an exact list, tuple or string.
pub unsafe extern "C" fn slice(vm: &Vm, container: Word, start: Word, stop: Word, step: Word) -> Word {
    let bounds = items::plain_bounds(&start.value(), &stop.value(), &step.value());
    answer(bounds.and_then(|bounds| items::slice_plainly(vm, &container.value(), bounds)))
}

/// Replaces a stretch of an exact list, where it holds no objects, with as many items of another list or a tuple.
pub unsafe extern "C" fn assign_slice(vm: &Vm, new: Word, list: Word, start: Word, stop: Word) -> Word {
    let assign = || {
        let (bounds, new) = (
            items::plain_bounds(&start.value(), &stop.value(), Value::NONE_REF)?,
            Some(new).filter(|&new| new != list)?,
        );
        let (old, items) = (items::items(vm, list)?, items::items(vm, new)?);
        let (range, count) = bounds.adjust(old.len());
        let old = old[range.start as usize..][..count].iter().map(Value::word);
        if count != items.len() || old.clone().any(Word::is_object) {
            return None;
        }
        let first = list.payload::<List>().with(|all| all.as_mut_ptr().cast::<Word>());
        // SAFETY: the stretch lies in the list, and what is there needs no release.
        items.iter().enumerate().for_each(|(index, item)| unsafe {
            first.offset(range.start).add(index).write_volatile(item.word().retained())
        });
        Some(Word::NONE)
    };
    assign().unwrap_or(Word(0))
}

pub unsafe extern "C" fn new_list(vm: &Vm, items: *const Word, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    vm.follow(Recipe::List, unsafe { std::slice::from_raw_parts(items, count) }).into_word()
}

/// Calls a native that the compiler knows to be a leaf for such arguments. The first is the receiver.
#[inline(never)]
pub unsafe extern "C" fn call(vm: &Vm, def: &crate::native::NativeDef, first: *const Value, count: usize) -> Word {
    // SAFETY: the caller has stored that many.
    let values = unsafe { std::slice::from_raw_parts(first, count) };
    answer(vm.quietly(|| (def.call)(vm, &values[0], crate::Args::new(&values[1..]))))
}

/// `call`, for `str.replace` on exact strings, where what is to be replaced is one byte that is not tame.
pub unsafe extern "C" fn escape(vm: &Vm, def: &crate::native::NativeDef, first: *const Value, count: usize) -> Word {
    #[inline(never)]
    unsafe extern "C" fn search(vm: &Vm, def: &crate::native::NativeDef, first: *const Value, count: usize) -> Word {
        // SAFETY: the caller has stored that many.
        unsafe {
            let [text, old] = [0, 1].map(|index| (*first.add(index)).word().payload::<Str>());
            let is_absent = text.is_tame() || find_byte(text.as_bytes(), old.as_bytes()[0]).is_none();
            if is_absent { (*first).word().retained_object() } else { call(vm, def, first, count) }
        }
    }
    // SAFETY: as above.
    unsafe {
        let text = (*first).word();
        if text.payload::<Str>().is_known_tame() { text.retained_object() } else { search(vm, def, first, count) }
    }
}

/// For a class whose native `__iter__` asks nothing of other objects.
pub unsafe extern "C" fn iterate(vm: &Vm, iterable: Word) -> Word {
    answer(vm.quietly(|| vm.iter(&iterable.value())))
}

/// For a value whose class has no Python method to ask.
pub unsafe extern "C" fn truth(vm: &Vm, value: Word) -> Word {
    let value = value.value();
    let class = vm.shape_of(&value).class();
    let is_plain = class.native().is_some_and(|class| class.core.is_some())
        || value.is_exactly::<Set>()
        || !class.has(Slot::Bool) && !class.has(Slot::Len);
    is_plain.then(|| vm.quietly(|| vm.is_true(&value))).flatten().map_or(Word(0), Word::bool)
}

/// Borrowed.
pub unsafe extern "C" fn class_of(vm: &Vm, value: Word) -> Word {
    vm.shape_of(&value.value()).class().as_value().word()
}

/// `id`, unless an audit hook must hear of it.
pub unsafe extern "C" fn identity(vm: &Vm, value: Word) -> Word {
    Word::int(value.0 as i64).filter(|_| !vm.is_audited.get() && value.0 as i64 >= 0).unwrap_or(Word(0))
}

/// `weakref.ref`, for an object that allows it.
pub unsafe extern "C" fn weak_reference(vm: &Vm, class: Word, referent: Word) -> Word {
    // SAFETY: the word is a live class, and the reference is never released.
    let class = ManuallyDrop::new(unsafe { Ref::own(class) });
    answer(vm.quietly(|| vm.weak_reference_as(&class, &referent.value(), None)).map(Value::from))
}

/// Gives zero if the value's class has an `__init__` to call.
pub unsafe extern "C" fn needs_no_init(vm: &Vm, value: Word) -> Word {
    let has_none = vm.shape_of(&value.value()).class().shares_slot(vm.class::<crate::Object>(), Slot::Init);
    if has_none { Word::NONE } else { Word(0) }
}

/// `isinstance`, for a class with no metaclass to ask, or a tuple of such.
pub unsafe extern "C" fn is_instance(vm: &Vm, subject: Word, classes: Word) -> Word {
    let (subject, classes) = (subject.value(), classes.value());
    let (actual, choices) = (vm.shape_of(&subject).class(), classes.downcast::<Tuple>());
    let holds = choices
        .map_or(std::slice::from_ref(&*classes), |all| all.items())
        .iter()
        .any(|class| actual.has_on_mro(class.word()));
    if holds || actual.is_known_to_tell_itself() || vm.tells_its_class(actual) { Word::bool(holds) } else { Word(0) }
}

/// `issubclass`, for a class and one whose metaclass is `type`.
pub unsafe extern "C" fn is_subclass(_: &Vm, derived: Word, class: Word) -> Word {
    derived.downcast::<crate::Class>().map_or(Word(0), |derived| Word::bool(derived.has_on_mro(class)))
}

/// Borrowed: an attribute that only needs reading, by the table that all sites share.
pub unsafe extern "C" fn attribute(vm: &Vm, owner: Word, name: Word) -> Word {
    let access = vm.accesses.load(vm, &owner.value(), &name.name());
    owner.object().and_then(|object| access::read(object, name, access)).unwrap_or(Word(0))
}

/// Borrowed: `attribute`, or `UNBOUND` if there is none. If `takes_method` is `True`, a method will do unbound.
pub unsafe extern "C" fn optional_attribute(vm: &Vm, owner: Word, name: Word, takes_method: Word) -> Word {
    let value = owner.value();
    let found = vm.accesses.load_by_shape(vm, &value, &name.name()).and_then(|access| match access.kind {
        Kind::Absent => (!vm.has_slot(&value, Slot::GetAttr)).then_some(Word::UNBOUND),
        Kind::Method => (takes_method == Word::TRUE).then_some(Word(access.target as u64)),
        _ => access::read(owner.object()?, name, access),
    });
    found.unwrap_or(Word(0))
}

/// Borrowed: a method that takes the owner first.
pub unsafe extern "C" fn method(vm: &Vm, owner: Word, name: Word) -> Word {
    let (owner, name) = (owner.value(), name.name());
    vm.accesses.load(vm, &owner, &name).method(vm, &owner, &name).unwrap_or(Word(0))
}

/// The address of an attribute that storing only overwrites. An empty slot has zero.
pub unsafe extern "C" fn field(vm: &Vm, owner: Word, name: Word) -> usize {
    let (value, key) = (owner.value(), name.name());
    let shape = vm.shape_of(&value);
    // Working out a store that adds an attribute can change the class.
    let is_there = || {
        shape.find(&key).is_some()
            || shape.class().lookup(&key).is_some_and(|found| !vm.is_plain(&found) && vm.overrides_instances(&found))
    };
    let access = vm
        .accesses
        .stores
        .get(shape, name)
        .or_else(|| is_there().then(|| vm.accesses.store(vm, &value, &key)))
        .unwrap_or_default();
    owner
        .object()
        .filter(|_| access.kind == Kind::Field)
        .map_or(0, |object| access::field(object, access).as_ptr() as usize)
}

impl Word {
    #[inline(always)]
    fn name(self) -> ManuallyDrop<Ref<Str>> {
        // SAFETY: the word is a live string, and the reference is never released.
        ManuallyDrop::new(unsafe { Ref::own(self) })
    }
}

/// The next key or value of a dict, or member of a set. At the end it gives zero too.
pub unsafe extern "C" fn advance(_: &Vm, iterator: Word) -> Word {
    answer(match iterator.downcast::<DictIterator>() {
        Some(entries) if entries.part == DictPart::Items => None,
        Some(entries) => {
            entries.advance_with(|key, value| if entries.part == DictPart::Keys { key } else { value }.clone())
        }
        None => iterator.downcast::<crate::objects::set::SetIterator>().and_then(|members| members.advance()),
    })
}

/// `advance`, for an iterator whose class has that short cut.
pub unsafe extern "C" fn advance_by(vm: &Vm, advance: &crate::native::Advance, iterator: Word) -> Word {
    answer(advance(vm, &iterator.value()))
}

/// The next pair of a dict's items, `enumerate` or `zip`. The second goes to `second`.
pub unsafe extern "C" fn advance_pair(vm: &Vm, iterator: Word, second: &mut Word) -> Word {
    super::super::handlers::iteration::next_pair(vm, iterator).map_or(Word(0), |pair| {
        *second = pair.1;
        pair.0
    })
}

impl Vm {
    /// Runs a native that may fail or poll. Either way it gives up, and the interpreter does it all again.
    #[inline(always)]
    fn quietly<T>(&self, native: impl FnOnce() -> crate::PyResult<T>) -> Option<T> {
        self.tier.is_in_leaf.set(true);
        let result = native();
        self.tier.is_in_leaf.set(false);
        result.map_err(|_| self.thread.raised.take()).ok()
    }

    /// The hash of a key whose class has no say.
    #[inline(always)]
    pub(crate) fn hash_plainly(&self, key: &Value) -> Option<i64> {
        match (key.as_small_int(), key.word().exact::<Str>(self)) {
            (Some(number), _) => Some(keelback_numeric::hash::int(number)),
            (_, Some(text)) => Some(text.hash()),
            _ if key.is_exactly::<crate::Class>() => Some(self.hash_identity(key)),
            _ => self.hash_other_plainly(key),
        }
    }

    #[inline(never)]
    fn hash_other_plainly(&self, key: &Value) -> Option<i64> {
        let has_no_say =
            |key: &Value| self.shape_of(key).class().shares_slot(self.class::<crate::Object>(), Slot::Hash);
        if has_no_say(key) {
            return Some(self.hash_identity(key));
        }
        let is_simple = |key: &Value| {
            !key.word().is_object() || key.is_exactly::<Str>() || key.is_exactly::<crate::Int>() || has_no_say(key)
        };
        let is_plain =
            is_simple(key) || key.downcast_exact::<Tuple>().is_some_and(|key| key.items().iter().all(is_simple));
        is_plain.then(|| self.quietly(|| self.hash(key)))?
    }

    /// Whether two items of containers are the same or equal.
    #[inline(always)]
    fn equal_plainly(&self, left: &Value, right: &Value) -> Option<bool> {
        let is_unique = |value| self.compares_by_identity(value);
        let is_atom = |value: &Value| value.is_none() || value.word().is_int() || value.is_exactly::<Str>();
        let differ = || is_unique(left) && is_unique(right) || is_atom(left) && is_atom(right);
        match crate::objects::plainly_equal(left, right) {
            None if differ() => Some(false),
            answer => answer,
        }
    }
}
