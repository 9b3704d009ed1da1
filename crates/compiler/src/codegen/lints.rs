//! `SyntaxWarning`s for code that is legal but cannot be what was meant.

use keelback_bytecode::Constant;
use keelback_syntax::ast::{CmpOp, Expr, ExprKind};
use keelback_syntax::{Span, Warning};

use super::Generator;
use super::expressions::as_constant;

/// The name of an expression's type, where its form alone tells.
fn evident_type(expr: &Expr) -> Option<&'static str> {
    Some(match &expr.kind {
        ExprKind::Constant { value, .. } => value.type_name(),
        ExprKind::Tuple { .. } => "tuple",
        ExprKind::List { .. } | ExprKind::ListComp { .. } => "list",
        ExprKind::Dict { .. } | ExprKind::DictComp { .. } => "dict",
        ExprKind::Set { .. } | ExprKind::SetComp { .. } => "set",
        ExprKind::GeneratorExp { .. } => "generator",
        ExprKind::Lambda { .. } => "function",
        ExprKind::JoinedStr { .. } | ExprKind::FormattedValue { .. } => "str",
        ExprKind::TemplateStr { .. } | ExprKind::Interpolation { .. } => "string.templatelib.Template",
        _ => return None,
    })
}

/// The type of a literal whose identity the language leaves open.
fn literal_type(expr: &Expr) -> Option<&'static str> {
    match &expr.kind {
        ExprKind::Constant { value: Constant::None | Constant::Bool(_) | Constant::Ellipsis, .. } => None,
        ExprKind::Constant { value, .. } => Some(value.type_name()),
        ExprKind::Tuple { elts, .. } => elts.iter().all(|item| as_constant(item).is_some()).then_some("tuple"),
        _ => None,
    }
}

impl Generator<'_> {
    fn warn_of_comma(&mut self, span: Span, problem: String) {
        self.warnings.push(Warning::new(problem + "; perhaps you missed a comma?", span));
    }

    pub(super) fn lint_callee(&mut self, callee: &Expr) {
        if let Some(name) = evident_type(callee).filter(|&name| name != "function") {
            self.warn_of_comma(callee.span, format!("'{name}' object is not callable"));
        }
    }

    pub(super) fn lint_subscript(&mut self, container: &Expr, key: &Expr) {
        match evident_type(container) {
            None | Some("dict") => {}
            Some(name @ ("str" | "bytes" | "tuple" | "list")) => {
                if let Some(key) = evident_type(key).filter(|key| !matches!(*key, "int" | "bool" | "slice")) {
                    self.warn_of_comma(container.span, format!("{name} indices must be integers or slices, not {key}"));
                }
            }
            Some(name) => self.warn_of_comma(container.span, format!("'{name}' object is not subscriptable")),
        }
    }

    pub(super) fn lint_identity(&mut self, span: Span, left: &Expr, ops: &[CmpOp], rights: &[Expr]) {
        let lefts = std::iter::once(left).chain(rights);
        let message = lefts.zip(ops).zip(rights).find_map(|((left, op), right)| {
            let (written, meant) = match op {
                CmpOp::Is => ("is", "=="),
                CmpOp::IsNot => ("is not", "!="),
                _ => return None,
            };
            let name = literal_type(left).or_else(|| literal_type(right))?;
            Some(format!("\"{written}\" with '{name}' literal. Did you mean \"{meant}\"?"))
        });
        self.warnings.extend(message.map(|message| Warning::new(message, span)));
    }

    pub(super) fn lint_assertion(&mut self, span: Span, test: &Expr) {
        let is_full_tuple = match &test.kind {
            ExprKind::Tuple { elts, .. } => !elts.is_empty(),
            ExprKind::Constant { value: Constant::Tuple(items), .. } => !items.is_empty(),
            _ => false,
        };
        if is_full_tuple {
            self.warnings.push(Warning::new("assertion is always true, perhaps remove parentheses?", span));
        }
    }
}
