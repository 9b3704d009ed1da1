//! Assignment statements and unpacking.

use keelback_bytecode::{BinaryOp, Opcode::*};
use keelback_syntax::ast::{Expr, ExprKind, Operator};
use keelback_syntax::{Span, SyntaxError};

use super::displays::starred;
use super::expressions::{attribute_span, binary_op};
use super::{Generator, malformed};
use crate::Result;

/// `UNPACK_EX`'s argument for `len` targets with a starred one at index `star`, if they fit.
pub fn star_unpacking(star: usize, len: usize) -> Option<usize> {
    let after = len - star - 1;
    (star < 1 << 8 && after < (i32::MAX >> 8) as usize).then_some(after << 8 | star)
}

impl<'a> Generator<'a> {
    pub(super) fn assign(&mut self, span: Span, targets: &'a [Expr], value: &'a Expr) -> Result<()> {
        self.expression(value)?;
        for (index, target) in targets.iter().enumerate() {
            if index + 1 < targets.len() {
                self.at(span).copy(1);
            }
            self.expression(target)?;
        }
        Ok(())
    }

    /// Assigns the items of the value on the stack to `targets`.
    pub(super) fn unpack(&mut self, span: Span, targets: &'a [Expr]) -> Result<()> {
        let mut stars = (0..targets.len()).filter(|&index| starred(&targets[index]).is_some());
        match stars.next().map(|star| star_unpacking(star, targets.len())) {
            None => self.at(span).arg(UnpackSequence, targets.len()),
            Some(Some(arg)) if stars.next().is_none() => self.at(span).arg(UnpackEx, arg),
            Some(Some(_)) => return Err(SyntaxError::new("multiple starred expressions in assignment", span)),
            Some(None) => return Err(SyntaxError::new("too many expressions in star-unpacking assignment", span)),
        };
        targets.iter().try_for_each(|target| self.expression(starred(target).unwrap_or(target)))
    }

    pub(super) fn augmented_assign(
        &mut self,
        span: Span,
        target: &'a Expr,
        op: Operator,
        value: &'a Expr,
    ) -> Result<()> {
        let update = |this: &mut Self| {
            this.expression(value)?;
            this.at(span).binary(binary_op(op).inplace());
            Result::Ok(())
        };
        match &target.kind {
            ExprKind::Name { id, .. } => {
                self.at(target.span).load(id);
                update(self)?;
                self.at(target.span).store(id);
            }
            ExprKind::Attribute { value: owner, attr, .. } => {
                let name_span = attribute_span(target.span, target.span, attr);
                self.expression(owner)?;
                self.at(target.span).copy(1).at(name_span).attribute(attr, false);
                update(self)?;
                self.at(name_span).swap(2).name(StoreAttr, attr);
            }
            ExprKind::Subscript { value: container, slice, .. } => {
                self.expression(container)?;
                if self.bounds_or_key(slice)? {
                    self.at(target.span).copy(3).copy(3).copy(3).op(BinarySlice);
                    update(self)?;
                    self.at(target.span).bury(4).op(StoreSlice);
                } else {
                    self.at(target.span).copy(2).copy(2).binary(BinaryOp::Subscr);
                    update(self)?;
                    self.at(target.span).bury(3).op(StoreSubscr);
                }
            }
            _ => return Err(malformed("invalid node type for augmented assignment")),
        }
        Ok(())
    }

    pub(super) fn annotated_assign(
        &mut self,
        span: Span,
        target: &'a Expr,
        annotation: &'a Expr,
        value: Option<&'a Expr>,
        is_simple: bool,
    ) -> Result<()> {
        if let Some(value) = value {
            self.expression(value)?;
            self.expression(target)?;
        }
        // Even with nothing to assign, the parts of the target are evaluated.
        match &target.kind {
            ExprKind::Name { id, .. } if is_simple => self.record_annotation(span, id, annotation)?,
            ExprKind::Attribute { value: owner, .. } if value.is_none() => self.discard(owner)?,
            ExprKind::Subscript { value: container, slice, .. } if value.is_none() => {
                self.discard(container)?;
                self.discard_key(slice)?;
            }
            ExprKind::Name { .. } | ExprKind::Attribute { .. } | ExprKind::Subscript { .. } => {}
            _ => return Err(malformed("invalid node type for annotated assignment")),
        }
        Ok(())
    }

    fn discard(&mut self, expr: &'a Expr) -> Result<()> {
        self.expression(expr)?;
        self.at(expr.span).pop();
        Ok(())
    }

    fn discard_key(&mut self, key: &'a Expr) -> Result<()> {
        keelback_syntax::check_stack()?;
        match &key.kind {
            ExprKind::Slice { lower, upper, step } => {
                [lower, upper, step].into_iter().flatten().try_for_each(|part| self.discard(part))
            }
            ExprKind::Tuple { elts, .. } => elts.iter().try_for_each(|item| self.discard_key(item)),
            _ => self.discard(key),
        }
    }
}
