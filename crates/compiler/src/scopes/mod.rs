//! Which names each scope has, and where each of them lives.
//!
//! `collect` walks the tree and notes what every scope does with each name. `resolve` then decides which names
//! are local, global, free or cells. The result is what Python's `symtable` module shows.

mod collect;
mod resolve;
#[cfg(test)]
mod tests;

use std::ops::Index;
use std::ptr;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use keelback_syntax::ast::{Arguments, Expr, Identifier, Mod, Stmt, TypeParam};
use keelback_syntax::{Span, SyntaxError};

/// What the analysis needs to know besides the tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// Annotations are turned into strings, so their names bind and capture nothing.
    pub future_annotations: bool,
    pub top_level_await: bool,
}

/// Finds the scopes of `module`, which must stay where it is while the table is used.
pub fn analyse(module: &Mod, settings: Settings) -> Result<SymbolTable, SyntaxError> {
    let mut table = collect::collect(module, settings)?;
    resolve::resolve(&mut table)?;
    Ok(table)
}

#[derive(Debug, Default)]
pub struct SymbolTable {
    scopes: Vec<Scope>,
    keys: HashMap<Key, ScopeId>,
}

impl SymbolTable {
    pub fn top(&self) -> &Scope {
        &self[ScopeId::TOP]
    }

    pub fn find(&self, key: Key) -> Option<&Scope> {
        self.keys.get(&key).map(|&id| &self[id])
    }

    fn scope_mut(&mut self, id: ScopeId) -> &mut Scope {
        &mut self.scopes[id.0]
    }
}

impl Index<ScopeId> for SymbolTable {
    type Output = Scope;

    fn index(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(usize);

impl ScopeId {
    const TOP: Self = Self(0);
}

/// Names a scope by the address of the node that opens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(usize, Role);

/// Tells apart the scopes of one node, and of nodes that share an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Role {
    Statement,
    Expression,
    TypeParams,
    Annotations,
    Bound,
    Default,
}

impl Key {
    /// The body of a function or class, or the value of a type alias.
    pub fn statement(node: &Stmt) -> Self {
        Self::of(node, Role::Statement)
    }

    /// A lambda or a comprehension.
    pub fn expression(node: &Expr) -> Self {
        Self::of(node, Role::Expression)
    }

    pub fn type_params(node: &Stmt) -> Self {
        Self::of(node, Role::TypeParams)
    }

    /// The annotations of a function's parameters and result.
    pub fn annotations(node: &Arguments) -> Self {
        Self::of(node, Role::Annotations)
    }

    pub fn bound(node: &TypeParam) -> Self {
        Self::of(node, Role::Bound)
    }

    pub fn default(node: &TypeParam) -> Self {
        Self::of(node, Role::Default)
    }

    fn of<T>(node: &T, role: Role) -> Self {
        Self(ptr::from_ref(node).addr(), role)
    }
}

/// The numbers are those of `_symtable`'s `TYPE_*`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ScopeKind {
    Function = 0,
    Class = 1,
    #[default]
    Module = 2,
    Annotation = 3,
    TypeAlias = 4,
    TypeParameters = 5,
    /// The bound, constraints or default of a type parameter.
    TypeVariable = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComprehensionKind {
    List,
    Set,
    Dict,
    Generator,
}

/// Where a name lives. The numbers are `_symtable`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Local = 1,
    GlobalExplicit = 2,
    GlobalImplicit = 3,
    Free = 4,
    Cell = 5,
}

bitflags::bitflags! {
    /// What a scope does with a name. The bits are `_symtable`'s `DEF_*`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        const GLOBAL = 1;
        const LOCAL = 1 << 1;
        const PARAM = 1 << 2;
        const NONLOCAL = 1 << 3;
        const USE = 1 << 4;
        /// A class has the name, and also passes the enclosing function's variable of that name to its methods.
        const FREE_CLASS = 1 << 6;
        const IMPORT = 1 << 7;
        const ANNOT = 1 << 8;
        /// The target of a comprehension's loop.
        const COMP_ITER = 1 << 9;
        const TYPE_PARAM = 1 << 10;
        /// A cell of an inlined comprehension.
        const COMP_CELL = 1 << 11;
        const BOUND = Self::LOCAL.bits() | Self::PARAM.bits() | Self::IMPORT.bits();
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Symbol {
    pub flags: Flags,
    pub resolution: Option<Resolution>,
}

#[derive(Debug, Default)]
pub struct Scope {
    pub name: Identifier,
    pub kind: ScopeKind,
    pub span: Span,
    /// By mangled name, in order of first appearance.
    pub symbols: IndexMap<Identifier, Symbol, RandomState>,
    /// The parameters, in the order of a frame's locals.
    pub varnames: Vec<Identifier>,
    /// An inlined comprehension is replaced here by its own children.
    pub children: Vec<ScopeId>,
    pub comprehension: Option<ComprehensionKind>,
    /// The scope that evaluates the annotations of this scope's variables.
    pub annotation_block: Option<ScopeId>,
    /// It is somewhere inside a function.
    pub nested: bool,
    pub generator: bool,
    pub coroutine: bool,
    /// A function directly inside a class.
    pub method: bool,
    pub has_docstring: bool,
    pub varargs: bool,
    pub varkeywords: bool,
    pub returns_value: bool,
    /// A class in which something refers to `__class__`.
    pub needs_class_closure: bool,
    /// A class whose namespace an annotation scope reads.
    pub needs_classdict: bool,
    /// A comprehension that runs in its parent's frame.
    pub inlined: bool,
    /// An annotation scope that looks in its class's namespace first.
    pub can_see_class_scope: bool,
    pub annotations_used: bool,
    pub has_conditional_annotations: bool,
    /// Among a generic class's type parameters only their own names are mangled. These are those names.
    mangled_names: Option<HashSet<Identifier>>,
    /// Where each name was declared `global` or `nonlocal`.
    declarations: Vec<(Identifier, Span)>,
}

impl Scope {
    /// Whether it has fast locals.
    pub fn is_function_like(&self) -> bool {
        !matches!(self.kind, ScopeKind::Class | ScopeKind::Module)
    }

    /// What is known of a mangled name. It is empty if the scope does not have the name.
    pub fn symbol(&self, name: &str) -> Symbol {
        self.symbols.get(name).copied().unwrap_or_default()
    }

    pub fn resolution(&self, name: &str) -> Option<Resolution> {
        self.symbol(name).resolution
    }

    /// The name under which this scope knows `name`, inside the class `private`.
    pub fn mangle(&self, private: Option<&str>, name: &Identifier) -> Identifier {
        match &self.mangled_names {
            Some(names) if !names.contains(name) => name.clone(),
            _ => mangle(private, name),
        }
    }
}

/// Turns `__name` into `_Class__name` inside the class `private`.
pub fn mangle(private: Option<&str>, name: &Identifier) -> Identifier {
    private.and_then(|class| keelback_bytecode::mangle(class, name)).map_or_else(|| name.clone(), Identifier::from)
}

/// The cells that a class provides to the scopes inside it.
const CLASS: &str = "__class__";
const CLASSDICT: &str = "__classdict__";
const CONDITIONAL_ANNOTATIONS: &str = "__conditional_annotations__";
