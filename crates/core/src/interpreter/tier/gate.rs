//! Gates stand where a function starts, where a loop goes round, and where a generator resumes.
//!
//! A gate counts its crossings, sends some of them through the probed form to gather feedback, and in the end leads to
//! machine code. Until it is warm it is only a number in its instruction.

use std::cell::{Cell, RefCell};
use std::ptr::{self, NonNull};
use std::rc::Rc;

use super::super::dispatch::{Extra, Out, Resume, TO_NATIVE, go, next, run, shims, slowly};
use super::super::entry::enter;
use super::super::handlers::returns::{exit_of, op_yield_value};
use super::super::op::{Ip, Reg};
use super::super::stack::{Fp, Window};
use super::activation::IS_ROOT;
use super::{MachineCode, Unit, Word};
use crate::{Code, CodeFlags, Function, PyResult, Value, Vm};

/// The crossings left while it is cold, and then the `Gate`.
const STATE: usize = 0;
/// The step that compiled code starts with.
const START: usize = 1;
const WORDS: usize = 2;
/// In crossings.
const LONG_WAIT: u32 = 200;

/// What the unit of a loop or a generator gives once it has brought its frame up to date, for the interpreter to go on.
/// It is no value.
pub const HANDED_BACK: Word = Word(Word::UNBOUND.0 | 1 << 8);

pub fn words(warm_up: u32, start: usize) -> [u64; WORDS] {
    [warm_up.into(), start as u64]
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum GateKind {
    Call,
    Loop,
    Resume,
}

pub struct Gate {
    /// For a call, what other compiled code calls: the interpreter, until there is a unit.
    pub(super) target: Cell<MachineCode>,
    is_open: Cell<bool>,
    unit: RefCell<Option<Rc<Unit>>>,
    /// The code owns the gate.
    code: NonNull<Code>,
    pub kind: GateKind,
    pub start: u32,
    /// Crossings until the compiler is next asked. It is never zero.
    pub countdown: Cell<u32>,
    /// Roughly how often the interpreter has gone past.
    pub(super) total: Cell<u32>,
    /// The compiler's own counts.
    pub crossings: Cell<u32>,
    pub samples: Cell<u32>,
    pub window_start: Cell<Option<std::time::Instant>>,
    pub slow_laps: Cell<u8>,
    pub weight: Cell<u8>,
    pub attempts: Cell<u8>,
    pub is_declined: Cell<bool>,
}

impl Gate {
    pub(super) fn new(code: &Code, kind: GateKind, start: u32) -> Self {
        Self {
            target: Cell::new(interpret),
            is_open: Cell::new(false),
            unit: RefCell::default(),
            code: code.into(),
            kind,
            start,
            countdown: Cell::new(1),
            total: Cell::new(0),
            crossings: Cell::new(0),
            samples: Cell::new(0),
            window_start: Cell::new(None),
            slow_laps: Cell::new(0),
            weight: Cell::new(1),
            attempts: Cell::new(0),
            is_declined: Cell::new(false),
        }
    }

    pub fn code<'a>(&self) -> &'a Code {
        // SAFETY: the code owns the gate.
        unsafe { self.code.as_ref() }
    }

    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }

    /// The address of the word that holds what a direct call jumps to.
    pub fn target_address(&self) -> usize {
        self.target.as_ptr() as usize
    }

    pub fn leads_to(&self, unit: &Unit) -> bool {
        self.unit.borrow().as_deref().is_some_and(|own| ptr::eq(own, unit))
    }

    pub(super) fn open(&self, unit: Rc<Unit>, code: MachineCode) {
        self.target.set(code);
        self.is_open.set(true);
        self.unit.replace(Some(unit));
    }

    /// Goes back to the interpreter. Those who are in the unit carry on.
    pub fn retire_unit(&self) {
        if let Some(unit) = self.unit.take() {
            self.target.set(interpret);
            self.is_open.set(false);
            self.countdown.set(1);
            unit.vm().tier.retired.borrow_mut().push(unit);
        }
    }
}

/// A frame at a gate.
pub struct Crossing<'a> {
    pub gate: &'a Gate,
    fp: Fp,
}

impl Crossing<'_> {
    /// The code of each caller with the offset of its call, up to the first that is native or compiled.
    pub fn callers(&self) -> impl Iterator<Item = (&Code, u32)> {
        let caller =
            |fp: &Fp| fp.header().caller.get().filter(|_| !ptr::fn_addr_eq(fp.header().continuation.get(), TO_NATIVE));
        std::iter::successors(caller(&self.fp), caller)
            .map(Fp::filled)
            .map(|fp| (fp.code(), fp.code().executable.offset(fp.header().ip.get())))
    }
}

/// What compiled code calls in place of a function that has no unit.
unsafe extern "C" fn interpret(header: usize) -> Word {
    // SAFETY: the caller has put the arguments, the function and itself around this address.
    let fp = Fp::after(Window(unsafe { NonNull::new_unchecked(header as *mut Word) }), 0);
    let (function, code) = (fp.header().function.get(), fp.function().current_code());
    let (vm, locals) =
        (fp.function().globals.header().shape().vm(), fp.window(Reg(-(code.executable.locals() as i16))));
    vm.thread.frames_left.update(|left| left + 1);
    let start = enter(vm, fp.header().caller.get(), locals, code.parameter_count(), function, code, TO_NATIVE);
    run(vm, start).map_or(Word(0), Value::into_word)
}

/// Calls a function whose parameters are in place below `callee`, as compiled code does. It takes over the function.
#[inline(always)]
pub fn call_directly(vm: &Vm, caller: Fp, callee: Fp, function: Word) -> PyResult {
    let code = function.payload::<Function>().current_code();
    let Some(profile) = code.profile().filter(|profile| profile.entry.is_open()) else {
        let locals = callee.window(Reg(-(code.executable.locals() as i16)));
        return run(vm, enter(vm, Some(caller), locals, code.parameter_count(), function, code, TO_NATIVE));
    };
    callee.header().caller.set(Some(caller));
    callee.header().function.set(function);
    vm.thread.frames_left.update(|left| left - 1);
    // SAFETY: this is the part of a header that a unit expects, and no one reads the continuation as a function.
    let result = unsafe {
        callee.header().continuation.as_ptr().cast::<usize>().write(0);
        profile.entry.target.get()(callee.address())
    };
    if result.0 == 0 { Err(crate::Raised(())) } else { Ok(result.owned()) }
}

/// `aux` is the kind.
pub fn op_cold_gate(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let left = ip.read::<u64>(STATE) - 1;
    ip.write(STATE, left);
    if left == 0 { slowly(op_warm_up, vm, ip, fp) } else { next(vm, ip.after(WORDS), fp) }
}

#[inline(always)]
fn gate_of<'a>(ip: Ip) -> &'a Gate {
    // SAFETY: the instruction's code owns the gate.
    unsafe { &*ip.read::<*const Gate>(STATE) }
}

fn op_gate(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let gate = gate_of(ip);
    if gate.is_open() {
        return go(op_enter, vm, ip, fp, Extra::NOTHING, Extra::NOTHING);
    }
    let left = gate.countdown.get() - 1;
    if left == 0 {
        return slowly(op_consult, vm, ip, fp);
    }
    gate.countdown.set(left);
    next(vm, ip.after(WORDS), fp)
}

/// Gives `UNBOUND` if too little of the native stack is left to spend any on speed.
#[inline(never)]
fn run_unit(vm: &Vm, gate: &Gate, fp: Fp) -> Word {
    if !vm.thread.has_stack_to_spare() {
        return Word::UNBOUND;
    }
    // SAFETY: the word is only compared until the frame publishes again.
    fp.header().ip.set(Ip(unsafe { NonNull::new_unchecked(IS_ROOT as *mut _) }));
    // SAFETY: the frame is at the gate, which is what its unit was compiled for.
    unsafe { gate.target.get()(fp.address()) }
}

#[inline(never)]
fn op_enter(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let ((then, caller), returns) = (exit_of(fp), !fp.code().flags.intersects(CodeFlags::RESUMABLE));
    match run_unit(vm, gate_of(ip), fp) {
        Word(0) => {
            // SAFETY: a unit that gives zero to a gate has said where to go on.
            let Resume(ip, fp) = unsafe { vm.tier.resume.get().unwrap_unchecked() };
            next(vm, ip, fp)
        }
        Word::UNBOUND => next(vm, ip.after(WORDS), fp),
        HANDED_BACK => {
            vm.tier.is_sampling.set(false);
            next(vm, fp.header().ip.get(), fp)
        }
        result if returns => go(then, vm, ip, caller, Extra::of(result), Extra::NOTHING),
        item => go(op_yield_value, vm, fp.header().ip.get(), fp, Extra::of(item), Extra::NOTHING),
    }
}

shims! {
    op_warm_up = warm_up;
    op_consult = consult;
}

#[inline(never)]
fn warm_up(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let kind = [GateKind::Call, GateKind::Loop, GateKind::Resume][usize::from(ip.aux())];
    ip.write(STATE, ptr::from_ref(vm.profile_of(fp.code()).gate(kind, ip.read::<u64>(START) as u32)));
    ip.rewrite(op_gate);
    Resume(ip, fp)
}

#[inline(never)]
fn consult(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let (gate, code) = (gate_of(ip), fp.code());
    code.executable.profile().note_scopes(vm, fp.function());
    gate.countdown.set(u32::MAX);
    let is_sampled = vm.tier.compiler.get().is_some_and(|compiler| compiler.at_gate(vm, &Crossing { gate, fp }));
    if gate.countdown.get() != u32::MAX {
        gate.total.update(|total| total.saturating_add(gate.countdown.get()));
    }
    if is_sampled {
        vm.tier.is_sampling.set(true);
        return Resume(code.executable.ensure_probed(code).start_of(gate.start), fp);
    }
    if gate.is_open() {
        return Resume(ip, fp);
    }
    // Nothing will open such a gate meanwhile, and counting in the instruction spares a cache line.
    if gate.countdown.get() >= LONG_WAIT && (gate.samples.get() == 0 || gate.is_declined.get()) {
        ip.write(STATE, u64::from(gate.countdown.replace(1)));
        ip.rewrite(op_cold_gate);
    }
    Resume(ip.after(WORDS), fp)
}
