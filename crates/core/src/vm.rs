//! One interpreter. A process can hold many: nothing here is global.

use std::cell::{Cell, OnceCell};
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use crate::class::{LookupCache, Shape};
use crate::heap::{Collector, Heap};
use crate::interpreter::AccessCache;
use crate::interpreter::observe::Observation;
use crate::interpreter::tier::Tier;
use crate::native::{Core, Key, NativeType};
use crate::objects::{InternTable, ReadyMade};
use crate::registry::Registry;
use crate::states::States;
use crate::thread::Lock;
use crate::{Class, Dict, Hooks, Module, PyResult, Ref, Str, Supervision, ThreadState, Value, name};

bitflags::bitflags! {
    /// Work for the next poll.
    #[derive(Clone, Copy, PartialEq)]
    pub struct Interrupt: u32 {
        const COLLECT = 1;
        const SIGNAL = 2;
        /// Another thread has waited long enough for the lock.
        const SWITCH = 4;
        /// The host wants the run to end.
        const STOP = 8;
        /// The deadline may have passed.
        const CLOCK = 16;
        /// Memory is nearing its limit.
        const MEMORY = 32;
        /// The system has run out of memory, and the allocator has drawn on its `Reserve`.
        const SHORTAGE = 64;
    }
}

/// Shapes point to their interpreter, so it lives in a box and never moves. Fields that hold values come before the
/// tables and the heap that releasing them touches, since fields are dropped in order.
#[repr(C)]
pub struct Vm {
    /// Where frames must end, or zero when a poll is wanted, so that a call makes one test for both.
    pub(crate) stack_limit: AtomicUsize,
    /// The state of the thread that holds the lock.
    pub(crate) thread: ThreadState,
    pub(crate) core_shapes: [Cell<*const Shape>; Core::COUNT],
    interrupts: AtomicU32,
    states: States,
    pub(crate) lock: Lock,
    pub(crate) collector: Collector,
    builtins: OnceCell<Ref<Module>>,
    sys: OnceCell<Ref<Module>>,
    pub(crate) ready_made: OnceCell<ReadyMade>,
    pub(crate) lookups: LookupCache,
    pub(crate) accesses: AccessCache,
    pub(crate) observation: Observation,
    pub(crate) class_observer: Cell<Option<crate::class::ClassObserver>>,
    pub(crate) slot_names: OnceCell<Box<[Ref<Str>]>>,
    names: Registry<Ref<Str>>,
    pub(crate) classes: Registry<Ref<Class>>,
    pub(crate) interned: InternTable,
    pub(crate) tier: Tier,
    pub(crate) heap: Heap,
    next_id: Cell<u64>,
    pub(crate) recursion_limit: Cell<i32>,
    pub(crate) hash_key: (u64, u64),
    /// Whether `sys.addaudithook` has added one.
    pub is_audited: Cell<bool>,
    pub hooks: &'static Hooks,
    pub supervision: Supervision,
}

impl Vm {
    /// `hash_key` seeds the hashes of `str` and `bytes`.
    pub fn new(hooks: &'static Hooks, hash_key: (u64, u64)) -> Box<Self> {
        let vm = Box::new(Self {
            stack_limit: AtomicUsize::new(0),
            thread: ThreadState::for_this_thread(ThreadState::DEFAULT_RECURSION_LIMIT),
            core_shapes: [const { Cell::new(ptr::null()) }; Core::COUNT],
            interrupts: AtomicU32::new(0),
            states: States::default(),
            lock: Lock::default(),
            collector: Collector::default(),
            builtins: OnceCell::new(),
            sys: OnceCell::new(),
            ready_made: OnceCell::new(),
            lookups: LookupCache::default(),
            accesses: AccessCache::default(),
            observation: Observation::default(),
            class_observer: Cell::new(None),
            slot_names: OnceCell::new(),
            names: Registry::default(),
            classes: Registry::default(),
            interned: InternTable::default(),
            tier: Tier::default(),
            heap: Heap::default(),
            next_id: Cell::new(2),
            recursion_limit: Cell::new(ThreadState::DEFAULT_RECURSION_LIMIT),
            hash_key,
            is_audited: Cell::new(false),
            hooks,
            supervision: Supervision::default(),
        });
        vm.collector.arm(&vm);
        crate::class::bootstrap(&vm);
        vm
    }

    /// Drops the modules' states, `builtins`, `sys` and what the thread holds.
    pub(crate) fn drop_roots(&mut self) {
        self.tier.shut_down();
        drop((std::mem::take(&mut self.states), self.builtins.take(), self.sys.take()));
        self.thread.drop_values();
    }

    /// A number that this interpreter has never given before. Caches compare these, and have other uses for 0 and 1.
    #[inline]
    pub(crate) fn fresh_id(&self) -> u64 {
        self.next_id.replace(self.next_id.get() + 1)
    }

    /// This interpreter's one `T`, made on first use. Native modules keep their state here.
    #[inline(always)]
    pub fn state<T: Default + 'static>(&self) -> &T {
        self.states.get()
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn static_name(&self, key: &Key, text: &'static str) -> &Ref<Str> {
        self.names.get(key).unwrap_or_else(|| self.first_static_name(key, text))
    }

    #[cold]
    fn first_static_name(&self, key: &Key, text: &'static str) -> &Ref<Str> {
        self.names.insert(key, self.intern(text))
    }

    /// The `builtins` module. It is empty until start-up fills it.
    pub fn builtins(&self) -> &Ref<Module> {
        self.builtins.get_or_init(|| self.new_module(name!(self, "builtins")))
    }

    /// The `sys` module. It is empty until start-up fills it.
    pub fn sys(&self) -> &Ref<Module> {
        self.sys.get_or_init(|| self.new_module(name!(self, "sys")))
    }

    pub fn sys_attr(&self, name: &Ref<Str>) -> Option<Value> {
        self.sys().dict().get_str(name)
    }

    /// Imports a module by its absolute, possibly dotted, name and gives that very module.
    pub fn import(&self, module: &str) -> PyResult {
        let from_list = self.tuple([name!(self, "__name__").to_value()]);
        (self.hooks.import)(self, &self.str(module), None::<&Ref<Dict>>, from_list.as_value(), 0)
    }

    pub fn import_attr(&self, module: &str, attribute: &str) -> PyResult {
        self.get_attr(&self.import(module)?, &self.intern(attribute))
    }

    pub fn warn<Category: NativeType>(&self, message: &str, stack_level: usize) -> PyResult<()> {
        (self.hooks.warn)(self, message, self.class::<Category>(), stack_level)
    }

    /// Asks for a poll. It only touches atomics, so other threads and signal handlers may call it.
    pub fn interrupt(&self, reason: Interrupt) {
        self.interrupts.fetch_or(reason.bits(), SeqCst);
        self.stack_limit.store(0, SeqCst);
    }

    pub(crate) fn take_interrupts(&self, kinds: Interrupt) -> Interrupt {
        Interrupt::from_bits_retain(self.interrupts.fetch_and(!kinds.bits(), SeqCst)) & kinds
    }

    #[inline(always)]
    pub(crate) fn wants_poll(&self) -> bool {
        cfg!(feature = "stress") || self.stack_limit.load(Relaxed) == 0
    }

    /// Lets finalisers, the collector, signal handlers and other threads run. Unbounded native loops call this.
    #[inline(always)]
    pub fn poll(&self) -> PyResult<()> {
        self.run_deferred();
        if self.wants_poll() { self.serve_interrupts() } else { Ok(()) }
    }

    #[cold]
    pub(crate) fn serve_interrupts(&self) -> PyResult<()> {
        if self.tier.is_in_leaf.get() {
            // The leaf gives up, and drops its error unseen.
            return Err(crate::Raised(()));
        }
        self.stack_limit.store(self.stack_end(), SeqCst);
        if self.is_supervised() {
            self.enforce_limits()?;
        }
        let reasons = self.take_interrupts(!(Interrupt::STOP | Interrupt::CLOCK));
        if reasons.contains(Interrupt::MEMORY) {
            self.relieve_memory()?;
        }
        if reasons.contains(Interrupt::COLLECT) || cfg!(feature = "stress") {
            self.collector.collect_if_due(self);
        }
        if reasons.intersects(Interrupt::SWITCH | Interrupt::SIGNAL) {
            self.heap.deferred.note_disturbance();
        }
        if reasons.contains(Interrupt::SWITCH) {
            self.let_others_run();
        }
        if reasons.contains(Interrupt::SIGNAL) {
            (self.hooks.signals)(self)?;
        }
        if reasons.contains(Interrupt::SHORTAGE) {
            self.meet_shortage()?;
        } else if reasons.contains(Interrupt::COLLECT) && self.heap.shortage.is_present.get() {
            self.refill_reserve();
        }
        // A finaliser or another thread may have met a limit meanwhile.
        self.termination().map_or(Ok(()), |reason| Err(self.terminate(reason)))
    }
}

/// The interned string for a literal, as `&Ref<Str>`. After its first use it costs two loads.
#[macro_export]
macro_rules! name {
    ($vm:expr, $text:expr) => {{
        static KEY: $crate::native::Key = $crate::native::Key::new();
        $vm.static_name(&KEY, $text)
    }};
}
