//! The methods of the exception classes. Their attributes are the slots that `keelback_core::exc` lists.

pub mod group;
pub mod os;
pub mod unicode;

use keelback_core::objects::Traceback;
use keelback_core::prelude::*;

pub use os::os_error;

use super::{assigned_flag, assigned_or_none, joined};

/// What `BaseException.__init__` does with its positional arguments.
#[inline]
fn keep_arguments(vm: &Vm, this: &Exception, arguments: &[Value]) {
    // `__new__` has usually stored these very values.
    let kept = this.args.get();
    if kept.len() != arguments.len() || !kept.items().iter().zip(arguments).all(|(kept, given)| kept.is(given)) {
        this.args.set(vm.tuple_cloned(arguments));
    }
}

/// `BaseException.__init__`.
#[inline]
fn initialise<'a>(vm: &Vm, this: &Ref<Exception>, args: Args<'a>) -> PyResult<&'a [Value]> {
    if args.has_keywords() {
        args.reject_keywords(vm, &vm.type_name(this.as_value()))?;
    }
    keep_arguments(vm, this, args.values());
    Ok(args.values())
}

fn set_slots<'a>(this: &Ref<Exception>, first: usize, values: impl IntoIterator<Item = Option<&'a Value>>) {
    (first..).zip(values).for_each(|(index, value)| this.as_value().set_slot(index, value.cloned()));
}

/// `BaseException.__str__`.
fn plain_text(vm: &Vm, this: &Exception) -> PyResult<Ref<Str>> {
    let arguments = this.args.get();
    match arguments.items() {
        [] => Ok(vm.empty_str().clone()),
        [only] => vm.to_str(only),
        _ => vm.to_str(arguments.as_value()),
    }
}

/// The `__dict__`, unless it is empty, with those of the slots that are set.
fn pickled_state(vm: &Vm, this: &Value, slots: &[(&str, usize)]) -> Option<Ref<Dict>> {
    let dict = (this.attribute_count() > 0).then(|| vm.instance_dict(this)).flatten();
    let extra: Vec<_> = slots.iter().filter_map(|&(name, index)| Some((name, this.slot(index)?))).collect();
    if extra.is_empty() {
        return dict;
    }
    let state = vm.alloc(dict.map(|dict| dict.copy()).unwrap_or_default());
    extra.into_iter().for_each(|(name, value)| state.define(vm, name, value));
    Some(state)
}

fn reduction(vm: &Vm, this: &Ref<Exception>, arguments: Ref<Tuple>, state: Option<Ref<Dict>>) -> Value {
    let class = vm.type_of(this.as_value());
    match state {
        Some(state) => (class, arguments, state).into_value(vm),
        None => (class, arguments).into_value(vm),
    }
}

fn not_deleted<'a>(vm: &Vm, value: Option<&'a Value>, name: &str) -> PyResult<&'a Value> {
    value.ok_or_else(|| vm.type_error(format!("{name} may not be deleted")))
}

#[methods(Exception)]
pub mod base_exception {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, args: Args) -> PyResult<Ref<Exception>> {
        vm.alloc_as(class, Exception::new(vm.tuple_cloned(args.positional())))
    }

    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        initialise(vm, this, args).map(drop)
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Exception) -> PyResult<Ref<Str>> {
        plain_text(vm, this)
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<Exception>) -> PyResult<String> {
        let (class, arguments) = (vm.type_of(this.as_value()).name.get(), this.args.get());
        Ok(match arguments.items() {
            [only] => format!("{class}({})", vm.repr(only)?),
            _ => format!("{class}{}", vm.repr(arguments.as_value())?),
        })
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Exception>) -> Value {
        reduction(vm, this, this.args.get(), pickled_state(vm, this.as_value(), &[]))
    }

    /// Restore the attributes that were pickled.
    #[method]
    fn __setstate__(vm: &Vm, this: &Value, state: &Value) -> PyResult<()> {
        let Some(state) = state.some() else { return Ok(()) };
        let state = state.downcast::<Dict>().ok_or_else(|| vm.type_error("state is not a dictionary"))?;
        state.iter().try_for_each(|(name, value)| vm.set_attr(this, vm.attribute_name(&name)?, &value))
    }

    /// Set `__traceback__`, and return the exception.
    #[method]
    fn with_traceback<'a>(vm: &Vm, this: &'a Ref<Exception>, tb: &Value) -> PyResult<&'a Ref<Exception>> {
        set_traceback(vm, this, Some(tb)).map(|()| this)
    }

    /// Add a line of text for tracebacks to show after the message.
    #[method]
    fn add_note(vm: &Vm, this: &Value, note: &Ref<Str>) -> PyResult<()> {
        let name = name!(vm, "__notes__");
        let Some(notes) = vm.find_attr(this, name)? else {
            return vm.set_attr(this, name, vm.list(vec![note.to_value()]).as_value());
        };
        let notes =
            notes.downcast::<List>().ok_or_else(|| vm.type_error("Cannot add note: __notes__ is not a list"))?;
        notes.append(vm, note.to_value())
    }

    #[getter]
    fn args(this: &Exception) -> Ref<Tuple> {
        this.args.get()
    }

    #[setter]
    fn set_args(vm: &Vm, this: &Exception, value: Option<&Value>) -> PyResult<()> {
        vm.to_tuple(not_deleted(vm, value, "args")?).map(|arguments| this.args.set(arguments))
    }

    #[getter]
    fn __traceback__(this: &Exception) -> Option<Ref<Traceback>> {
        this.traceback.get()
    }

    #[setter(name = "__traceback__")]
    fn set_traceback(vm: &Vm, this: &Exception, value: Option<&Value>) -> PyResult<()> {
        let value = not_deleted(vm, value, "__traceback__")?;
        this.traceback.set(assigned_or_none(vm, Some(value), "__traceback__ must be a traceback or None")?);
        Ok(())
    }

    /// The exception that was being handled when this one was raised.
    #[getter]
    fn __context__(this: &Exception) -> Option<Ref<Exception>> {
        this.context.get()
    }

    #[setter(name = "__context__")]
    fn set_context(vm: &Vm, this: &Exception, value: Option<&Value>) -> PyResult<()> {
        let complaint = "exception context must be None or derive from BaseException";
        this.context.set(assigned_or_none(vm, Some(not_deleted(vm, value, "__context__")?), complaint)?);
        Ok(())
    }

    /// The exception that `raise ... from` named.
    #[getter]
    fn __cause__(this: &Exception) -> Option<Ref<Exception>> {
        this.cause.get()
    }

    #[setter(name = "__cause__")]
    fn set_cause(vm: &Vm, this: &Exception, value: Option<&Value>) -> PyResult<()> {
        let complaint = "exception cause must be None or derive from BaseException";
        this.set_cause(assigned_or_none(vm, Some(not_deleted(vm, value, "__cause__")?), complaint)?);
        Ok(())
    }

    #[getter]
    fn __suppress_context__(this: &Exception) -> bool {
        this.suppress_context.get()
    }

    #[setter(name = "__suppress_context__")]
    fn set_suppress_context(vm: &Vm, this: &Exception, value: Option<&Value>) -> PyResult<()> {
        assigned_flag(vm, value).map(|flag| this.suppress_context.set(flag))
    }
}

#[methods(exc::StopIteration)]
pub mod stop_iteration {
    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        set_slots(this, 0, [initialise(vm, this, args)?.first()]);
        Ok(())
    }
}

#[methods(exc::SystemExit)]
pub mod system_exit {
    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        match initialise(vm, this, args)? {
            [] => {}
            [code] => set_slots(this, 0, [Some(code)]),
            _ => set_slots(this, 0, [Some(this.args.get().as_value())]),
        }
        Ok(())
    }
}

#[methods(exc::KeyError)]
pub mod key_error {
    #[slot(str)]
    fn str(vm: &Vm, this: &Exception) -> PyResult<Ref<Str>> {
        match this.args.get().items() {
            [key] => vm.repr(key),
            _ => plain_text(vm, this),
        }
    }
}

#[methods(exc::NameError)]
pub mod name_error {
    #[init("*args, name=?")]
    fn init(vm: &Vm, this: &Ref<Exception>, args: &[Value], name: Option<&Value>) {
        keep_arguments(vm, this, args);
        set_slots(this, 0, [name]);
    }
}

#[methods(exc::AttributeError)]
pub mod attribute_error {
    #[init("*args, name=?, obj=?")]
    fn init(vm: &Vm, this: &Ref<Exception>, args: &[Value], name: Option<&Value>, obj: Option<&Value>) {
        keep_arguments(vm, this, args);
        set_slots(this, 0, [name, obj]);
    }

    /// The attributes to pickle. `obj` is left out, since it may be anything.
    #[method]
    fn __getstate__(vm: &Vm, this: &Ref<Exception>) -> Ref<Dict> {
        let state = pickled_state(vm, this.as_value(), &[("name", 0)]);
        let state = vm.alloc(state.map(|state| state.copy()).unwrap_or_default());
        state.define(vm, "args", this.args.get());
        state
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Exception>) -> Value {
        reduction(vm, this, this.args.get(), Some(__getstate__(vm, this)))
    }
}

/// Raises an `ImportError` with its attributes.
pub fn import_error(
    vm: &Vm,
    message: Value,
    name: Option<&Value>,
    path: Option<&Value>,
    from: Option<&Value>,
) -> Raised {
    let error = vm.bare_exception(vm.class::<exc::ImportError>(), vm.tuple([message.clone()]));
    set_slots(&error, 0, [Some(&message), name, path, from]);
    vm.raise_exception(error)
}

#[methods(exc::ImportError)]
pub mod import_error {
    #[init("*args, name=?, path=?, name_from=?")]
    fn init(
        vm: &Vm,
        this: &Ref<Exception>,
        args: &[Value],
        name: Option<&Value>,
        path: Option<&Value>,
        name_from: Option<&Value>,
    ) {
        keep_arguments(vm, this, args);
        set_slots(this, 0, [args.first().filter(|_| args.len() == 1), name, path, name_from]);
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<Exception>) -> PyResult {
        let message = this.as_value().slot(0).filter(Value::is_exactly::<Str>);
        message.map_or_else(|| plain_text(vm, this).map(Value::from), Ok)
    }

    /// How to pickle it.
    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<Exception>) -> Value {
        let state = pickled_state(vm, this.as_value(), &[("name", 1), ("path", 2), ("name_from", 3)]);
        reduction(vm, this, this.args.get(), state)
    }
}

/// Raises the error of a constructor that was given too few or too many arguments.
fn check_count(vm: &Vm, function: &str, given: usize, least: usize, most: usize) -> PyResult<()> {
    let (bound, count) = match given {
        _ if (least..=most).contains(&given) => return Ok(()),
        _ if least == most => ("exactly", most),
        _ if given < least => ("at least", least),
        _ => ("at most", most),
    };
    Err(vm.type_error(format!("{function} takes {bound} {count} arguments ({given} given)")))
}

#[methods(exc::SyntaxError)]
pub mod syntax_error {
    const MESSAGE: usize = 0;
    const FILENAME: usize = 1;
    const LINE: usize = 2;
    const METADATA: usize = 8;

    #[init]
    fn init(vm: &Vm, this: &Ref<Exception>, args: Args) -> PyResult<()> {
        let arguments = initialise(vm, this, args)?;
        if let Some(message) = arguments.first() {
            set_slots(this, MESSAGE, [Some(message)]);
        }
        let [_, place] = arguments else { return Ok(()) };
        let place = vm.to_tuple(place)?;
        check_count(vm, "function", place.len(), 4, 7)?;
        set_slots(this, FILENAME, (0..6).map(|index| place.items().get(index)));
        set_slots(this, METADATA, [place.items().get(6)]);
        if place.len() == 5 {
            return Err(vm.type_error("end_offset must be provided when end_lineno is provided"));
        }
        Ok(())
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Value) -> PyResult<Wtf8Buf> {
        let path = this.slot(FILENAME).and_then(|path| path.into_ref::<Str>().ok());
        let file = path.as_ref().map(|path| {
            let start = path.as_bytes().iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1);
            &path.as_wtf8()[start..]
        });
        let line = this.slot(LINE).filter(|line| vm.is_exactly::<Int>(line));
        let line = line.map(|line| format!("line {}", line.as_int().and_then(|line| line.small()).unwrap_or(-1)));
        let message = vm.to_str(&this.slot(MESSAGE).unwrap_or_default())?;
        let place = match (file, line) {
            (None, None) => return Ok(message.as_wtf8().to_owned()),
            (Some(file), None) => file.to_owned(),
            (None, Some(line)) => line.into(),
            (Some(file), Some(line)) => joined(&[file, ", ".as_ref(), line.as_str().as_ref()]),
        };
        Ok(joined(&[message.as_wtf8(), " (".as_ref(), &place, ")".as_ref()]))
    }
}
