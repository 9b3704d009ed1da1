//! Writes register code, while keeping a picture of CPython's stack.
//!
//! Loading a local or a constant emits nothing: the stack just remembers where the value is, and the instruction that
//! uses it borrows it from there. A value is copied into its temporary only when something needs it there: a call, a jump,
//! an exception handler, or a store to the local.

use std::cell::Cell;

use super::super::dispatch::Handler;
use super::super::handlers::moves;
use super::super::op::{OP_WORDS, Op, Reg, mode};
use super::super::stack::HEADER_WORDS;
use super::Site;
use crate::value::Word;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::interpreter) enum Entry {
    /// Owned. After a `SWAP` it may be in another entry's register for a while.
    Temp(Reg),
    /// A local, or a temporary lower on the stack.
    Borrowed(Reg),
    /// One of the code's constants, or an immediate. CPython's `NULL` is `UNBOUND`.
    Constant(Word),
}

/// An instruction's registers and mode, as they are gathered.
#[derive(Clone, Copy, Default)]
pub(super) struct Operands {
    pub dst: Reg,
    pub a: Reg,
    pub b: Reg,
    pub mode: u8,
    pub aux: u8,
    pub constant: u64,
}

impl Operands {
    pub fn of(a: Entry) -> Self {
        let mut operands = Self::default();
        operands.a = operands.note(a, mode::A_TEMP, mode::A_CONST);
        operands
    }

    pub fn and(mut self, b: Entry) -> Self {
        self.b = self.note(b, mode::B_TEMP, mode::B_CONST);
        self
    }

    pub fn counting(self, count: usize) -> Self {
        Self { b: Reg(count as i16), ..self }
    }

    pub fn with(self, mode: u8) -> Self {
        Self { mode: self.mode | mode, ..self }
    }

    fn note(&mut self, entry: Entry, if_temp: u8, if_constant: u8) -> Reg {
        let (reg, mode) = match entry {
            Entry::Temp(reg) => (reg, if_temp),
            Entry::Borrowed(reg) => (reg, 0),
            Entry::Constant(word) => {
                self.constant = word.0;
                (Reg(0), if_constant)
            }
        };
        self.mode |= mode;
        reg
    }
}

#[derive(Default)]
pub(super) struct Emitter {
    words: Vec<u64>,
    sites: Vec<Site>,
    /// Words that hold a step's index until its address is known.
    jumps: Vec<usize>,
    pub stack: Vec<Entry>,
    /// No entry below this is anything but a temporary in its own register.
    settled: usize,
    /// The offset of the bytecode being lowered.
    pub offset: u32,
    /// The temporaries that are live if the next instruction raises.
    live: (u32, u32),
    /// A register above every temporary.
    pub scratch: Reg,
}

impl Emitter {
    pub fn new(scratch: Reg, steps: usize) -> Self {
        Self { scratch, words: Vec::with_capacity(4 * steps), sites: Vec::with_capacity(steps), ..Self::default() }
    }

    pub fn position(&self) -> u32 {
        self.words.len() as u32
    }

    /// Starts a block that control reaches with `depth` values in their temporaries.
    pub fn reset(&mut self, depth: usize) {
        self.stack.clear();
        self.stack.extend((0..depth).map(|depth| Entry::Temp(Reg::temp(depth))));
        self.settled = depth;
    }

    /// Takes the stack as it stands to be what the next instruction leaves behind if it raises.
    pub fn note_live(&mut self) {
        let settled = self.settled.min(Site::MASKED);
        let mut live = ((1u64 << settled) - 1) as u32;
        for entry in self.stack.iter().take(Site::MASKED).skip(settled) {
            if let Entry::Temp(reg) = entry {
                live |= 1 << (reg.0 as usize - HEADER_WORDS);
            }
        }
        self.live = (live, if self.stack.len() > Site::MASKED { self.stack.len() as u32 } else { 0 });
    }

    pub fn emit(&mut self, handler: Handler, operands: Operands, words: &[u64]) {
        self.sites.push(Site { position: self.position(), offset: self.offset, live: self.live.0, depth: self.live.1 });
        self.emit_quietly(handler, operands, words);
    }

    /// For an instruction that can neither raise nor release anything.
    pub fn emit_quietly(&mut self, handler: Handler, Operands { dst, a, b, mode, aux, .. }: Operands, words: &[u64]) {
        // SAFETY: an `Op` is two words with no padding.
        self.words.extend(unsafe { std::mem::transmute::<Op, [u64; OP_WORDS]>(Op { handler, dst, a, b, mode, aux }) });
        self.words.extend(words);
    }

    /// Says that one of the last `count` words emitted is the index of a step to jump to.
    pub fn jumps_from(&mut self, word: usize, count: usize) {
        self.jumps.push(self.words.len() - count + word);
    }

    /// `dst = source`, where `to` is `TO_LOCAL`, `DISCARD` or nothing.
    pub fn assign(&mut self, dst: Reg, source: Entry, to: u8) {
        let operands = Operands { dst, ..Operands::of(source) }.with(to);
        let emit = if to == 0 { Self::emit_quietly } else { Self::emit };
        emit(
            self,
            moves::assign(operands.mode),
            operands,
            &[operands.constant][..usize::from(operands.mode & mode::A_CONST != 0)],
        );
    }

    pub fn push(&mut self, entry: Entry) {
        self.stack.push(entry);
        // A site's mask cannot tell which of the deep entries are in their registers, so all must be.
        if self.stack.len() > Site::MASKED {
            self.put_back_swapped();
            self.materialise_top(1);
        }
    }

    /// The register of a value that the instruction being lowered leaves on top.
    pub fn push_temp(&mut self) -> Reg {
        let reg = Reg::temp(self.stack.len());
        self.settled += usize::from(self.settled == self.stack.len());
        self.stack.push(Entry::Temp(reg));
        reg
    }

    pub fn pop(&mut self) -> Entry {
        let entry = self.stack.pop().expect("depths were checked");
        self.settled = self.settled.min(self.stack.len());
        entry
    }

    pub fn drop_top(&mut self, count: usize) {
        self.stack.truncate(self.stack.len() - count);
        self.settled = self.settled.min(self.stack.len());
    }

    /// The entry so many below the top, which is number one.
    pub fn peek(&self, number: usize) -> Entry {
        self.stack[self.stack.len() - number]
    }

    /// Puts a constant so many below the top in a register, for an instruction that takes none there.
    pub fn unconstant(&mut self, number: usize) {
        if matches!(self.peek(number), Entry::Constant(_)) {
            self.put_back_swapped();
            self.materialise(self.stack.len() - number..self.stack.len() - number + 1);
        }
    }

    pub fn materialise_top(&mut self, count: usize) {
        self.materialise(self.stack.len() - count..self.stack.len());
    }

    pub fn materialise_all(&mut self) {
        self.materialise_bottom(self.stack.len());
    }

    pub fn materialise_bottom(&mut self, count: usize) {
        let count = count.min(self.stack.len());
        if (self.settled..count).any(|depth| self.stack[depth] != Entry::Temp(Reg::temp(depth))) {
            self.put_back_swapped();
            self.materialise(self.settled..count);
        }
        self.settled = self.settled.max(count);
    }

    /// Copies entries into their registers, none of which holds a swapped value.
    pub fn materialise(&mut self, mut depths: std::ops::Range<usize>) {
        while let Some(depth) = depths.next() {
            let (dst, entry) = (Reg::temp(depth), self.stack[depth]);
            match (entry, self.stack.get(depth + 1).filter(|_| !depths.is_empty())) {
                (Entry::Temp(_), _) => {}
                (Entry::Borrowed(_), Some(&second @ Entry::Borrowed(_))) => {
                    self.emit_quietly(moves::op_copy_two, Operands { dst, ..Operands::of(entry).and(second) }, &[]);
                    self.stack[depth + 1] = Entry::Temp(Reg::temp(depth + 1));
                }
                _ => self.assign(dst, entry, 0),
            }
            self.stack[depth] = Entry::Temp(dst);
        }
    }

    /// Makes owners of the entries that borrow from a register which is about to change.
    pub fn detach(&mut self, is_changing: impl Fn(Reg) -> bool) {
        for depth in self.settled..self.stack.len() {
            if matches!(self.stack[depth], Entry::Borrowed(reg) if is_changing(reg)) {
                self.put_back_swapped();
                self.materialise(depth..depth + 1);
            }
        }
    }

    pub fn borrows(&self, local: Reg) -> bool {
        self.stack[self.settled..].contains(&Entry::Borrowed(local))
    }

    pub fn swap(&mut self, number: usize) {
        let (lower, top) = (self.stack.len() - number, self.stack.len() - 1);
        self.detach(|reg| reg.0 > 0);
        if top >= Site::MASKED {
            self.materialise_all();
        }
        self.stack.swap(lower, top);
        self.settled = self.settled.min(lower);
        if top >= Site::MASKED {
            self.put_back_swapped();
        }
    }

    /// Moves each temporary to the register of its depth.
    pub fn put_back_swapped(&mut self) {
        loop {
            let misplaced = |depth: &usize| matches!(self.stack[*depth], Entry::Temp(reg) if reg != Reg::temp(*depth));
            let misplaced = (self.settled..self.stack.len()).filter(misplaced);
            let Some(first) = misplaced.clone().next() else { return };
            let is_free = |depth: &usize| !self.stack[self.settled..].contains(&Entry::Temp(Reg::temp(*depth)));
            let (depth, dst) =
                misplaced.clone().find(is_free).map_or((first, self.scratch), |depth| (depth, Reg::temp(depth)));
            self.assign(dst, self.stack[depth], 0);
            self.stack[depth] = Entry::Temp(dst);
        }
    }

    /// The finished code and its sites, given each step's position.
    pub fn finish(self, positions: &[u32]) -> (Box<[Cell<u64>]>, Box<[Site]>) {
        // Copies, since an allocator may keep the spare room of a block that shrinks.
        let words: Box<[_]> = self.words.iter().copied().map(Cell::new).collect();
        for jump in self.jumps {
            words[jump].set(words.as_ptr() as u64 + 8 * u64::from(positions[words[jump].get() as usize]));
        }
        (words, self.sites[..].into())
    }
}
