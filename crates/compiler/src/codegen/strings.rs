//! F-strings and t-strings.

use keelback_bytecode::{Constant, Conversion, Opcode::*};
use keelback_syntax::Span;
use keelback_syntax::ast::{Expr, ExprKind};

use super::{Generator, malformed};
use crate::Result;
use crate::instruction::STACK_BUDGET;

/// The conversion that the tree gives as a character's number, or as -1.
fn conversion(character: i32) -> Result<Conversion> {
    match u8::try_from(character) {
        Ok(b's') => Ok(Conversion::Str),
        Ok(b'r') => Ok(Conversion::Repr),
        Ok(b'a') => Ok(Conversion::Ascii),
        _ if character == -1 => Ok(Conversion::None),
        _ => Err(malformed(format!("Unrecognized conversion character {character}"))),
    }
}

impl<'a> Generator<'a> {
    pub(super) fn joined_string(&mut self, span: Span, parts: &'a [Expr]) -> Result<()> {
        match parts {
            [] => _ = self.at(span).constant(""),
            [only] => self.expression(only)?,
            _ if parts.len() <= STACK_BUDGET => {
                self.expressions(parts)?;
                self.at(span).arg(BuildString, parts.len());
            }
            _ => {
                self.at(span).constant("").attribute(&"join".into(), true).arg(BuildList, 0);
                for part in parts {
                    self.expression(part)?;
                    self.at(span).arg(ListAppend, 1);
                }
                self.at(span).arg(Call, 1);
            }
        }
        Ok(())
    }

    pub(super) fn formatted_value(
        &mut self,
        span: Span,
        value: &'a Expr,
        character: i32,
        spec: Option<&'a Expr>,
    ) -> Result<()> {
        self.expression(value)?;
        let conversion = conversion(character)?;
        if conversion != Conversion::None {
            self.at(span).with(ConvertValue, conversion);
        }
        spec.map_or(Ok(()), |spec| self.expression(spec))?;
        self.at(span).op(if spec.is_some() { FormatWithSpec } else { FormatSimple });
        Ok(())
    }

    /// A template has a string, perhaps empty, on either side of each interpolation.
    pub(super) fn template(&mut self, span: Span, parts: &'a [Expr]) -> Result<()> {
        let is_interpolation = |part: &Expr| matches!(part.kind, ExprKind::Interpolation { .. });
        let mut string_count = 0;
        for strings in parts.split(is_interpolation) {
            if strings.is_empty() {
                self.at(span).constant("");
            }
            self.expressions(strings)?;
            string_count += strings.len().max(1);
        }
        self.at(span).arg(BuildTuple, string_count);
        let interpolations = || parts.iter().filter(|part| is_interpolation(part));
        interpolations().try_for_each(|part| self.expression(part))?;
        self.at(span).arg(BuildTuple, interpolations().count()).op(BuildTemplate);
        Ok(())
    }

    pub(super) fn interpolation(
        &mut self,
        span: Span,
        value: &'a Expr,
        source: &Constant,
        character: i32,
        spec: Option<&'a Expr>,
    ) -> Result<()> {
        self.expression(value)?;
        self.at(span).literal(source);
        spec.map_or(Ok(()), |spec| self.expression(spec))?;
        let operand_count = 2 + u32::from(spec.is_some());
        self.at(span).with(BuildInterpolation, u32::from(conversion(character)?) << 2 | operand_count);
        Ok(())
    }
}
