//! Code generation: one walk over the tree, which emits plain instructions and leaves improving them to the flow graph.
//!
//! Each file handles one family of constructs. The instructions and their positions are those of CPython 3.14.

mod annotations;
mod assignments;
mod calls;
mod classes;
mod comprehensions;
mod conditions;
mod displays;
mod docstrings;
mod exceptions;
mod expressions;
mod functions;
mod generators;
mod generics;
mod lints;
mod loops;
mod names;
mod patterns;
mod statements;
mod strings;
mod unit;
mod unwind;

use std::collections::HashMap;

use keelback_bytecode::{CodeData, CodeFlags, Opcode};
use keelback_syntax::ast::{Mod, Stmt};
use keelback_syntax::{ErrorKind, Span, SyntaxError, Warning};

use self::unit::{Emitter, Heading, REACHED_ANNOTATIONS, Unit, UnitKind, line_start};
use crate::Result;
use crate::instruction::{Item, Label, NOWHERE};
use crate::scopes::{self, Key, Resolution, Scope, SymbolTable};

const MODULE_NAME: &str = "<module>";

/// What applies to a whole compilation.
#[derive(Clone, Copy)]
pub struct Settings {
    pub futures: CodeFlags,
    pub keep_asserts: bool,
    pub python2_classes: bool,
}

struct Generator<'a> {
    table: &'a SymbolTable,
    settings: Settings,
    /// Whether expression statements outside functions and classes print their values.
    is_interactive: bool,
    warnings: &'a mut Vec<Warning>,
    unit: Unit<'a>,
    /// The code objects around `unit`, starting with the module.
    outer: Vec<Unit<'a>>,
}

pub fn generate(tree: &Mod, table: &SymbolTable, settings: Settings, warnings: &mut Vec<Warning>) -> Result<CodeData> {
    let unit = Unit::new(&Heading::new(UnitKind::Module, MODULE_NAME, table.top(), 1), MODULE_NAME.to_owned());
    let is_interactive = matches!(tree, Mod::Interactive { .. });
    let mut generator = Generator { table, settings, is_interactive, warnings, unit, outer: Vec::new() };
    match tree {
        Mod::Module { body, .. } | Mod::Interactive { body } => generator.module(body)?,
        Mod::Expression { body } => generator.expression(body)?,
        Mod::FunctionType { .. } => return Err(malformed("a function type cannot be compiled")),
    }
    generator.unit.finish(MODULE_NAME, settings.futures)
}

/// An error for a tree that no source could give.
fn malformed(message: impl Into<String>) -> SyntaxError {
    SyntaxError::of_kind(ErrorKind::System, message, None)
}

/// The earliest of `names` that comes again, and the index at which it first does. Absent names never clash.
fn find_repeat<'n>(names: impl ExactSizeIterator<Item = Option<&'n str>>) -> Option<(&'n str, usize)> {
    if names.len() < 2 {
        return None;
    }
    let mut firsts = HashMap::with_capacity_and_hasher(names.len(), foldhash::fast::RandomState::default());
    let repeats = names.enumerate().filter_map(|(index, name)| {
        let first = *firsts.entry(name?).or_insert(index);
        (first < index).then_some((first, index, name?))
    });
    repeats.min().map(|(_, index, name)| (name, index))
}

impl<'a> Generator<'a> {
    fn at(&mut self, span: Span) -> Emitter<'_, 'a> {
        self.unit.at(span)
    }

    /// Emits instructions that no source stands behind.
    fn implicit(&mut self) -> Emitter<'_, 'a> {
        self.unit.at(NOWHERE)
    }

    fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| self.unit.new_label())
    }

    fn place(&mut self, label: Label) {
        self.unit.items.push(Item::Label(label));
    }

    fn scope(&self, key: Key) -> Result<&'a Scope> {
        self.table.find(key).ok_or_else(|| malformed("unknown symbol table entry"))
    }

    fn module_unit(&self) -> &Unit<'a> {
        self.outer.first().unwrap_or(&self.unit)
    }

    fn has_future_annotations(&self) -> bool {
        self.settings.futures.contains(CodeFlags::FUTURE_ANNOTATIONS)
    }

    /// Compiles a code object inside the current one. It returns the value that `body` leaves on the stack.
    fn nested(
        &mut self,
        heading: Heading<'a, '_>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Box<CodeData>> {
        self.enter(&heading);
        body(self)?;
        self.leave(heading.name)
    }

    fn enter(&mut self, heading: &Heading<'a, '_>) {
        let mut unit = Unit::new(heading, self.qualify(heading));
        unit.class_name = self.unit.class_name;
        self.outer.push(std::mem::replace(&mut self.unit, unit));
    }

    fn leave(&mut self, name: &str) -> Result<Box<CodeData>> {
        let parent = self.outer.pop().expect("a unit was entered");
        std::mem::replace(&mut self.unit, parent).finish(name, self.settings.futures).map(Box::new)
    }

    /// The qualified name of a code object that is about to be entered.
    fn qualify(&self, &Heading { kind, name, .. }: &Heading) -> String {
        let parent = match self.outer.last() {
            Some(grandparent) if self.unit.kind == UnitKind::Annotations => grandparent,
            _ => &self.unit,
        };
        let is_declared_global = matches!(kind, UnitKind::Function | UnitKind::AsyncFunction | UnitKind::Class)
            && parent.symbol(&scopes::mangle(parent.class_name, &name.into())).resolution
                == Some(Resolution::GlobalExplicit);
        match parent.kind {
            _ if is_declared_global => name.to_owned(),
            UnitKind::Module => name.to_owned(),
            UnitKind::Function | UnitKind::AsyncFunction | UnitKind::Lambda => {
                [&parent.qualname, ".<locals>.", name].concat()
            }
            _ => [&parent.qualname, ".", name].concat(),
        }
    }

    fn module(&mut self, body: &'a [Stmt]) -> Result<()> {
        let span = body.first().map_or(line_start(1), |first| first.span);
        let start = self.unit.items.len();
        if self.unit.scope.has_conditional_annotations {
            self.at(span).op(Opcode::BuildSet).name(Opcode::StoreName, &REACHED_ANNOTATIONS.into());
        }
        self.namespace_body(span, body)?;
        // A module that is still being imported must already have its `__annotate__`, so that code moves to the top.
        let end = self.unit.items.len();
        self.define_annotate(span, "__annotate__")?;
        let definition_len = self.unit.items.len() - end;
        self.unit.items[start..].rotate_right(definition_len);
        self.implicit().none();
        Ok(())
    }

    /// The statements of a module or a class, whose docstring and annotations go in its namespace.
    fn namespace_body(&mut self, span: Span, mut body: &'a [Stmt]) -> Result<()> {
        if self.has_future_annotations() && self.unit.scope.annotations_used {
            self.at(span).op(Opcode::SetupAnnotations);
        }
        if !(self.is_interactive && self.outer.is_empty())
            && let Some((docstring, span)) = self.take_docstring(&mut body)
        {
            self.at(span).constant(docstring).at(NOWHERE).store(&"__doc__".into());
        }
        self.statements(body)
    }
}
