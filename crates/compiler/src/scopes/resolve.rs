//! Decides where each name lives.
//!
//! Bindings flow down from enclosing functions, and free names flow up until they meet their binding, which
//! becomes a cell.

use std::mem;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use keelback_syntax::ast::Identifier;
use keelback_syntax::{SyntaxError, check_stack};

use super::{
    CLASS, CLASSDICT, CONDITIONAL_ANNOTATIONS, Flags, Resolution, Scope, ScopeId, ScopeKind, Symbol, SymbolTable,
};

type Names = IndexSet<Identifier, RandomState>;

pub(super) fn resolve(table: &mut SymbolTable) -> Result<(), SyntaxError> {
    Resolver { table, enclosing: Vec::new() }.scope(ScopeId::TOP, None).map(drop)
}

struct Resolver<'a> {
    table: &'a mut SymbolTable,
    /// The scopes around the current one, outermost first.
    enclosing: Vec<ScopeId>,
}

impl Resolver<'_> {
    /// Resolves a scope and those inside it, and gives the names that they need from outside.
    ///
    /// `class` is the class whose namespace the scope can see.
    fn scope(&mut self, id: ScopeId, class: Option<ScopeId>) -> Result<Names, SyntaxError> {
        check_stack()?;
        let mut free = Names::default();
        for index in 0..self.table[id].symbols.len() {
            let (name, symbol) = self.table[id].symbols.get_index(index).expect("the index is in range");
            let resolution = self.name(&self.table[id], name, symbol.flags, class)?;
            if resolution == Resolution::Free {
                free.insert(name.clone());
            }
            self.table.scope_mut(id).symbols[index].resolution = Some(resolution);
        }

        let wanted = self.children(id, class)?;
        let wanted = provide(self.table.scope_mut(id), wanted);
        for name in &wanted {
            self.pass_through(id, name);
        }
        free.extend(wanted);
        Ok(free)
    }

    fn name(&self, scope: &Scope, name: &str, flags: Flags, class: Option<ScopeId>) -> Result<Resolution, SyntaxError> {
        if flags.contains(Flags::NONLOCAL) {
            let message = match self.binding(name) {
                _ if flags.contains(Flags::GLOBAL) => format!("name '{name}' is nonlocal and global"),
                _ if scope.kind == ScopeKind::Module => "nonlocal declaration not allowed at module level".into(),
                None => format!("no binding for nonlocal '{name}' found"),
                Some(binding) if binding.contains(Flags::TYPE_PARAM) => {
                    format!("nonlocal binding not allowed for type parameter '{name}'")
                }
                Some(_) => return Ok(Resolution::Free),
            };
            let declared = scope.declarations.iter().find(|(declared, _)| &**declared == name);
            return Err(SyntaxError::new(message, declared.map_or(scope.span, |&(_, span)| span)));
        }
        let in_class = class.map_or(Flags::empty(), |class| self.table[class].symbol(name).flags);
        Ok(if flags.contains(Flags::GLOBAL) {
            Resolution::GlobalExplicit
        } else if flags.intersects(Flags::BOUND) {
            Resolution::Local
        } else if in_class.contains(Flags::GLOBAL) {
            Resolution::GlobalExplicit
        } else if in_class.intersects(Flags::BOUND) && !in_class.contains(Flags::NONLOCAL) {
            // The class hides an enclosing function's variable, so a miss in its namespace goes to the globals.
            Resolution::GlobalImplicit
        } else if self.binding(name).is_some() {
            Resolution::Free
        } else {
            Resolution::GlobalImplicit
        })
    }

    /// How the nearest enclosing scope that offers `name` to inner scopes binds it.
    fn binding(&self, name: &str) -> Option<Flags> {
        for &id in self.enclosing.iter().rev() {
            let scope = &self.table[id];
            match scope.kind {
                ScopeKind::Module => {}
                ScopeKind::Class if matches!(name, CLASS | CLASSDICT | CONDITIONAL_ANNOTATIONS) => {
                    return Some(Flags::LOCAL);
                }
                ScopeKind::Class => {}
                _ => match scope.symbol(name) {
                    Symbol { resolution: Some(Resolution::GlobalExplicit), flags } if flags.contains(Flags::GLOBAL) => {
                        return None;
                    }
                    Symbol { resolution: Some(Resolution::Local), flags } => return Some(flags),
                    _ => {}
                },
            }
        }
        None
    }

    /// Resolves the scopes directly inside `id`, and gives the names that they need.
    fn children(&mut self, id: ScopeId, class: Option<ScopeId>) -> Result<Names, SyntaxError> {
        let class = if self.table[id].kind == ScopeKind::Class { Some(id) } else { class };
        let children = mem::take(&mut self.table.scope_mut(id).children);

        // All are resolved before any is inlined: a comprehension's variables must not be visible to its siblings.
        self.enclosing.push(id);
        let mut needs = Vec::with_capacity(children.len());
        for &child in &children {
            needs.push(self.scope(child, class.filter(|_| self.table[child].can_see_class_scope))?);
        }
        self.enclosing.pop();

        let mut wanted = Names::default();
        let mut remaining = Vec::with_capacity(children.len());
        for (child, mut free) in children.into_iter().zip(needs) {
            let inner = &self.table[child];
            if inner.comprehension.is_some() && !inner.generator && !self.table[id].can_see_class_scope {
                self.inline(id, child, &mut free);
                remaining.extend(&self.table[child].children);
            } else {
                remaining.push(child);
            }
            wanted.extend(free);
        }
        self.table.scope_mut(id).children = remaining;
        Ok(wanted)
    }

    /// Gives a comprehension's names to the scope whose frame it runs in.
    fn inline(&mut self, id: ScopeId, comprehension: ScopeId, free: &mut Names) {
        let in_class = self.table[id].kind == ScopeKind::Class;
        self.table.scope_mut(comprehension).inlined = true;
        for (name, mut symbol) in self.table[comprehension].symbols.clone() {
            if symbol.flags.contains(Flags::PARAM) {
                continue;
            }
            let is_free = |scope: &Scope| scope.resolution(&name) == Some(Resolution::Free);
            let captured = self.table[comprehension].children.iter().any(|&child| is_free(&self.table[child]));
            let is_class_cell = matches!(&*name, CLASS | CLASSDICT | CONDITIONAL_ANNOTATIONS);
            if in_class && is_class_cell && symbol.resolution == Some(Resolution::Free) {
                // A class body cannot see its own cells, though functions in the comprehension can.
                symbol.resolution = Some(Resolution::GlobalImplicit);
                if !captured {
                    free.shift_remove(&name);
                }
                self.table.scope_mut(comprehension).symbols.shift_remove(&name);
            }
            let outer = self.table.scope_mut(id).symbols.entry(name.clone()).or_insert(symbol);
            if symbol.resolution == Some(Resolution::Cell) || symbol.flags.contains(Flags::COMP_CELL) {
                outer.flags |= Flags::COMP_CELL;
            }
            if outer.flags.intersects(Flags::BOUND) && !in_class && !captured {
                free.shift_remove(&name);
            }
        }
    }

    /// Makes a scope carry a variable that only the scopes inside it use.
    fn pass_through(&mut self, id: ScopeId, name: &Identifier) {
        let is_bound = id == ScopeId::TOP || self.binding(name).is_some();
        let scope = self.table.scope_mut(id);
        let class_like = scope.kind == ScopeKind::Class || scope.can_see_class_scope;
        match scope.symbols.get_mut(name) {
            Some(symbol) if class_like => symbol.flags |= Flags::FREE_CLASS,
            None if is_bound => {
                let symbol = Symbol { flags: Flags::empty(), resolution: Some(Resolution::Free) };
                scope.symbols.insert(name.clone(), symbol);
            }
            _ => {}
        }
    }
}

/// Makes cells for the `wanted` names that `scope` binds, and gives back the rest.
fn provide(scope: &mut Scope, mut wanted: Names) -> Names {
    if scope.is_function_like() {
        for (name, symbol) in &mut scope.symbols {
            if symbol.resolution == Some(Resolution::Local)
                && (wanted.swap_remove(name) || symbol.flags.contains(Flags::COMP_CELL))
            {
                symbol.resolution = Some(Resolution::Cell);
            }
        }
    } else if scope.kind == ScopeKind::Class {
        scope.needs_class_closure = wanted.swap_remove(CLASS);
        scope.needs_classdict |= wanted.swap_remove(CLASSDICT);
        scope.has_conditional_annotations |= wanted.swap_remove(CONDITIONAL_ANNOTATIONS);
    }
    wanted
}
