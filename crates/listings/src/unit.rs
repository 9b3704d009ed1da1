//! One code object while it is generated: its instructions, its tables and its variables.

use keelback_compiler::scopes::{self, Flags, Key, Resolution, Scope, ScopeKind};
use keelback_syntax::ast::{Expr, ExprContext, ExprKind, Identifier, Stmt, StmtKind};

use crate::constants::Entry;
use crate::{Program, Version};

/// A construct that the listing does not cover.
pub struct Outside {
    pub what: &'static str,
    pub line: i32,
}

pub type Result<T = ()> = std::result::Result<T, Outside>;

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Statements(&'a [Stmt]),
    /// A lambda or a generator expression.
    Expression(&'a Expr),
}

/// The source of a code object.
#[derive(Clone)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub qualname: String,
    pub first_line: i32,
    pub body: Body<'a>,
    pub scope: &'a Scope,
    /// The innermost class, which mangles private names.
    pub class_name: Option<&'a str>,
}

impl<'a> Definition<'a> {
    pub fn module(body: &'a [Stmt], scope: &'a Scope) -> Self {
        let first_line = body.first().map_or(1, |first| first.span.line);
        Self {
            name: "<module>",
            qualname: String::new(),
            first_line,
            body: Body::Statements(body),
            scope,
            class_name: None,
        }
    }

    /// The function or class that `node` defines inside this one, if it does.
    pub fn statement(&self, program: &'a Program<'_>, node: &'a Stmt) -> Option<Self> {
        let (StmtKind::FunctionDef { name, body, decorator_list, .. }
        | StmtKind::AsyncFunctionDef { name, body, decorator_list, .. }
        | StmtKind::ClassDef { name, body, decorator_list, .. }) = &node.kind
        else {
            return None;
        };
        let first_line = decorator_list.first().map_or(node.span, |first| first.span).line;
        Some(self.child(name, first_line, Body::Statements(body), program.table.find(Key::statement(node))?))
    }

    /// The lambda or generator expression that `node` is, if it is one.
    pub fn expression(&self, program: &'a Program<'_>, node: &'a Expr) -> Option<Self> {
        let name = match node.kind {
            ExprKind::Lambda { .. } => "<lambda>",
            ExprKind::GeneratorExp { .. } => "<genexpr>",
            _ => return None,
        };
        Some(self.child(name, node.span.line, Body::Expression(node), program.table.find(Key::expression(node))?))
    }

    fn child(&self, name: &'a str, first_line: i32, body: Body<'a>, scope: &'a Scope) -> Self {
        let is_global = self.scope.resolution(&self.mangle(&name.into())) == Some(Resolution::GlobalExplicit);
        let qualname = match self.scope.kind {
            ScopeKind::Class if !is_global => format!("{}.{name}", self.qualname),
            ScopeKind::Function if !is_global => format!("{}.<locals>.{name}", self.qualname),
            _ => name.into(),
        };
        let class_name = if scope.kind == ScopeKind::Class { Some(name) } else { self.class_name };
        Self { name, qualname, first_line, body, scope, class_name }
    }

    pub fn mangle(&self, name: &Identifier) -> Identifier {
        scopes::mangle(self.class_name, name)
    }
}

#[derive(Clone)]
pub struct Instruction {
    pub name: String,
    pub argument: Option<usize>,
    /// What the argument stands for.
    pub note: String,
    pub line: i32,
}

pub struct Unit<'a> {
    pub program: &'a Program<'a>,
    pub definition: Definition<'a>,
    pub instructions: Vec<Instruction>,
    pub constants: Vec<Entry>,
    pub children: Vec<Definition<'a>>,
    pub line: i32,
    names: Vec<Identifier>,
    locals: Vec<Identifier>,
    /// Its own cells, and then its free variables.
    cells: Vec<Identifier>,
}

impl<'a> Unit<'a> {
    pub fn generate(program: &'a Program<'a>, definition: &Definition<'a>) -> Result<Self> {
        let scope = definition.scope;
        let mut cells = program.variables(scope, |symbol| symbol.resolution == Some(Resolution::Cell));
        cells.extend((scope.needs_class_closure && program.version == Version::Python39).then(|| "__class__".into()));
        cells.extend(program.free_variables(scope));
        let mut unit = Self {
            program,
            definition: definition.clone(),
            instructions: Vec::new(),
            constants: Vec::new(),
            children: Vec::new(),
            line: definition.first_line,
            names: Vec::new(),
            locals: scope.varnames.clone(),
            cells,
        };
        unit.body()?;
        unit.improve();
        Ok(unit)
    }

    pub fn is_27(&self) -> bool {
        self.program.version == Version::Python27
    }

    pub fn has_future(&self, feature: &str) -> bool {
        self.program.futures.contains(&feature)
    }

    pub fn outside<T>(&self, what: &'static str) -> Result<T> {
        Err(Outside { what, line: self.line })
    }

    /// Fails for 2.7, which lacks `what`.
    pub fn needs_39(&self, what: &'static str) -> Result {
        if self.is_27() { self.outside(what) } else { Ok(()) }
    }

    pub fn op(&mut self, name: &str) {
        self.instructions.push(Instruction { name: name.into(), argument: None, note: String::new(), line: self.line });
    }

    pub fn arg(&mut self, name: &str, argument: usize) {
        self.noted(name, argument, "");
    }

    pub fn noted(&mut self, name: &str, argument: usize, note: &str) {
        self.instructions.push(Instruction {
            name: name.into(),
            argument: Some(argument),
            note: note.into(),
            line: self.line,
        });
    }

    /// An instruction whose argument is in the table of names.
    pub fn named(&mut self, instruction: &str, name: &str) {
        let name = self.definition.mangle(&name.into());
        let index = index_of(&mut self.names, &name);
        self.noted(instruction, index, &name);
    }

    pub fn cell(&mut self, instruction: &str, name: &Identifier) {
        let index = index_of(&mut self.cells, name);
        self.noted(instruction, index, name);
    }

    pub fn variable(&mut self, name: &str, ctx: ExprContext) {
        let (scope, mangled) = (self.definition.scope, self.definition.mangle(&name.into()));
        let verb = verb(ctx);
        match scope.resolution(&mangled) {
            Some(Resolution::Free | Resolution::Cell) if self.cells.contains(&mangled) => {
                let in_class = scope.kind == ScopeKind::Class && ctx == ExprContext::Load && !self.is_27();
                self.cell(&if in_class { "LOAD_CLASSDEREF".into() } else { format!("{verb}_DEREF") }, &mangled);
            }
            Some(Resolution::Local) if scope.is_function_like() => {
                let index = index_of(&mut self.locals, &mangled);
                self.noted(&format!("{verb}_FAST"), index, &mangled);
            }
            found if scope.is_function_like() || found == Some(Resolution::GlobalExplicit) => {
                self.named(&format!("{verb}_GLOBAL"), name);
            }
            _ => self.named(&format!("{verb}_NAME"), name),
        }
    }
}

pub fn verb(ctx: ExprContext) -> &'static str {
    match ctx {
        ExprContext::Load => "LOAD",
        ExprContext::Store => "STORE",
        ExprContext::Del => "DELETE",
    }
}

/// Adds `item` to the table if it is not there.
pub fn index_of<T: PartialEq + Clone>(table: &mut Vec<T>, item: &T) -> usize {
    table.iter().position(|known| known == item).unwrap_or_else(|| {
        table.push(item.clone());
        table.len() - 1
    })
}

impl Program<'_> {
    /// The chosen names of a scope, sorted, without the hidden cells that this version does not have.
    fn variables(&self, scope: &Scope, chosen: impl Fn(&scopes::Symbol) -> bool) -> Vec<Identifier> {
        let exists = |name: &str| match name {
            "__class__" => self.version == Version::Python39,
            _ => !matches!(name, "__classdict__" | "__conditional_annotations__"),
        };
        let symbols = scope.symbols.iter().filter(|(name, symbol)| exists(name) && chosen(symbol));
        let mut names: Vec<_> = symbols.map(|(name, _)| name.clone()).collect();
        names.sort();
        names
    }

    pub fn free_variables(&self, scope: &Scope) -> Vec<Identifier> {
        self.variables(scope, |symbol| {
            symbol.resolution == Some(Resolution::Free) || symbol.flags.contains(Flags::FREE_CLASS)
        })
    }
}
