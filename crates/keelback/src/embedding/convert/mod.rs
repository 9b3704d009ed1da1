//! Conversions. The built-in ones work on values directly, through the traits' hidden methods, and make no handles.

pub mod arguments;
#[cfg(feature = "serde")]
mod deserialise;
mod from_python;
mod into_python;
#[cfg(feature = "serde")]
mod serialise;

use keelback_core::{OrRaise, PyResult, Value, Vm};

use super::shared::Shared;
use crate::{Interpreter, Object, Result};

/// A Rust value that can become a Python object.
///
/// | Rust | Python |
/// | --- | --- |
/// | `()`, `Option<T>` | `None`, or what `T` becomes |
/// | `bool`, the integers, `f32`, `f64` | `bool`, `int`, `float` |
/// | `&str`, `String`, `char`, `PathBuf` | `str` |
/// | `&[u8]`, `Vec<u8>`, `[u8; N]` | `bytes` |
/// | Other slices, vectors and arrays; tuples | `list`; `tuple` |
/// | `HashMap`, `BTreeMap`; `HashSet`, `BTreeSet` | `dict`; `set` |
/// | [`Object`], [`Module`](crate::Module), [`Instance`](crate::Instance) and references to them | The object itself |
/// | A [`class`](crate::class) | A new instance |
/// | `Result<T, E>` | What `T` becomes, or else `E` is raised |
///
/// ```
/// use keelback::{Interpreter, IntoPython, Object, Result};
///
/// struct Cents(i64);
///
/// impl IntoPython for Cents {
///     fn into_python(self, python: &Interpreter) -> Result<Object> {
///         python.import("fractions")?.call_method("Fraction", (self.0, 100))
///     }
/// }
///
/// assert_eq!(Interpreter::new()?.object([Cents(250)])?.repr()?, "[Fraction(5, 2)]");
/// # Ok::<(), keelback::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    note = "implement `IntoPython`, mark the type `#[keelback::class]`, or wrap it in `keelback::Serde`"
)]
pub trait IntoPython: Sized {
    /// Makes the object.
    fn into_python(self, python: &Interpreter) -> Result<Object>;

    #[doc(hidden)]
    fn into_value(self, vm: &Vm) -> PyResult {
        self.into_python(Shared::of(vm).interpreter()).or_raise(vm)?.value(vm).cloned()
    }

    /// What a sequence of this type becomes.
    #[doc(hidden)]
    fn all_into_value(items: impl ExactSizeIterator<Item = Self>, vm: &Vm) -> PyResult {
        let mut values = Vec::new();
        values.try_reserve_exact(items.len()).or_raise(vm)?;
        for item in items {
            vm.check_limits()?;
            values.push(item.into_value(vm)?);
        }
        Ok(vm.list(values).into())
    }
}

/// A Rust value that a Python object can become.
///
/// These are the owned types of [`IntoPython`]'s table. An integer must fit, a float may come from an `int`, and a `bool`
/// must be one. A vector or set takes any iterable but a `str`, a map any mapping, and `()` anything at all.
///
/// ```
/// use keelback::{FromPython, Interpreter, Object, Result};
///
/// struct Year(u16);
///
/// impl FromPython for Year {
///     fn from_python(object: &Object) -> Result<Self> {
///         object.get("year")?.extract().map(Self)
///     }
/// }
///
/// let python = Interpreter::new()?;
/// python.exec("import datetime")?;
/// assert_eq!(python.eval::<Year>("datetime.date(1991, 2, 20)")?.0, 1991);
/// # Ok::<(), keelback::Error>(())
/// ```
#[diagnostic::on_unimplemented(note = "use an owned type, `Instance<T>` for a class, or `keelback::Serde<T>`")]
pub trait FromPython: Sized {
    /// Reads the object.
    fn from_python(object: &Object) -> Result<Self>;

    #[doc(hidden)]
    fn from_value(vm: &Vm, value: &Value) -> PyResult<Self> {
        Self::from_python(&Object::new(vm, value.clone())).or_raise(vm)
    }

    #[doc(hidden)]
    fn all_from_value(vm: &Vm, value: &Value) -> PyResult<Vec<Self>> {
        from_python::collect(vm, value, Vec::new(), Vec::push)
    }

    /// The value of an argument that was left out, if it may be.
    #[doc(hidden)]
    #[inline(always)]
    fn absent() -> Option<Self> {
        None
    }
}

/// Converts a value by way of `serde`, as `serde_json` would shape it: structs and maps are dicts, sequences lists, and
/// an enum's variant is its name, or a dict from its name to its data. A struct can also be read from any object's
/// attributes.
///
/// ```
/// use keelback::{Interpreter, Serde};
///
/// #[derive(serde::Serialize, serde::Deserialize, PartialEq, Debug)]
/// struct Order {
///     item: String,
///     count: u32,
/// }
///
/// let python = Interpreter::new()?;
/// python.set("order", Serde(Order { item: "rope".into(), count: 2 }))?;
/// let Serde(doubled): Serde<Order> = python.eval("order | {'count': order['count'] * 2}")?;
/// assert_eq!(doubled, Order { item: "rope".into(), count: 4 });
/// # Ok::<(), keelback::Error>(())
/// ```
#[cfg(feature = "serde")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serde<T>(pub T);

/// Converts a result. What the host takes away from a run is not the interpreter's memory, but must fit in what is left
/// of it: a small list can stand for terabytes of strings.
#[inline(always)]
pub(super) fn hand_over<T: FromPython>(vm: &Vm, value: &Value) -> PyResult<T> {
    struct Tally<'a>(&'a std::cell::Cell<Option<usize>>);

    impl Drop for Tally<'_> {
        fn drop(&mut self) {
            self.0.set(None);
        }
    }

    let is_kept = std::mem::needs_drop::<T>() && vm.supervision.account.get().is_some() && vm.recursion_depth() == 0;
    let tally = is_kept.then(|| &Shared::inside(vm).handed_over).filter(|tally| tally.get().is_none());
    let _tally = tally.inspect(|tally| tally.set(Some(0))).map(Tally);
    T::from_value(vm, value)
}

/// Allocates about `bytes` for a Rust value.
#[inline]
fn export<T>(vm: &Vm, bytes: usize, allocate: impl FnOnce() -> T) -> PyResult<T> {
    let tally = &Shared::inside(vm).handed_over;
    let Some(total) = tally.get().map(|before| before.saturating_add(bytes)) else {
        return vm.ensure_room(bytes).map(|()| allocate());
    };
    tally.set(Some(total));
    vm.ensure_room(total).map(|()| keelback_meter::uncharged(allocate))
}

/// Comes before a collection of `count` items takes one more, for which it may double.
#[inline]
fn room_to_grow<T>(vm: &Vm, count: usize) -> PyResult<()> {
    if count.is_power_of_two() { vm.ensure_room(count.saturating_mul(2 * size_of::<T>())) } else { Ok(()) }
}

/// Gives a macro the items of each tuple that converts.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        $implement! {
            A 0;
            A 0 B 1;
            A 0 B 1 C 2;
            A 0 B 1 C 2 D 3;
            A 0 B 1 C 2 D 3 E 4;
            A 0 B 1 C 2 D 3 E 4 F 5;
            A 0 B 1 C 2 D 3 E 4 F 5 G 6;
            A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7;
        }
    };
}
use for_each_tuple;
