//! Walks the tree, opens its scopes, and notes what each does with every name.

use std::mem;

use keelback_syntax::ast::{
    Alias, Arguments, Comprehension, ExceptHandler, Expr, ExprContext, ExprKind, Identifier, Keyword, Mod, Pattern,
    PatternKind, Stmt, StmtKind, TypeParam, TypeParamKind, docstring,
};
use keelback_syntax::visit::{Visit, Visitor};
use keelback_syntax::{Span, SyntaxError};

use super::{
    CLASS, CLASSDICT, CONDITIONAL_ANNOTATIONS, ComprehensionKind, Flags, Key, Scope, ScopeId, ScopeKind, Settings,
    SymbolTable,
};

type Result<T = ()> = std::result::Result<T, SyntaxError>;

pub(super) fn collect(module: &Mod, settings: Settings) -> Result<SymbolTable> {
    let mut top = Scope { name: "top".into(), ..Scope::default() };
    if let Mod::Module { body, .. } = module {
        top.has_docstring = docstring(body).is_some();
    }
    let mut collector = Collector {
        table: SymbolTable { scopes: vec![top], ..SymbolTable::default() },
        settings,
        current: Open::new(ScopeId::TOP),
        enclosing: Vec::new(),
        private: None,
        last_future: crate::simplify::futures(module)?.span,
    };
    module.visit(&mut collector)?;
    Ok(collector.table)
}

struct Collector {
    table: SymbolTable,
    settings: Settings,
    current: Open,
    enclosing: Vec<Open>,
    /// The name of the innermost class.
    private: Option<Identifier>,
    last_future: Option<Span>,
}

/// A scope that the walk is inside, and where in it the walk is.
struct Open {
    id: ScopeId,
    /// In a block that may not run.
    conditional: bool,
    /// In the target of a comprehension's loop.
    loop_target: bool,
    /// Anywhere within the iterable of a comprehension's loop.
    loop_iterable: bool,
    /// In the annotation of a function's variable, which never runs.
    unevaluated: bool,
    /// What errors call the scope, if it is one of those that typing syntax opens.
    description: Option<&'static str>,
}

impl Open {
    fn new(id: ScopeId) -> Self {
        Self { id, conditional: false, loop_target: false, loop_iterable: false, unevaluated: false, description: None }
    }
}

fn fail<T>(message: impl Into<String>, span: Span) -> Result<T> {
    Err(SyntaxError::new(message, span))
}

fn check_writable(name: &str, ctx: ExprContext, span: Span) -> Result {
    match ctx {
        ExprContext::Store if name == "__debug__" => fail("cannot assign to __debug__", span),
        ExprContext::Del if name == "__debug__" => fail("cannot delete __debug__", span),
        _ => Ok(()),
    }
}

/// Scopes and names.
impl Collector {
    fn scope(&mut self) -> &mut Scope {
        self.table.scope_mut(self.current.id)
    }

    /// Opens a new scope inside the current one.
    fn enter(&mut self, name: Identifier, kind: ScopeKind, key: Option<Key>, span: Span) -> Result {
        let id = ScopeId(self.table.scopes.len());
        let hidden = kind == ScopeKind::Annotation && self.settings.future_annotations;
        let parent = self.scope();
        if !hidden {
            parent.children.push(id);
        }
        let scope = Scope {
            name,
            kind,
            span,
            nested: parent.nested || parent.is_function_like(),
            method: parent.kind == ScopeKind::Class && kind == ScopeKind::Function,
            mangled_names: parent.mangled_names.as_ref().filter(|_| kind != ScopeKind::Class).cloned(),
            ..Scope::default()
        };
        self.table.scopes.push(scope);
        self.table.keys.extend(key.map(|key| (key, id)));
        self.reenter(id);
        if matches!(kind, ScopeKind::Annotation | ScopeKind::TypeAlias | ScopeKind::TypeVariable) {
            self.note_implicit(".format", Flags::PARAM | Flags::USE)?;
        }
        Ok(())
    }

    fn reenter(&mut self, id: ScopeId) {
        let description = match self.table[id].kind {
            ScopeKind::Annotation => Some("an annotation"),
            ScopeKind::TypeAlias => Some("a type alias"),
            ScopeKind::TypeParameters => Some("the definition of a generic"),
            _ => None,
        };
        let open = Open { loop_iterable: self.current.loop_iterable, description, ..Open::new(id) };
        self.enclosing.push(mem::replace(&mut self.current, open));
    }

    fn leave(&mut self) {
        self.current = self.enclosing.pop().expect("the module's scope is never left");
    }

    /// Lets the annotation scope just entered read the namespace of the class that it is in, if any.
    fn see_class(&mut self) -> Result {
        let parent = &self.table[self.enclosing.last().map_or(ScopeId::TOP, |open| open.id)];
        if parent.kind == ScopeKind::Class || parent.can_see_class_scope {
            self.scope().can_see_class_scope = true;
            self.note_implicit(CLASSDICT, Flags::USE)?;
        }
        Ok(())
    }

    fn mangle(&self, id: ScopeId, name: &Identifier) -> Identifier {
        self.table[id].mangle(self.private.as_deref(), name)
    }

    fn flags_in(&self, id: ScopeId, name: &Identifier) -> Flags {
        self.table[id].symbol(&self.mangle(id, name)).flags
    }

    fn note(&mut self, name: &Identifier, flags: Flags, span: Span) -> Result {
        if flags.intersects(Flags::BOUND) {
            check_writable(name, ExprContext::Store, span)?;
        }
        self.note_in(self.current.id, name, flags, span)
    }

    /// Notes a name that the compiler's own code uses.
    fn note_implicit(&mut self, name: &str, flags: Flags) -> Result {
        let span = self.scope().span;
        self.note(&name.into(), flags, span)
    }

    fn note_in(&mut self, id: ScopeId, name: &Identifier, flags: Flags, span: Span) -> Result {
        let mangled = self.mangle(id, name);
        let scope = self.table.scope_mut(id);
        let symbol = scope.symbols.entry(mangled.clone()).or_default();
        if (symbol.flags & flags).contains(Flags::PARAM) {
            return fail(format!("duplicate argument '{name}' in function definition"), span);
        }
        if (symbol.flags & flags).contains(Flags::TYPE_PARAM) {
            return fail(format!("duplicate type parameter '{name}'"), span);
        }
        symbol.flags |= flags;
        if id == self.current.id && self.current.loop_target {
            if symbol.flags.intersects(Flags::GLOBAL | Flags::NONLOCAL) {
                let message = format!("comprehension inner loop cannot rebind assignment expression target '{name}'");
                return fail(message, span);
            }
            symbol.flags |= Flags::COMP_ITER;
        }
        if flags.contains(Flags::PARAM) {
            scope.varnames.push(mangled);
        } else if flags.contains(Flags::GLOBAL) {
            self.table.scope_mut(ScopeId::TOP).symbols.entry(mangled).or_default().flags |= flags;
        }
        Ok(())
    }

    /// Marks a name as `global` or `nonlocal`.
    fn declare(&mut self, name: &Identifier, flags: Flags, span: Span) -> Result {
        self.note(name, flags, span)?;
        let mangled = self.mangle(self.current.id, name);
        self.scope().declarations.push((mangled, span));
        Ok(())
    }

    fn conditionally(&mut self, visit: impl FnOnce(&mut Self) -> Result) -> Result {
        let outer = mem::replace(&mut self.current.conditional, true);
        visit(self)?;
        self.current.conditional = outer;
        Ok(())
    }

    fn allows_top_level_await(&self) -> bool {
        self.settings.top_level_await && self.current.id == ScopeId::TOP
    }

    /// Whether something here may wait, or else is in a comprehension that will be asked the same.
    fn may_await(&self) -> bool {
        let scope = &self.table[self.current.id];
        self.allows_top_level_await()
            || scope.comprehension.is_some()
            || (scope.kind == ScopeKind::Function && scope.coroutine)
    }
}

/// Statements.
impl Collector {
    fn function(&mut self, node: &Stmt) -> Result {
        let (StmtKind::FunctionDef { name, args, body, decorator_list, returns, type_params, .. }
        | StmtKind::AsyncFunctionDef { name, args, body, decorator_list, returns, type_params, .. }) = &node.kind
        else {
            unreachable!("the caller matched a function")
        };
        self.note(name, Flags::LOCAL, node.span)?;
        args.defaults.visit(self)?;
        args.kw_defaults.visit(self)?;
        decorator_list.visit(self)?;
        self.generic(node, name, type_params, |this| {
            this.signature_annotations(args, returns.as_deref(), node.span)?;
            this.enter(name.clone(), ScopeKind::Function, Some(Key::statement(node)), node.span)?;
            this.scope().has_docstring = docstring(body).is_some();
            this.scope().coroutine = matches!(node.kind, StmtKind::AsyncFunctionDef { .. });
            this.parameters(args)?;
            body.visit(this)?;
            this.leave();
            Ok(())
        })
    }

    fn parameters(&mut self, args: &Arguments) -> Result {
        let named = args.posonlyargs.iter().chain(&args.args).chain(&args.kwonlyargs);
        for parameter in named.chain(&args.vararg).chain(&args.kwarg) {
            self.note(&parameter.arg, Flags::PARAM, parameter.span)?;
        }
        self.scope().varargs = args.vararg.is_some();
        self.scope().varkeywords = args.kwarg.is_some();
        Ok(())
    }

    fn signature_annotations(&mut self, args: &Arguments, returns: Option<&Expr>, span: Span) -> Result {
        self.enter("__annotate__".into(), ScopeKind::Annotation, Some(Key::annotations(args)), span)?;
        self.see_class()?;
        let positional = args.posonlyargs.iter().chain(&args.args);
        let parameters = positional.chain(&args.vararg).chain(&args.kwarg).chain(&args.kwonlyargs);
        for annotation in parameters.filter_map(|parameter| parameter.annotation.as_deref()).chain(returns) {
            self.scope().annotations_used = true;
            annotation.visit(self)?;
        }
        self.leave();
        Ok(())
    }

    fn class(&mut self, node: &Stmt) -> Result {
        let StmtKind::ClassDef { name, bases, keywords, body, decorator_list, type_params } = &node.kind else {
            unreachable!("the caller matched a class")
        };
        self.note(name, Flags::LOCAL, node.span)?;
        decorator_list.visit(self)?;
        let outer_class = self.private.clone();
        self.generic(node, name, type_params, |this| {
            bases.visit(this)?;
            this.keywords(keywords)?;
            this.enter(name.clone(), ScopeKind::Class, Some(Key::statement(node)), node.span)?;
            this.private = Some(name.clone());
            if !type_params.is_empty() {
                this.note_implicit("__type_params__", Flags::LOCAL)?;
                this.note_implicit(".type_params", Flags::USE)?;
            }
            this.scope().has_docstring = docstring(body).is_some();
            body.visit(this)?;
            this.leave();
            Ok(())
        })?;
        self.private = outer_class;
        Ok(())
    }

    fn type_alias(&mut self, node: &Stmt, target: &Expr, type_params: &[TypeParam], value: &Expr) -> Result {
        let ExprKind::Name { id: name, .. } = &target.kind else { unreachable!("an alias is a plain name") };
        target.visit(self)?;
        self.generic(node, name, type_params, |this| {
            this.enter(name.clone(), ScopeKind::TypeAlias, Some(Key::statement(node)), node.span)?;
            this.see_class()?;
            value.visit(this)?;
            this.leave();
            Ok(())
        })
    }

    /// Runs `visit` inside the scope of a definition's type parameters, if it has any.
    fn generic(
        &mut self,
        node: &Stmt,
        name: &Identifier,
        type_params: &[TypeParam],
        visit: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        if type_params.is_empty() {
            return visit(self);
        }
        self.enter(name.clone(), ScopeKind::TypeParameters, Some(Key::type_params(node)), node.span)?;
        self.see_class()?;
        match &node.kind {
            StmtKind::ClassDef { .. } => {
                self.note_implicit(".type_params", Flags::LOCAL | Flags::USE)?;
                self.note_implicit(".generic_base", Flags::LOCAL | Flags::USE)?;
                self.private = Some(name.clone());
                self.scope().mangled_names = Some(Default::default());
            }
            StmtKind::FunctionDef { args, .. } | StmtKind::AsyncFunctionDef { args, .. } => {
                self.note_implicit(".defaults", Flags::PARAM)?;
                if args.kw_defaults.iter().any(Option::is_some) {
                    self.note_implicit(".kwdefaults", Flags::PARAM)?;
                }
            }
            _ => {}
        }
        // A bound may name a later parameter, which is mangled too.
        if let Some(names) = &mut self.scope().mangled_names {
            names.extend(type_params.iter().map(|parameter| parameter.name().clone()));
        }
        type_params.visit(self)?;
        visit(self)?;
        self.leave();
        Ok(())
    }

    fn type_variable(&mut self, name: &Identifier, key: Key, value: &Expr, description: &'static str) -> Result {
        self.enter(name.clone(), ScopeKind::TypeVariable, Some(key), value.span)?;
        self.current.description = Some(description);
        self.see_class()?;
        value.visit(self)?;
        self.leave();
        Ok(())
    }

    fn annotated_target(&mut self, target: &Expr, simple: bool, assigned: bool, span: Span) -> Result {
        let ExprKind::Name { id, .. } = &target.kind else { return target.visit(self) };
        let flags = self.flags_in(self.current.id, id);
        if simple && flags.intersects(Flags::GLOBAL | Flags::NONLOCAL) && self.current.id != ScopeId::TOP {
            let keyword = if flags.contains(Flags::GLOBAL) { "global" } else { "nonlocal" };
            fail(format!("annotated name '{id}' can't be {keyword}"), span)
        } else if simple {
            self.note(id, Flags::ANNOT | Flags::LOCAL, target.span)
        } else if assigned {
            self.note(id, Flags::LOCAL, target.span)
        } else {
            Ok(())
        }
    }

    /// All the variables of a scope share one scope for their annotations.
    fn variable_annotation(&mut self, annotation: &Expr) -> Result {
        let owner = self.current.id;
        let kind = self.scope().kind;
        self.scope().annotations_used = true;
        if kind == ScopeKind::Module || (kind == ScopeKind::Class && self.current.conditional) {
            self.scope().has_conditional_annotations = true;
            self.note_implicit(CONDITIONAL_ANNOTATIONS, Flags::USE)?;
        }
        if let Some(block) = self.scope().annotation_block {
            self.reenter(block);
        } else {
            self.enter("__annotate__".into(), ScopeKind::Annotation, None, annotation.span)?;
            self.table.scope_mut(owner).annotation_block = Some(self.current.id);
            if !self.settings.future_annotations {
                self.see_class()?;
                self.table.scope_mut(owner).needs_classdict = kind == ScopeKind::Class;
            }
        }
        self.current.unevaluated = kind == ScopeKind::Function;
        annotation.visit(self)?;
        self.leave();
        Ok(())
    }

    fn declaration(&mut self, names: &[Identifier], declared: Flags, span: Span) -> Result {
        let keyword = if declared == Flags::GLOBAL { "global" } else { "nonlocal" };
        for name in names {
            let flags = self.flags_in(self.current.id, name);
            let message = if flags.contains(Flags::PARAM) {
                format!("name '{name}' is parameter and {keyword}")
            } else if flags.contains(Flags::USE) {
                format!("name '{name}' is used prior to {keyword} declaration")
            } else if flags.contains(Flags::ANNOT) {
                format!("annotated name '{name}' can't be {keyword}")
            } else if flags.contains(Flags::LOCAL) {
                format!("name '{name}' is assigned to before {keyword} declaration")
            } else {
                self.declare(name, declared, span)?;
                continue;
            };
            return fail(message, span);
        }
        Ok(())
    }

    fn imports(&mut self, aliases: &[Alias]) -> Result {
        for alias in aliases {
            let name = alias.asname.as_ref().unwrap_or(&alias.name);
            match name.split_once('.') {
                Some((package, _)) => self.note(&package.into(), Flags::IMPORT, alias.span)?,
                None if &**name != "*" => self.note(name, Flags::IMPORT, alias.span)?,
                None if self.current.id == ScopeId::TOP => {}
                None => return fail("import * only allowed at module level", alias.span),
            }
        }
        Ok(())
    }

    fn check_future_import(&self, span: Span) -> Result {
        if self.last_future.is_some_and(|last| (span.line, span.column) <= (last.end_line, last.end_column)) {
            return Ok(());
        }
        fail("from __future__ imports must occur at the beginning of the file", span)
    }

    fn handler(&mut self, handler: &ExceptHandler) -> Result {
        handler.r#type.visit(self)?;
        self.capture(handler.name.as_ref(), handler.span)?;
        handler.body.visit(self)
    }

    fn capture(&mut self, name: Option<&Identifier>, span: Span) -> Result {
        name.map_or(Ok(()), |name| self.note(name, Flags::LOCAL, span))
    }

    fn async_statement(&mut self, keyword: &str, span: Span) -> Result {
        if !self.may_await() {
            return fail(format!("'async {keyword}' outside async function"), span);
        }
        self.scope().coroutine = true;
        Ok(())
    }
}

/// Expressions.
impl Collector {
    fn name(&mut self, name: &Identifier, ctx: ExprContext, span: Span) -> Result {
        if self.current.unevaluated {
            return Ok(());
        }
        if ctx != ExprContext::Load {
            check_writable(name, ctx, span)?;
            return self.note(name, Flags::LOCAL, span);
        }
        self.note(name, Flags::USE, span)?;
        if &**name == "super" && self.scope().is_function_like() {
            self.note_implicit(CLASS, Flags::USE)?;
        }
        Ok(())
    }

    fn keywords(&mut self, keywords: &[Keyword]) -> Result {
        for keyword in keywords {
            check_writable(keyword.arg.as_deref().unwrap_or_default(), ExprContext::Store, keyword.span)?;
        }
        keywords.visit(self)
    }

    fn forbid_in_typing_scope(&self, what: &str, span: Span) -> Result {
        match self.current.description {
            Some(scope) => fail(format!("{what} cannot be used within {scope}"), span),
            None => Ok(()),
        }
    }

    fn named_expression(&mut self, target: &Expr, value: &Expr, span: Span) -> Result {
        self.forbid_in_typing_scope("named expression", span)?;
        if self.current.loop_iterable {
            return fail("assignment expression cannot be used in a comprehension iterable expression", span);
        }
        if let (Some(_), ExprKind::Name { id, .. }) = (self.scope().comprehension, &target.kind) {
            self.bind_outside_comprehension(id, target.span)?;
        }
        value.visit(self)?;
        target.visit(self)
    }

    /// The target of `:=` in a comprehension belongs to the scope around the comprehension.
    fn bind_outside_comprehension(&mut self, name: &Identifier, span: Span) -> Result {
        let open: Vec<ScopeId> = self.enclosing.iter().chain([&self.current]).map(|open| open.id).collect();
        for id in open.into_iter().rev() {
            let flags = self.flags_in(id, name);
            let place = match self.table[id].kind {
                _ if self.table[id].comprehension.is_some() => {
                    if flags.contains(Flags::COMP_ITER | Flags::LOCAL) {
                        let message =
                            format!("assignment expression cannot rebind comprehension iteration variable '{name}'");
                        return fail(message, span);
                    }
                    continue;
                }
                ScopeKind::Annotation => continue,
                ScopeKind::Module => return self.declare(name, Flags::GLOBAL, span),
                ScopeKind::Function => {
                    let declared = if flags.contains(Flags::GLOBAL) { Flags::GLOBAL } else { Flags::NONLOCAL };
                    self.declare(name, declared, span)?;
                    return self.note_in(id, name, Flags::LOCAL, span);
                }
                ScopeKind::Class => "in a class body",
                ScopeKind::TypeParameters => "within the definition of a generic",
                ScopeKind::TypeAlias => "in a type alias",
                ScopeKind::TypeVariable => "in a TypeVar bound",
            };
            return fail(format!("assignment expression within a comprehension cannot be used {place}"), span);
        }
        Ok(())
    }

    fn lambda(&mut self, node: &Expr, args: &Arguments, body: &Expr) -> Result {
        args.defaults.visit(self)?;
        args.kw_defaults.visit(self)?;
        self.enter("lambda".into(), ScopeKind::Function, Some(Key::expression(node)), node.span)?;
        self.parameters(args)?;
        body.visit(self)?;
        self.leave();
        Ok(())
    }

    fn comprehension(
        &mut self,
        node: &Expr,
        kind: ComprehensionKind,
        loops: &[Comprehension],
        results: &[&Expr],
    ) -> Result {
        let name = match kind {
            ComprehensionKind::List => "listcomp",
            ComprehensionKind::Set => "setcomp",
            ComprehensionKind::Dict => "dictcomp",
            ComprehensionKind::Generator => "genexpr",
        };
        // The first iterable is evaluated outside, and arrives as the argument `.0`.
        self.loop_iterable(&loops[0].iter)?;
        self.enter(name.into(), ScopeKind::Function, Some(Key::expression(node)), node.span)?;
        self.scope().comprehension = Some(kind);
        self.note_implicit(".0", Flags::PARAM)?;
        for (index, clause) in loops.iter().enumerate() {
            self.current.loop_target = true;
            clause.target.visit(self)?;
            self.current.loop_target = false;
            if index > 0 {
                self.loop_iterable(&clause.iter)?;
            }
            clause.ifs.visit(self)?;
            self.scope().coroutine |= clause.is_async;
        }
        for result in results {
            result.visit(self)?;
        }
        let scope = self.scope();
        scope.generator = kind == ComprehensionKind::Generator;
        let awaits = scope.coroutine && !scope.generator;
        self.leave();
        if awaits && !self.may_await() {
            return fail("asynchronous comprehension outside of an asynchronous function", node.span);
        }
        self.scope().coroutine |= awaits;
        Ok(())
    }

    fn loop_iterable(&mut self, iterable: &Expr) -> Result {
        let outer = mem::replace(&mut self.current.loop_iterable, true);
        iterable.visit(self)?;
        self.current.loop_iterable = outer;
        Ok(())
    }

    fn yield_expression(&mut self, node: &Expr) -> Result {
        self.forbid_in_typing_scope("yield expression", node.span)?;
        node.kind.visit(self)?;
        self.scope().generator = true;
        let inside = match self.scope().comprehension {
            None => return Ok(()),
            Some(ComprehensionKind::List) => "list comprehension",
            Some(ComprehensionKind::Set) => "set comprehension",
            Some(ComprehensionKind::Dict) => "dict comprehension",
            Some(ComprehensionKind::Generator) => "generator expression",
        };
        fail(format!("'yield' inside {inside}"), node.span)
    }

    fn await_expression(&mut self, value: &Expr, span: Span) -> Result {
        self.forbid_in_typing_scope("await expression", span)?;
        if !self.may_await() {
            let place = if self.scope().is_function_like() { "async function" } else { "function" };
            return fail(format!("'await' outside {place}"), span);
        }
        value.visit(self)?;
        self.scope().coroutine = true;
        Ok(())
    }
}

impl Visitor<'_> for Collector {
    fn stmt(&mut self, node: &Stmt) -> Result {
        use StmtKind::*;
        match &node.kind {
            FunctionDef { .. } | AsyncFunctionDef { .. } => self.function(node),
            ClassDef { .. } => self.class(node),
            TypeAlias { name, type_params, value } => self.type_alias(node, name, type_params, value),
            Return { value } => {
                self.scope().returns_value |= value.is_some();
                value.visit(self)
            }
            AnnAssign { target, annotation, value, simple } => {
                self.annotated_target(target, *simple, value.is_some(), node.span)?;
                self.variable_annotation(annotation)?;
                value.visit(self)
            }
            For { .. } | While { .. } | If { .. } | With { .. } | Match { .. } => {
                self.conditionally(|this| node.kind.visit(this))
            }
            AsyncFor { .. } | AsyncWith { .. } => {
                self.async_statement(if let AsyncFor { .. } = node.kind { "for" } else { "with" }, node.span)?;
                self.conditionally(|this| node.kind.visit(this))
            }
            Try { body, handlers, orelse, finalbody } | TryStar { body, handlers, orelse, finalbody } => self
                .conditionally(|this| {
                    body.visit(this)?;
                    handlers.iter().try_for_each(|handler| this.handler(handler))?;
                    orelse.visit(this)?;
                    finalbody.visit(this)
                }),
            Import { names } => self.imports(names),
            ImportFrom { names, .. } => {
                self.imports(names)?;
                if crate::simplify::future_names(node).is_some() { self.check_future_import(node.span) } else { Ok(()) }
            }
            Global { names } => self.declaration(names, Flags::GLOBAL, node.span),
            Nonlocal { names } => self.declaration(names, Flags::NONLOCAL, node.span),
            other => other.visit(self),
        }
    }

    fn expr(&mut self, node: &Expr) -> Result {
        use ExprKind::*;
        match &node.kind {
            Name { id, ctx } => self.name(id, *ctx, node.span),
            Attribute { value, attr, ctx } => {
                check_writable(attr, *ctx, node.span)?;
                value.visit(self)
            }
            Call { func, args, keywords } => {
                func.visit(self)?;
                args.visit(self)?;
                self.keywords(keywords)
            }
            NamedExpr { target, value } => self.named_expression(target, value, node.span),
            Lambda { args, body } => self.lambda(node, args, body),
            ListComp { elt, generators } => self.comprehension(node, ComprehensionKind::List, generators, &[elt]),
            SetComp { elt, generators } => self.comprehension(node, ComprehensionKind::Set, generators, &[elt]),
            DictComp { key, value, generators } => {
                self.comprehension(node, ComprehensionKind::Dict, generators, &[value, key])
            }
            GeneratorExp { elt, generators } => {
                self.comprehension(node, ComprehensionKind::Generator, generators, &[elt])
            }
            Yield { .. } | YieldFrom { .. } => self.yield_expression(node),
            Await { value } => self.await_expression(value, node.span),
            other => other.visit(self),
        }
    }

    fn pattern(&mut self, node: &Pattern) -> Result {
        node.kind.visit(self)?;
        match &node.kind {
            PatternKind::MatchStar { name }
            | PatternKind::MatchAs { name, .. }
            | PatternKind::MatchMapping { rest: name, .. } => self.capture(name.as_ref(), node.span),
            PatternKind::MatchClass { kwd_attrs, kwd_patterns, .. } => kwd_attrs
                .iter()
                .zip(kwd_patterns)
                .try_for_each(|(name, pattern)| check_writable(name, ExprContext::Store, pattern.span)),
            _ => Ok(()),
        }
    }

    fn type_param(&mut self, node: &TypeParam) -> Result {
        let name = node.name();
        self.note(name, Flags::TYPE_PARAM | Flags::LOCAL, node.span)?;
        if &**name == CLASSDICT {
            return fail(format!("reserved name '{name}' cannot be used for type parameter"), node.span);
        }
        if let TypeParamKind::TypeVar { bound: Some(bound), .. } = &node.kind {
            let is_tuple = matches!(bound.kind, ExprKind::Tuple { .. });
            let description = if is_tuple { "a TypeVar constraint" } else { "a TypeVar bound" };
            self.type_variable(name, Key::bound(node), bound, description)?;
        }
        let description = match node.kind {
            TypeParamKind::TypeVar { .. } => "a TypeVar default",
            TypeParamKind::ParamSpec { .. } => "a ParamSpec default",
            TypeParamKind::TypeVarTuple { .. } => "a TypeVarTuple default",
        };
        node.default_value().map_or(Ok(()), |value| self.type_variable(name, Key::default(node), value, description))
    }
}
