//! Expressions, as values and as targets.

use keelback_compiler::evaluate;
use keelback_syntax::ast::{CmpOp, Constant, Expr, ExprContext, ExprKind, Operator, UnaryOp};
use keelback_syntax::check_stack;

use crate::calls::starred;
use crate::constants::{fold, fold_all, operator};
use crate::unit::{Result, Unit, verb};

/// In the order of 2.7's `COMPARE_OP`, of which 3.9 keeps the first six.
const COMPARISONS: [(CmpOp, &str); 10] = [
    (CmpOp::Lt, "<"),
    (CmpOp::LtE, "<="),
    (CmpOp::Eq, "=="),
    (CmpOp::NotEq, "!="),
    (CmpOp::Gt, ">"),
    (CmpOp::GtE, ">="),
    (CmpOp::In, "in"),
    (CmpOp::NotIn, "not in"),
    (CmpOp::Is, "is"),
    (CmpOp::IsNot, "is not"),
];
const FIRST_MEMBERSHIP: usize = 6;
const FIRST_IDENTITY: usize = 8;

impl<'a> Unit<'a> {
    pub fn expressions(&mut self, nodes: &'a [Expr]) -> Result {
        nodes.iter().try_for_each(|node| self.expression(node))
    }

    /// 3.9 gives each instruction the line of its expression. In 2.7 the line only ever advances.
    pub fn expression(&mut self, node: &'a Expr) -> Result {
        if check_stack().is_err() {
            return self.outside("such deep nesting");
        }
        let outer = self.line;
        self.line = if self.is_27() { outer.max(node.span.line) } else { node.span.line };
        match if self.is_27() { self.written_constant(node) } else { fold(node) } {
            Some(value) => self.constant(value),
            None => self.operation(node)?,
        }
        if !self.is_27() {
            self.line = outer;
        }
        Ok(())
    }

    /// A literal, which for 2.7 may be a negative number but is never `None`, `True` or `False`.
    pub fn written_constant(&self, node: &Expr) -> Option<Constant> {
        match &node.kind {
            ExprKind::Constant { value: Constant::None | Constant::Bool(_) | Constant::Ellipsis, .. } => None,
            ExprKind::Constant { value, kind } => Some(self.literal(value, kind.is_some())),
            ExprKind::UnaryOp { op: UnaryOp::USub, operand } => match &operand.kind {
                ExprKind::Constant { value: Constant::Complex(_, imaginary), .. } => {
                    Some(Constant::Complex(0.0, -imaginary))
                }
                ExprKind::Constant { value: value @ (Constant::Int(_) | Constant::Float(_)), .. } => {
                    evaluate::negative(value)
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn operation(&mut self, node: &'a Expr) -> Result {
        use ExprKind::*;
        match &node.kind {
            Name { id, ctx } => self.variable(id, *ctx),
            Constant { value: self::Constant::None, .. } => self.variable("None", ExprContext::Load),
            Constant { value: self::Constant::Bool(flag), .. } => {
                self.variable(if *flag { "True" } else { "False" }, ExprContext::Load)
            }
            Constant { .. } => return self.outside("'...'"),
            Attribute { value, attr, ctx } => {
                self.expression(value)?;
                self.named(&format!("{}_ATTR", verb(*ctx)), attr);
            }
            Subscript { value, slice, ctx } => self.subscript(value, slice, *ctx)?,
            Slice { lower, upper, step } => {
                for bound in [lower, upper].into_iter().chain(step.is_some().then_some(step)) {
                    match bound {
                        Some(bound) => self.expression(bound)?,
                        None => self.constant(self::Constant::None),
                    }
                }
                self.arg("BUILD_SLICE", 2 + usize::from(step.is_some()));
            }
            Call { func, args, keywords } => self.call(func, args, keywords)?,
            BinOp { left, op, right } => {
                self.expression(left)?;
                self.expression(right)?;
                self.operator("BINARY", *op)?;
            }
            UnaryOp { op, operand } => self.unary(*op, operand)?,
            Compare { left, ops, comparators } if ops.len() == 1 => self.compare(left, ops[0], &comparators[0])?,
            Tuple { elts, ctx } | List { elts, ctx } if *ctx != ExprContext::Load => self.targets(elts, *ctx)?,
            Tuple { elts, .. } => self.sequence("TUPLE", 0, elts)?,
            List { elts, .. } => self.sequence("LIST", 0, elts)?,
            Set { elts }
                if elts.iter().any(|item| starred(item).is_some())
                    || (!self.is_27() && elts.len() > 2 && fold_all(elts).is_some()) =>
            {
                return self.outside("constant and starred sets");
            }
            Set { elts } => self.sequence("SET", 0, elts)?,
            Dict { keys, values } => self.dict(keys, values)?,
            Lambda { args, .. } => {
                let Some(child) = self.definition.expression(self.program, node) else {
                    return self.outside("this lambda");
                };
                self.function(child, args, None)?;
            }
            JoinedStr { values } => {
                self.needs_39("f-strings")?;
                self.expressions(values)?;
                if values.len() != 1 {
                    self.arg("BUILD_STRING", values.len());
                }
            }
            FormattedValue { value, conversion, format_spec } => {
                self.field(value, *conversion, format_spec.as_deref())?
            }
            NamedExpr { target, value } => {
                self.needs_39("':='")?;
                self.expression(value)?;
                self.op("DUP_TOP");
                self.expression(target)?;
            }
            BoolOp { .. } | IfExp { .. } | Compare { .. } => return self.outside("branches"),
            ListComp { .. } | SetComp { .. } | DictComp { .. } | GeneratorExp { .. } => return self.outside("loops"),
            Await { .. } | Yield { .. } | YieldFrom { .. } => return self.outside("generators and coroutines"),
            Starred { .. } => return self.outside("this unpacking"),
            TemplateStr { .. } | Interpolation { .. } => return self.outside("t-strings"),
        }
        Ok(())
    }

    /// `family` is `BINARY` or `INPLACE`.
    pub fn operator(&mut self, family: &str, op: Operator) -> Result {
        let name = match op {
            Operator::Div if self.is_27() && !self.has_future("division") => "DIVIDE",
            Operator::MatMult if self.is_27() => return self.outside("'@'"),
            _ => operator(op).0,
        };
        self.op(&format!("{family}_{name}"));
        Ok(())
    }

    fn unary(&mut self, op: UnaryOp, operand: &'a Expr) -> Result {
        if let (UnaryOp::Not, ExprKind::Compare { left, ops, comparators }) = (op, &operand.kind)
            && let [only] = ops[..]
            && let index @ FIRST_MEMBERSHIP.. = comparison_index(only)
        {
            return self.compare(left, COMPARISONS[index ^ 1].0, &comparators[0]);
        }
        self.expression(operand)?;
        self.op(match op {
            UnaryOp::Invert => "UNARY_INVERT",
            UnaryOp::Not => "UNARY_NOT",
            UnaryOp::UAdd => "UNARY_POSITIVE",
            UnaryOp::USub => "UNARY_NEGATIVE",
        });
        Ok(())
    }

    fn compare(&mut self, left: &'a Expr, op: CmpOp, right: &'a Expr) -> Result {
        let index = comparison_index(op);
        let is_membership = (FIRST_MEMBERSHIP..FIRST_IDENTITY).contains(&index);
        self.expression(left)?;
        match &right.kind {
            ExprKind::List { elts, .. }
                if is_membership && (self.is_27() || elts.iter().all(|item| starred(item).is_none())) =>
            {
                match elts
                    .iter()
                    .map(|item| if self.is_27() { self.written_constant(item) } else { fold(item) })
                    .collect()
                {
                    Some(items) if !self.is_27() => self.constant(Constant::Tuple(items)),
                    None if self.is_27() => self.expression(right)?,
                    _ => self.sequence("TUPLE", 0, elts)?,
                }
            }
            ExprKind::Set { elts } if is_membership && !self.is_27() && fold_all(elts).is_some() => {
                return self.outside("constant and starred sets");
            }
            _ => self.expression(right)?,
        }
        match index {
            _ if self.is_27() || index < FIRST_MEMBERSHIP => self.noted("COMPARE_OP", index, COMPARISONS[index].1),
            _ => self.arg(if is_membership { "CONTAINS_OP" } else { "IS_OP" }, index % 2),
        }
        Ok(())
    }

    fn subscript(&mut self, value: &'a Expr, index: &'a Expr, ctx: ExprContext) -> Result {
        self.expression(value)?;
        let is_load = ctx == ExprContext::Load;
        match &index.kind {
            ExprKind::Slice { lower, upper, step: None } if self.is_27() => {
                lower.iter().chain(upper).try_for_each(|bound| self.expression(bound))?;
                let form = usize::from(lower.is_some()) + 2 * usize::from(upper.is_some());
                self.op(&if is_load { format!("SLICE+{form}") } else { format!("{}_SLICE+{form}", verb(ctx)) });
            }
            _ => {
                self.expression(index)?;
                self.op(&format!("{}_SUBSCR", if is_load { "BINARY" } else { verb(ctx) }));
            }
        }
        Ok(())
    }

    fn targets(&mut self, items: &'a [Expr], ctx: ExprContext) -> Result {
        match items.iter().position(|item| starred(item).is_some()) {
            Some(before) => self
                .needs_39("this unpacking")
                .map(|()| self.arg("UNPACK_EX", before | (items.len() - before - 1) << 8))?,
            None if ctx == ExprContext::Store => self.arg("UNPACK_SEQUENCE", items.len()),
            None => {}
        }
        items.iter().try_for_each(|item| self.expression(starred(item).unwrap_or(item)))
    }

    /// Builds a `TUPLE`, `LIST` or `SET`, of which `pushed` items are on the stack already.
    pub fn sequence(&mut self, kind: &str, pushed: usize, items: &'a [Expr]) -> Result {
        let constants = fold_all(items).filter(|_| !self.is_27() && items.len() > 2);
        let plain = items.iter().position(|item| starred(item).is_some());
        match (constants, plain.filter(|_| !self.is_27())) {
            (Some(constants), _) if kind == "TUPLE" => self.constant(Constant::Tuple(constants)),
            (Some(constants), _) => {
                self.arg("BUILD_LIST", pushed);
                self.constant(Constant::Tuple(constants));
                self.arg("LIST_EXTEND", 1);
            }
            (None, None) => {
                self.expressions(items).map(|()| self.arg(&format!("BUILD_{kind}"), pushed + items.len()))?
            }
            (None, Some(plain)) => {
                self.expressions(&items[..plain])?;
                self.arg("BUILD_LIST", pushed + plain);
                for item in &items[plain..] {
                    self.expression(starred(item).unwrap_or(item))?;
                    self.arg(starred(item).map_or("LIST_APPEND", |_| "LIST_EXTEND"), 1);
                }
                if kind == "TUPLE" {
                    self.op("LIST_TO_TUPLE");
                }
            }
        }
        Ok(())
    }

    fn dict(&mut self, keys: &'a [Option<Expr>], values: &'a [Expr]) -> Result {
        let Some(keys) = keys.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() else {
            return self.outside("this unpacking");
        };
        if self.is_27() {
            self.arg("BUILD_MAP", keys.len());
            return keys.into_iter().zip(values).try_for_each(|(key, value)| {
                self.expression(value).and_then(|()| self.expression(key)).map(|()| self.op("STORE_MAP"))
            });
        }
        if let Some(constants) = fold_all(keys.iter().copied()).filter(|constants| constants.len() > 1) {
            self.expressions(values)?;
            self.constant(Constant::Tuple(constants));
            self.arg("BUILD_CONST_KEY_MAP", values.len());
        } else {
            keys.into_iter().zip(values).flat_map(<[_; 2]>::from).try_for_each(|part| self.expression(part))?;
            self.arg("BUILD_MAP", values.len());
        }
        Ok(())
    }

    fn field(&mut self, value: &'a Expr, conversion: i32, format_spec: Option<&'a Expr>) -> Result {
        let conversions = ["str", "repr", "ascii"];
        let index = conversions.iter().position(|name| i32::from(name.as_bytes()[0]) == conversion);
        self.expression(value)?;
        format_spec.map_or(Ok(()), |spec| self.expression(spec))?;
        let notes: Vec<_> =
            index.map(|index| conversions[index]).into_iter().chain(format_spec.map(|_| "with format")).collect();
        self.noted(
            "FORMAT_VALUE",
            index.map_or(0, |index| index + 1) | format_spec.map_or(0, |_| 4),
            &notes.join(", "),
        );
        Ok(())
    }
}

fn comparison_index(op: CmpOp) -> usize {
    COMPARISONS.iter().position(|&(known, _)| known == op).expect("the table has every comparison")
}
