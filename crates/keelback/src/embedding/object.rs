//! A host's handle to a Python object.

use std::fmt;

use keelback_core::{OrRaise, PyResult, Value, Vm};

use super::convert::hand_over;
use super::shared::Root;
use crate::{Arguments, Error, FromPython, Interpreter, IntoPython, Result};

/// A reference to any Python object.
///
/// A handle can be cloned, kept and sent to other threads; using it waits until no other thread is in its interpreter.
/// It may outlive the interpreter, and then gives [`Error::Closed`]. Another interpreter refuses it with a `TypeError`.
/// If dropping it ends an object that has a finaliser, that runs during the next call into the interpreter.
///
/// ```
/// use keelback::{Interpreter, Object};
///
/// let python = Interpreter::new()?;
/// let words: Object = python.eval("['keel', 'back']")?;
/// words.call_method::<()>("sort", ())?;
/// words.set_item(1, "stay")?;
/// assert_eq!(words.item(0)?.extract::<String>()?, "back");
/// assert_eq!(words.repr()?, "['back', 'stay']");
/// assert_eq!(words.iter()?.count(), words.len()?);
/// # Ok::<(), keelback::Error>(())
/// ```
#[derive(Clone)]
pub struct Object {
    pub(super) root: Root,
}

impl Object {
    #[inline]
    pub(super) fn new(vm: &Vm, value: Value) -> Self {
        Self { root: Root::new(vm, value) }
    }

    #[inline]
    pub(super) fn value<'a>(&'a self, vm: &'a Vm) -> PyResult<&'a Value> {
        self.root.value(vm).ok_or_else(|| vm.type_error("the object belongs to another interpreter"))
    }

    /// The interpreter that the object lives in.
    pub fn interpreter(&self) -> &Interpreter {
        self.root.shared().interpreter()
    }

    /// Converts it to a Rust value.
    pub fn extract<T: FromPython>(&self) -> Result<T> {
        self.root.run(hand_over)
    }

    /// `object.name`.
    pub fn get(&self, name: &str) -> Result<Self> {
        self.root.run(|vm, this| Ok(Self::new(vm, vm.get_attr(this, &vm.intern(name))?)))
    }

    /// `object.name = value`.
    pub fn set(&self, name: &str, value: impl IntoPython) -> Result<()> {
        self.root.run(|vm, this| vm.set_attr(this, &vm.intern(name), &value.into_value(vm)?))
    }

    /// `del object.name`.
    pub fn delete(&self, name: &str) -> Result<()> {
        self.root.run(|vm, this| vm.del_attr(this, &vm.intern(name)))
    }

    /// `hasattr(object, name)`.
    pub fn has(&self, name: &str) -> Result<bool> {
        self.root.run(|vm, this| Ok(vm.find_attr(this, &vm.intern(name))?.is_some()))
    }

    /// Calls it with a tuple of arguments, and converts the result. Ask for `()` to ignore the result.
    ///
    /// ```
    /// use keelback::{Interpreter, keyword};
    ///
    /// let python = Interpreter::new()?;
    /// let sorted = python.import("builtins")?.get("sorted")?;
    /// let numbers: Vec<i32> = sorted.call(([2, 3, 1], keyword("reverse", true)))?;
    /// assert_eq!(numbers, [3, 2, 1]);
    /// # Ok::<(), keelback::Error>(())
    /// ```
    #[inline]
    pub fn call<R: FromPython>(&self, arguments: impl Arguments) -> Result<R> {
        self.root.run(
            #[inline(always)]
            |vm, this| {
                let result = arguments.pass(vm, |args| match this.downcast() {
                    Some(function) => vm.call_function(function, None, args),
                    None => vm.call_with(this, args),
                });
                hand_over(vm, &result?)
            },
        )
    }

    /// `object.name(*arguments)`, in the manner of [`call`](Self::call).
    pub fn call_method<R: FromPython>(&self, name: &str, arguments: impl Arguments) -> Result<R> {
        self.root.run(|vm, this| {
            let name = vm.intern(name);
            let result = arguments.pass(vm, |args| match args.has_keywords() {
                true => vm.call_with(&vm.get_attr(this, &name)?, args),
                false => vm.call_method(this, &name, args.values()),
            });
            hand_over(vm, &result?)
        })
    }

    /// `object[key]`.
    pub fn item(&self, key: impl IntoPython) -> Result<Self> {
        self.root.run(|vm, this| Ok(Self::new(vm, vm.get_item(this, &key.into_value(vm)?)?)))
    }

    /// `object[key] = value`.
    pub fn set_item(&self, key: impl IntoPython, value: impl IntoPython) -> Result<()> {
        self.root.run(|vm, this| vm.set_item(this, &key.into_value(vm)?, &value.into_value(vm)?))
    }

    /// `item in object`.
    pub fn contains(&self, item: impl IntoPython) -> Result<bool> {
        self.root.run(|vm, this| vm.contains(this, &item.into_value(vm)?))
    }

    /// `len(object)`.
    pub fn len(&self) -> Result<usize> {
        self.root.run(Vm::len)
    }

    /// `len(object) == 0`.
    pub fn is_empty(&self) -> Result<bool> {
        self.len().map(|len| len == 0)
    }

    /// `iter(object)`. Each step is a run of its own, as the time limit counts them.
    pub fn iter(&self) -> Result<Iter> {
        self.root.run(|vm, this| Ok(Iter(Some(Self::new(vm, vm.iter(this)?)))))
    }

    /// `bool(object)`.
    pub fn is_true(&self) -> Result<bool> {
        self.root.run(Vm::is_true)
    }

    /// `object is None`.
    pub fn is_none(&self) -> bool {
        self.root.is_none()
    }

    /// `object is other`.
    pub fn is(&self, other: &Self) -> bool {
        self.root.is(&other.root)
    }

    /// `object == other`.
    pub fn equals(&self, other: impl IntoPython) -> Result<bool> {
        self.root.run(|vm, this| vm.compare_bool(keelback_core::CompareOp::Eq, this, &other.into_value(vm)?))
    }

    /// `type(object)`.
    pub fn class(&self) -> Result<Self> {
        self.root.run(|vm, this| Ok(Self::new(vm, vm.type_of(this).into())))
    }

    /// `isinstance(object, class)`.
    pub fn is_instance(&self, class: &Self) -> Result<bool> {
        self.root.run(|vm, this| vm.is_instance(this, class.value(vm)?))
    }

    /// `repr(object)`.
    pub fn repr(&self) -> Result<String> {
        self.root.run(|vm, this| hand_over(vm, vm.repr(this)?.as_value()))
    }

    /// `str(object)`.
    pub fn str(&self) -> Result<String> {
        self.root.run(|vm, this| hand_over(vm, vm.to_str(this)?.as_value()))
    }

    /// The error that raises this exception, for a host function to return.
    pub fn into_error(self) -> Error {
        let raised = self.root.run(|vm, this| match this.downcast::<keelback_core::Exception>() {
            Some(exception) => Err::<(), _>(vm.raise_exception(exception.clone())),
            None => Err(Error::new("TypeError", "exceptions must derive from BaseException")).or_raise(vm),
        });
        raised.err().unwrap_or(Error::Closed)
    }
}

/// Shows its `repr`.
impl fmt::Debug for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.repr().unwrap_or_else(|error| format!("<{error}>")))
    }
}

/// Shows its `str`.
impl fmt::Display for Object {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(&self.str().unwrap_or_else(|error| format!("<{error}>")))
    }
}

/// The items of a Python iterator, from [`Object::iter`]. It ends after an error.
#[derive(Debug)]
pub struct Iter(Option<Object>);

impl Iterator for Iter {
    type Item = Result<Object>;

    fn next(&mut self) -> Option<Self::Item> {
        let step = self.0.as_ref()?.root.run(|vm, this| Ok(vm.next(this)?.map(|item| Object::new(vm, item))));
        if !matches!(step, Ok(Some(_))) {
            self.0 = None;
        }
        step.transpose()
    }
}
