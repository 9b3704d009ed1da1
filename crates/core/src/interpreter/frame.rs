//! Frame objects. One is made only when something asks, and is a view of the real frame until that ends.

use std::cell::{Cell, RefCell};
use std::ptr::NonNull;

use keelback_bytecode::LocalKind;

use super::observe::pin_switch_if_borrowed;
use super::op::Ip;
use super::stack::{Fp, Window};
use super::tier::Promise;
use super::{Generator, GeneratorState};
use crate::objects::ClosureCell;
use crate::value::Word;
use crate::{Code, CodeFlags, Dict, Field, Function, PyResult, Ref, Trace, Value, Vm, class};

#[derive(Clone, Copy)]
enum Home {
    Stack(Fp),
    /// Compiled code is running the frame, and has left it out.
    Promised(Promise),
    /// The generator tells its frame object before it is freed.
    Generator(NonNull<Generator>),
    /// The frame has ended at this offset in code units, and the object has its locals.
    Itself(u32),
}

#[class("frame")]
#[derive(Trace)]
pub struct Frame {
    home: Cell<Home>,
    code: Ref<Code>,
    function: Ref<Function>,
    /// The locals of a frame that has ended. Before that, the values overwritten through `f_locals`, which an
    /// instruction under way may still be borrowing.
    values: RefCell<Vec<Option<Value>>>,
    /// Boxed, because a larger object would be copied into place by a call.
    operands: RefCell<Option<Box<Operands>>>,
    back: Field<Option<Ref<Frame>>>,
    pub trace: Field<Option<Value>>,
    pub trace_lines: Cell<bool>,
    pub trace_opcodes: Cell<bool>,
    /// The observer's number for the event that it is telling a tool of.
    pub event: Cell<Option<u8>>,
    /// The offset, in code units, at which a debugger wants it to go on.
    pub destination: Cell<Option<u32>>,
    /// Names stored through `f_locals` that are no variables of the code.
    pub extra_locals: Field<Option<Ref<Dict>>>,
}

fn bound(word: Word) -> Option<Word> {
    (word != Word::UNBOUND).then_some(word)
}

/// By local, what the expression under way had read of it before it was overwritten through `f_locals`.
#[derive(Default, Trace)]
struct Operands(Vec<Option<Value>>);

impl Frame {
    #[inline(always)]
    fn new(home: Home, code: &Code, function: &Function) -> Self {
        // SAFETY: code and functions exist only in objects.
        let (code, function) = unsafe { (Ref::from_payload(code), Ref::from_payload(function)) };
        Self {
            home: Cell::new(home),
            code,
            function,
            values: RefCell::default(),
            operands: RefCell::default(),
            back: Field::default(),
            trace: Field::default(),
            trace_lines: Cell::new(true),
            trace_opcodes: Cell::new(false),
            event: Cell::new(None),
            destination: Cell::new(None),
            extra_locals: Field::default(),
        }
    }

    pub(super) fn of_generator(generator: &Generator, function: &Function) -> Self {
        Self::new(Home::Generator(generator.into()), generator.code(), function)
    }

    #[inline(always)]
    pub(super) fn promised(promise: Promise, function: &Function) -> Self {
        Self::new(Home::Promised(promise), function.current_code(), function)
    }

    /// Has the frame rebuilt, if it is only promised. Then the frame holds this object, and whatever is stored in it.
    pub fn make_real(&self) {
        if let Home::Promised(promise) = self.home.get() {
            promise.keep();
        }
    }

    /// Takes over the locals of the frame, which is ending.
    pub(super) fn outlive(&self, locals: Window, offset: u32, back: Option<Ref<Self>>) {
        let taken = (0..self.code.executable.locals()).map(|index| bound(locals.get(index)).map(Word::owned));
        drop(self.values.replace(taken.collect()));
        drop(self.take_operands());
        self.home.set(Home::Itself(offset));
        self.back.set(back);
    }

    fn owner(&self) -> Option<&Generator> {
        // SAFETY: see `Home::Generator`.
        if let Home::Generator(generator) = self.home.get() { Some(unsafe { generator.as_ref() }) } else { None }
    }

    fn running(&self) -> Option<Fp> {
        self.make_real();
        if let Home::Stack(fp) = self.home.get() { Some(fp) } else { self.owner()?.running_frame() }.map(Fp::settled)
    }

    fn live_locals(&self) -> Option<Window> {
        self.running().map(Fp::locals).or_else(|| Some(self.owner()?.saved()))
    }

    fn register(&self, index: usize) -> Option<Value> {
        match self.live_locals() {
            Some(locals) if index < self.code.executable.locals() => Some(bound(locals.get(index))?.retained().owned()),
            _ => self.values.borrow().get(index)?.clone(),
        }
    }

    pub fn code(&self) -> &Ref<Code> {
        &self.code
    }

    pub fn function(&self) -> &Ref<Function> {
        &self.function
    }

    pub fn globals(&self) -> &Ref<Dict> {
        &self.function.globals
    }

    pub fn builtins(&self) -> &Value {
        &self.function.builtins
    }

    /// The mapping that a module, a class body or `exec` keeps its names in. Functions have none.
    pub fn namespace(&self) -> Option<Value> {
        self.register(self.code.executable.locals().wrapping_sub(1))
            .filter(|_| !self.code.flags.contains(CodeFlags::OPTIMIZED))
    }

    pub fn back(&self, vm: &Vm) -> Option<Ref<Self>> {
        self.running().map_or_else(
            || self.back.get().inspect(|back| back.make_real()),
            |fp| Some(vm.frame_object(fp.header().caller.get()?)),
        )
    }

    /// The offset of the instruction under way, or of the one that it is to jump to, in bytes.
    pub fn lasti(&self) -> i32 {
        2 * self.destination.get().unwrap_or_else(|| self.offset()) as i32
    }

    fn ip(&self) -> Option<Ip> {
        self.running().map(|fp| fp.header().ip.get()).or_else(|| Some(self.owner()?.suspended_at()))
    }

    /// The offset of the instruction under way, in code units.
    pub fn offset(&self) -> u32 {
        let ip = self.ip();
        let ended_at = if let Home::Itself(offset) = self.home.get() { offset } else { 0 };
        ip.map_or(ended_at, |ip| self.code.executable.offset(ip))
    }

    pub fn line(&self) -> Option<i32> {
        self.code.line_at(self.lasti())
    }

    fn cell(&self, index: usize) -> Option<Ref<ClosureCell>> {
        let kind = LocalKind::from_bits_retain(*self.code.local_kinds.as_slice().get(index)?);
        self.register(index).filter(|_| kind.intersects(LocalKind::CELL | LocalKind::FREE))?.into_ref().ok()
    }

    /// The value of the variable with this index in `code.variables()`, looking through its cell.
    pub fn variable(&self, index: usize) -> Option<Value> {
        self.cell(index).map_or_else(
            || self.register(index).filter(|_| index < self.code.local_names.len()),
            |cell| cell.contents.get(),
        )
    }

    /// Whether the variable has a value or a cell.
    pub fn has_register(&self, index: usize) -> bool {
        self.register(index).is_some()
    }

    pub fn set_variable(&self, index: usize, value: Value) {
        if let Some(cell) = self.cell(index) {
            return cell.contents.set(Some(value));
        }
        let mut values = self.values.borrow_mut();
        match self.live_locals() {
            _ if index >= self.code.local_names.len() => {}
            Some(locals) => {
                self.save_operand(index, locals.get(index));
                values.extend(bound(locals.get(index)).filter(|old| old.is_object()).map(|old| Some(old.owned())));
                locals.set(index, value.into_word());
            }
            None => {
                values.resize(self.code.executable.locals(), None);
                values[index] = Some(value);
            }
        }
    }

    /// In `a + f()`, the fast form reads `a` after the call. If `f` overwrites it, the sum must get the old value.
    fn save_operand(&self, index: usize, old: Word) {
        if self.ip().is_some_and(|ip| pin_switch_if_borrowed(&self.code, ip, index)) {
            let mut saved = self.operands.borrow_mut();
            let Operands(operands) = &mut **saved.get_or_insert_default();
            operands.resize(self.code.executable.locals(), None);
            operands[index] = operands[index].take().or_else(|| Some(bound(old)?.retained().owned()));
        }
    }

    /// For when the expression goes on, or is abandoned.
    #[inline(always)]
    pub(super) fn take_operands(&self) -> Vec<Option<Value>> {
        self.operands.take().map(|operands| operands.0).unwrap_or_default()
    }

    pub fn generator(&self) -> Option<Ref<Generator>> {
        // SAFETY: generators exist only in objects.
        self.owner().map(|generator| unsafe { Ref::from_payload(generator) })
    }

    /// `frame.clear()`.
    pub fn clear_variables(&self, vm: &Vm) -> PyResult<()> {
        match self.generator() {
            _ if self.running().is_some() => return Err(vm.runtime_error("cannot clear an executing frame")),
            Some(generator) if generator.state() != GeneratorState::Created => {
                return Err(vm.runtime_error("cannot clear a suspended frame"));
            }
            Some(generator) => {
                vm.finalize(generator.as_value());
                generator.abandon(vm);
            }
            None => {}
        }
        drop((self.trace.take(), self.extra_locals.take()));
        release_last_first(self.values.take());
        Ok(())
    }
}

impl Ref<Frame> {
    pub(super) fn move_to(self, fp: Fp) {
        self.home.set(Home::Stack(fp));
        fp.header().object.set(Some(self));
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        if let Home::Promised(promise) = self.home.get() {
            self.code.header().shape().vm().tier.promises.withdraw(promise);
        }
        release_last_first(self.values.take());
    }
}

/// As a frame's locals go when it ends on the stack.
fn release_last_first(values: Vec<Option<Value>>) {
    // SAFETY: each word was an owned value.
    unsafe { crate::heap::release_in_order(values.into_iter().rev().flatten().map(Value::into_word)) };
}

impl Vm {
    pub(super) fn frame_object(&self, fp: Fp) -> Ref<Frame> {
        let fp = fp.real();
        if let Some(profile) = fp.code().profile().filter(|_| fp.generator().is_none() && !fp.header().object.is_set())
        {
            profile.note_look();
        }
        self.frame_object_for_traceback(fp)
    }

    /// `frame_object`, which the compiler need not hear of.
    pub(super) fn frame_object_for_traceback(&self, fp: Fp) -> Ref<Frame> {
        let fp = fp.real();
        if let Some(generator) = fp.generator() {
            return generator.frame_object(self);
        }
        fp.header().object.get().unwrap_or_else(|| {
            let object = self.alloc(Frame::new(Home::Stack(fp), fp.code(), fp.function()));
            fp.header().object.set(Some(object.clone()));
            object
        })
    }

    pub fn current_frame(&self) -> Option<Ref<Frame>> {
        self.innermost_frame_of(&self.thread)
    }

    /// The frame that a thread is running, or was when it released the lock.
    pub fn innermost_frame_of(&self, thread: &crate::ThreadState) -> Option<Ref<Frame>> {
        thread.frame.get().map(|fp| self.frame_object(fp))
    }

    #[inline]
    pub fn current_globals(&self) -> Option<Ref<Dict>> {
        self.thread.frame.get().map(|fp| fp.real_function().globals.clone())
    }

    pub fn current_code(&self) -> Option<Ref<Code>> {
        // SAFETY: code exists only in objects.
        self.thread.frame.get().map(|fp| unsafe { Ref::from_payload(fp.real().code()) })
    }

    pub fn current_builtins(&self) -> Value {
        self.thread
            .frame
            .get()
            .map_or_else(|| self.builtins().dict().to_value(), |fp| fp.real_function().builtins.clone())
    }

    /// Gives an object to each frame that runs `code`, on any thread, so that the code outlives its function's hold.
    pub(crate) fn pin_frames_running(&self, code: &Ref<Code>) {
        self.for_each_thread(|thread| {
            let frames = Fp::chain(thread.frame.get()).filter(|fp| std::ptr::eq(fp.code(), &**code));
            frames.for_each(|fp| drop(self.frame_object(fp)));
        });
    }
}
