//! `_zoneinfo`: the zones of the IANA database, and their caches.

mod history;
mod rule;

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use keelback_core::prelude::*;

use self::history::History;
pub use self::history::Period;
use crate::calendar::{EPOCH, SECOND};
use crate::date::Date;
use crate::datetime::as_datetime;
use crate::zone::{TzInfo, in_zone};

/// A time zone from the IANA database. While one is in use, its key gives that same object.
#[class("zoneinfo.ZoneInfo", base = TzInfo, subclassable, weakrefs, methods = [methods])]
#[derive(Trace)]
pub struct ZoneInfo {
    history: History,
    key: Value,
    /// The `repr` of the file that it was made from, if it was not found by its key.
    file: Option<Ref<Str>>,
    is_cached: Cell<bool>,
}

/// The caches of `ZoneInfo` itself. A subclass has a weak one, as an attribute.
#[derive(Default)]
struct Caches {
    weak: Field<Option<Value>>,
    /// The zones that were asked for most recently, oldest first, which it keeps alive.
    recent: RefCell<Vec<Ref<ZoneInfo>>>,
}

impl Caches {
    const RECENT: usize = 8;

    fn new_weak(vm: &Vm) -> PyResult {
        vm.call(&vm.import_attr("weakref", "WeakValueDictionary")?, &[])
    }

    fn weak_of(vm: &Vm, class: &Ref<Class>) -> PyResult {
        if !class.is(vm.class::<ZoneInfo>()) {
            return vm.get_attr(class.as_value(), name!(vm, "_weak_cache"));
        }
        let known = &vm.state::<Self>().weak;
        known.get().map_or_else(|| Self::new_weak(vm).inspect(|cache| known.set(Some(cache.clone()))), Ok)
    }

    fn take_recent(&self, vm: &Vm, key: &Value) -> PyResult<Option<Ref<ZoneInfo>>> {
        for index in (0..Self::RECENT).rev() {
            let Some(zone) = self.recent.borrow().get(index).cloned() else { continue };
            if vm.equal(key, &zone.key)? {
                self.recent.borrow_mut().retain(|other| !other.is(&zone));
                return Ok(Some(zone));
            }
        }
        Ok(None)
    }

    fn remember(&self, zone: &Ref<ZoneInfo>) {
        let mut recent = self.recent.borrow_mut();
        if recent.len() >= Self::RECENT {
            recent.remove(0);
        }
        recent.push(zone.clone());
    }
}

fn seconds(moment: &Date) -> i64 {
    moment.moment() / SECOND - EPOCH
}

impl ZoneInfo {
    fn load(vm: &Vm, class: &Ref<Class>, key: &Value) -> PyResult<Ref<Self>> {
        let path = vm.call(&vm.import_attr("zoneinfo._tzpath", "find_tzfile")?, from_ref(key))?;
        let file = if path.is_none() {
            vm.call(&vm.import_attr("zoneinfo._common", "load_tzdata")?, from_ref(key))?
        } else {
            vm.call(&vm.import_attr("io", "open")?, &[path, name!(vm, "rb").to_value()])?
        };
        let history = History::read(vm, &file).map_err(|_| vm.take_exception());
        vm.call_method(&file, name!(vm, "close"), &[])?;
        let history = history.map_err(|exception| vm.restore_exception(exception))?;
        vm.alloc_as(class, Self { history, key: key.clone(), file: None, is_cached: false.into() })
    }

    fn shared(vm: &Vm, class: &Ref<Class>, key: &Value) -> PyResult<Ref<Self>> {
        let cache = Caches::weak_of(vm, class)?;
        let mut found = vm.call_method(&cache, name!(vm, "get"), &[key.clone(), Value::NONE])?;
        if found.is_none() {
            let zone = Self::load(vm, class, key)?;
            zone.is_cached.set(true);
            found = vm.call_method(&cache, name!(vm, "setdefault"), &[key.clone(), zone.into()])?;
        }
        match found.downcast::<Self>().filter(|_| vm.is_of_class(&found, class)) {
            Some(zone) => Ok(zone.clone()),
            None => {
                let (kind, key) = (vm.qualified_type_name(&found), vm.repr(key)?);
                let owner = vm.to_str(&vm.get_attr(class.as_value(), name!(vm, "__name__"))?)?;
                Err(vm.runtime_error(format!("Unexpected instance of {kind} in {owner} weak cache for key {key}")))
            }
        }
    }

    /// `None` for a time without a date, unless the zone never changes.
    #[inline]
    pub fn period(&self, vm: &Vm, argument: &Value) -> PyResult<Option<&Period>> {
        match as_datetime(argument) {
            Some(moment) => Ok(Some(self.history.at_local(seconds(moment), moment.day.year, moment.clock.fold))),
            None if argument.is_none() => Ok(self.history.only_period()),
            None => Err(vm.type_error(format!("expected a datetime or None, not {}", vm.type_name(argument)))),
        }
    }
}

#[methods(ZoneInfo)]
mod methods {
    #[new("key")]
    fn new(vm: &Vm, class: &Ref<Class>, key: &Value) -> PyResult<Ref<ZoneInfo>> {
        if !class.is(vm.class::<ZoneInfo>()) {
            return ZoneInfo::shared(vm, class, key);
        }
        let caches = vm.state::<Caches>();
        let zone = caches.take_recent(vm, key)?.map_or_else(|| ZoneInfo::shared(vm, class, key), Ok)?;
        caches.remember(&zone);
        Ok(zone)
    }

    /// Load a zone afresh, and leave it out of the cache.
    #[classmethod("key")]
    fn no_cache(vm: &Vm, class: &Ref<Class>, key: &Value) -> PyResult<Ref<ZoneInfo>> {
        ZoneInfo::load(vm, class, key)
    }

    /// Read a zone from a binary file. It is not cached and cannot be pickled.
    #[classmethod("file_obj, /, key=None")]
    fn from_file(vm: &Vm, class: &Ref<Class>, file_obj: &Value, key: Value) -> PyResult<Ref<ZoneInfo>> {
        let history = History::read(vm, file_obj)?;
        vm.alloc_as(class, ZoneInfo { history, key, file: Some(vm.repr(file_obj)?), is_cached: false.into() })
    }

    /// Forget the cached zones, or only those with some keys.
    #[classmethod("*, only_keys=None")]
    fn clear_cache(vm: &Vm, class: &Ref<Class>, only_keys: Option<&Value>) -> PyResult<()> {
        let (weak, caches) =
            (Caches::weak_of(vm, class)?, class.is(vm.class::<ZoneInfo>()).then(|| vm.state::<Caches>()));
        let Some(keys) = only_keys else {
            caches.inspect(|caches| drop(caches.recent.take()));
            return vm.call_method(&weak, name!(vm, "clear"), &[]).map(drop);
        };
        vm.for_each(keys, |key| {
            caches.map(|caches| caches.take_recent(vm, &key)).transpose()?;
            vm.call_method(&weak, name!(vm, "pop"), &[key, Value::NONE]).map(drop)
        })
    }

    #[classmethod]
    fn __init_subclass__(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<()> {
        vm.set_attr(class.as_value(), name!(vm, "_weak_cache"), &Caches::new_weak(vm)?)
    }

    #[member]
    fn key(this: &ZoneInfo) -> &Value {
        &this.key
    }

    /// How far the zone is ahead of UTC at a datetime.
    #[method]
    fn utcoffset(vm: &Vm, this: &ZoneInfo, dt: &Value) -> PyResult<Option<Value>> {
        Ok(this.period(vm, dt)?.map(|period| period.offset.clone()))
    }

    /// How much of the offset at a datetime is daylight saving.
    #[method]
    fn dst(vm: &Vm, this: &ZoneInfo, dt: &Value) -> PyResult<Option<Value>> {
        Ok(this.period(vm, dt)?.map(|period| period.saving.clone()))
    }

    /// The zone's abbreviation at a datetime.
    #[method]
    fn tzname(vm: &Vm, this: &ZoneInfo, dt: &Value) -> PyResult<Option<Value>> {
        Ok(this.period(vm, dt)?.map(|period| period.name.clone()))
    }

    /// The local time for a datetime that is in this zone but shows UTC.
    #[method]
    fn fromutc(vm: &Vm, this: &Ref<ZoneInfo>, dt: &Value) -> PyResult {
        let moment = in_zone(vm, this.as_value(), dt)?;
        let (period, fold) = this.history.at_utc(seconds(moment), moment.day.year);
        let local = vm.binary(BinaryOp::Add, dt, &period.offset)?;
        if !fold {
            return Ok(local);
        }
        let (replace, names) = (vm.get_attr(&local, name!(vm, "replace"))?, vm.tuple([name!(vm, "fold").to_value()]));
        vm.call_with(&replace, Args::with_names(&[Value::small(1)], Some(&names)))
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<ZoneInfo>) -> PyResult<(Value, (Value, i32))> {
        if this.file.is_some() {
            let message = "Cannot pickle a ZoneInfo file from a file stream.".into_value(vm);
            return Err(vm.raise_class(&vm.import_attr("pickle", "PicklingError")?, &[message]));
        }
        Ok((vm.get_attr(this.as_value(), name!(vm, "_unpickle"))?, (this.key.clone(), this.is_cached.get().into())))
    }

    #[classmethod]
    fn _unpickle(vm: &Vm, class: &Ref<Class>, key: &Value, from_cache: bool) -> PyResult {
        if from_cache { vm.call(class.as_value(), from_ref(key)) } else { Ok(ZoneInfo::load(vm, class, key)?.into()) }
    }

    #[slot(repr)]
    fn repr(vm: &Vm, this: &Ref<ZoneInfo>) -> PyResult<String> {
        let kind = vm.type_name(this.as_value());
        Ok(match &this.file {
            Some(file) if this.key.is_none() => format!("{kind}.from_file({file})"),
            _ => format!("{kind}(key={})", vm.repr(&this.key)?),
        })
    }

    #[slot(str)]
    fn str(vm: &Vm, this: &Ref<ZoneInfo>) -> PyResult {
        this.key.some().cloned().map_or_else(|| Ok(repr(vm, this)?.into_value(vm)), Ok)
    }
}

/// The zones of the IANA database, for the zoneinfo package.
#[module("_zoneinfo", classes = [ZoneInfo])]
pub mod module {
    /// The zoneinfo package then uses its Python version, as it must with the Python version of datetime.
    #[setup]
    fn require_native_datetime(vm: &Vm, _dict: &Ref<Dict>) -> PyResult<()> {
        let is_native = vm.import_attr("datetime", "tzinfo")?.is(vm.class::<TzInfo>().as_value());
        if is_native { Ok(()) } else { Err(vm.raise::<exc::ImportError>("_zoneinfo needs the _datetime module")) }
    }
}
