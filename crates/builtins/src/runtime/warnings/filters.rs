//! Decides what becomes of a warning, and shows it.
//!
//! Once `warnings` is imported its attributes rule. The last ones seen are kept, since a program may delete them.

use std::cell::{Cell, OnceCell};
use std::slice::from_ref;
use std::thread::{self, ThreadId};

use keelback_core::prelude::*;

use crate::runtime::{ContextVar, imported_module, joined};

/// A re-entrant lock that is only ever examined under the interpreter's own.
#[derive(Default)]
pub struct Lock(Cell<Option<(ThreadId, usize)>>);

impl Lock {
    pub fn is_ours(&self) -> bool {
        self.0.get().is_some_and(|(owner, _)| owner == thread::current().id())
    }

    pub fn acquire(&self, vm: &Vm) {
        // A run that was terminated may have left it held.
        while self.0.get().is_some() && !self.is_ours() && vm.has_other_threads() && vm.check_limits().is_ok() {
            vm.blocking(thread::yield_now);
        }
        self.0.set(Some((thread::current().id(), self.0.get().map_or(1, |(_, depth)| depth + 1))));
    }

    /// Tells whether this thread held it.
    pub fn release(&self) -> bool {
        let was_ours = self.is_ours();
        if was_ours {
            self.0.set(self.0.get().filter(|&(_, depth)| depth > 1).map(|(owner, depth)| (owner, depth - 1)));
        }
        was_ours
    }
}

pub struct State {
    filters: Field,
    once_registry: Field,
    default_action: Field,
    /// Holds the filters of a `catch_warnings` block, when warnings are aware of contexts.
    context: Ref<ContextVar>,
    /// Counts changes to the filters. A registry from before the last one is out of date.
    pub version: Cell<i64>,
    pub lock: Lock,
}

/// An attribute of `warnings`, if that has been imported, or can be when it `imports`.
pub fn library_attribute(vm: &Vm, name: &Ref<Str>, imports: bool) -> PyResult<Option<Value>> {
    let module = match imported_module(vm, name!(vm, "warnings"))? {
        None if imports => vm.catch::<exc::ImportError, _>(vm.import("warnings"))?,
        module => module,
    };
    module.map_or(Ok(None), |module| vm.find_attr(&module, name))
}

fn refreshed(vm: &Vm, field: &Field, name: &Ref<Str>) -> PyResult {
    if let Some(value) = library_attribute(vm, name, false)? {
        field.set(value);
    }
    Ok(field.get())
}

/// A filter's pattern is `None` for anything, a string for itself, or else a regular expression.
fn matches(vm: &Vm, pattern: &Value, text: &Value) -> PyResult<bool> {
    match pattern.some() {
        None => Ok(true),
        Some(plain) if plain.is_exactly::<Str>() => vm.equal(plain, text),
        Some(pattern) => vm.is_true(&vm.call_method(pattern, name!(vm, "match"), from_ref(text))?),
    }
}

impl State {
    pub fn of(vm: &Vm) -> &Self {
        vm.state::<OnceCell<Self>>().get_or_init(|| {
            let filter = |action: &str, category, module: Option<&str>| {
                (action, Value::NONE, vm.class_of_def(category), module, 0).into_value(vm)
            };
            let filters = vec![
                filter("default", exc::DeprecationWarning::def(), Some("__main__")),
                filter("ignore", exc::DeprecationWarning::def(), None),
                filter("ignore", exc::PendingDeprecationWarning::def(), None),
                filter("ignore", exc::ImportWarning::def(), None),
                filter("ignore", exc::ResourceWarning::def(), None),
            ];
            Self {
                filters: filters.into_value(vm).into(),
                once_registry: Value::from(vm.new_dict()).into(),
                default_action: "default".into_value(vm).into(),
                context: vm.alloc(ContextVar::new(vm.str("_warnings_context"), None)),
                version: Cell::new(0),
                lock: Lock::default(),
            }
        })
    }

    pub fn publish(&self, vm: &Vm, module: &Dict) {
        module.define(vm, "filters", self.filters.get());
        module.define(vm, "_onceregistry", self.once_registry.get());
        module.define(vm, "_defaultaction", self.default_action.get());
        module.define(vm, "_warnings_context", &self.context);
    }

    fn current_filters(&self, vm: &Vm) -> PyResult<Ref<List>> {
        let (filters, name) = match ContextVar::lookup(vm, &self.context)?.filter(|context| !context.is_none()) {
            Some(context) => (vm.get_attr(&context, name!(vm, "_filters"))?, "_filters of warnings._warnings_context"),
            None => (refreshed(vm, &self.filters, name!(vm, "filters"))?, "_warnings.filters"),
        };
        filters.into_ref().map_err(|_| vm.value_error(format!("{name} must be a list")))
    }

    /// The action of the first filter that applies, and that filter.
    fn action(
        &self,
        vm: &Vm,
        category: &Value,
        text: &Value,
        module: &Value,
        line: i32,
    ) -> PyResult<(Ref<Str>, Value)> {
        for (index, filter) in self.current_filters(vm)?.iter().enumerate() {
            let Some([action, texts, class, modules, only_line]) = filter.downcast::<Tuple>().map(|it| it.items())
            else {
                return Err(vm.value_error(format!("_warnings.filters item {index} isn't a 5-tuple")));
            };
            let action = action
                .downcast::<Str>()
                .cloned()
                .ok_or_else(|| vm.type_error(format!("action must be a string, not '{}'", vm.type_name(action))))?;
            let tests = [matches(vm, texts, text)?, matches(vm, modules, module)?, vm.is_subclass(category, class)?];
            if [0, i64::from(line)].contains(&vm.to_i64(only_line, "ssize_t")?) && tests == [true; 3] {
                return Ok((action, filter));
            }
        }
        match refreshed(vm, &self.default_action, name!(vm, "defaultaction"))?.into_ref() {
            Ok(action) => Ok((action, Value::NONE)),
            Err(other) => {
                Err(vm.type_error(format!("_warnings.defaultaction must be a string, not '{}'", vm.type_name(&other))))
            }
        }
    }

    fn once_registry(&self, vm: &Vm) -> PyResult<Ref<Dict>> {
        refreshed(vm, &self.once_registry, name!(vm, "onceregistry"))?.into_ref().map_err(|other| {
            vm.type_error(format!("_warnings.onceregistry must be a dict, not '{}'", vm.type_name(&other)))
        })
    }

    fn has_seen(&self, vm: &Vm, registry: &Dict, key: &Value) -> PyResult<bool> {
        let name = name!(vm, "version");
        if registry.get_str(name).and_then(|version| version.as_small_int()) != Some(self.version.get()) {
            registry.clear();
            registry.set_str(name, vm.int(self.version.get()));
        }
        registry.get(vm, key)?.map_or(Ok(false), |seen| vm.is_true(&seen))
    }

    /// Tells whether this is the first time.
    fn record(&self, vm: &Vm, registry: &Dict, key: &Value) -> PyResult<bool> {
        if self.has_seen(vm, registry, key)? { Ok(false) } else { registry.set(vm, key, Value::TRUE).map(|()| true) }
    }
}

/// Where a warning is said to come from.
pub struct Place {
    pub filename: Ref<Str>,
    pub line: i32,
    /// When absent, it follows from the file's name.
    pub module: Option<Value>,
    /// A dict of the warnings that were shown here, or `None`.
    pub registry: Value,
    /// The line's source, if a loader gave it.
    pub text: Option<Value>,
}

impl Place {
    fn module(&self, vm: &Vm) -> Value {
        self.module.clone().unwrap_or_else(|| match self.filename.as_bytes() {
            [] => "<unknown>".into_value(vm),
            [stem @ .., b'.', b'p', b'y'] => self.filename.as_wtf8()[..stem.len()].into_value(vm),
            _ => self.filename.to_value(),
        })
    }
}

pub struct Warning {
    /// Text, or an instance of the category.
    pub message: Value,
    pub category: Value,
    /// The object that a `ResourceWarning` is about, or `None`.
    pub source: Value,
}

impl Warning {
    pub fn issue(self, vm: &Vm, place: &Place) -> PyResult<()> {
        let state = State::of(vm);
        state.lock.acquire(vm);
        let result = self.filter_and_show(vm, state, place);
        state.lock.release();
        result
    }

    fn filter_and_show(mut self, vm: &Vm, state: &State, place: &Place) -> PyResult<()> {
        let (module, registry) = (place.module(vm), place.registry.downcast::<Dict>());
        if module.is_none() {
            // The module is being torn down.
            return Ok(());
        }
        if registry.is_none() && !place.registry.is_none() {
            return Err(vm.type_error("'registry' must be a dict or None"));
        }
        let text = if vm.is_instance(&self.message, vm.class::<exc::Warning>().as_value())? {
            self.category = vm.type_of(&self.message).into();
            vm.to_str(&self.message)?.into()
        } else {
            let instance = vm.call(&self.category, from_ref(&self.message))?;
            std::mem::replace(&mut self.message, instance)
        };
        let key = (&text, &self.category, place.line).into_value(vm);
        if registry.map_or(Ok(false), |registry| state.has_seen(vm, registry, &key))? {
            return Ok(());
        }
        let (action, filter) = state.action(vm, &self.category, &text, &module, place.line)?;
        match action.as_bytes() {
            b"error" => return Err(self.raise(vm)),
            b"ignore" => return Ok(()),
            b"always" | b"all" => return self.show(vm, place, &text),
            _ => registry.map_or(Ok(()), |registry| registry.set(vm, &key, Value::TRUE))?,
        }
        let anywhere = || (&text, &self.category).into_value(vm);
        let is_new = match (action.as_bytes(), registry) {
            (b"default", _) | (b"module", None) => true,
            (b"module", Some(registry)) => state.record(vm, registry, &(&text, &self.category, 0).into_value(vm))?,
            (b"once", Some(registry)) => state.record(vm, registry, &anywhere())?,
            (b"once", None) => state.record(vm, &*state.once_registry(vm)?, &anywhere())?,
            _ => {
                let (action, filter) = (vm.repr(action.as_value())?, vm.repr(&filter)?);
                return Err(vm.runtime_error(format!("Unrecognized action ({action}) in warnings.filters:\n {filter}")));
            }
        };
        if is_new { self.show(vm, place, &text) } else { Ok(()) }
    }

    fn raise(self, vm: &Vm) -> Raised {
        match self.message.into_ref() {
            Ok(exception) => vm.raise_exception(exception),
            Err(other) => vm.raise_class(&self.category, &[other]),
        }
    }

    fn show(self, vm: &Vm, place: &Place, text: &Value) -> PyResult<()> {
        let Some(show) = library_attribute(vm, name!(vm, "_showwarnmsg"), !self.source.is_none())? else {
            return vm.catch::<Exception, _>(self.show_plainly(vm, place, text)).map(drop);
        };
        if !vm.is_callable(&show) {
            return Err(vm.type_error("warnings._showwarnmsg() must be set to a callable"));
        }
        let record = library_attribute(vm, name!(vm, "WarningMessage"), false)?;
        let record = record.ok_or_else(|| vm.runtime_error("unable to get warnings.WarningMessage"))?;
        let (filename, line) = (place.filename.to_value(), Value::small(place.line));
        let fields = [self.message, self.category, filename, line, Value::NONE, Value::NONE, self.source];
        vm.call(&show, &[vm.call(&record, &fields)?]).map(drop)
    }

    fn show_plainly(&self, vm: &Vm, place: &Place, text: &Value) -> PyResult<()> {
        let stream = vm.sys_attr(name!(vm, "stderr")).unwrap_or_default();
        let write = |text: Wtf8Buf| vm.call_method(&stream, name!(vm, "write"), &[text.into_value(vm)]).map(drop);
        let label = format!(":{}: {}: ", place.line, vm.to_str(&vm.get_attr(&self.category, name!(vm, "__name__"))?)?);
        write(joined(&[place.filename.as_wtf8(), label.as_str().as_ref(), vm.to_str(text)?.as_wtf8(), "\n".as_ref()]))?;
        let source = match &place.text {
            Some(line) => line.clone(),
            None if place.filename.as_bytes().starts_with(b"<") => return Ok(()),
            None => vm.call(
                &vm.import_attr("linecache", "getline")?,
                &[place.filename.to_value(), Value::small(place.line)],
            )?,
        };
        match vm.to_str(&source)?.to_string().trim() {
            "" => Ok(()),
            source => write(format!("  {source}\n").into()),
        }
    }
}
