//! The table of constants, how each version writes them, and 3.9's folding of the tree.

use keelback_bytecode::BinaryOp;
use keelback_compiler::evaluate;
use keelback_syntax::ast::{Constant, Expr, ExprContext, ExprKind, Operator, UnaryOp};
use keelback_syntax::check_stack;
use keelback_text::{float, repr};

use crate::unit::{Unit, index_of};

#[derive(Clone, PartialEq)]
pub enum Entry {
    /// For 2.7, `Bytes` is its `str` and `Str` its `unicode`.
    Value(Constant),
    /// The index of a child, and how it is written.
    Code(usize, String),
}

impl Unit<'_> {
    pub fn constant(&mut self, value: impl Into<Constant>) {
        self.load(Entry::Value(value.into()));
    }

    /// A string that the compiler itself supplies.
    pub fn text(&mut self, text: &str) {
        self.constant(self.plain_text(text));
    }

    pub fn plain_text(&self, text: &str) -> Constant {
        if self.is_27() { Constant::Bytes(text.into()) } else { text.into() }
    }

    /// What a literal of the source is in this version.
    pub fn literal(&self, value: &Constant, has_u_prefix: bool) -> Constant {
        match value {
            Constant::Str(text) if self.is_27() && !has_u_prefix && !self.has_future("unicode_literals") => {
                Constant::Bytes(text.as_bytes().into())
            }
            _ => value.clone(),
        }
    }

    pub fn load(&mut self, entry: Entry) {
        let index = index_of(&mut self.constants, &entry);
        self.arg("LOAD_CONST", index);
    }

    pub fn spell_entry(&self, index: usize) -> String {
        match &self.constants[index] {
            Entry::Value(value) => self.spell(value),
            Entry::Code(_, written) => written.clone(),
        }
    }

    fn spell(&self, value: &Constant) -> String {
        match value {
            Constant::Bool(true) => "True".into(),
            Constant::Bool(false) => "False".into(),
            Constant::Ellipsis => "Ellipsis".into(),
            Constant::Int(number) if self.is_27() && i64::try_from(number).is_err() => format!("{number}L"),
            Constant::Int(number) => number.to_string(),
            Constant::Float(number) => float::repr(*number),
            Constant::Complex(real, imaginary) => float::complex_repr(*real, *imaginary),
            Constant::Str(text) if self.is_27() => {
                format!("u{}", repr::escape_non_ascii(repr::quote_str(text).as_str().as_ref()))
            }
            Constant::Str(text) => repr::quote_str(text),
            Constant::Bytes(bytes) => repr::quote_bytes(bytes).split_off(usize::from(self.is_27())),
            Constant::Tuple(items) => {
                let spelled: Vec<_> = items.iter().map(|item| self.spell(item)).collect();
                format!("({}{})", spelled.join(", "), if items.len() == 1 { "," } else { "" })
            }
            _ => "None".into(),
        }
    }
}

/// An operator's name in `BINARY_` and `INPLACE_` instructions, and its meaning.
pub fn operator(op: Operator) -> (&'static str, BinaryOp) {
    match op {
        Operator::Add => ("ADD", BinaryOp::Add),
        Operator::Sub => ("SUBTRACT", BinaryOp::Subtract),
        Operator::Mult => ("MULTIPLY", BinaryOp::Multiply),
        Operator::MatMult => ("MATRIX_MULTIPLY", BinaryOp::MatrixMultiply),
        Operator::Div => ("TRUE_DIVIDE", BinaryOp::TrueDivide),
        Operator::Mod => ("MODULO", BinaryOp::Remainder),
        Operator::Pow => ("POWER", BinaryOp::Power),
        Operator::LShift => ("LSHIFT", BinaryOp::Lshift),
        Operator::RShift => ("RSHIFT", BinaryOp::Rshift),
        Operator::BitOr => ("OR", BinaryOp::Or),
        Operator::BitXor => ("XOR", BinaryOp::Xor),
        Operator::BitAnd => ("AND", BinaryOp::And),
        Operator::FloorDiv => ("FLOOR_DIVIDE", BinaryOp::FloorDivide),
    }
}

/// The constant that 3.9 makes of an expression, if it does.
pub fn fold(node: &Expr) -> Option<Constant> {
    check_stack().ok()?;
    match &node.kind {
        ExprKind::Constant { value, .. } => Some(value.clone()),
        ExprKind::Name { id, ctx: ExprContext::Load } if &**id == "__debug__" => Some(Constant::Bool(true)),
        ExprKind::Tuple { elts, ctx: ExprContext::Load } => fold_all(elts).map(Constant::Tuple),
        ExprKind::UnaryOp { op, operand } => match op {
            UnaryOp::Invert => evaluate::invert(&fold(operand)?),
            UnaryOp::Not => evaluate::not(&fold(operand)?),
            UnaryOp::UAdd => evaluate::positive(&fold(operand)?),
            UnaryOp::USub => evaluate::negative(&fold(operand)?),
        },
        ExprKind::BinOp { left, op, right } => {
            let right = fold(right)?;
            evaluate::binary(&fold(left)?, operator(*op).1, &right)
        }
        ExprKind::Subscript { value, slice, ctx: ExprContext::Load } => {
            let index = fold(slice)?;
            evaluate::binary(&fold(value)?, BinaryOp::Subscr, &index)
        }
        _ => None,
    }
}

pub fn fold_all<'a>(nodes: impl IntoIterator<Item = &'a Expr>) -> Option<Vec<Constant>> {
    nodes.into_iter().map(fold).collect()
}
