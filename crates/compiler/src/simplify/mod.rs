//! Prepares a tree for compiling: the few rewrites that are made on the tree and not on the flow graph.
//!
//! `ast.parse(optimize=1)` shows the result.

mod futures;
mod percent;

use std::mem;

use keelback_syntax::ast::{
    Arguments, Constant, Expr, ExprContext, ExprKind, Mod, Operator, Pattern, PatternKind, Stmt, StmtKind, UnaryOp,
    docstring,
};
use keelback_syntax::visit::{Visit, VisitorMut};
use keelback_syntax::{Span, SyntaxError, Warning};

pub use futures::{Futures, future_names, futures};

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// The number of `-O` flags.
    pub optimize: u8,
    /// Annotations become strings, so they must stay as they were written.
    pub future_annotations: bool,
    /// Whether to rewrite expressions and patterns.
    pub fold: bool,
}

pub fn simplify(module: &mut Mod, settings: Settings, warnings: &mut Vec<Warning>) -> Result<(), SyntaxError> {
    let mut simplifier = Simplifier { settings, warnings, in_finally: false };
    match module {
        Mod::Module { body, .. } => simplifier.documented_body(body),
        other => other.visit_mut(&mut simplifier),
    }
}

struct Simplifier<'a> {
    settings: Settings,
    warnings: &'a mut Vec<Warning>,
    /// In a `finally` block, with no loop or function in between.
    in_finally: bool,
}

impl Simplifier<'_> {
    fn documented_body(&mut self, body: &mut Vec<Stmt>) -> Result<(), SyntaxError> {
        let mut documented = docstring(body).is_some();
        if documented && self.settings.optimize >= 2 {
            documented = false;
            let start = body.remove(0).span;
            if body.is_empty() {
                let span = Span { end_line: start.line, end_column: start.column.saturating_add(4), ..start };
                body.push(Stmt { kind: StmtKind::Pass, span });
            }
        }
        body.visit_mut(self)?;
        // A string that only now comes first must not pass for the docstring.
        if !documented
            && docstring(body).is_some()
            && let Stmt { kind: StmtKind::Expr { value }, span } = &mut body[0]
        {
            **value = Expr { kind: ExprKind::JoinedStr { values: vec![(**value).clone()] }, span: *span };
        }
        Ok(())
    }

    fn within(
        &mut self,
        in_finally: bool,
        visit: impl FnOnce(&mut Self) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        let outer = mem::replace(&mut self.in_finally, in_finally);
        visit(self)?;
        self.in_finally = outer;
        Ok(())
    }

    fn annotation(&mut self, annotation: &mut impl Visit) -> Result<(), SyntaxError> {
        if self.settings.future_annotations { Ok(()) } else { annotation.visit_mut(self) }
    }

    fn signature(&mut self, args: &mut Arguments) -> Result<(), SyntaxError> {
        if !self.settings.future_annotations {
            return args.visit_mut(self);
        }
        args.kw_defaults.visit_mut(self)?;
        args.defaults.visit_mut(self)
    }

    fn leaving(&mut self, keyword: &str, span: Span) {
        if self.in_finally {
            self.warnings.push(Warning::new(format!("'{keyword}' in a 'finally' block"), span));
        }
    }
}

impl VisitorMut for Simplifier<'_> {
    fn stmt(&mut self, node: &mut Stmt) -> Result<(), SyntaxError> {
        use StmtKind::*;
        match node.kind {
            Return { .. } => self.leaving("return", node.span),
            Break => self.leaving("break", node.span),
            Continue => self.leaving("continue", node.span),
            _ => {}
        }
        match &mut node.kind {
            FunctionDef { args, body, decorator_list, returns, type_params, .. }
            | AsyncFunctionDef { args, body, decorator_list, returns, type_params, .. } => {
                self.signature(args)?;
                self.within(false, |this| this.documented_body(body))?;
                decorator_list.visit_mut(self)?;
                self.annotation(returns)?;
                type_params.visit_mut(self)
            }
            ClassDef { bases, keywords, body, decorator_list, type_params, .. } => {
                bases.visit_mut(self)?;
                keywords.visit_mut(self)?;
                self.documented_body(body)?;
                decorator_list.visit_mut(self)?;
                type_params.visit_mut(self)
            }
            AnnAssign { target, annotation, value, .. } => {
                target.visit_mut(self)?;
                self.annotation(annotation)?;
                value.visit_mut(self)
            }
            For { target, iter, body, orelse, .. } | AsyncFor { target, iter, body, orelse, .. } => {
                target.visit_mut(self)?;
                iter.visit_mut(self)?;
                self.within(false, |this| body.visit_mut(this))?;
                orelse.visit_mut(self)
            }
            While { test, body, orelse } => {
                test.visit_mut(self)?;
                self.within(false, |this| body.visit_mut(this))?;
                orelse.visit_mut(self)
            }
            Try { body, handlers, orelse, finalbody } | TryStar { body, handlers, orelse, finalbody } => {
                body.visit_mut(self)?;
                handlers.visit_mut(self)?;
                orelse.visit_mut(self)?;
                self.within(true, |this| finalbody.visit_mut(this))
            }
            other => other.visit_mut(self),
        }
    }

    fn expr(&mut self, node: &mut Expr) -> Result<(), SyntaxError> {
        if !self.settings.fold {
            return Ok(());
        }
        node.kind.visit_mut(self)?;
        match &mut node.kind {
            ExprKind::Name { id, ctx: ExprContext::Load } if &**id == "__debug__" => {
                *node = Expr::constant(Constant::Bool(self.settings.optimize == 0), node.span);
            }
            ExprKind::BinOp { left, op: Operator::Mod, right } => {
                if let Some(values) = percent::as_joined_string(left, right) {
                    node.kind = ExprKind::JoinedStr { values };
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn pattern(&mut self, node: &mut Pattern) -> Result<(), SyntaxError> {
        let literals = match &mut node.kind {
            _ if !self.settings.fold => return Ok(()),
            PatternKind::MatchValue { value } => std::slice::from_mut(&mut **value),
            PatternKind::MatchMapping { keys, .. } => keys,
            _ => &mut [],
        };
        for literal in literals {
            if let Some(number) = number_literal(literal) {
                *literal = Expr::constant(number, literal.span);
            }
        }
        node.kind.visit_mut(self)
    }
}

/// The value of a signed or complex number in a pattern.
fn number_literal(node: &Expr) -> Option<Constant> {
    match &node.kind {
        ExprKind::BinOp { left, op: op @ (Operator::Add | Operator::Sub), right } => {
            let Constant::Complex(real, imaginary) = signed_number(right)? else { return None };
            let left = match signed_number(left)? {
                Constant::Int(int) => Some(int.to_f64().value()).filter(|float| float.is_finite())?,
                Constant::Float(float) => float,
                _ => return None,
            };
            Some(match op {
                Operator::Add => Constant::Complex(left + real, imaginary),
                _ => Constant::Complex(left - real, -imaginary),
            })
        }
        ExprKind::UnaryOp { .. } => signed_number(node),
        _ => None,
    }
}

fn signed_number(node: &Expr) -> Option<Constant> {
    match &node.kind {
        ExprKind::Constant { value, .. } => Some(value.clone()),
        ExprKind::UnaryOp { op: UnaryOp::USub, operand } => match &operand.kind {
            ExprKind::Constant { value: Constant::Int(int), .. } => Some(Constant::Int(-int)),
            ExprKind::Constant { value: Constant::Float(float), .. } => Some(Constant::Float(-float)),
            ExprKind::Constant { value: Constant::Complex(real, imaginary), .. } => {
                Some(Constant::Complex(-real, -imaginary))
            }
            _ => None,
        },
        _ => None,
    }
}
