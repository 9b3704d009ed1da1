//! Simple statements.

use keelback_syntax::ast::{Alias, Constant, Expr, ExprContext::*, ExprKind, Operator, Stmt, StmtKind};

use crate::constants::fold;
use crate::unit::{Result, Unit};

impl<'a> Unit<'a> {
    pub fn statements(&mut self, body: &'a [Stmt]) -> Result {
        for node in body {
            self.line = node.span.line;
            if self.has_returned() {
                return self.outside("code after a return");
            }
            self.statement(node)?;
        }
        Ok(())
    }

    pub fn has_returned(&self) -> bool {
        self.instructions.last().is_some_and(|last| last.name == "RETURN_VALUE")
    }

    fn statement(&mut self, node: &'a Stmt) -> Result {
        use StmtKind::*;
        match &node.kind {
            FunctionDef { .. } | ClassDef { .. } => self.definition_statement(node)?,
            Expr { value } => self.expression_statement(value)?,
            Assign { targets, value, .. } => {
                self.expression(value)?;
                for (index, target) in targets.iter().enumerate() {
                    if index + 1 < targets.len() {
                        self.op("DUP_TOP");
                    }
                    self.expression(target)?;
                }
            }
            AugAssign { target, op, value } => self.augmented(target, *op, value)?,
            AnnAssign { target, annotation, value, simple } => {
                self.annotated(target, annotation, value.as_deref(), *simple)?
            }
            Delete { targets } => self.expressions(targets)?,
            Return { value } => {
                match value.as_deref().map(|value| (value, fold(value).filter(|_| !self.is_27()))) {
                    None => self.constant(Constant::None),
                    Some((_, Some(constant))) => self.constant(constant),
                    Some((value, None)) => self.expression(value)?,
                }
                self.op("RETURN_VALUE");
            }
            Raise { exc, cause } => {
                cause.iter().try_for_each(|_| self.needs_39("'raise from'"))?;
                exc.iter().chain(cause).try_for_each(|value| self.expression(value))?;
                self.arg("RAISE_VARARGS", exc.iter().chain(cause).count());
            }
            Import { names } => names.iter().try_for_each(|alias| self.import(alias))?,
            ImportFrom { module, names, level } => self.import_from(module.as_deref(), names, level.unwrap_or(0)),
            Nonlocal { .. } => self.needs_39("'nonlocal'")?,
            Pass | Global { .. } => {}
            If { .. } | Match { .. } | Assert { .. } => return self.outside("branches"),
            For { .. } | While { .. } | Break | Continue => return self.outside("loops"),
            Try { .. } | TryStar { .. } | With { .. } => return self.outside("'try' and 'with'"),
            AsyncFunctionDef { .. } | AsyncFor { .. } | AsyncWith { .. } => return self.outside("'async'"),
            TypeAlias { .. } => return self.outside("'type' statements"),
        }
        Ok(())
    }

    fn expression_statement(&mut self, value: &'a Expr) -> Result {
        match &value.kind {
            ExprKind::Call { func, args, keywords } if self.is_print(func) => {
                if !keywords.is_empty() {
                    return self.outside("keywords in the print statement");
                }
                // The call's parentheses make a tuple of anything but one item.
                self.expressions(args)?;
                if args.len() != 1 {
                    self.arg("BUILD_TUPLE", args.len());
                }
                self.op("PRINT_ITEM");
                self.op("PRINT_NEWLINE");
            }
            ExprKind::Constant { value, .. }
                if !matches!(value, Constant::None | Constant::Bool(_) | Constant::Ellipsis) => {}
            _ if !self.is_27() && fold(value).is_some() => {}
            _ => {
                self.expression(value)?;
                self.op("POP_TOP");
            }
        }
        Ok(())
    }

    fn is_print(&self, callee: &Expr) -> bool {
        self.is_27()
            && !self.has_future("print_function")
            && matches!(&callee.kind, ExprKind::Name { id, .. } if &**id == "print")
    }

    fn augmented(&mut self, target: &'a Expr, op: Operator, value: &'a Expr) -> Result {
        let update = |this: &mut Self| this.expression(value).and_then(|()| this.operator("INPLACE", op));
        match &target.kind {
            ExprKind::Name { id, .. } => {
                self.variable(id, Load);
                update(self)?;
                self.variable(id, Store);
            }
            ExprKind::Attribute { value: owner, attr, .. } => {
                self.expression(owner)?;
                self.op("DUP_TOP");
                self.named("LOAD_ATTR", attr);
                update(self)?;
                self.op("ROT_TWO");
                self.named("STORE_ATTR", attr);
            }
            ExprKind::Subscript { value: owner, slice, .. } if !matches!(slice.kind, ExprKind::Slice { .. }) => {
                self.expression(owner)?;
                self.expression(slice)?;
                if self.is_27() {
                    self.arg("DUP_TOPX", 2)
                } else {
                    self.op("DUP_TOP_TWO")
                }
                self.op("BINARY_SUBSCR");
                update(self)?;
                self.op("ROT_THREE");
                self.op("STORE_SUBSCR");
            }
            _ => return self.outside("augmented assignment to a slice"),
        }
        Ok(())
    }

    fn annotated(&mut self, target: &'a Expr, annotation: &'a Expr, value: Option<&'a Expr>, simple: bool) -> Result {
        self.needs_39("annotations")?;
        let in_function = self.definition.scope.is_function_like();
        if let Some(value) = value {
            self.expression(value)?;
            self.expression(target)?;
        }
        match &target.kind {
            ExprKind::Name { .. } if in_function => {}
            ExprKind::Name { id, .. } if simple => {
                self.annotation(annotation)?;
                self.named("LOAD_NAME", "__annotations__");
                self.text(&self.definition.mangle(id));
                self.op("STORE_SUBSCR");
            }
            _ if in_function && value.is_some() => {}
            _ => return self.outside("annotated attributes and items"),
        }
        Ok(())
    }

    fn import_level(&mut self, level: i32) {
        let is_implicit = level == 0 && self.is_27() && !self.has_future("absolute_import");
        self.constant(if is_implicit { -1 } else { i64::from(level) });
    }

    fn import(&mut self, Alias { name, asname, .. }: &Alias) -> Result {
        if asname.is_some() && name.contains('.') {
            return self.outside("renaming a dotted import");
        }
        self.import_level(0);
        self.constant(Constant::None);
        self.named("IMPORT_NAME", name);
        self.variable(asname.as_deref().or(name.split('.').next()).unwrap_or_default(), Store);
        Ok(())
    }

    fn import_from(&mut self, module: Option<&str>, names: &[Alias], level: i32) {
        self.import_level(level);
        self.constant(Constant::Tuple(names.iter().map(|alias| self.plain_text(&alias.name)).collect()));
        self.named("IMPORT_NAME", module.unwrap_or_default());
        if &*names[0].name == "*" {
            return self.op("IMPORT_STAR");
        }
        for Alias { name, asname, .. } in names {
            self.named("IMPORT_FROM", name);
            self.variable(asname.as_ref().unwrap_or(name), Store);
        }
        self.op("POP_TOP");
    }
}
