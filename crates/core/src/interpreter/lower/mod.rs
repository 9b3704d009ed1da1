//! Lowering: from CPython's stack bytecode to register code, once for each code object that runs.
//!
//! It checks stack depths and operands as it goes, so bytecode from anywhere either runs safely or raises.

mod emitter;
mod flow;
mod translate;

use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;

use super::op::Ip;
use crate::{Code, CodeFlags, PyResult, Vm};

/// What a call needs to know of a code object, at hand without another load.
#[repr(C)]
pub(crate) struct Executable {
    entry: Cell<Ip>,
    /// How many positional arguments are exactly its parameters. No number matches before lowering, or when binding
    /// has more to do.
    arity: Cell<u32>,
    locals: Cell<u16>,
    /// The words of the header and the temporaries.
    above_locals: Cell<u16>,
    lowered: OnceCell<Box<Lowered>>,
}

impl Default for Executable {
    fn default() -> Self {
        let entry = Cell::new(Ip(NonNull::dangling()));
        Self {
            entry,
            arity: Cell::new(u32::MAX),
            locals: Cell::new(0),
            above_locals: Cell::new(0),
            lowered: OnceCell::new(),
        }
    }
}

impl Executable {
    #[inline(always)]
    pub(super) fn takes_exactly(&self, count: usize) -> bool {
        self.arity.get() as usize == count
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
        let lowered = translate::lower(code)
            .map_err(|fault| vm.system_error(format!("cannot run '{}': {fault}", code.qualname)))?;
        let lowered = self.lowered.get_or_init(|| Box::new(lowered));
        self.entry.set(lowered.at(0));
        self.locals.set(lowered.locals as u16);
        self.above_locals.set(lowered.above_locals as u16);
        if code.flags.contains(CodeFlags::OPTIMIZED) && code.parameter_count() == code.arg_count as usize {
            self.arity.set(code.arg_count);
        }
        Ok(())
    }
}

/// Why some bytecode cannot run.
type Checked<T> = Result<T, &'static str>;

pub(super) struct Lowered {
    words: Box<[Cell<u64>]>,
    /// In the order of their positions.
    sites: Box<[Site]>,
    /// In the order of their offsets.
    handlers: Box<[ExceptionHandler]>,
    locals: usize,
    above_locals: usize,
    /// The most registers that a generator must keep while it is suspended.
    pub saved_registers: usize,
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
    pub target: u32,
    pub depth: usize,
    pub push_lasti: bool,
}

impl Lowered {
    pub fn at(&self, position: u32) -> Ip {
        Ip(NonNull::from(&self.words[position as usize..]).cast())
    }

    pub fn site(&self, ip: Ip) -> Site {
        let position = (ip.0.as_ptr() as usize - self.words.as_ptr() as usize) / 8;
        self.sites[self.sites.partition_point(|site| site.position as usize <= position).saturating_sub(1)]
    }

    pub fn handler(&self, offset: u32) -> Option<&ExceptionHandler> {
        let handler = self.handlers.get(self.handlers.partition_point(|handler| handler.covers.end <= offset))?;
        handler.covers.contains(&offset).then_some(handler)
    }
}
