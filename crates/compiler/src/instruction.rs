//! Instructions as the compiler works on them, before jumps have offsets.

use keelback_bytecode::Opcode;
use keelback_syntax::Span;

/// The position of an instruction that no source stands behind. It usually inherits that of its predecessor.
pub const NOWHERE: Span = Span { line: -1, column: -1, end_line: -1, end_column: -1 };

/// The position of an instruction that is reported as part of whichever one ends up after it.
pub const AS_NEXT: Span = Span { line: -2, column: -2, end_line: -2, end_column: -2 };

/// Displays and calls with more items than this collect them one by one, so that no frame needs a huge stack.
pub const STACK_BUDGET: usize = 30;

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// For an instruction with a target: a [`Label`] during code generation, and a block's index in the flow graph.
    pub arg: u32,
    pub span: Span,
    /// The block that runs if this instruction raises.
    pub handler: Option<u32>,
}

impl Instruction {
    pub fn new(opcode: Opcode, arg: u32, span: Span) -> Self {
        Self { opcode, arg, span, handler: None }
    }

    /// Where a jump goes, or the handler that a `SETUP_*` installs.
    pub fn target(&self) -> Option<usize> {
        (self.opcode.has_jump() || self.opcode.has_exc()).then_some(self.arg as usize)
    }

    pub fn jump_target(&self) -> Option<usize> {
        self.opcode.has_jump().then_some(self.arg as usize)
    }

    pub fn ends_block(&self) -> bool {
        self.opcode.has_jump() || self.opcode.is_scope_exit()
    }

    pub fn line(&self) -> Option<i32> {
        (self.span.line >= 0).then_some(self.span.line)
    }

    pub fn is(&self, opcode: Opcode, arg: u32) -> bool {
        self.opcode == opcode && self.arg == arg
    }

    pub fn is_nop(&self) -> bool {
        self.opcode == Opcode::Nop
    }

    pub fn set(&mut self, opcode: Opcode, arg: u32) {
        (self.opcode, self.arg) = (opcode, arg);
    }

    /// Leaves a `NOP`, which survives only if nothing else would show a debugger that its line ran.
    pub fn erase(&mut self) {
        self.set(Opcode::Nop, 0);
    }
}

/// A place in the code. Labels are numbered from zero in each code object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub u32);

/// What code generation produces: instructions, with labels between them.
#[derive(Clone, Copy, Debug)]
pub enum Item {
    Instruction(Instruction),
    Label(Label),
}
