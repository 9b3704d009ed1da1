//! `_lsprof`: counts and times calls, as a tool of `sys.monitoring`.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::slice::from_ref;
use std::time::Instant;

use keelback_builtins::struct_sequence;
use keelback_core::native::NativeDef;
use keelback_core::objects::{MethodDescriptor, NativeFunction};
use keelback_core::prelude::*;

/// `sys.monitoring.PROFILER_ID`.
const TOOL: Value = Value::small(2);

/// The events that the profiler hears of, and the method that hears each.
const CALLBACKS: [(&str, &str); 9] = [
    ("PY_START", "_pystart_callback"),
    ("PY_RESUME", "_pystart_callback"),
    ("PY_THROW", "_pystart_callback"),
    ("PY_RETURN", "_pyreturn_callback"),
    ("PY_YIELD", "_pyreturn_callback"),
    ("PY_UNWIND", "_pyreturn_callback"),
    ("CALL", "_ccall_callback"),
    ("C_RETURN", "_creturn_callback"),
    ("C_RAISE", "_creturn_callback"),
];

struct_sequence! {
    /// The calls of one function, and the calls that it made.
    pub struct EntryRecord = "_lsprof.profiler_entry" { code, callcount, reccallcount, totaltime, inlinetime, calls }
}

struct_sequence! {
    /// The calls of one function from another.
    pub struct CalleeRecord = "_lsprof.profiler_subentry" { code, callcount, reccallcount, totaltime, inlinetime }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    calls: u64,
    recursive_calls: u64,
    /// Ticks, with and without those of callees.
    total: i64,
    own: i64,
    /// How many of the calls have not returned yet.
    depth: u32,
}

impl Tally {
    fn finish_call(&mut self, total: i64, own: i64) {
        self.depth = self.depth.saturating_sub(1);
        match self.depth {
            0 => self.total = self.total.wrapping_add(total),
            _ => self.recursive_calls += 1,
        }
        self.own = self.own.wrapping_add(own);
        self.calls += 1;
    }
}

#[derive(Trace)]
struct Entry {
    /// A code object, or a native function's description.
    label: Value,
    #[trace(skip)]
    tally: Tally,
    /// By the callee's place among the entries.
    #[trace(skip)]
    callees: HashMap<usize, Tally>,
}

struct OpenCall {
    entry: usize,
    started: i64,
    in_callees: i64,
}

#[derive(Default, Trace)]
struct Table {
    entries: Vec<Entry>,
    /// From the address of code or of a native's definition.
    #[trace(skip)]
    places: HashMap<usize, usize>,
    #[trace(skip)]
    stack: Vec<OpenCall>,
}

impl Table {
    fn open(&mut self, entry: usize, now: i64, counts_callers: bool) {
        self.entries[entry].tally.depth += 1;
        if let Some(caller) = self.stack.last().filter(|_| counts_callers) {
            self.entries[caller.entry].callees.entry(entry).or_default().depth += 1;
        }
        self.stack.push(OpenCall { entry, started: now, in_callees: 0 });
    }

    fn close(&mut self, now: i64) {
        let Some(call) = self.stack.pop() else { return };
        let total = now.wrapping_sub(call.started);
        let own = total.wrapping_sub(call.in_callees);
        self.entries[call.entry].tally.finish_call(total, own);
        if let Some(caller) = self.stack.last_mut() {
            caller.in_callees = caller.in_callees.wrapping_add(total);
            if let Some(tally) = self.entries[caller.entry].callees.get_mut(&call.entry) {
                tally.finish_call(total, own);
            }
        }
    }
}

/// Gathers how often each function is called, by whom, and for how long.
///
/// `timer` replaces the clock. It gives seconds, or with `timeunit` a whole number of ticks that are so long.
#[class("_lsprof.Profiler", subclassable, methods = [profiler])]
#[derive(Trace)]
pub struct Profiler {
    table: RefCell<Table>,
    timer: Field<Option<Value>>,
    /// Seconds in one of the timer's ticks; zero if it gives seconds.
    unit: Cell<f64>,
    #[trace(skip)]
    origin: Instant,
    counts_callers: Cell<bool>,
    counts_natives: Cell<bool>,
    is_enabled: Cell<bool>,
    is_in_timer: Cell<bool>,
}

impl Profiler {
    fn now(&self, vm: &Vm) -> i64 {
        let Some(timer) = self.timer.get() else { return self.origin.elapsed().as_nanos() as i64 };
        self.is_in_timer.set(true);
        let reading = vm.call(&timer, &[]);
        self.is_in_timer.set(false);
        let ticks = reading.and_then(|reading| match self.unit.get() > 0.0 {
            true => vm.to_i64(&reading, "long long"),
            false => Ok((vm.to_f64(&reading)? * 1e9) as i64),
        });
        ticks.unwrap_or_else(|raised| {
            crate::report::ignore_describing(vm, raised, "while calling _lsprof timer", &timer);
            0
        })
    }

    fn enter(&self, vm: &Vm, address: usize, label: impl FnOnce() -> Value) {
        let now = self.now(vm);
        let table = &mut *self.table.borrow_mut();
        let entry = *table.places.entry(address).or_insert_with(|| {
            table.entries.push(Entry { label: label(), tally: Tally::default(), callees: HashMap::new() });
            table.entries.len() - 1
        });
        table.open(entry, now, self.counts_callers.get());
    }

    fn leave(&self, vm: &Vm) {
        if !self.table.borrow().stack.is_empty() {
            let now = self.now(vm);
            self.table.borrow_mut().close(now);
        }
    }

    fn refuse_in_timer(&self, vm: &Vm, action: &str) -> PyResult<()> {
        match self.is_in_timer.get() {
            true => Err(vm.runtime_error(format!("cannot {action} profiler in external timer"))),
            false => Ok(()),
        }
    }

    /// The native function that a call reaches, if it does and natives are counted.
    fn native(&self, callable: &Value) -> Option<&'static NativeDef> {
        let function = callable.downcast::<NativeFunction>().map(|function| function.def);
        function.or_else(|| Some(callable.downcast::<MethodDescriptor>()?.def)).filter(|_| self.counts_natives.get())
    }
}

/// Names a native as `pstats` shows it, without keeping its receiver alive.
fn describe(vm: &Vm, callable: &Value, def: &NativeDef) -> String {
    let (name, function) = (def.name, callable.downcast::<NativeFunction>());
    let descriptor =
        function.map_or(Some(callable.clone()), |bound| vm.type_of(&bound.receiver).lookup(&vm.intern(name)));
    if let Some(method) = descriptor.as_ref().and_then(|descriptor| descriptor.downcast::<MethodDescriptor>()) {
        return format!("<method '{name}' of '{}' objects>", method.owner.name());
    }
    match function.and_then(|function| function.module.get().into_ref::<Str>().ok()) {
        Some(module) => format!("<built-in method {module}.{name}>"),
        None => format!("<built-in method {name}>"),
    }
}

fn tell_monitoring(vm: &Vm, function: &str, arguments: &[Value]) -> PyResult {
    let function = vm.get_attr(&vm.import_attr("sys", "monitoring")?, &vm.intern(function))?;
    vm.call(&function, &[&[TOOL], arguments].concat())
}

#[methods(Profiler)]
mod profiler {
    #[new]
    fn new(vm: &Vm, class: &Ref<Class>, _args: Args) -> PyResult<Ref<Profiler>> {
        let profiler = Profiler {
            table: RefCell::default(),
            timer: Field::default(),
            unit: Cell::default(),
            origin: Instant::now(),
            counts_callers: true.into(),
            counts_natives: true.into(),
            is_enabled: false.into(),
            is_in_timer: false.into(),
        };
        vm.alloc_as(class, profiler)
    }

    #[init("timer=None, timeunit=0.0, subcalls=True, builtins=True")]
    fn init(this: &Profiler, timer: Option<&Value>, timeunit: f64, subcalls: bool, builtins: bool) {
        this.unit.set(if timer.is_some() { timeunit } else { 0.0 });
        this.timer.set(timer.cloned());
        this.counts_callers.set(subcalls);
        this.counts_natives.set(builtins);
    }

    /// Start gathering. `subcalls` says whether callers are told apart, and `builtins` whether natives count.
    #[method("subcalls=?, builtins=?")]
    fn enable(vm: &Vm, this: &Ref<Profiler>, subcalls: Option<bool>, builtins: Option<bool>) -> PyResult<()> {
        subcalls.inspect(|&wanted| this.counts_callers.set(wanted));
        builtins.inspect(|&wanted| this.counts_natives.set(wanted));
        tell_monitoring(vm, "use_tool_id", &["cProfile".into_value(vm)])?;
        let (events, mut all) = (vm.get_attr(&vm.import_attr("sys", "monitoring")?, name!(vm, "events"))?, 0);
        for (event, method) in CALLBACKS {
            let (event, method) = (vm.get_attr(&events, &vm.intern(event))?, vm.intern(method));
            all |= vm.to_i64(&event, "long")?;
            tell_monitoring(vm, "register_callback", &[event, vm.get_attr(this.as_value(), &method)?])?;
        }
        this.is_enabled.set(true);
        tell_monitoring(vm, "set_events", from_ref(&vm.int(all))).map(drop)
    }

    /// Stop gathering.
    #[method]
    fn disable(vm: &Vm, this: &Profiler) -> PyResult<()> {
        this.refuse_in_timer(vm, "disable")?;
        if this.is_enabled.replace(false) {
            tell_monitoring(vm, "free_tool_id", &[])?;
            let open_calls = this.table.borrow().stack.len();
            (0..open_calls).for_each(|_| this.leave(vm));
        }
        Ok(())
    }

    /// Forget all that was gathered.
    #[method]
    fn clear(vm: &Vm, this: &Profiler) -> PyResult<()> {
        this.refuse_in_timer(vm, "clear").map(|()| drop(this.table.take()))
    }

    /// A `profiler_entry` for each function that was called. Times are in seconds.
    #[method]
    fn getstats(vm: &Vm, this: &Profiler) -> Vec<Value> {
        let unit = Some(this.unit.get()).filter(|&unit| unit > 0.0).unwrap_or(1e-9);
        let fields = |entry: &Entry, tally: &Tally| {
            let [calls, recursive] = [tally.calls, tally.recursive_calls].map(|count| count.into_value(vm));
            let [total, own] = [tally.total, tally.own].map(|ticks| vm.float(ticks as f64 * unit));
            [entry.label.clone(), calls, recursive, total, own]
        };
        let entries = &this.table.borrow().entries;
        let record = |entry: &Entry| {
            let mut callees: Vec<_> = entry.callees.iter().collect();
            callees.sort_unstable_by_key(|&(&place, _)| place);
            let callees = callees.into_iter().map(|(&place, tally)| fields(&entries[place], tally));
            let callees: Vec<_> = callees.map(|fields| CalleeRecord::make(vm, fields)).collect();
            let [code, calls, recursive, total, own] = fields(entry, &entry.tally);
            let callees = Some(callees).filter(|callees| !callees.is_empty()).into_value(vm);
            EntryRecord::make(vm, [code, calls, recursive, total, own, callees])
        };
        entries.iter().filter(|entry| entry.tally.calls > 0).map(record).collect()
    }

    #[method]
    fn _pystart_callback(vm: &Vm, this: &Profiler, code: &Ref<Code>, _offset: &Value, _thrown: Option<&Value>) {
        this.enter(vm, std::ptr::from_ref::<Code>(code).addr(), || code.to_value());
    }

    #[method]
    fn _pyreturn_callback(vm: &Vm, this: &Profiler, _code: &Value, _offset: &Value, _result: &Value) {
        this.leave(vm);
    }

    #[method]
    fn _ccall_callback(vm: &Vm, this: &Profiler, _code: &Value, _offset: &Value, callable: &Value, _first: &Value) {
        if let Some(def) = this.native(callable) {
            this.enter(vm, std::ptr::from_ref(def).addr(), || describe(vm, callable, def).into_value(vm));
        }
    }

    #[method]
    fn _creturn_callback(vm: &Vm, this: &Profiler, _code: &Value, _offset: &Value, callable: &Value, _first: &Value) {
        if this.native(callable).is_some() {
            this.leave(vm);
        }
    }
}

/// The fast profiler beneath `cProfile`.
#[module("_lsprof", classes = [Profiler, EntryRecord, CalleeRecord])]
pub mod module {}
