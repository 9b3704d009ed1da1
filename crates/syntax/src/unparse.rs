//! Writes an expression back as source, as `from __future__ import annotations` stores it.

use keelback_text::{Wtf8Buf, float, repr};

use crate::ast::{Arg, Arguments, BoolOp, CmpOp, Comprehension, Constant, Expr, ExprKind, Operator, UnaryOp};
use crate::{ErrorKind, SyntaxError, check_stack};

type Result = std::result::Result<(), SyntaxError>;

pub fn unparse(expression: &Expr) -> std::result::Result<Wtf8Buf, SyntaxError> {
    Writer::text_of(|writer| writer.expression(expression, TEST))
}

/// How tightly a construct binds. It is bracketed where its place needs a higher level.
type Level = u8;

const TUPLE: Level = 0;
const TEST: Level = 1;
const OR: Level = 2;
const AND: Level = 3;
const NOT: Level = 4;
const COMPARISON: Level = 5;
const BIT_OR: Level = 6;
const FACTOR: Level = 12;
const POWER: Level = 13;
const AWAIT: Level = 14;
const ATOM: Level = 15;

impl Operator {
    /// How the operator is written, and how tightly it binds.
    pub(crate) fn spelling(self) -> (&'static str, Level) {
        match self {
            Self::BitOr => ("|", BIT_OR),
            Self::BitXor => ("^", 7),
            Self::BitAnd => ("&", 8),
            Self::LShift => ("<<", 9),
            Self::RShift => (">>", 9),
            Self::Add => ("+", 10),
            Self::Sub => ("-", 10),
            Self::Mult => ("*", 11),
            Self::MatMult => ("@", 11),
            Self::Div => ("/", 11),
            Self::Mod => ("%", 11),
            Self::FloorDiv => ("//", 11),
            Self::Pow => ("**", POWER),
        }
    }
}

fn comparison_symbol(op: CmpOp) -> &'static str {
    match op {
        CmpOp::Eq => " == ",
        CmpOp::NotEq => " != ",
        CmpOp::Lt => " < ",
        CmpOp::LtE => " <= ",
        CmpOp::Gt => " > ",
        CmpOp::GtE => " >= ",
        CmpOp::Is => " is ",
        CmpOp::IsNot => " is not ",
        CmpOp::In => " in ",
        CmpOp::NotIn => " not in ",
    }
}

fn level_of(expression: &Expr) -> Level {
    match &expression.kind {
        ExprKind::NamedExpr { .. } => TUPLE,
        ExprKind::Tuple { elts, .. } if !elts.is_empty() => TUPLE,
        ExprKind::Lambda { .. } | ExprKind::IfExp { .. } => TEST,
        ExprKind::BoolOp { op: BoolOp::Or, .. } => OR,
        ExprKind::BoolOp { op: BoolOp::And, .. } => AND,
        ExprKind::UnaryOp { op: UnaryOp::Not, .. } => NOT,
        ExprKind::Compare { .. } => COMPARISON,
        ExprKind::BinOp { op, .. } => op.spelling().1,
        ExprKind::UnaryOp { .. } => FACTOR,
        ExprKind::Await { .. } => AWAIT,
        _ => ATOM,
    }
}

struct Writer(Wtf8Buf);

impl Writer {
    fn text_of(write: impl FnOnce(&mut Self) -> Result) -> std::result::Result<Wtf8Buf, SyntaxError> {
        let mut writer = Self(Wtf8Buf::new());
        write(&mut writer)?;
        Ok(writer.0)
    }

    fn put(&mut self, text: &str) -> Result {
        self.0.push_str(text);
        Ok(())
    }

    fn after(&mut self, text: &str, expression: &Expr, needed: Level) -> Result {
        self.put(text)?;
        self.expression(expression, needed)
    }

    fn optional(&mut self, text: &str, expression: Option<&Expr>) -> Result {
        expression.map_or(Ok(()), |expression| self.after(text, expression, TEST))
    }

    fn enclosed(&mut self, [open, close]: [&str; 2], write: impl FnOnce(&mut Self) -> Result) -> Result {
        self.put(open)?;
        write(self)?;
        self.put(close)
    }

    fn joined(&mut self, items: &[Expr], separator: &str, needed: Level) -> Result {
        let mut separators = separators(separator);
        items.iter().try_for_each(|item| self.after(separators(), item, needed))
    }

    fn expression(&mut self, expression: &Expr, needed: Level) -> Result {
        check_stack()?;
        let level = level_of(expression);
        let brackets = if level < needed { ["(", ")"] } else { ["", ""] };
        self.enclosed(brackets, |this| this.bare(expression, level))
    }

    fn bare(&mut self, expression: &Expr, level: Level) -> Result {
        use ExprKind::*;
        match &expression.kind {
            BoolOp { values, .. } => self.joined(values, if level == OR { " or " } else { " and " }, level + 1),
            NamedExpr { target, value } => {
                self.expression(target, ATOM)?;
                self.after(" := ", value, ATOM)
            }
            BinOp { left, op, right } => {
                let groups_right = *op == Operator::Pow;
                self.expression(left, level + Level::from(groups_right))?;
                self.after(&format!(" {} ", op.spelling().0), right, level + Level::from(!groups_right))
            }
            UnaryOp { op, operand } => self.after(["~", "not ", "+", "-"][*op as usize], operand, level),
            Lambda { args, body } => {
                self.put(if args.posonlyargs.is_empty() && args.args.is_empty() { "lambda" } else { "lambda " })?;
                self.parameters(args)?;
                self.after(": ", body, TEST)
            }
            IfExp { test, body, orelse } => {
                self.expression(body, OR)?;
                self.after(" if ", test, OR)?;
                self.after(" else ", orelse, TEST)
            }
            Dict { keys, values } => self.enclosed(["{", "}"], |this| this.dict_items(keys, values)),
            Set { elts } if elts.is_empty() => self.put("{*()}"),
            Set { elts } => self.enclosed(["{", "}"], |this| this.joined(elts, ", ", TEST)),
            List { elts, .. } => self.enclosed(["[", "]"], |this| this.joined(elts, ", ", TEST)),
            Tuple { elts, .. } if elts.is_empty() => self.put("()"),
            Tuple { elts, .. } => {
                self.joined(elts, ", ", TEST)?;
                self.put(if elts.len() == 1 { "," } else { "" })
            }
            ListComp { elt, generators } => self.comprehension(["[", "]"], elt, None, generators),
            SetComp { elt, generators } => self.comprehension(["{", "}"], elt, None, generators),
            DictComp { key, value, generators } => self.comprehension(["{", "}"], key, Some(value), generators),
            GeneratorExp { elt, generators } => self.comprehension(["(", ")"], elt, None, generators),
            Await { value } => self.after("await ", value, ATOM),
            Yield { value } => self.enclosed(["(yield", ")"], |this| this.optional(" ", value.as_deref())),
            YieldFrom { value } => self.enclosed(["(yield from ", ")"], |this| this.expression(value, TEST)),
            Compare { left, ops, comparators } => {
                self.expression(left, BIT_OR)?;
                ops.iter()
                    .zip(comparators)
                    .try_for_each(|(&op, right)| self.after(comparison_symbol(op), right, BIT_OR))
            }
            Call { func, args, keywords } => {
                self.expression(func, ATOM)?;
                self.arguments(args, keywords)
            }
            FormattedValue { .. } | Interpolation { .. } => self.template_part(expression),
            JoinedStr { values } => self.template("f", values),
            TemplateStr { values } => self.template("t", values),
            Constant { value, kind } => {
                self.put(kind.as_deref().unwrap_or_default())?;
                self.constant(value)
            }
            Attribute { value, attr, .. } => {
                self.expression(value, ATOM)?;
                let is_integer = matches!(value.kind, Constant { value: self::Constant::Int(_), .. });
                self.put(if is_integer { " ." } else { "." })?;
                self.put(attr)
            }
            Subscript { value, slice, .. } => {
                self.expression(value, ATOM)?;
                self.enclosed(["[", "]"], |this| this.expression(slice, TUPLE))
            }
            Starred { value, .. } => self.after("*", value, BIT_OR),
            Name { id, .. } => self.put(id),
            Slice { lower, upper, step } => {
                self.optional("", lower.as_deref())?;
                self.put(":")?;
                self.optional("", upper.as_deref())?;
                self.optional(":", step.as_deref())
            }
        }
    }

    fn dict_items(&mut self, keys: &[Option<Expr>], values: &[Expr]) -> Result {
        let mut comma = separators(", ");
        keys.iter().zip(values).try_for_each(|(key, value)| {
            self.put(comma())?;
            let Some(key) = key else { return self.after("**", value, BIT_OR) };
            self.expression(key, TEST)?;
            self.after(": ", value, TEST)
        })
    }

    fn comprehension(
        &mut self,
        brackets: [&str; 2],
        first: &Expr,
        value: Option<&Expr>,
        loops: &[Comprehension],
    ) -> Result {
        self.enclosed(brackets, |this| {
            this.expression(first, TEST)?;
            this.optional(": ", value)?;
            loops.iter().try_for_each(|clause| {
                this.after(if clause.is_async { " async for " } else { " for " }, &clause.target, TUPLE)?;
                this.after(" in ", &clause.iter, OR)?;
                clause.ifs.iter().try_for_each(|condition| this.after(" if ", condition, OR))
            })
        })
    }

    fn arguments(&mut self, positional: &[Expr], keywords: &[crate::ast::Keyword]) -> Result {
        if let ([only @ Expr { kind: ExprKind::GeneratorExp { .. }, .. }], []) = (positional, keywords) {
            return self.expression(only, ATOM);
        }
        let mut comma = separators(", ");
        self.enclosed(["(", ")"], |this| {
            positional.iter().try_for_each(|argument| this.after(comma(), argument, TEST))?;
            keywords.iter().try_for_each(|keyword| {
                this.put(comma())?;
                let lead = keyword.arg.as_ref().map_or("**".into(), |name| format!("{name}="));
                this.after(&lead, &keyword.value, TEST)
            })
        })
    }

    fn parameters(&mut self, args: &Arguments) -> Result {
        let mut comma = separators(", ");
        let mut item = |this: &mut Self, stars: &str, parameter: Option<&Arg>, default: Option<&Expr>| {
            this.put(comma())?;
            this.put(stars)?;
            this.put(parameter.map_or("", |parameter| &parameter.arg))?;
            this.optional("=", default)
        };
        let required = args.posonlyargs.len() + args.args.len() - args.defaults.len();
        for (index, parameter) in args.posonlyargs.iter().chain(&args.args).enumerate() {
            item(self, "", Some(parameter), index.checked_sub(required).map(|index| &args.defaults[index]))?;
            if index + 1 == args.posonlyargs.len() {
                item(self, "/", None, None)?;
            }
        }
        if args.vararg.is_some() || !args.kwonlyargs.is_empty() {
            item(self, "*", args.vararg.as_ref(), None)?;
        }
        for (parameter, default) in args.kwonlyargs.iter().zip(&args.kw_defaults) {
            item(self, "", Some(parameter), default.as_ref())?;
        }
        args.kwarg.as_ref().map_or(Ok(()), |parameter| item(self, "**", Some(parameter), None))
    }

    fn constant(&mut self, value: &Constant) -> Result {
        // Infinity has no literal, but this one overflows to it.
        let finite = |text: String| text.replace("inf", "1e309");
        match value {
            Constant::None => self.put("None"),
            Constant::Ellipsis => self.put("..."),
            Constant::Bool(value) => self.put(if *value { "True" } else { "False" }),
            Constant::Int(value) => self.put(&value.to_string()),
            Constant::Float(value) => self.put(&finite(float::repr(*value))),
            Constant::Complex(real, imaginary) => self.put(&finite(float::complex_repr(*real, *imaginary))),
            Constant::Str(text) => self.put(&repr::quote_str(text)),
            Constant::Bytes(bytes) => self.put(&repr::quote_bytes(bytes)),
            Constant::Tuple(items) => self.constants(["(", if items.len() == 1 { ",)" } else { ")" }], items),
            Constant::FrozenSet(items) if items.is_empty() => self.put("frozenset()"),
            Constant::FrozenSet(items) => self.constants(["frozenset({", "})"], items),
            Constant::Slice(_) | Constant::Code(_) => Err(unknown("constant")),
        }
    }

    fn constants(&mut self, brackets: [&str; 2], items: &[Constant]) -> Result {
        check_stack()?;
        let mut comma = separators(", ");
        self.enclosed(brackets, |this| items.iter().try_for_each(|item| this.put(comma()).and(this.constant(item))))
    }

    fn template(&mut self, prefix: &str, parts: &[Expr]) -> Result {
        let body = Self::text_of(|writer| parts.iter().try_for_each(|part| writer.template_part(part)))?;
        self.put(prefix)?;
        self.put(&repr::quote_str(&body))
    }

    fn template_part(&mut self, part: &Expr) -> Result {
        check_stack()?;
        match &part.kind {
            ExprKind::Constant { value: Constant::Str(text), .. } => {
                for point in text.code_points() {
                    let copies = if point == '{' || point == '}' { 2 } else { 1 };
                    self.0.extend(std::iter::repeat_n(point, copies));
                }
                Ok(())
            }
            ExprKind::JoinedStr { values } => values.iter().try_for_each(|part| self.template_part(part)),
            ExprKind::Interpolation { str: Constant::Str(source), conversion, format_spec, .. } => {
                self.field(source.clone(), *conversion, format_spec.as_deref())
            }
            ExprKind::FormattedValue { value, conversion, format_spec }
            | ExprKind::Interpolation { value, conversion, format_spec, .. } => {
                self.field(Self::text_of(|writer| writer.expression(value, OR))?, *conversion, format_spec.as_deref())
            }
            _ => Err(unknown("expression kind inside f-string or t-string")),
        }
    }

    fn field(&mut self, source: Wtf8Buf, conversion: i32, format_spec: Option<&Expr>) -> Result {
        self.put(if source.as_bytes().starts_with(b"{") { "{ " } else { "{" })?;
        self.0.push_wtf8(&source);
        match u8::try_from(conversion) {
            Ok(letter @ (b'a' | b'r' | b's')) => self.put(&format!("!{}", char::from(letter)))?,
            _ if conversion < 0 => {}
            _ => return Err(unknown("f-value conversion kind")),
        }
        if let Some(format_spec) = format_spec {
            self.put(":")?;
            self.template_part(format_spec)?;
        }
        self.put("}")
    }
}

/// Gives nothing the first time, and `separator` after that.
fn separators<'a>(separator: &'a str) -> impl FnMut() -> &'a str {
    let mut next = "";
    move || std::mem::replace(&mut next, separator)
}

fn unknown(what: &str) -> SyntaxError {
    SyntaxError::of_kind(ErrorKind::System, format!("unknown {what}"), None)
}
