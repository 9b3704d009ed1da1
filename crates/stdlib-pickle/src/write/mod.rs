//! `Pickler`, and the `Writer` that does one dump for it.

mod containers;
mod globals;
mod memo;
mod output;
mod reduction;
mod scalars;

use std::cell::{Cell, RefCell};
use std::slice::from_ref;

use keelback_builtins::text::ByteArray;
use keelback_core::objects::set::{FrozenSet, Set};
use keelback_core::prelude::*;

use self::memo::{Memo, MemoProxy};
use self::output::Output;
use crate::buffer::PickleBuffer;
use crate::opcode::*;
use crate::{HIGHEST_PROTOCOL, PicklingError, overriding, raise_instead};

/// Writes pickles to a binary file.
#[class("_pickle.Pickler", subclassable, methods = [methods])]
#[derive(Default, Trace)]
pub struct Pickler {
    memo: RefCell<Memo>,
    /// The file's `write` method.
    sink: Field<Option<Value>>,
    buffer_callback: Field<Option<Value>>,
    dispatch_table: Field<Option<Value>>,
    /// What was assigned to the instance's `persistent_id`.
    persistent_id: Field<Option<Value>>,
    protocol: Cell<u8>,
    fix_imports: Cell<bool>,
    bin: Cell<i32>,
    /// Nothing is memoised unless this is zero.
    fast: Cell<i32>,
    is_running: Cell<bool>,
}

impl Pickler {
    pub fn configure(
        &self,
        vm: &Vm,
        file: Option<&Value>,
        protocol: Option<i64>,
        fix_imports: bool,
        buffer_callback: Option<Value>,
    ) -> PyResult<()> {
        let protocol = match protocol {
            None | Some(..0) => HIGHEST_PROTOCOL,
            Some(protocol) if protocol <= HIGHEST_PROTOCOL.into() => protocol as u8,
            Some(_) => return Err(vm.value_error(format!("pickle protocol must be <= {HIGHEST_PROTOCOL}"))),
        };
        if let Some(file) = file {
            let sink = vm.find_attr(file, name!(vm, "write"))?;
            self.sink.set(Some(sink.ok_or_else(|| vm.type_error("file must have a 'write' attribute"))?));
        }
        if buffer_callback.is_some() && protocol < 5 {
            return Err(vm.value_error("buffer_callback needs protocol >= 5"));
        }
        self.buffer_callback.set(buffer_callback);
        self.protocol.set(protocol);
        self.bin.set((protocol > 0).into());
        self.fix_imports.set(fix_imports && protocol < 3);
        Ok(())
    }

    /// Gives the bytes that no file took. `instance` is this pickler as Python sees it.
    pub fn write(&self, vm: &Vm, object: &Value, instance: Option<&Value>) -> PyResult<Vec<u8>> {
        let hook = |name| instance.map_or(Ok(None), |instance| overriding(vm, instance, name));
        let mut writer = Writer {
            vm,
            pickler: self,
            protocol: self.protocol.get(),
            is_binary: self.bin.get() != 0,
            persistent_id: hook(name!(vm, "persistent_id"))?,
            reducer_override: hook(name!(vm, "reducer_override"))?,
            out: Output::new(self.sink.get()),
            unmemoised: Vec::new(),
        };
        if writer.protocol >= 2 {
            writer.out.op_with(PROTO, [writer.protocol]);
        }
        if writer.protocol >= 4 {
            writer.out.open_frame();
        }
        writer.save(object)?;
        writer.out.op(STOP);
        writer.out.finish(vm)
    }

    fn check_idle(&self, vm: &Vm) -> PyResult<()> {
        if self.is_running.get() { Err(vm.runtime_error("Pickler object is already used")) } else { Ok(()) }
    }
}

struct Writer<'a> {
    vm: &'a Vm,
    pickler: &'a Pickler,
    protocol: u8,
    is_binary: bool,
    persistent_id: Option<Value>,
    reducer_override: Option<Value>,
    out: Output,
    /// In fast mode, the ids of the containers being written, by which cycles are found.
    unmemoised: Vec<usize>,
}

impl Writer<'_> {
    #[inline(always)]
    fn save(&mut self, object: &Value) -> PyResult<()> {
        self.out.boundary(self.vm)?;
        if self.persistent_id.is_some() && self.save_persistent(object)? {
            return Ok(());
        }
        match object.as_small_int() {
            Some(number) => self.save_small_int(number),
            None => self.save_itself(object),
        }
    }

    /// Whether the object has a persistent id, which then stands for it.
    fn save_persistent(&mut self, object: &Value) -> PyResult<bool> {
        let vm = self.vm;
        let id = self.persistent_id.as_ref().map_or(Ok(Value::NONE), |hook| vm.call(hook, from_ref(object)))?;
        if id.is_none() {
            return Ok(false);
        } else if self.is_binary {
            self.out.boundary(vm)?;
            self.save_itself(&id)?;
            self.out.op(BINPERSID);
            return Ok(true);
        }
        let text = vm.to_str(&id)?;
        if !text.is_ascii() {
            return Err(self.refuse("persistent IDs in protocol 0 must be ASCII strings"));
        }
        self.out.line(vm, PERSID, text.as_bytes()).map(|()| true)
    }

    fn save_itself(&mut self, object: &Value) -> PyResult<()> {
        if let Some(text) = object.downcast_exact::<Str>() {
            return if self.save_if_known(object)? { Ok(()) } else { self.save_str(text) };
        } else if object.is_none() {
            self.out.op(NONE);
            return Ok(());
        } else if let Some(flag) = object.as_bool() {
            return self.save_bool(flag);
        } else if let Some(number) = object.as_float().filter(|_| self.vm.is_exactly::<Float>(object)) {
            return self.save_float(number);
        } else if let Some(number) = object.as_int().filter(|_| self.vm.is_exactly::<Int>(object)) {
            return self.save_int(number);
        }
        if self.save_if_known(object)? { Ok(()) } else { self.save_new(object) }
    }

    fn save_new(&mut self, object: &Value) -> PyResult<()> {
        self.vm.check_stack(" while pickling an object")?;
        if let Some(dict) = object.downcast_exact::<Dict>() {
            self.refusing_cycles(object, |writer| writer.save_dict(dict))
        } else if let Some(list) = object.downcast_exact::<List>() {
            self.refusing_cycles(object, |writer| writer.save_list(list))
        } else if let Some(tuple) = object.downcast_exact::<Tuple>() {
            self.save_tuple(tuple)
        } else if let Some(bytes) = object.downcast_exact::<Bytes>() {
            self.save_bytes(bytes)
        } else if let Some(set) = object.downcast_exact::<Set>() {
            self.refusing_cycles(object, |writer| writer.save_set(set))
        } else if let Some(set) = object.downcast::<Set>().filter(|_| object.is_exactly::<FrozenSet>()) {
            self.refusing_cycles(object, |writer| writer.save_frozenset(set))
        } else if let Some(array) = object.downcast_exact::<ByteArray>() {
            self.save_bytearray(array)
        } else if let Some(buffer) = object.downcast::<PickleBuffer>() {
            self.save_buffer(buffer)
        } else {
            self.save_object(object)
        }
    }

    #[inline(always)]
    fn refusing_cycles(&mut self, container: &Value, save: impl FnOnce(&mut Self) -> PyResult<()>) -> PyResult<()> {
        /// A shallower cycle may yet be cut short by a persistent id.
        const DEPTH: usize = 50;
        let depth = self.unmemoised.len();
        if self.pickler.fast.get() != 0 {
            if self.unmemoised.get(DEPTH..).is_some_and(|deep| deep.contains(&container.id())) {
                let (kind, id) = (self.vm.type_name(container), container.id());
                let message = format!("fast mode: can't pickle cyclic objects including object type {kind} at {id:#x}");
                return Err(self.vm.value_error(message));
            }
            self.unmemoised.push(container.id());
        }
        save(self)?;
        self.unmemoised.truncate(depth);
        Ok(())
    }

    #[inline(always)]
    fn index_of(&self, object: &Value) -> Option<usize> {
        self.pickler.memo.borrow().get(object)
    }

    #[inline(always)]
    fn save_if_known(&mut self, object: &Value) -> PyResult<bool> {
        self.index_of(object).map_or(Ok(false), |index| self.recall(index).map(|()| true))
    }

    #[inline]
    fn recall(&mut self, index: usize) -> PyResult<()> {
        self.indexed([GET, BINGET, LONG_BINGET], index)
    }

    #[inline]
    fn memoise(&mut self, object: &Value) -> PyResult<()> {
        if self.pickler.fast.get() != 0 {
            return Ok(());
        }
        let index = self.pickler.memo.borrow_mut().add(self.vm, object)?;
        if self.protocol < 4 {
            return self.indexed([PUT, BINPUT, LONG_BINPUT], index);
        }
        self.out.op(MEMOIZE);
        Ok(())
    }

    fn indexed(&mut self, [textual, short, long]: [u8; 3], index: usize) -> PyResult<()> {
        match (u8::try_from(index), u32::try_from(index)) {
            _ if !self.is_binary => self.out.line(self.vm, textual, index.to_string().as_bytes())?,
            (Ok(index), _) => self.out.op_with(short, [index]),
            (_, Ok(index)) => self.out.op_with(long, index.to_le_bytes()),
            _ => return Err(self.refuse("memo id too large for LONG_BINPUT")),
        }
        Ok(())
    }

    /// Saves a part of `whole`, and says which if that fails.
    #[inline(always)]
    fn save_part(&mut self, part: &Value, whole: &Value, role: impl std::fmt::Display) -> PyResult<()> {
        self.save(part).map_err(|raised| self.note(raised, whole, &role))
    }

    #[cold]
    fn note(&self, raised: Raised, whole: &Value, role: &dyn std::fmt::Display) -> Raised {
        self.vm.add_note(raised, format!("when serializing {} {role}", self.vm.qualified_type_name(whole)))
    }

    #[cold]
    fn refuse(&self, message: impl IntoValue) -> Raised {
        self.vm.raise::<PicklingError>(message)
    }

    /// Refuses in place of the exception being raised.
    #[cold]
    fn refuse_instead(&self, describe: impl FnOnce(&Value) -> PyResult<String>) -> Raised {
        raise_instead(self.vm, |cause| {
            describe(cause.as_value()).map_or_else(|raised| raised, |text| self.refuse(text))
        })
    }
}

#[methods(Pickler)]
mod methods {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Pickler>> {
        vm.alloc_as(class, Pickler::default())
    }

    #[init("file, protocol=None, fix_imports=True, buffer_callback=None")]
    fn init(
        vm: &Vm,
        this: &Ref<Pickler>,
        file: &Value,
        protocol: Option<i64>,
        fix_imports: bool,
        buffer_callback: Option<Value>,
    ) -> PyResult<()> {
        this.check_idle(vm)?;
        if this.sink.is_set() {
            this.memo.take();
            this.dispatch_table.take();
            this.persistent_id.take();
        }
        this.configure(vm, Some(file), protocol, fix_imports, buffer_callback)?;
        this.fast.set(0);
        if !this.dispatch_table.is_set() {
            this.dispatch_table.set(vm.find_attr(this.as_value(), name!(vm, "dispatch_table"))?);
        }
        Ok(())
    }

    /// Write the pickle of an object to the file.
    #[method]
    fn dump(vm: &Vm, this: &Ref<Pickler>, obj: &Value) -> PyResult<()> {
        if !this.sink.is_set() {
            let kind = vm.type_name(this.as_value());
            return Err(vm.raise::<PicklingError>(format!("Pickler.__init__() was not called by {kind}.__init__()")));
        }
        this.check_idle(vm)?;
        this.is_running.set(true);
        let result = this.write(vm, obj, Some(this.as_value()));
        this.is_running.set(false);
        result.map(drop)
    }

    /// Forget which objects have been written, so that later pickles do not refer to them.
    #[method]
    fn clear_memo(this: &Pickler) {
        this.memo.take();
    }

    /// None. A subclass may give an id to be written in place of the object.
    #[method]
    fn persistent_id(_this: &Pickler, _obj: &Value) {}

    #[getter]
    fn memo(vm: &Vm, this: &Ref<Pickler>) -> Ref<MemoProxy> {
        vm.alloc(MemoProxy(this.clone()))
    }

    #[setter]
    fn set_memo(vm: &Vm, this: &Pickler, memo: Option<&Value>) -> PyResult<()> {
        let memo = memo.ok_or_else(|| vm.type_error("attribute deletion is not supported"))?;
        this.memo.replace(Memo::from_value(vm, memo)?);
        Ok(())
    }

    #[getter]
    fn dispatch_table(vm: &Vm, this: &Ref<Pickler>) -> PyResult {
        this.dispatch_table.get().ok_or_else(|| vm.no_attribute(this.as_value(), name!(vm, "dispatch_table")))
    }

    #[setter]
    fn set_dispatch_table(this: &Pickler, table: Option<&Value>) {
        this.dispatch_table.set(table.cloned());
    }

    fn set_number(vm: &Vm, field: &Cell<i32>, value: Option<&Value>) -> PyResult<()> {
        field.set(vm.to_i32(value.ok_or_else(|| vm.type_error("can't delete numeric/char attribute"))?)?);
        Ok(())
    }

    #[getter]
    fn bin(this: &Pickler) -> i32 {
        this.bin.get()
    }

    #[setter]
    fn set_bin(vm: &Vm, this: &Pickler, bin: Option<&Value>) -> PyResult<()> {
        set_number(vm, &this.bin, bin)
    }

    #[getter]
    fn fast(this: &Pickler) -> i32 {
        this.fast.get()
    }

    #[setter]
    fn set_fast(vm: &Vm, this: &Pickler, fast: Option<&Value>) -> PyResult<()> {
        set_number(vm, &this.fast, fast)
    }

    #[slot(getattribute)]
    fn getattribute(vm: &Vm, this: &Ref<Pickler>, name: &Ref<Str>) -> PyResult<Option<Value>> {
        match this.persistent_id.get() {
            Some(assigned) if name.as_bytes() == b"persistent_id" => Ok(Some(assigned)),
            _ => vm.generic_get_attr(this.as_value(), name),
        }
    }

    #[slot(setattr)]
    fn setattr(vm: &Vm, this: &Ref<Pickler>, name: &Ref<Str>, value: Option<&Value>) -> PyResult<()> {
        if name.as_bytes() != b"persistent_id" {
            return vm.generic_set_attr(this.as_value(), name, value);
        }
        this.persistent_id.set(value.cloned());
        Ok(())
    }
}
