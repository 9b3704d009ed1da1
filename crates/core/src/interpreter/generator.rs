//! Generators, coroutines and asynchronous generators: a frame that is copied onto the stack to run and off it to wait.
//!
//! The saved registers follow the object in its block: the locals, then the temporaries that are live.

use std::cell::Cell;
use std::ptr::NonNull;

use super::Frame;
use super::dispatch::{Handler, Resume, TO_NATIVE};
use super::entry::{free_registers, make_room, run_nested};
use super::handlers::delegation::SEND_WORDS;
use super::observe::Moment;
use super::op::{Ip, Reg};
use super::stack::{Fp, HEADER_WORDS, Window};
use super::unwind::unwind;
use crate::class::Shape;
use crate::heap::out_of_memory;
use crate::object::{HEADER_SIZE, Header};
use crate::value::Word;
use crate::{Code, CodeFlags, Exception, Field, Function, PyResult, Raised, Ref, Slot, Str, Trace, Value, Visitor, Vm};
use crate::{IntoValue, class, exc, name};

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum GeneratorState {
    Created,
    Suspended,
    Running,
    Finished,
}

pub enum Step {
    Yield(Value),
    Return(Value),
}

#[class("generator", core = Generator, weakrefs)]
pub struct Generator {
    state: Cell<GeneratorState>,
    /// It pushed its caller's exception onto `handled_outside` when it resumed.
    hides_exception: Cell<bool>,
    /// For asynchronous generators: the hooks have been called.
    pub is_hooked: Cell<bool>,
    pub is_closed: Cell<bool>,
    /// For asynchronous generators: an `asend` or `athrow` is under way.
    pub is_awaited: Cell<bool>,
    /// The instruction that suspended it, whose destination is just above the live temporaries.
    ip: Cell<Ip>,
    /// Copies of what the code and that instruction say, which resuming would wait for.
    locals: u16,
    depth: Cell<u16>,
    /// Set while its registers are on the stack.
    fp: Cell<Option<Fp>>,
    code: Ref<Code>,
    /// Dropped at the end.
    function: Field<Option<Ref<Function>>>,
    frame: Field<Option<Ref<Frame>>>,
    /// The exception that it was handling when it was suspended.
    handled: Field<Option<Value>>,
    pub name: Field<Ref<Str>>,
    pub qualname: Field<Ref<Str>>,
    /// A coroutine's `cr_origin`, or an asynchronous generator's finaliser hook.
    pub companion: Field<Option<Value>>,
}

#[class("coroutine", core = Coroutine, payload = Generator, weakrefs)]
pub struct Coroutine;

#[class("async_generator", payload = Generator, weakrefs)]
pub struct AsyncGenerator;

/// What an asynchronous generator yields, as opposed to what it passes on from an `await`.
#[class("async_generator_wrapped_value")]
#[derive(Trace)]
pub struct AsyncYield(pub Value);

/// After the payload and the extra word.
const SAVED_OFFSET: usize = size_of::<Generator>() + 8;

/// Bits of a yield's `aux`: it is part of `yield from` or `await`; closing the generator there would run no code.
pub(super) const DELEGATES: u8 = 1;
pub(super) const NOTHING_TO_CLEAN_UP: u8 = 2;
/// It follows a `SEND`, and resuming it only goes back there.
pub(super) const RELAYS: u8 = 4;

/// Whether an object with a finaliser has any use for it.
#[inline]
pub(crate) fn needs_finalizer(object: &Header) -> bool {
    object.payload::<Generator>().is_none_or(|generator| match generator.state() {
        GeneratorState::Finished => false,
        GeneratorState::Created => generator.code.flags.intersects(CodeFlags::COROUTINE | CodeFlags::ASYNC_GENERATOR),
        // An observer hears of the closing.
        _ => generator.ip.get().aux() & NOTHING_TO_CLEAN_UP == 0 || generator.code.executable.is_watched.get(),
    })
}

impl Generator {
    /// Moves a generator function's frame, which has just begun, into a new object.
    #[inline(always)]
    pub(super) fn capture(vm: &Vm, ip: Ip, fp: Fp) -> Value {
        let generator = Self::unfilled(vm, ip, fp.code(), fp.header().function.get());
        fp.window(Reg(-ip.b().0)).copy_to(generator.word().payload::<Self>().saved(), ip.b().0 as usize);
        generator
    }

    /// One that compiled code did without, from its function and registers, which it takes over. With no registers, it is
    /// for `adopt_running`.
    pub(super) fn waiting_after(vm: &Vm, fields: &[Word], step: u32) -> Value {
        let code = fields[0].payload::<Function>().current_code();
        let ip = code.executable.ensure_probed(code).suspension(code.executable.lowered(), step);
        let object = Self::unfilled(vm, ip, code, fields[0]);
        let generator = object.word().payload::<Self>();
        fields[1..].iter().enumerate().for_each(|(index, &word)| generator.saved().set(index, word));
        generator.depth.set((fields.len() - 1).saturating_sub(generator.locals()) as u16);
        if code.executable.profile().steps()[step as usize].opcode == keelback_bytecode::Opcode::YieldValue {
            generator.state.set(GeneratorState::Suspended);
        }
        object
    }

    /// Takes a rebuilt frame for its own, and that frame's reference to the function. It hides no exception, because
    /// compiled code inlines it only where none is being handled.
    pub(super) fn adopt_running(&self, fp: Fp) {
        // SAFETY: generators exist only in objects.
        fp.header().generator.set(unsafe { Header::of(self) }.word());
        drop(fp.header().function.get().owned());
        self.fp.set(Some(fp));
        self.state.set(GeneratorState::Running);
    }

    /// The object for a coroutine's frame that has been running without one. It takes that frame's reference to the function.
    pub(super) fn around(fp: Fp) -> Value {
        let vm = fp.function().globals.header().shape().vm();
        let object = Self::unfilled(vm, fp.code().executable.entry(), fp.code(), fp.header().function.get());
        let generator = object.word().payload::<Self>();
        fp.header().generator.set(object.word());
        generator.fp.set(Some(fp));
        generator.state.set(GeneratorState::Running);
        object
    }

    /// Takes over the reference to the function. The caller writes the registers at once.
    #[inline(always)]
    fn unfilled(vm: &Vm, ip: Ip, code: &Code, owner: Word) -> Value {
        let function: &Function = owner.payload();
        let shape: &Shape = match code.flags {
            flags if flags.contains(CodeFlags::COROUTINE) => vm.native_shape::<Coroutine>(),
            flags if flags.contains(CodeFlags::ASYNC_GENERATOR) => vm.native_shape::<AsyncGenerator>(),
            _ => vm.native_shape::<Self>(),
        };
        let size = HEADER_SIZE + SAVED_OFFSET + 8 * usize::from(code.executable.saved_registers.get());
        // SAFETY: the block has room for the payload and the registers.
        unsafe {
            let object = vm.allocate(shape, size, true).unwrap_or_else(|| out_of_memory());
            shape.initialise_instance(object, 0);
            object.at::<Self>(HEADER_SIZE).write(Self {
                state: Cell::new(GeneratorState::Created),
                hides_exception: Cell::new(false),
                is_hooked: Cell::new(false),
                is_closed: Cell::new(false),
                is_awaited: Cell::new(false),
                ip: Cell::new(ip),
                locals: code.executable.locals() as u16,
                depth: Cell::new(0),
                fp: Cell::new(None),
                code: Ref::from_payload(code),
                function: Some(Ref::own(owner)).into(),
                frame: Field::default(),
                handled: Field::default(),
                name: function.name.get().into(),
                qualname: function.qualname.get().into(),
                companion: Field::default(),
            });
            object.word().own()
        }
    }

    /// Records a new coroutine's `cr_origin`: the file, line and name of each of its makers.
    #[cold]
    pub(super) fn note_origin(&self, vm: &Vm, maker: Option<Fp>) {
        let frames = Fp::chain(maker).take(vm.thread.coroutine_origin_depth.get() as usize);
        let places = frames.map(|fp| (fp.code().filename.get(), vm.frame_object(fp).line(), &fp.code().name));
        if self.code.flags.contains(CodeFlags::COROUTINE) {
            self.companion.set(Some(vm.tuple_from(places.map(|place| place.into_value(vm)).collect()).into()));
        }
    }

    pub fn code(&self) -> &Ref<Code> {
        &self.code
    }

    #[inline(always)]
    pub fn state(&self) -> GeneratorState {
        self.state.get()
    }

    #[inline(always)]
    pub(super) fn is_waiting(&self) -> bool {
        matches!(self.state(), GeneratorState::Created | GeneratorState::Suspended)
    }

    pub(super) fn running_frame(&self) -> Option<Fp> {
        self.fp.get().map(Fp::filled)
    }

    #[inline(always)]
    pub(super) fn suspended_at(&self) -> Ip {
        self.ip.get()
    }

    #[inline(always)]
    pub(super) fn saved(&self) -> Window {
        // SAFETY: an address inside an object is not null.
        Window(unsafe { NonNull::new_unchecked((std::ptr::from_ref(self) as usize + SAVED_OFFSET) as *mut Word) })
    }

    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        self.depth.get().into()
    }

    #[inline(always)]
    pub(super) fn locals(&self) -> usize {
        self.locals.into()
    }

    fn saved_values(&self) -> &[Value] {
        let holds_registers = self.fp.get().is_none() && self.state() != GeneratorState::Finished;
        self.saved().values(if holds_registers { self.code.executable.locals() + self.depth() } else { 0 })
    }

    /// What it is delegating to with `yield from` or `await`.
    pub fn delegate(&self) -> Option<Value> {
        let delegates =
            self.state() == GeneratorState::Suspended && self.ip.get().aux() & DELEGATES != 0 && self.depth() > 0;
        self.saved_values().last().filter(|_| delegates).cloned()
    }

    /// Whether resuming a waiting generator would only pass on to its delegate what it is sent.
    #[inline(always)]
    pub(super) fn relays(&self) -> bool {
        self.ip.get().aux() & RELAYS != 0 && !self.code.executable.is_watched.get()
    }

    /// The delegate, borrowed, if it `relays`.
    #[inline(always)]
    pub(super) fn relays_to(&self) -> Option<Word> {
        self.relays().then(|| self.saved().get(self.locals() + self.depth() - 1))
    }

    /// Suspended, and not while handling an exception.
    #[inline(always)]
    pub(super) fn is_plainly_suspended(&self) -> bool {
        self.state() == GeneratorState::Suspended && !self.handled.is_set()
    }

    /// Marks one that `relays` as running at `fp`, and leaves its registers where they are. The caller counts the frame.
    #[inline(always)]
    pub(super) fn run_hollow(&self, caller: Fp, fp: Fp, then: Handler) {
        // SAFETY: generators exist only in objects.
        fp.link_hollow(caller, then, unsafe { Header::of(self) }.word(), &self.code);
        self.fp.set(Some(fp));
        self.state.set(GeneratorState::Running);
    }

    /// Brings a hollow frame to where it would be had it run: in the middle of its `SEND`.
    #[inline(never)]
    pub(super) fn fill_hollow(fp: Fp) {
        let (header, object) = (fp.header(), fp.header().generator.get());
        let (this, vm) = (object.payload::<Self>(), object.object().expect("it is a generator").shape().vm());
        vm.thread.frames_left.update(|left| left + 1);
        this.restore(vm, header.caller.get(), fp.locals(), Word::NONE, header.continuation.get());
        header.ip.set(this.ip.get().before(SEND_WORDS));
    }

    #[inline(always)]
    pub(super) fn has_frame_object(&self) -> bool {
        self.frame.is_set()
    }

    pub(super) fn frame_object(&self, vm: &Vm) -> Ref<Frame> {
        self.frame.get().unwrap_or_else(|| {
            let function = self.function.get().expect("an unfinished generator has its function");
            let object = vm.alloc(Frame::of_generator(self, &function));
            self.frame.set(Some(object.clone()));
            object
        })
    }

    /// Whether resuming or suspending must swap the exception being handled.
    #[inline(always)]
    pub(super) fn involves_exceptions(&self, vm: &Vm) -> bool {
        vm.thread.handled.is_set() | self.handled.is_set() | self.hides_exception.get()
    }

    #[inline(never)]
    pub(super) fn swap_exceptions_in(&self, vm: &Vm) {
        if let Some(outer) = vm.thread.handled.replace(self.handled.take()) {
            vm.thread.handled_outside.borrow_mut().push(Some(outer));
            self.hides_exception.set(true);
        }
    }

    #[inline(never)]
    pub(super) fn swap_exceptions_out(&self, vm: &Vm) {
        let outer = self.hides_exception.take().then(|| vm.thread.handled_outside.borrow_mut().pop());
        self.handled.set(vm.thread.handled.replace(outer.flatten().flatten()));
    }

    /// Puts a waiting generator on the stack at `locals`, where it has room, as if its `yield` had given `sent`.
    #[inline(always)]
    pub(super) fn restore(&self, vm: &Vm, caller: Option<Fp>, locals: Window, sent: Word, then: Handler) -> Resume {
        let (count, ip) = (self.locals(), self.ip.get());
        let fp = Fp::after(locals, count);
        self.saved().copy_to(locals, count);
        self.saved().skip(count).copy_to(fp.window(Reg::temp(0)), self.depth());
        fp.window(Reg::temp(0)).set(self.depth(), sent);
        // SAFETY: the borrow ends at once, and only a finished generator has no function.
        let (function, object) = unsafe { (self.function.peek().as_ref().unwrap_unchecked(), Header::of(self)) };
        fp.link(caller, then, function.as_value().word(), &self.code);
        fp.header().generator.set(object.word());
        self.fp.set(Some(fp));
        self.state.set(GeneratorState::Running);
        vm.thread.frames_left.set(vm.thread.frames_left.get() - 1);
        Resume(ip.after(0), fp)
    }

    /// `restore`, with every check.
    #[inline(always)]
    pub(super) fn resume(&self, vm: &Vm, caller: Option<Fp>, sent: &Value, then: Handler) -> PyResult<Resume> {
        let locals = free_registers(vm, caller)?;
        make_room(vm, locals, &self.code)?;
        if self.involves_exceptions(vm) {
            self.swap_exceptions_in(vm);
        }
        Ok(self.restore(vm, caller, locals, sent.word().retained(), then))
    }

    /// Takes its frame off the stack at a `yield`.
    #[inline(always)]
    pub(super) fn suspend(&self, vm: &Vm, ip: Ip, fp: Fp) {
        let count = ip.b().0 as usize;
        self.ip.set(ip);
        self.depth.set(ip.dst().0 as u16 - HEADER_WORDS as u16);
        fp.window(Reg(-ip.b().0)).copy_to(self.saved(), count);
        fp.window(Reg::temp(0)).copy_to(self.saved().skip(count), ip.dst().0 as usize - HEADER_WORDS);
        self.mark_suspended();
        vm.thread.frames_left.set(vm.thread.frames_left.get() + 1);
    }

    #[inline(always)]
    pub(super) fn mark_suspended(&self) {
        self.fp.set(None);
        self.state.set(GeneratorState::Suspended);
    }

    /// Its frame is ending on the stack. Gives the frame object, if there is one.
    #[inline]
    pub(super) fn finish_running(&self, vm: &Vm) -> Option<Ref<Frame>> {
        if self.involves_exceptions(vm) {
            self.swap_exceptions_out(vm);
        }
        self.mark_finished()
    }

    #[inline(always)]
    pub(super) fn mark_finished(&self) -> Option<Ref<Frame>> {
        self.fp.set(None);
        self.state.set(GeneratorState::Finished);
        drop((self.handled.take(), self.function.take()));
        self.frame.take()
    }

    /// Finishes a waiting generator without running it.
    #[inline]
    fn discard(&self) {
        if self.is_waiting() {
            let count = self.code.executable.locals();
            let frame = self.mark_finished();
            self.saved().skip(count).release(self.depth());
            match frame {
                Some(frame) => frame.outlive(self.saved(), self.code.executable.offset(self.ip.get()), None),
                None => self.saved().release(count),
            }
        }
    }

    /// What errors call it.
    pub fn kind(&self) -> &'static str {
        match self.code.flags {
            flags if flags.contains(CodeFlags::COROUTINE) => "coroutine",
            flags if flags.contains(CodeFlags::ASYNC_GENERATOR) => "async generator",
            _ => "generator",
        }
    }

    /// Whether it can take `sent` as things stand.
    #[inline(always)]
    pub(super) fn accepts(&self, sent: Word) -> bool {
        self.state() == GeneratorState::Suspended || self.state() == GeneratorState::Created && sent == Word::NONE
    }

    /// What resuming gives when it cannot run: an error, or for a finished generator nothing.
    #[cold]
    fn refuse(&self, vm: &Vm) -> PyResult<()> {
        match self.state() {
            GeneratorState::Running => Err(vm.value_error(format!("{} already executing", self.kind()))),
            GeneratorState::Created => {
                Err(vm.type_error(format!("can't send non-None value to a just-started {}", self.kind())))
            }
            _ if self.kind() == "coroutine" => Err(vm.runtime_error("cannot reuse already awaited coroutine")),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn outcome(&self, value: Value) -> Step {
        if self.state() == GeneratorState::Finished { Step::Return(value) } else { Step::Yield(value) }
    }
}

impl Trace for Generator {
    const HOLDS_OBJECTS: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        self.saved_values().iter().filter(|value| value.word() != Word::UNBOUND).for_each(|value| visitor.visit(value));
        self.function.trace(visitor);
        self.frame.trace(visitor);
        self.handled.trace(visitor);
        self.companion.trace(visitor);
    }

    fn break_cycles(&self) {
        self.discard();
        self.companion.break_cycles();
    }
}

impl Drop for Generator {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_waiting() {
            self.discard();
        }
    }
}

impl Ref<Generator> {
    pub fn frame(&self, vm: &Vm) -> Option<Ref<Frame>> {
        (self.state() != GeneratorState::Finished).then(|| self.frame_object(vm))
    }

    /// Checks the state with CPython's errors. A finished generator returns `None`.
    #[inline]
    pub fn send(&self, vm: &Vm, value: Value) -> PyResult<Step> {
        vm.before_nesting()?;
        if !self.accepts(value.word()) {
            return self.refuse(vm).map(|()| Step::Return(Value::NONE));
        }
        run_nested(vm, |caller| self.resume(vm, caller, &value, TO_NATIVE)).map(|value| self.outcome(value))
    }

    /// Raises `exception` where it is suspended, without asking its delegate.
    pub fn raise_inside(&self, vm: &Vm, exception: Ref<Exception>) -> PyResult<Step> {
        vm.before_nesting()?;
        if !self.is_waiting() {
            self.refuse(vm)?;
            return Err(vm.restore_exception(exception));
        }
        if let Some(Ok(handled)) = self.handled.get().map(Value::into_ref) {
            exception.chain_to(handled);
        }
        let start = |caller| {
            let Resume(_, fp) = self.resume(vm, caller, Value::NONE_REF, TO_NATIVE)?;
            fp.publish(vm, self.ip.get());
            let _ = vm.restore_exception(exception);
            vm.report_exception(fp, |exception| Moment::Throw(exception));
            Ok(unwind(vm, fp))
        };
        run_nested(vm, start).map(|value| self.outcome(value))
    }

    /// Runs `work`, which throws into or closes the delegate, with this generator marked as running.
    pub fn while_running<R>(&self, vm: &Vm, work: impl FnOnce() -> R) -> R {
        let (state, caller) = (self.state(), vm.thread.frame.get());
        // Its frame goes on the stack so that the delegate's tracebacks and `f_back` show it.
        let place = free_registers(vm, caller)
            .ok()
            .filter(|&at| state == GeneratorState::Suspended && make_room(vm, at, &self.code).is_ok());
        let Some(locals) = place else { return work() };
        let Resume(_, fp) = self.restore(vm, caller, locals, Word::NONE, TO_NATIVE);
        fp.publish(vm, self.ip.get());
        let result = work();
        self.suspend(vm, self.ip.get(), fp);
        vm.thread.frame.set(caller);
        result
    }

    /// Finishes it without running it.
    pub fn abandon(&self, vm: &Vm) {
        self.discard();
        vm.run_deferred();
    }
}

fn is_coroutine(value: &Value) -> bool {
    let flags = CodeFlags::COROUTINE | CodeFlags::ITERABLE_COROUTINE;
    value.downcast::<Generator>().is_some_and(|generator| generator.code.flags.intersects(flags))
}

impl Vm {
    /// `iterator.send(value)` as `yield from` does it, for generators and anything else.
    pub fn send_into(&self, iterator: &Value, value: Value) -> PyResult<Step> {
        let result = match iterator.downcast::<Generator>() {
            Some(generator) if !iterator.is_exactly::<AsyncGenerator>() => return generator.send(self, value),
            _ if let Some(resume) = self.shortcuts(iterator).resume.filter(|_| value.is_none()) => {
                return self.check_stack(" while iterating").and_then(|()| resume(self, iterator));
            }
            _ if value.is_none() && self.has_slot(iterator, Slot::Next) => self.next_or_stop(iterator),
            _ => self.call_method(iterator, name!(self, "send"), &[value]).map(Some),
        };
        match result {
            Ok(item) => Ok(item.map_or(Step::Return(Value::NONE), Step::Yield)),
            Err(raised) => {
                Ok(Step::Return(self.caught::<exc::StopIteration>(raised)?.as_value().slot(0).unwrap_or_default()))
            }
        }
    }

    /// The iterator that `await value` drives.
    #[inline]
    pub fn awaitable_iterator(&self, value: &Value) -> PyResult {
        if is_coroutine(value) {
            return Ok(value.clone());
        }
        let refusal = || Err(self.type_error(format!("'{}' object can't be awaited", self.type_name(value))));
        let iterator = self.try_unary_slot(Slot::Await, value).unwrap_or_else(refusal)?;
        if is_coroutine(&iterator) {
            return Err(self.type_error("__await__() returned a coroutine"));
        }
        if !self.has_slot(&iterator, Slot::Next) {
            return Err(
                self.type_error(format!("__await__() returned non-iterator of type '{}'", self.type_name(&iterator)))
            );
        }
        Ok(iterator)
    }

    /// Raises `StopIteration` carrying a generator's result.
    pub fn stop_iteration(&self, value: Value) -> Raised {
        let arguments = self.tuple_cloned(value.some().map_or(&[], std::slice::from_ref));
        let stop = self.bare_exception(self.class::<exc::StopIteration>(), arguments);
        stop.as_value().set_slot(0, Some(value));
        self.raise_exception(stop)
    }
}
