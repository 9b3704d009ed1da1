//! The contents of a code object.

use bitflags::bitflags;

use crate::Constant;
use crate::locations::{self, Encoder, Position};

/// Everything in a code object but its file name, which all the code of one compilation shares.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CodeData {
    pub name: String,
    pub qualname: String,
    pub first_line: i32,
    pub flags: CodeFlags,
    /// Positional parameters, the positional-only ones included.
    pub arg_count: u32,
    pub positional_only_count: u32,
    pub keyword_only_count: u32,
    pub stack_size: u32,
    pub code: Vec<u8>,
    pub constants: Vec<Constant>,
    pub names: Vec<String>,
    /// Locals (parameters first), then the cells that are not also locals, then free variables.
    pub locals_plus_names: Vec<String>,
    pub locals_plus_kinds: Vec<LocalKind>,
    pub line_table: Vec<u8>,
    pub exception_table: Vec<u8>,
}

impl CodeData {
    /// Leaves only first lines in the positions of this code, and of the code inside it.
    pub fn remove_columns(&mut self) {
        let mut table = Encoder::new(self.first_line);
        for (units, Position { line, .. }) in locations::decode(&self.line_table, self.first_line) {
            table.push(Position { line, end_line: line, ..Position::default() }, units.end - units.start);
        }
        self.line_table = table.finish();
        for constant in &mut self.constants {
            if let Constant::Code(inner) = constant {
                inner.remove_columns();
            }
        }
    }

    /// The variables of one kind: `LOCAL` gives `co_varnames`, `CELL` `co_cellvars` and `FREE` `co_freevars`.
    pub fn variables(&self, kind: LocalKind) -> impl Iterator<Item = &str> {
        let slots = self.locals_plus_names.iter().zip(&self.locals_plus_kinds);
        slots.filter(move |(_, kinds)| kinds.intersects(kind)).map(|(name, _)| name.as_str())
    }
}

bitflags! {
    /// `co_flags`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct CodeFlags: u32 {
        const OPTIMIZED = 0x1;
        const NEWLOCALS = 0x2;
        const VARARGS = 0x4;
        const VARKEYWORDS = 0x8;
        const NESTED = 0x10;
        const GENERATOR = 0x20;
        const COROUTINE = 0x80;
        const ITERABLE_COROUTINE = 0x100;
        const ASYNC_GENERATOR = 0x200;
        const FUTURE_DIVISION = 0x2_0000;
        const FUTURE_ABSOLUTE_IMPORT = 0x4_0000;
        const FUTURE_WITH_STATEMENT = 0x8_0000;
        const FUTURE_PRINT_FUNCTION = 0x10_0000;
        const FUTURE_UNICODE_LITERALS = 0x20_0000;
        const FUTURE_BARRY_AS_BDFL = 0x40_0000;
        const FUTURE_GENERATOR_STOP = 0x80_0000;
        const FUTURE_ANNOTATIONS = 0x100_0000;
        const NO_MONITORING_EVENTS = 0x200_0000;
        /// The first constant is the docstring.
        const HAS_DOCSTRING = 0x400_0000;
        /// The function is defined directly in a class body.
        const METHOD = 0x800_0000;
    }
}

impl CodeFlags {
    /// The `__future__` features, which code hands on to what it compiles.
    pub const FUTURES: Self = Self::from_bits_retain(0x1fe_0000);
    /// Calling code with any of these makes an object to resume, and runs none of the body.
    pub const RESUMABLE: Self = Self::GENERATOR.union(Self::COROUTINE).union(Self::ASYNC_GENERATOR);
}

bitflags! {
    /// What a variable slot is used for: CPython's `CO_FAST_*`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct LocalKind: u8 {
        const ARG_POSITIONAL = 0x02;
        const ARG_KEYWORD = 0x04;
        /// `*args` or `**kwargs`.
        const ARG_VARIADIC = 0x08;
        /// A variable of a comprehension inlined into a module or class body, which `locals()` leaves out.
        const HIDDEN = 0x10;
        const LOCAL = 0x20;
        const CELL = 0x40;
        const FREE = 0x80;
    }
}
