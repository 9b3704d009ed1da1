//! `def`, `lambda` and `class`: the code that makes them, and their own.

use keelback_compiler::scopes::ScopeKind;
use keelback_syntax::ast::{Arguments, Constant, Expr, ExprContext::*, ExprKind, Keyword, Stmt, StmtKind, docstring};

use crate::constants::Entry;
use crate::unit::{Body, Definition, Result, Unit};

/// The bits of 3.9's `MAKE_FUNCTION`, lowest first.
const FUNCTION_PARTS: [&str; 4] = ["defaults", "kwdefaults", "annotations", "closure"];

/// The code of the unit itself.
impl<'a> Unit<'a> {
    pub fn body(&mut self) -> Result {
        let scope = self.definition.scope;
        if scope.generator || scope.coroutine {
            return self.outside("generators and coroutines");
        }
        match (self.definition.body, scope.kind) {
            (Body::Expression(node), _) => {
                let ExprKind::Lambda { body, .. } = &node.kind else { return self.outside("loops") };
                self.constants.push(Entry::Value(Constant::None));
                self.expression(body)?;
                self.op("RETURN_VALUE");
            }
            (Body::Statements(body), ScopeKind::Class) => self.class_body(body)?,
            (Body::Statements(body), ScopeKind::Module) => self.namespace_body(body)?,
            (Body::Statements(body), _) => {
                let doc = docstring(body).and_then(|doc| self.written_constant(doc));
                self.constants.push(Entry::Value(doc.unwrap_or(Constant::None)));
                // Only 2.7 passes over the docstring's line.
                self.statements(&body[usize::from(self.is_27() && docstring(body).is_some())..])?;
            }
        }
        if !self.has_returned() {
            self.constant(Constant::None);
            self.op("RETURN_VALUE");
        }
        Ok(())
    }

    fn namespace_body(&mut self, body: &'a [Stmt]) -> Result {
        if self.definition.scope.annotations_used {
            self.op("SETUP_ANNOTATIONS");
        }
        let Some(doc) = docstring(body) else { return self.statements(body) };
        self.line = if self.is_27() { doc.span.end_line } else { doc.span.line };
        self.expression(doc)?;
        self.variable("__doc__", Store);
        self.statements(&body[1..])
    }

    fn class_body(&mut self, body: &'a [Stmt]) -> Result {
        self.variable("__name__", Load);
        self.variable("__module__", Store);
        if !self.is_27() {
            self.text(&self.definition.qualname.clone());
            self.variable("__qualname__", Store);
        }
        self.namespace_body(body)?;
        if self.is_27() {
            self.op("LOAD_LOCALS");
        } else if self.definition.scope.needs_class_closure {
            self.cell("LOAD_CLOSURE", &"__class__".into());
            self.op("DUP_TOP");
            self.variable("__classcell__", Store);
        } else {
            self.constant(Constant::None);
        }
        self.op("RETURN_VALUE");
        Ok(())
    }
}

/// The code that makes the units inside it.
impl<'a> Unit<'a> {
    pub fn definition_statement(&mut self, node: &'a Stmt) -> Result {
        let (StmtKind::FunctionDef { name, decorator_list, type_params, .. }
        | StmtKind::ClassDef { name, decorator_list, type_params, .. }) = &node.kind
        else {
            return self.outside("'async'");
        };
        let Some(child) = self.definition.statement(self.program, node).filter(|_| type_params.is_empty()) else {
            return self.outside("type parameters");
        };
        if self.is_27() {
            self.line = child.first_line;
        }
        self.expressions(decorator_list)?;
        match &node.kind {
            StmtKind::ClassDef { bases, keywords, .. } => self.class(child, bases, keywords)?,
            StmtKind::FunctionDef { args, returns, .. } => self.function(child, args, returns.as_deref())?,
            _ => {}
        }
        decorator_list.iter().for_each(|_| self.arg("CALL_FUNCTION", 1));
        self.variable(name, Store);
        Ok(())
    }

    fn class(&mut self, child: Definition<'a>, bases: &'a [Expr], keywords: &'a [Keyword]) -> Result {
        let name = child.name;
        if !self.is_27() {
            self.op("LOAD_BUILD_CLASS");
            self.make_function(child, name.into(), 0);
            self.text(name);
            return self.arguments(2, bases, keywords);
        } else if !keywords.is_empty() {
            return self.outside("keywords in a class statement");
        }
        self.text(name);
        self.expressions(bases)?;
        self.arg("BUILD_TUPLE", bases.len());
        self.make_function(child, name.into(), 0);
        self.arg("CALL_FUNCTION", 0);
        self.op("BUILD_CLASS");
        Ok(())
    }

    pub fn function(&mut self, child: Definition<'a>, args: &'a Arguments, returns: Option<&'a Expr>) -> Result {
        if !args.posonlyargs.is_empty() || !args.kwonlyargs.is_empty() {
            self.needs_39("positional-only and keyword-only parameters")?;
        }
        self.expressions(&args.defaults)?;
        let has_defaults = !args.defaults.is_empty();
        if has_defaults && !self.is_27() {
            self.arg("BUILD_TUPLE", args.defaults.len());
        }
        let defaults = args.kwonlyargs.iter().zip(&args.kw_defaults);
        let defaults = defaults.filter_map(|(parameter, default)| Some((&*parameter.arg, default.as_ref()?)));
        let has_keyword_defaults = self.named_values(defaults, Self::expression)?;
        let parameters =
            args.args.iter().chain(&args.posonlyargs).chain(&args.vararg).chain(&args.kwonlyargs).chain(&args.kwarg);
        let annotations = parameters.filter_map(|parameter| Some((&*parameter.arg, parameter.annotation.as_deref()?)));
        let has_annotations =
            self.named_values(annotations.chain(returns.map(|returns| ("return", returns))), Self::annotation)?;

        let parts =
            usize::from(has_defaults) | usize::from(has_keyword_defaults) << 1 | usize::from(has_annotations) << 2;
        let qualname = child.qualname.clone();
        self.make_function(child, qualname, if self.is_27() { args.defaults.len() } else { parts });
        Ok(())
    }

    /// Builds a dict keyed by parameter, unless it would be empty, and says whether it did.
    fn named_values(
        &mut self,
        pairs: impl Iterator<Item = (&'a str, &'a Expr)>,
        evaluate: fn(&mut Self, &'a Expr) -> Result,
    ) -> Result<bool> {
        let mut names = Vec::new();
        for (name, value) in pairs {
            names.push(Constant::from(&*self.definition.mangle(&name.into())));
            evaluate(self, value)?;
        }
        let count = names.len();
        if count > 0 {
            self.constant(Constant::Tuple(names));
            self.arg("BUILD_CONST_KEY_MAP", count);
        }
        Ok(count > 0)
    }

    /// Python 3.14 gives annotations a scope of their own, which only comes to the same outside functions.
    pub fn annotation(&mut self, node: &'a Expr) -> Result {
        self.needs_39("annotations")?;
        let scope = self.definition.scope;
        if scope.is_function_like() || scope.nested {
            return self.outside("annotations inside a function");
        } else if !self.has_future("annotations") {
            return self.expression(node);
        }
        let Ok(text) = keelback_syntax::unparse(node) else { return self.outside("such deep nesting") };
        self.constant(Constant::Str(text));
        Ok(())
    }

    /// `argument` is 2.7's number of defaults, or 3.9's bits for what has been pushed.
    fn make_function(&mut self, child: Definition<'a>, qualname: String, argument: usize) {
        let free = self.program.free_variables(child.scope);
        free.iter().for_each(|name| self.cell("LOAD_CLOSURE", name));
        if !free.is_empty() {
            self.arg("BUILD_TUPLE", free.len());
        }
        self.load(Entry::Code(self.children.len(), self.program.code_repr(&child)));
        self.children.push(child);
        if self.is_27() {
            return self.arg(if free.is_empty() { "MAKE_FUNCTION" } else { "MAKE_CLOSURE" }, argument);
        }
        self.text(&qualname);
        let bits = argument | usize::from(!free.is_empty()) << 3;
        let parts: Vec<_> = (0..4).filter(|bit| bits >> bit & 1 == 1).map(|bit| FUNCTION_PARTS[bit]).collect();
        self.noted("MAKE_FUNCTION", bits, &parts.join(", "));
    }
}
