//! `_CData`: an instance of any C type, and the objects that its memory depends on.
//!
//! A field or an item is an object that shares the memory of its base. Whatever is stored in it is kept alive by the
//! outermost base, in `_objects`, under a key that spells the path down to it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::{Mutex, PoisonError};

use keelback_builtins::text::buffer::{self, Data, View};
use keelback_core::prelude::*;

use crate::info::{Kind, TypeInfo};
use crate::memory::{Address, Region};
use crate::scalar::Scalar;
use crate::simple::SimpleData;

/// The base of all C data.
#[class("_ctypes._CData", subclassable, methods = [methods])]
#[derive(Trace)]
pub struct CData {
    #[trace(skip)]
    region: RefCell<Region>,
    base: Option<Ref<CData>>,
    /// Which part of the base this is.
    index: isize,
    pub info: Ref<TypeInfo>,
    pub objects: Field<Option<Value>>,
    /// The export that the memory belongs to.
    export: Option<View>,
}

/// The scalar of a class whose instances become Python values when they are read. Those of its subclasses do not.
pub fn fundamental(vm: &Vm, class: &Class, info: &TypeInfo) -> Option<Scalar> {
    info.scalar().filter(|_| class.base().is_some_and(|base| base.is(vm.class::<SimpleData>())))
}

/// Replaces the exception on its way up with an `E` that quotes it.
pub fn restate<E: NativeType>(vm: &Vm, _: Raised, prefix: &str) -> Raised {
    let exception = vm.take_exception();
    let name = vm.type_of(exception.as_value()).name.get();
    match vm.to_str(exception.as_value()) {
        Ok(text) => vm.raise::<E>(format!("{prefix}{name}: {text}")),
        Err(raised) => raised,
    }
}

impl CData {
    fn make(vm: &Vm, class: &Ref<Class>, fill: impl FnOnce(Self) -> PyResult<Self>) -> PyResult<Ref<Self>> {
        let info = TypeInfo::require(vm, class.as_value())?;
        info.is_final.set(true);
        let region = Region::at(Address::NULL, info.size.get()).into();
        vm.alloc_as(class, fill(Self { region, base: None, index: 0, info, objects: Field::default(), export: None })?)
    }

    pub fn zeroed(vm: &Vm, class: &Ref<Class>) -> PyResult<Ref<Self>> {
        Self::make(vm, class, |this| {
            Ok(Self { region: Region::allocate(vm, this.size(), this.info.alignment.get())?.into(), ..this })
        })
    }

    pub fn copied(vm: &Vm, class: &Ref<Class>, source: Address) -> PyResult<Ref<Self>> {
        Self::zeroed(vm, class).inspect(|this| this.address().copy_from(source, this.size()))
    }

    pub fn at(vm: &Vm, class: &Ref<Class>, address: Address, export: Option<View>) -> PyResult<Ref<Self>> {
        Self::make(vm, class, |this| Ok(Self { region: Region::at(address, this.size()).into(), export, ..this }))
    }

    pub fn address(&self) -> Address {
        self.region.borrow().address
    }

    pub fn size(&self) -> usize {
        self.region.borrow().size
    }

    /// Holding this keeps the memory where it is, though Python code resizes the object.
    pub fn region(&self) -> Region {
        self.region.borrow().clone()
    }

    pub fn owns_memory(&self) -> bool {
        self.base.is_none() && self.region.borrow().block.is_some()
    }

    pub fn resize(&self, vm: &Vm, size: usize) -> PyResult<()> {
        let region = Region::allocate(vm, size, self.info.alignment.get())?;
        region.address.copy_from(self.address(), size.min(self.size()));
        self.region.replace(region);
        Ok(())
    }

    /// This object and its bases, innermost first.
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |data| data.base.as_deref())
    }

    /// The `_objects` of the outermost base.
    pub fn kept(&self, vm: &Vm) -> Value {
        let root = self.lineage().last().unwrap_or(self);
        root.objects.get().unwrap_or_else(|| {
            let objects = (root.info.length.get() > 0).then(|| vm.new_dict()).into_value(vm);
            root.objects.set(Some(objects.clone()));
            objects
        })
    }

    /// Keeps an object alive for the sake of one part, in place of what that part needed before.
    pub fn keep(&self, vm: &Vm, index: isize, object: Value) -> PyResult<()> {
        if object.is_none() {
            return Ok(());
        }
        let (root, objects) = (self.lineage().last().unwrap_or(self), self.kept(vm));
        let Some(objects) = objects.downcast_exact::<Dict>().filter(|_| !root.holds_object(&objects)) else {
            root.objects.set(Some(object));
            return Ok(());
        };
        let mut key = format!("{:x}", index as u32);
        for part in self.lineage().filter(|part| part.base.is_some()) {
            if write!(key, ":{:x}", part.index as u32).is_err() || key.len() > 250 {
                return Err(vm.value_error("ctypes object structure too deep"));
            }
        }
        objects.set(vm, &key.into_value(vm), object)
    }

    /// Whether this is a `py_object` whose value is `object`, which is the program's even if it is a dict.
    pub fn holds_object(&self, object: &Value) -> bool {
        self.info.code() == Some(b'O') && self.objects.get().is_some_and(|kept| kept.is(object))
    }
}

/// A field, an item or a pointer's target.
pub struct Part<'a> {
    pub whole: &'a Ref<CData>,
    pub index: isize,
    pub address: Address,
    pub class: &'a Ref<Class>,
    pub info: &'a TypeInfo,
}

impl Part<'_> {
    /// An object that shares the memory.
    pub fn share(&self, vm: &Vm) -> PyResult {
        let block = self.whole.region().block;
        let region = Region { address: self.address, size: self.info.size.get(), block }.into();
        let (base, index) = (Some(self.whole.clone()), self.index);
        CData::make(vm, self.class, |part| Ok(CData { region, base, index, ..part })).map(Value::from)
    }

    pub fn get(&self, vm: &Vm) -> PyResult {
        fundamental(vm, self.class, self.info).map_or_else(|| self.share(vm), |scalar| scalar.get(vm, self.address))
    }

    pub fn set(&self, vm: &Vm, value: &Value) -> PyResult<()> {
        let _memory = self.whole.region();
        self.whole.keep(vm, self.index, self.store(vm, value)?)
    }

    /// Gives what must be kept.
    fn store(&self, vm: &Vm, value: &Value) -> PyResult {
        let is_pointer = self.info.kind == Kind::Pointer;
        let Some(source) = value.downcast::<CData>() else {
            return if let Some(scalar) = self.info.scalar() {
                scalar.set(vm, self.address, value)
            } else if let Some(arguments) = value.downcast::<Tuple>() {
                vm.check_stack("")?;
                let made = vm.call(self.class.as_value(), arguments.items());
                let explain = |raised| restate::<exc::RuntimeError>(vm, raised, &format!("({}) ", self.class.name()));
                self.store(vm, &made.map_err(explain)?)
            } else if is_pointer && value.is_none() {
                self.address.point_to(Address::NULL);
                Ok(Value::NONE)
            } else {
                Err(vm.type_error(format!("expected {} instance, got {}", self.class.name(), vm.type_name(value))))
            };
        };
        if vm.is_instance(value, self.class.as_value())? {
            self.address.copy_from(source.address(), self.info.size.get().min(source.size()));
            return Ok(source.kept(vm));
        }
        let is_of_target = source.info.item.get().zip(self.info.item.get()).is_some_and(|(ours, its)| ours.is(&its));
        if is_pointer && source.info.kind == Kind::Array && is_of_target {
            self.address.point_to(source.address());
            return Ok((source.kept(vm), value).into_value(vm));
        }
        let (found, wanted) = (vm.type_name(value), self.class.name());
        Err(vm.type_error(format!("incompatible types, {found} instance instead of {wanted} instance")))
    }
}

/// A view's format lasts for ever, so each distinct one is kept once.
fn lasting(format: &str) -> &'static str {
    static FORMATS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut formats = FORMATS.lock().unwrap_or_else(PoisonError::into_inner);
    formats.get(format).copied().unwrap_or_else(|| {
        let format = &*String::from(format).leak();
        formats.insert(format);
        format
    })
}

#[methods(CData)]
mod methods {
    #[slot(hash)]
    fn hash(vm: &Vm, _this: &Value) -> PyResult<i64> {
        Err(vm.type_error("unhashable type"))
    }

    #[slot(buffer)]
    fn export(vm: &Vm, this: &Ref<CData>, flags: &Value) -> PyResult {
        let (memory, info) = (Box::new(this.region()), &this.info);
        let view = if this.size() == info.size.get() {
            let mut nested = std::iter::successors(Some(info.clone()), |info| info.item_info());
            let item_size = nested.find(|info| info.kind != Kind::Array).map_or(1, |item| item.size.get());
            let format = info.format.borrow().as_deref().map_or("B", lasting);
            View::of_foreign(this.as_value(), memory, format, item_size, &info.shape.borrow())
        } else {
            View::of_foreign(this.as_value(), memory, "B", 1, &[this.size()])
        };
        buffer::export(vm, view, flags)
    }

    /// What a call gives for this output parameter.
    #[method]
    fn __ctypes_from_outparam__(this: &Value) -> &Value {
        this
    }

    #[method]
    fn __reduce__(vm: &Vm, this: &Ref<CData>) -> PyResult {
        if this.info.has_pointer.get() {
            return Err(vm.value_error("ctypes objects containing pointers cannot be pickled"));
        }
        let state = (vm.get_attr(this.as_value(), name!(vm, "__dict__"))?, this.address().to_vec(vm, this.size())?);
        Ok((vm.import_attr("_ctypes", "_unpickle")?, (vm.type_of(this.as_value()), state)).into_value(vm))
    }

    #[method]
    fn __setstate__(vm: &Vm, this: &Ref<CData>, attributes: &Ref<Dict>, data: Data) -> PyResult<()> {
        this.address().write(&data[..data.len().min(this.size())]);
        let own = vm.get_attr(this.as_value(), name!(vm, "__dict__"))?;
        let Some(own) = own.downcast::<Dict>() else {
            let (class, found) = (vm.type_name(this.as_value()), vm.type_name(&own));
            return Err(vm.type_error(format!("{class}.__dict__ must be a dictionary, not {found}")));
        };
        own.update(vm, attributes.as_value())
    }

    /// The object whose memory this one shares.
    #[member]
    fn _b_base_(this: &CData) -> Option<Ref<CData>> {
        this.base.clone()
    }

    /// Whether the object owns its memory.
    #[member]
    fn _b_needsfree_(this: &CData) -> i32 {
        this.owns_memory().into()
    }

    /// What must stay alive for the memory to be valid. Never change it.
    #[member]
    fn _objects(this: &CData) -> Option<Value> {
        this.objects.get()
    }
}
