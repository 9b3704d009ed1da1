//! Comparison, hashing, truth and class membership.

use std::cmp::Ordering;
use std::slice::from_ref;

use keelback_numeric::hash;

use super::arithmetic;
use super::operator::answered;
use crate::class::{Resolved, SlotFn, Union};
use crate::heap::weak::WeakRef;
use crate::objects::Integer;
use crate::value::Word;
use crate::{Class, CompareOp, PyResult, Raised, Slot, Str, Tuple, Value, Vm, exc, name};

/// Whether an ordering satisfies a comparison. Unordered operands satisfy only `!=`.
#[inline]
pub fn holds(op: CompareOp, ordering: Option<Ordering>) -> bool {
    ordering.map_or(op == CompareOp::Ne, |ordering| arithmetic::ordered(op, ordering, Ordering::Equal))
}

/// The comparison that means the same with its operands exchanged.
#[inline]
pub fn swapped(op: CompareOp) -> CompareOp {
    match op {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        symmetric => symmetric,
    }
}

#[inline(always)]
fn compare_plainly(op: CompareOp, left: &Value, right: &Value) -> Option<bool> {
    match (left.downcast_exact::<Str>(), right.downcast_exact::<Str>()) {
        (Some(a), Some(b)) if matches!(op, CompareOp::Eq | CompareOp::Ne) => {
            Some((**a == **b) == (op == CompareOp::Eq))
        }
        (Some(a), Some(b)) => Some(arithmetic::ordered(op, a.as_bytes(), b.as_bytes())),
        _ => arithmetic::compare(op, left.word(), right.word()),
    }
}

/// The truth of an exact list, string, tuple or dict.
#[inline(always)]
pub(crate) fn plain_truth(value: &Value) -> Option<bool> {
    let is_empty = value.downcast_exact::<crate::List>().map(|list| list.is_empty());
    let is_empty = is_empty.or_else(|| Some(value.downcast_exact::<Str>()?.is_empty()));
    let is_empty = is_empty.or_else(|| Some(value.downcast_exact::<Tuple>()?.is_empty()));
    is_empty.or_else(|| Some(value.downcast_exact::<crate::Dict>()?.is_empty())).map(|is_empty| !is_empty)
}

/// The classes in a tuple or a union.
fn alternatives(class: &Value) -> Option<&crate::Ref<Tuple>> {
    class.downcast().or_else(|| Some(&class.downcast::<Union>()?.members))
}

impl Vm {
    #[inline]
    pub fn compare(&self, op: CompareOp, left: &Value, right: &Value) -> PyResult {
        compare_plainly(op, left, right).map_or_else(|| self.compare_by_slots(op, left, right), |flag| Ok(flag.into()))
    }

    /// The truth of a comparison.
    #[inline]
    pub fn compare_bool(&self, op: CompareOp, left: &Value, right: &Value) -> PyResult<bool> {
        compare_plainly(op, left, right).map_or_else(|| self.is_true(&self.compare_by_slots(op, left, right)?), Ok)
    }

    /// Equality as containers test it: an object is equal to itself.
    #[inline]
    pub fn equal(&self, left: &Value, right: &Value) -> PyResult<bool> {
        if left.is(right) {
            Ok(true)
        } else {
            self.check_limits().and_then(|()| self.compare_bool(CompareOp::Eq, left, right))
        }
    }

    #[inline(always)]
    fn ask_to_compare(&self, op: CompareOp, this: &Value, other: &Value) -> Option<PyResult> {
        let slot = Slot::of_comparison(op);
        answered(match self.shape_of(this).class().slot(slot) {
            Resolved::Native(SlotFn::Compare(compare)) => compare(self, this, other, op),
            Resolved::Absent => return None,
            Resolved::Other => self.call_unless_unreadable(slot, this, other),
            _ => self.call_slot(slot, this, from_ref(other)),
        })
    }

    /// A comparison method whose descriptor raises `AttributeError` counts as absent.
    #[cold]
    fn call_unless_unreadable(&self, slot: Slot, this: &Value, other: &Value) -> PyResult {
        let method = self.catch::<exc::AttributeError, _>(self.lookup_special(this, self.slot_name(slot)))?;
        method.flatten().map_or(Ok(Value::NOT_IMPLEMENTED), |method| self.call(&method, from_ref(other)))
    }

    pub(crate) fn right_compares_first(&self, left: &Value, right: &Value) -> bool {
        let (ours, theirs) = (self.shape_of(left).class(), self.shape_of(right).class());
        !ours.is(theirs) && theirs.is_subclass(ours)
    }

    /// Whether the value's class leaves `==` and `!=` to `object`.
    #[inline(always)]
    pub(crate) fn compares_by_identity(&self, value: &Value) -> bool {
        let (class, object) = (self.shape_of(value).class(), self.class::<crate::Object>());
        value.is_none()
            || class.packed(Slot::Eq) == object.packed(Slot::Eq) && class.packed(Slot::Ne) == object.packed(Slot::Ne)
    }

    fn compare_by_slots(&self, op: CompareOp, left: &Value, right: &Value) -> PyResult {
        if matches!(op, CompareOp::Eq | CompareOp::Ne)
            && self.compares_by_identity(left)
            && self.compares_by_identity(right)
        {
            return Ok(Value::bool(left.is(right) == (op == CompareOp::Eq)));
        }
        self.check_stack(" in comparison")?;
        if self.right_compares_first(left, right) {
            let result = self.ask_to_compare(swapped(op), right, left).or_else(|| self.ask_to_compare(op, left, right));
            return result.unwrap_or_else(|| self.compare_by_identity(op, left, right));
        }
        self.ask_to_compare(op, left, right).unwrap_or_else(|| self.compare_after_left(op, left, right))
    }

    /// The rest of `compare`, once the left operand has declined.
    pub(crate) fn compare_after_left(&self, op: CompareOp, left: &Value, right: &Value) -> PyResult {
        self.ask_to_compare(swapped(op), right, left).unwrap_or_else(|| self.compare_by_identity(op, left, right))
    }

    fn compare_by_identity(&self, op: CompareOp, left: &Value, right: &Value) -> PyResult {
        if matches!(op, CompareOp::Eq | CompareOp::Ne) {
            return Ok(Value::bool(left.is(right) == (op == CompareOp::Eq)));
        }
        let (symbol, left, right) = (op.text(), self.type_name(left), self.type_name(right));
        Err(self.type_error(format!("'{symbol}' not supported between instances of '{left}' and '{right}'")))
    }

    #[inline(always)]
    pub fn hash(&self, value: &Value) -> PyResult<i64> {
        match (value.as_small_int(), value.downcast_exact::<Str>()) {
            (Some(number), _) => Ok(hash::int(number)),
            (_, Some(text)) => Ok(text.hash()),
            _ if self.shape_of(value).class().packed(Slot::Hash)
                == self.class::<crate::Object>().packed(Slot::Hash) =>
            {
                Ok(self.hash_identity(value))
            }
            _ if let Some(known) = value.downcast_exact::<WeakRef>().and_then(|weak| weak.hash.get()) => Ok(known),
            _ => self.hash_by_slot(value),
        }
    }

    fn hash_by_slot(&self, value: &Value) -> PyResult<i64> {
        match self.shape_of(value).class().native_slot(Slot::Hash) {
            Some(SlotFn::Hash(hash)) => hash(self, value),
            _ => self.hash_in_python(value),
        }
    }

    #[inline(never)]
    fn hash_in_python(&self, value: &Value) -> PyResult<i64> {
        if self.disables(value, Slot::Hash) {
            return Err(self.type_error(format!("unhashable type: '{}'", self.type_name(value))));
        }
        match self.call_slot(Slot::Hash, value, &[])?.as_int() {
            Some(Integer::Small(-1)) => Ok(-2),
            Some(Integer::Small(hash)) => Ok(hash),
            Some(Integer::Big(number)) => Ok(hash::big(number)),
            None => Err(self.type_error("__hash__ method should return an integer")),
        }
    }

    /// The hash of an object that is equal only to itself.
    #[inline]
    pub fn hash_identity(&self, value: &Value) -> i64 {
        (value.id() as i64).rotate_right(3) & i64::MAX
    }

    #[inline(always)]
    pub fn hash_dict_key(&self, key: &Value) -> PyResult<i64> {
        self.hash(key).map_err(|raised| self.unhashable_as(raised, key, "dict key"))
    }

    /// Says what a value that failed to hash was to be used as.
    #[cold]
    pub fn unhashable_as(&self, _: Raised, value: &Value, role: &str) -> Raised {
        let exception = self.take_exception();
        if !exception.as_value().is_exactly::<exc::TypeError>() {
            return self.restore_exception(exception);
        }
        match self.to_str(exception.as_value()) {
            Ok(reason) => {
                self.type_error(format!("cannot use '{}' as a {role} ({reason})", self.qualified_type_name(value)))
            }
            Err(raised) => raised,
        }
    }

    #[inline(always)]
    pub fn is_true(&self, value: &Value) -> PyResult<bool> {
        match value.word() {
            Word::TRUE => Ok(true),
            Word::FALSE | Word::NONE => Ok(false),
            word if word.is_int() => Ok(word != Word::small_int(0)),
            _ => self.truth_by_slots(value),
        }
    }

    fn truth_by_slots(&self, value: &Value) -> PyResult<bool> {
        plain_truth(value).map_or_else(|| self.ask_truth(value), Ok)
    }

    #[inline(never)]
    fn ask_truth(&self, value: &Value) -> PyResult<bool> {
        let class = self.shape_of(value).class();
        match class.slot(Slot::Bool) {
            Resolved::Native(SlotFn::Bool(truth)) => truth(self, value),
            Resolved::Absent => Ok(!class.has(Slot::Len) || self.len(value)? != 0),
            _ if self.disables(value, Slot::Bool) => {
                Err(self.type_error(format!("'{}' cannot be interpreted as a boolean", self.type_name(value))))
            }
            _ => self.checked_truth(self.call_slot(Slot::Bool, value, &[])?),
        }
    }

    /// What `__bool__` has returned.
    pub(crate) fn checked_truth(&self, result: Value) -> PyResult<bool> {
        let complaint = || format!("__bool__ should return bool, returned {}", self.type_name(&result));
        result.as_bool().ok_or_else(|| self.type_error(complaint()))
    }

    /// `isinstance`.
    pub fn is_instance(&self, value: &Value, class: &Value) -> PyResult<bool> {
        if self.shape_of(value).class().as_value().is(class) {
            return Ok(true);
        }
        if self.leaves_checks_to_type(class) {
            return self.is_instance_by_default(value, class);
        }
        self.check_stack(" in __instancecheck__")?;
        if let Some(choices) = alternatives(class) {
            for choice in choices.items() {
                // Asking one choice may change the value's class.
                let real = self.shape_of(value).class();
                let is_instance = match choice.downcast::<Class>().filter(|_| self.leaves_checks_to_type(choice)) {
                    Some(choice) if real.is_known_to_tell_itself() => real.is_subclass(choice),
                    _ => self.is_instance(value, choice)?,
                };
                if is_instance {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        match self.call_special(class, name!(self, "__instancecheck__"), from_ref(value))? {
            Some(answer) => self.is_true(&answer),
            None => self.is_instance_by_default(value, class),
        }
    }

    /// Whether this is a class whose metaclass has no `__instancecheck__` of its own.
    #[inline]
    pub fn leaves_checks_to_type(&self, class: &Value) -> bool {
        let (metaclass, name) = (self.shape_of(class).class(), || name!(self, "__instancecheck__"));
        if !metaclass.is_known_not_to_check()
            && class.is_a::<Class>()
            && metaclass.locate(name()) == self.class::<Class>().locate(name())
        {
            metaclass.unchecking_version.set(metaclass.ensure_version());
        }
        metaclass.is_known_not_to_check()
    }

    fn any_of(&self, choices: &Tuple, mut test: impl FnMut(&Value) -> PyResult<bool>) -> PyResult<bool> {
        choices.items().iter().map(&mut test).find(|result| !matches!(result, Ok(false))).unwrap_or(Ok(false))
    }

    /// `type.__instancecheck__`.
    pub fn is_instance_by_default(&self, value: &Value, class: &Value) -> PyResult<bool> {
        let Some(class) = class.downcast::<Class>() else {
            self.require_class(class, "isinstance() arg 2 must be a type, a tuple of types, or a union")?;
            let claimed = self.find_attr(value, name!(self, "__class__"))?;
            return claimed.map_or(Ok(false), |claimed| self.derives_by_bases(&claimed, class));
        };
        if self.is_of_class(value, class) {
            return Ok(true);
        }
        if self.tells_its_class(self.shape_of(value).class()) {
            return Ok(false);
        }
        let claimed = self.find_attr(value, name!(self, "__class__"))?.unwrap_or_default();
        Ok(claimed.downcast::<Class>().is_some_and(|claimed| claimed.is_subclass(class)))
    }

    /// Whether `__class__` on an instance is sure to be its real class.
    pub fn tells_its_class(&self, class: &Class) -> bool {
        let (object, name) = (self.class::<crate::Object>(), name!(self, "__class__"));
        if !class.is_known_to_tell_itself()
            && class.shares_slot(object, Slot::GetAttribute)
            && class.locate(name) == object.locate(name)
        {
            class.truthful_version.set(class.ensure_version());
        }
        class.is_known_to_tell_itself()
    }

    /// `issubclass`.
    #[inline]
    pub fn is_subclass(&self, derived: &Value, class: &Value) -> PyResult<bool> {
        match (derived.downcast::<Class>(), class.downcast_exact::<Class>()) {
            (Some(derived), Some(class)) => Ok(derived.is_subclass(class)),
            _ => self.ask_about_subclass(derived, class),
        }
    }

    fn ask_about_subclass(&self, derived: &Value, class: &Value) -> PyResult<bool> {
        if class.is_exactly::<Class>() {
            return self.is_subclass_by_default(derived, class);
        }
        self.check_stack(" in __subclasscheck__")?;
        if let Some(choices) = alternatives(class) {
            return self.any_of(choices, |choice| self.is_subclass(derived, choice));
        }
        match self.call_special(class, name!(self, "__subclasscheck__"), from_ref(derived))? {
            Some(answer) => self.is_true(&answer),
            None => self.is_subclass_by_default(derived, class),
        }
    }

    /// `type.__subclasscheck__`.
    pub fn is_subclass_by_default(&self, derived: &Value, class: &Value) -> PyResult<bool> {
        if let (Some(derived), Some(class)) = (derived.downcast::<Class>(), class.downcast::<Class>()) {
            return Ok(derived.is_subclass(class));
        }
        self.require_class(derived, "issubclass() arg 1 must be a class")?;
        self.require_class(class, "issubclass() arg 2 must be a class, a tuple of classes, or a union")?;
        self.derives_by_bases(derived, class)
    }

    fn claimed_bases(&self, class: &Value) -> PyResult<Option<crate::Ref<Tuple>>> {
        Ok(self.find_attr(class, name!(self, "__bases__"))?.and_then(|bases| bases.into_ref().ok()))
    }

    fn require_class(&self, class: &Value, complaint: &str) -> PyResult<()> {
        self.claimed_bases(class)?.map(drop).ok_or_else(|| self.type_error(complaint))
    }

    fn derives_by_bases(&self, derived: &Value, class: &Value) -> PyResult<bool> {
        let mut derived = derived.clone();
        while !derived.is(class) {
            let Some(bases) = self.claimed_bases(&derived)? else { return Ok(false) };
            let [only] = bases.items() else {
                self.check_stack(" in __issubclass__")?;
                return self.any_of(&bases, |base| self.derives_by_bases(base, class));
            };
            derived = only.clone();
            self.poll()?;
        }
        Ok(true)
    }
}
