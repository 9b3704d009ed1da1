//! Lowering: from CPython's stack bytecode to register code, once for each code object that runs.
//!
//! It checks stack depths and operands as it goes, so bytecode from anywhere either runs safely or raises.

mod emitter;
mod flow;
mod translate;

use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;

pub(super) use emitter::Entry;
pub(super) use flow::Flow;
pub use flow::Step;
use keelback_bytecode::Opcode;
pub(super) use translate::loop_position;

use super::observe::Probed;
use super::op::Ip;
use super::tier::Profile;
use crate::{Code, CodeFlags, PyResult, Vm};

/// What a call needs to know of a code object, at hand without another load.
#[repr(C)]
pub(crate) struct Executable {
    /// Given at lowering, for the caches of call sites.
    pub(super) id: Cell<u64>,
    entry: Cell<Ip>,
    /// How many positional arguments are exactly its parameters. No number matches before lowering, or when binding
    /// has more to do.
    arity: Cell<u32>,
    /// It is lowered, and its parameters are all that binding has to fill.
    takes_only_named: Cell<bool>,
    locals: Cell<u16>,
    /// The words of the header and the temporaries.
    above_locals: Cell<u16>,
    /// The most registers that a generator must keep while it is suspended.
    pub(super) saved_registers: Cell<u16>,
    /// First, since the units that it holds point into the forms.
    pub(super) profile: OnceCell<Box<Profile>>,
    lowered: OnceCell<Box<Lowered>>,
    probed: OnceCell<Box<Probed>>,
    /// Its frames are to run in the probed form.
    pub(super) is_watched: Cell<bool>,
    /// It is watched even when other code is not.
    pub(super) is_chosen: Cell<bool>,
    /// The recorder wants it.
    pub(super) is_recorded: Cell<bool>,
    /// Boxed twice, to take one word.
    pub(super) notes: OnceCell<Box<Box<dyn std::any::Any>>>,
}

impl Default for Executable {
    fn default() -> Self {
        let entry = Cell::new(Ip(NonNull::dangling()));
        Self {
            id: Cell::new(0),
            entry,
            arity: Cell::new(u32::MAX),
            takes_only_named: Cell::new(false),
            locals: Cell::new(0),
            above_locals: Cell::new(0),
            saved_registers: Cell::new(0),
            profile: OnceCell::new(),
            lowered: OnceCell::new(),
            probed: OnceCell::new(),
            is_watched: Cell::new(false),
            is_chosen: Cell::new(false),
            is_recorded: Cell::new(false),
            notes: OnceCell::new(),
        }
    }
}

impl Executable {
    #[inline(always)]
    pub(super) fn takes_exactly(&self, count: usize) -> bool {
        self.arity.get() as usize == count
    }

    #[inline(always)]
    pub(super) fn takes_only_named(&self) -> bool {
        self.takes_only_named.get()
    }

    #[inline(always)]
    pub(super) fn entry(&self) -> Ip {
        self.entry.get()
    }

    #[inline(always)]
    pub(super) fn locals(&self) -> usize {
        self.locals.get().into()
    }

    #[inline(always)]
    pub(super) fn above_locals(&self) -> usize {
        self.above_locals.get().into()
    }

    #[inline(always)]
    pub(super) fn lowered(&self) -> &Lowered {
        self.lowered.get().expect("code that has a frame is lowered")
    }

    #[inline(always)]
    pub(super) fn ensure_lowered(&self, vm: &Vm, code: &Code) -> PyResult<()> {
        if self.lowered.get().is_some() { Ok(()) } else { self.lower(vm, code) }
    }

    #[cold]
    fn lower(&self, vm: &Vm, code: &Code) -> PyResult<()> {
        let lowered = translate::lower(code, vm.tier.warm_up.get()).map_err(|fault| {
            let undecodable = keelback_bytecode::decode(code.bytecode.as_slice()).find_map(Result::err);
            let fault = undecodable.map_or_else(|| fault.into(), |error| error.to_string());
            vm.system_error(format!("cannot run '{}': {fault}", code.qualname))
        })?;
        let lowered = self.lowered.get_or_init(|| Box::new(lowered));
        self.id.set(vm.fresh_id());
        self.entry.set(lowered.at(0));
        self.saved_registers.set(lowered.saved_registers as u16);
        self.locals.set(lowered.locals as u16);
        self.above_locals.set(lowered.above_locals as u16);
        let starred = CodeFlags::VARARGS | CodeFlags::VARKEYWORDS;
        self.takes_only_named.set(code.flags & (CodeFlags::OPTIMIZED | starred) == CodeFlags::OPTIMIZED);
        if self.takes_only_named() && code.keyword_only_count == 0 {
            self.arity.set(code.arg_count);
        }
        self.is_recorded.set(vm.observation.recorder.get().is_some_and(|recorder| (recorder.wants)(vm, code)));
        self.update_watch(vm, code);
        Ok(())
    }

    pub(super) fn probed(&self) -> &Probed {
        self.probed.get().expect("code that has been watched has a probed form")
    }

    pub(super) fn ensure_probed(&self, code: &Code) -> &Probed {
        let lower = || translate::lower_probed(code, self.lowered().warm_up).expect("it has been lowered once");
        self.probed.get_or_init(|| Box::new(lower()))
    }

    pub(super) fn profile(&self) -> &Profile {
        self.profile.get().expect("compiled code has a profile")
    }

    pub(super) fn update_watch(&self, vm: &Vm, code: &Code) {
        let is_wanted = self.is_chosen.get() || self.is_recorded.get() || vm.observation.watches_all.get();
        if let Some(fast) = self.lowered.get().filter(|_| self.is_watched.get() != is_wanted) {
            self.is_watched.set(is_wanted);
            vm.distrust(code);
            self.ensure_probed(code).set_switches(fast, is_wanted);
        }
    }

    /// What the local holds that the next step stores to, for an instruction of unwatched code in the probed form.
    pub(super) fn replaces_after(&self, ip: Ip, fp: super::Fp) -> Option<crate::value::Word> {
        let probed = self.probed.get().filter(|probed| probed.lowered.contains(ip) && !self.is_watched.get())?;
        let (steps, offset) = (self.profile.get()?.steps(), probed.lowered.site(ip).offset);
        let next = steps.get(steps.partition_point(|step| step.offset <= offset))?;
        (next.opcode == Opcode::StoreFast).then(|| fp.locals().get(next.arg as usize))
    }

    /// The form that an instruction belongs to.
    #[inline]
    pub(super) fn form_of(&self, ip: Ip) -> &Lowered {
        self.probed.get().map(|probed| &probed.lowered).filter(|probed| probed.contains(ip)).unwrap_or(self.lowered())
    }

    /// An instruction's offset in the bytecode, in code units.
    pub(super) fn offset(&self, ip: Ip) -> u32 {
        self.form_of(ip).site(ip).offset
    }

    /// `offset`, for a pointer that may be stale.
    pub(super) fn known_offset(&self, ip: Ip) -> Option<u32> {
        self.form_of(ip).contains(ip).then(|| self.offset(ip))
    }
}

/// An instruction of the bytecode, as the probed form has it.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub opcode: Opcode,
    pub offset: u32,
    pub depth: usize,
    pub position: u32,
    pub is_probed: bool,
    /// The position of the gate or the suspension that the fast form has for it.
    pub landmark: Option<u32>,
    /// The position of the instruction that does its work.
    pub operation: u32,
    /// Where the fast form has the same point, with every value in its own temporary.
    pub way_back: Option<u32>,
}

/// Why some bytecode cannot run.
type Checked<T> = Result<T, &'static str>;

pub(super) struct Lowered {
    words: Box<[Cell<u64>]>,
    /// In the order of their positions.
    sites: Box<[Site]>,
    /// The indices of those that were last searched for. A function mostly raises at the same places.
    recent_sites: Cell<[u16; 4]>,
    /// In the order of their offsets.
    handlers: Box<[ExceptionHandler]>,
    locals: usize,
    above_locals: usize,
    saved_registers: usize,
    /// What its gates count down from. With zero it has none.
    pub warm_up: u32,
}

/// Where an instruction came from, and which temporaries are live if it raises.
#[derive(Clone, Copy)]
pub(super) struct Site {
    position: u32,
    /// In code units.
    pub offset: u32,
    /// A bit for each of the first temporaries. Those from there up to `depth` are all live.
    live: u32,
    depth: u32,
}

impl Site {
    const MASKED: usize = u32::BITS as usize;

    /// No temporary from here on is live.
    pub fn extent(&self) -> usize {
        (u32::BITS - self.live.leading_zeros()).max(self.depth) as usize
    }

    pub fn is_live(&self, temp: usize) -> bool {
        if temp < Self::MASKED { self.live >> temp & 1 == 1 } else { temp < self.depth as usize }
    }
}

pub(super) struct ExceptionHandler {
    covers: std::ops::Range<u32>,
    /// A position here, and an offset in the bytecode.
    pub target: u32,
    pub target_offset: u32,
    pub depth: usize,
    pub push_lasti: bool,
}

impl Lowered {
    pub fn contains(&self, ip: Ip) -> bool {
        self.words.as_ptr_range().contains(&ip.0.as_ptr().cast_const().cast())
    }

    pub fn at(&self, position: u32) -> Ip {
        Ip(NonNull::from(&self.words[position as usize..]).cast())
    }

    pub fn site(&self, ip: Ip) -> Site {
        let position = (ip.0.as_ptr() as usize - self.words.as_ptr() as usize) / 8;
        let recent @ [first, second, third, _] = self.recent_sites.get();
        let mut known = recent.into_iter().filter_map(|index| self.sites.get(usize::from(index)));
        known.find(|site| site.position as usize == position).copied().unwrap_or_else(|| {
            let index = self.sites.partition_point(|site| site.position as usize <= position).saturating_sub(1);
            self.recent_sites.set([index as u16, first, second, third]);
            self.sites[index]
        })
    }

    /// The last instruction that can raise, of those from a position on that come from one offset.
    fn last_of(&self, position: u32, offset: u32) -> u32 {
        let sites = &self.sites[self.sites.partition_point(|site| site.position < position)..];
        sites.iter().take_while(|site| site.offset == offset).last().map_or(position, |site| site.position)
    }

    pub fn handler(&self, offset: u32) -> Option<&ExceptionHandler> {
        let is_before = |handler: &ExceptionHandler| handler.covers.end <= offset;
        // Each step of a binary search waits for the one before, where those of a short scan are predicted.
        let handler = match &*self.handlers {
            few if few.len() <= 16 => few.iter().find(|handler| !is_before(handler)),
            many => many.get(many.partition_point(is_before)),
        }?;
        handler.covers.contains(&offset).then_some(handler)
    }
}
