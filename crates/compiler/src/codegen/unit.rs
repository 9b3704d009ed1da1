//! One code object in the making: its instructions, its tables, and where code generation stands in it.

use std::collections::BTreeSet;

use keelback_bytecode::{
    BinaryOp, CodeData, CodeFlags, CompareOp, Constant, Intrinsic1, Intrinsic2, Opcode, ResumePoint,
};
use keelback_syntax::Span;
use keelback_syntax::ast::Identifier;

use super::annotations::Deferred;
use super::unwind::Enclosure;
use crate::Result;
use crate::assemble::Assembly;
use crate::flow::Graph;
use crate::instruction::{Instruction, Item, Label, NOWHERE};
use crate::scopes::{Flags, Resolution, Scope, Symbol};
use crate::tables::{Constants, Names, Signature, Variables};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum UnitKind {
    Module,
    Class,
    Function,
    AsyncFunction,
    Lambda,
    Comprehension,
    /// Code that evaluates annotations, a type alias, or type parameters and their bounds.
    Annotations,
}

/// What is known of a code object before its body is compiled.
pub struct Heading<'a, 'n> {
    pub kind: UnitKind,
    pub name: &'n str,
    pub scope: &'a Scope,
    pub first_line: i32,
    pub signature: Signature,
}

impl<'a, 'n> Heading<'a, 'n> {
    pub fn new(kind: UnitKind, name: &'n str, scope: &'a Scope, first_line: i32) -> Self {
        Self { kind, name, scope, first_line, signature: Signature::default() }
    }
}

pub struct Unit<'a> {
    pub kind: UnitKind,
    pub scope: &'a Scope,
    pub qualname: String,
    pub first_line: i32,
    /// The class whose name mangles private names.
    pub class_name: Option<&'a str>,
    pub items: Vec<Item>,
    label_count: u32,
    pub constants: Constants,
    pub names: Names,
    pub variables: Variables,
    /// The statements around the current one that `break`, `continue` and `return` must leave properly.
    pub enclosures: Vec<Enclosure<'a>>,
    /// How many statements that may be skipped are around the current one.
    pub conditional_depth: u32,
    /// How many inlined comprehensions are around the current expression.
    pub inlined_depth: u32,
    /// The names that mean something else inside those comprehensions, innermost last.
    pub shadows: Vec<(Identifier, Symbol)>,
    /// The hidden locals that those comprehensions can see.
    pub visible_hidden: Vec<Identifier>,
    pub deferred_annotations: Vec<Deferred<'a>>,
    /// For a class, the attributes that its methods assign through `self`.
    pub static_attributes: BTreeSet<&'a str>,
}

/// The names in `scope` that have `resolution` or `flag`, sorted.
fn names_with(scope: &Scope, resolution: Resolution, flag: Flags) -> Names {
    let matches = |symbol: &Symbol| symbol.resolution == Some(resolution) || symbol.flags.contains(flag);
    let mut names: Vec<_> = scope.symbols.iter().filter(|(_, symbol)| matches(symbol)).map(|(name, _)| name).collect();
    names.sort_unstable();
    names.into_iter().cloned().collect()
}

impl<'a> Unit<'a> {
    pub fn new(heading: &Heading<'a, '_>, qualname: String) -> Self {
        let &Heading { kind, scope, first_line, signature, .. } = heading;
        let mut variables = Variables {
            signature,
            parameter_count: scope.varnames.len(),
            locals: scope.varnames.iter().cloned().collect(),
            cells: names_with(scope, Resolution::Cell, Flags::COMP_CELL),
            free: names_with(scope, Resolution::Free, Flags::FREE_CLASS),
            hidden: Names::default(),
        };
        let needed = [scope.needs_class_closure, scope.needs_classdict, scope.has_conditional_annotations];
        for (name, _) in IMPLICIT_CELLS.into_iter().zip(needed).filter(|&(_, is_needed)| is_needed) {
            variables.cells.add(name.into());
        }
        let mut unit = Self {
            kind,
            scope,
            qualname,
            first_line,
            class_name: None,
            items: Vec::with_capacity(64),
            label_count: 0,
            constants: Constants::default(),
            names: Names::default(),
            variables,
            enclosures: Vec::new(),
            conditional_depth: 0,
            inlined_depth: 0,
            shadows: Vec::new(),
            visible_hidden: Vec::new(),
            deferred_annotations: Vec::new(),
            static_attributes: BTreeSet::new(),
        };
        let line = if kind == UnitKind::Module { 0 } else { first_line };
        unit.at(Span { line, ..line_start(first_line) }).with(Opcode::Resume, ResumePoint::Start);
        unit
    }

    /// What `name`, already mangled, means at this point of the code.
    pub fn symbol(&self, name: &str) -> Symbol {
        let shadow = self.shadows.iter().rfind(|(shadowed, _)| **shadowed == *name);
        shadow.map_or_else(|| self.scope.symbol(name), |&(_, symbol)| symbol)
    }

    pub fn mangle(&self, name: &Identifier) -> Identifier {
        self.scope.mangle(self.class_name, name)
    }

    pub fn new_label(&mut self) -> Label {
        self.label_count += 1;
        Label(self.label_count - 1)
    }

    pub fn at(&mut self, span: Span) -> Emitter<'_, 'a> {
        Emitter { unit: self, span }
    }

    fn flags(&self) -> CodeFlags {
        let scope = self.scope;
        let mut flags = CodeFlags::empty();
        if scope.is_function_like() {
            flags = CodeFlags::OPTIMIZED | CodeFlags::NEWLOCALS;
            flags.set(CodeFlags::NESTED, scope.nested);
            flags.set(CodeFlags::GENERATOR, scope.generator && !scope.coroutine);
            flags.set(CodeFlags::ASYNC_GENERATOR, scope.generator && scope.coroutine);
            flags.set(CodeFlags::VARARGS, scope.varargs);
            flags.set(CodeFlags::VARKEYWORDS, scope.varkeywords);
            flags.set(CodeFlags::HAS_DOCSTRING, scope.has_docstring);
            flags.set(CodeFlags::METHOD, scope.method);
        }
        flags.set(CodeFlags::COROUTINE, scope.coroutine && !scope.generator);
        flags
    }

    /// Returns the value that the code has left on the stack, then optimises and assembles it all.
    pub fn finish(mut self, name: &str, futures: CodeFlags) -> Result<CodeData> {
        self.at(NOWHERE).op(Opcode::ReturnValue);
        let flags = self.flags() | futures;
        let mut graph = Graph::new(&self.items, self.label_count);
        let constants = graph.optimise(self.constants, &self.variables);
        let slots = self.variables.lay_out();
        let stack_size = graph.finish(&slots, flags.intersects(CodeFlags::RESUMABLE).then_some(self.first_line))?;
        let assembly = Assembly::new(&graph.blocks);
        let signature = self.variables.signature;
        Ok(CodeData {
            name: name.to_owned(),
            qualname: self.qualname,
            first_line: self.first_line,
            flags,
            arg_count: signature.positional() as u32,
            positional_only_count: signature.positional_only as u32,
            keyword_only_count: signature.keyword_only as u32,
            stack_size,
            code: assembly.code(),
            constants,
            names: self.names.iter().map(|name| name.to_string()).collect(),
            locals_plus_names: slots.names,
            locals_plus_kinds: slots.kinds,
            line_table: assembly.line_table(self.first_line),
            exception_table: assembly.exception_table(),
        })
    }
}

pub const CLASS_CELL: &str = "__class__";
pub const CLASS_DICT_CELL: &str = "__classdict__";
/// The set of the conditional annotations that have been reached.
pub const REACHED_ANNOTATIONS: &str = "__conditional_annotations__";
/// The cells that a class body makes for the code inside it, though no statement binds them.
pub const IMPLICIT_CELLS: [&str; 3] = [CLASS_CELL, CLASS_DICT_CELL, REACHED_ANNOTATIONS];

/// The empty span at the start of a line.
pub fn line_start(line: i32) -> Span {
    Span { line, column: 0, end_line: line, end_column: 0 }
}

/// Appends a chain of instructions that share a position.
pub struct Emitter<'u, 'a> {
    pub unit: &'u mut Unit<'a>,
    pub span: Span,
}

impl Emitter<'_, '_> {
    pub fn with(self, opcode: Opcode, arg: impl Into<u32>) -> Self {
        self.unit.items.push(Item::Instruction(Instruction::new(opcode, arg.into(), self.span)));
        self
    }

    pub fn arg(self, opcode: Opcode, arg: usize) -> Self {
        self.with(opcode, arg as u32)
    }

    pub fn op(self, opcode: Opcode) -> Self {
        self.arg(opcode, 0)
    }

    pub fn jump(self, opcode: Opcode, target: Label) -> Self {
        self.with(opcode, target.0)
    }

    /// Continues the chain at another position.
    pub fn at(self, span: Span) -> Self {
        Self { span, ..self }
    }

    pub fn place(self, label: Label) -> Self {
        self.unit.items.push(Item::Label(label));
        self
    }

    pub fn constant(self, value: impl Into<Constant>) -> Self {
        let index = self.unit.constants.add(value.into());
        self.with(Opcode::LoadConst, index)
    }

    pub fn literal(self, value: &Constant) -> Self {
        let index = self.unit.constants.intern(value);
        self.with(Opcode::LoadConst, index)
    }

    pub fn none(self) -> Self {
        self.constant(Constant::None)
    }

    pub fn number(self, value: usize) -> Self {
        self.constant(Constant::Int(value.into()))
    }

    /// Loads a tuple of strings.
    pub fn strings<'s>(self, items: impl IntoIterator<Item = &'s str>) -> Self {
        self.constant(Constant::Tuple(items.into_iter().map(Constant::from).collect()))
    }

    pub fn pop(self) -> Self {
        self.op(Opcode::PopTop)
    }

    pub fn copy(self, depth: usize) -> Self {
        self.arg(Opcode::Copy, depth)
    }

    pub fn swap(self, depth: usize) -> Self {
        self.arg(Opcode::Swap, depth)
    }

    /// Moves the top of the stack down, so that it is the deepest of the top `count` values.
    pub fn bury(self, count: usize) -> Self {
        (2..=count).rev().fold(self, Self::swap)
    }

    pub fn binary(self, op: BinaryOp) -> Self {
        self.with(Opcode::BinaryOp, op)
    }

    pub fn compare(self, op: CompareOp) -> Self {
        self.with(Opcode::CompareOp, op.pack())
    }

    pub fn intrinsic1(self, function: Intrinsic1) -> Self {
        self.with(Opcode::CallIntrinsic1, function)
    }

    pub fn intrinsic2(self, function: Intrinsic2) -> Self {
        self.with(Opcode::CallIntrinsic2, function)
    }
}
