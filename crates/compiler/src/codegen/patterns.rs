//! `match` (PEP 634).
//!
//! The code for a pattern consumes its subject from the top of the stack. Names are bound only once the whole pattern
//! has matched, so captured values wait on the stack, the first on top, below any values that are still being matched.

use keelback_bytecode::{BinaryOp, CompareOp, Opcode, Opcode::*};
use keelback_syntax::ast::{CmpOp, Expr, ExprKind, Identifier, MatchCase, Pattern, PatternKind};
use keelback_syntax::{Span, SyntaxError, check_stack};

use super::assignments::star_unpacking;
use super::{Generator, find_repeat};
use crate::Result;
use crate::evaluate::Distinct;
use crate::instruction::{AS_NEXT, Label};

const MOST_SWAPS: usize = 2_000_000;

/// What one case, or one alternative of an or-pattern, has on the stack.
#[derive(Default)]
struct Attempt<'a> {
    captures: Vec<&'a Identifier>,
    /// How many values lie between the captures and the current subject.
    held: usize,
    /// Where to go on failure, by the number of values that must then be popped.
    exits: Vec<Label>,
}

impl<'a> Attempt<'a> {
    fn add_capture(&mut self, name: &'a Identifier, span: Span) -> Result<()> {
        if self.captures.contains(&name) {
            return Err(SyntaxError::new(format!("multiple assignments to name '{name}' in pattern"), span));
        }
        // Each capture is swapped down past all that lies on the stack.
        if self.captures.len() * (self.captures.len() + self.held) > MOST_SWAPS {
            return Err(SyntaxError::new("too many names in pattern", span));
        }
        self.captures.push(name);
        Ok(())
    }
}

fn is_wildcard(pattern: &Pattern) -> bool {
    matches!(pattern.kind, PatternKind::MatchAs { name: None, .. } | PatternKind::MatchStar { name: None })
}

fn is_value(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Constant { .. } | ExprKind::Attribute { .. })
}

impl<'a> Generator<'a> {
    pub(super) fn match_statement(&mut self, subject: &'a Expr, cases: &'a [MatchCase]) -> Result<()> {
        self.expression(subject)?;
        // A final `case _` needs no subject, which saves the case before it from keeping a copy.
        let (tested, default) = match cases {
            [tested @ .., last] if !tested.is_empty() && is_wildcard(&last.pattern) => (tested, Some(last)),
            _ => (cases, None),
        };
        let [end] = self.labels();
        for (index, case) in tested.iter().enumerate() {
            let (span, keeps_subject) = (case.pattern.span, index + 1 < tested.len());
            let mut attempt = Attempt::default();
            if keeps_subject {
                self.at(span).copy(1);
            }
            self.pattern(&case.pattern, &mut attempt, case.guard.is_some() || index + 1 == cases.len())?;
            attempt.captures.drain(..).fold(self.at(span), |emitter, name| emitter.store(name));
            if let Some(guard) = &case.guard {
                let exit = self.exit(&mut attempt);
                self.jump_if(guard, false, exit)?;
            }
            if keeps_subject {
                self.at(AS_NEXT).pop();
            }
            self.statements(&case.body)?;
            self.implicit().jump(Jump, end);
            self.place_exits(span, &attempt);
        }
        if let Some(case) = default {
            self.at(case.pattern.span).op(Nop);
            case.guard.as_deref().map_or(Ok(()), |guard| self.jump_if(guard, false, end))?;
            self.statements(&case.body)?;
        }
        self.place(end);
        Ok(())
    }

    /// Where to go if the attempt fails with the stack as it is now.
    fn exit(&mut self, attempt: &mut Attempt) -> Label {
        let depth = attempt.held + attempt.captures.len();
        while attempt.exits.len() <= depth {
            attempt.exits.push(self.unit.new_label());
        }
        attempt.exits[depth]
    }

    fn fail(&mut self, span: Span, jump: Opcode, attempt: &mut Attempt) {
        let exit = self.exit(attempt);
        self.at(span).jump(jump, exit);
    }

    fn place_exits(&mut self, span: Span, attempt: &Attempt) {
        for (depth, &exit) in attempt.exits.iter().enumerate().rev() {
            self.place(exit);
            if depth > 0 {
                self.at(span).pop();
            }
        }
    }

    /// A pattern that always matches is an error unless `may_always_match`, since what follows it could never run.
    fn pattern(&mut self, pattern: &'a Pattern, attempt: &mut Attempt<'a>, may_always_match: bool) -> Result<()> {
        check_stack()?;
        let span = pattern.span;
        match &pattern.kind {
            PatternKind::MatchValue { value } => {
                if !is_value(value) {
                    return Err(SyntaxError::new("patterns may only match literals and attribute lookups", span));
                }
                self.expression(value)?;
                self.at(span).compare(CompareOp::Eq).op(ToBool);
                self.fail(span, PopJumpIfFalse, attempt);
                Ok(())
            }
            PatternKind::MatchSingleton { value } => {
                self.at(span).literal(value).comparison(CmpOp::Is);
                self.fail(span, PopJumpIfFalse, attempt);
                Ok(())
            }
            PatternKind::MatchAs { pattern: Some(inner), name } => {
                self.at(span).copy(1);
                attempt.held += 1;
                self.pattern(inner, attempt, may_always_match)?;
                attempt.held -= 1;
                self.capture(span, name.as_ref(), attempt)
            }
            PatternKind::MatchAs { name, .. } if !may_always_match => {
                let culprit = name.as_ref().map_or("wildcard".to_owned(), |name| format!("name capture '{name}'"));
                Err(SyntaxError::new(culprit + " makes remaining patterns unreachable", span))
            }
            PatternKind::MatchAs { name, .. } | PatternKind::MatchStar { name } => {
                self.capture(span, name.as_ref(), attempt)
            }
            PatternKind::MatchSequence { patterns } => self.sequence_pattern(span, patterns, attempt),
            PatternKind::MatchMapping { keys, patterns, rest } => {
                self.mapping_pattern(span, keys, patterns, rest.as_ref(), attempt)
            }
            PatternKind::MatchClass { cls, patterns, kwd_attrs, kwd_patterns } => {
                self.class_pattern(span, cls, patterns, kwd_attrs, kwd_patterns, attempt)
            }
            PatternKind::MatchOr { patterns } => self.or_pattern(span, patterns, attempt, may_always_match),
        }
    }

    fn capture(&mut self, span: Span, name: Option<&'a Identifier>, attempt: &mut Attempt<'a>) -> Result<()> {
        match name {
            Some(name) => {
                attempt.add_capture(name, span)?;
                self.at(span).bury(attempt.held + attempt.captures.len())
            }
            None => self.at(span).pop(),
        };
        Ok(())
    }

    /// Matches the values that were just unpacked, the first of which is on top.
    fn unpacked_patterns(&mut self, patterns: &'a [Pattern], attempt: &mut Attempt<'a>) -> Result<()> {
        attempt.held += patterns.len();
        for pattern in patterns {
            attempt.held -= 1;
            self.pattern(pattern, attempt, true)?;
        }
        Ok(())
    }

    fn require_len(&mut self, span: Span, op: CompareOp, len: usize, attempt: &mut Attempt) {
        self.at(span).op(GetLen).number(len).compare(op);
        self.fail(span, PopJumpIfFalse, attempt);
    }

    /// Fails if the top of the stack is `None`, and otherwise replaces that tuple by its `len` items.
    fn unpack_found(&mut self, span: Span, len: usize, attempt: &mut Attempt) {
        self.at(span).copy(1).none().comparison(CmpOp::IsNot);
        attempt.held += 1;
        self.fail(span, PopJumpIfFalse, attempt);
        attempt.held -= 1;
        self.at(span).arg(UnpackSequence, len);
    }

    fn sequence_pattern(&mut self, span: Span, patterns: &'a [Pattern], attempt: &mut Attempt<'a>) -> Result<()> {
        let len = patterns.len();
        let mut stars = (0..len).filter(|&index| matches!(patterns[index].kind, PatternKind::MatchStar { .. }));
        let star = stars.next();
        if stars.next().is_some() {
            return Err(SyntaxError::new("multiple starred names in sequence pattern", span));
        }
        attempt.held += 1;
        self.at(span).op(MatchSequence);
        self.fail(span, PopJumpIfFalse, attempt);
        match star {
            None => self.require_len(span, CompareOp::Eq, len, attempt),
            Some(_) if len > 1 => self.require_len(span, CompareOp::Ge, len - 1, attempt),
            Some(_) => {}
        }
        // With `*_`, or with nothing to capture at all, indexing beats unpacking.
        if star.is_some_and(|star| is_wildcard(&patterns[star])) || patterns.iter().all(is_wildcard) {
            for (index, pattern) in patterns.iter().enumerate().filter(|(_, pattern)| !is_wildcard(pattern)) {
                let emitter = self.at(span).copy(1);
                // A sequence need not support negative indices.
                let emitter = match star {
                    Some(star) if index > star => emitter.op(GetLen).number(len - index).binary(BinaryOp::Subtract),
                    _ => emitter.number(index),
                };
                emitter.binary(BinaryOp::Subscr);
                self.pattern(pattern, attempt, true)?;
            }
            attempt.held -= 1;
            self.at(span).pop();
            return Ok(());
        }
        attempt.held -= 1;
        match star.map(|star| star_unpacking(star, len)) {
            None => self.at(span).arg(UnpackSequence, len),
            Some(Some(arg)) => self.at(span).arg(UnpackEx, arg),
            Some(None) => {
                return Err(SyntaxError::new("too many expressions in star-unpacking sequence pattern", span));
            }
        };
        self.unpacked_patterns(patterns, attempt)
    }

    fn mapping_pattern(
        &mut self,
        span: Span,
        keys: &'a [Expr],
        patterns: &'a [Pattern],
        rest: Option<&'a Identifier>,
        attempt: &mut Attempt<'a>,
    ) -> Result<()> {
        attempt.held += 1;
        self.at(span).op(MatchMapping);
        self.fail(span, PopJumpIfFalse, attempt);
        if !keys.is_empty() {
            self.require_len(span, CompareOp::Ge, keys.len(), attempt);
        } else if rest.is_none() {
            attempt.held -= 1;
            self.at(span).pop();
            return Ok(());
        }
        self.mapping_keys(span, keys)?;
        self.at(span).op(MatchKeys);
        attempt.held += 1;
        self.unpack_found(span, keys.len(), attempt);
        self.unpacked_patterns(patterns, attempt)?;
        attempt.held -= 2;
        if rest.is_none() {
            self.at(span).pop().pop();
            return Ok(());
        }
        // From the subject and the tuple of keys, make a copy without those keys.
        self.at(span).arg(BuildMap, 0).swap(3).arg(DictUpdate, 2).arg(UnpackSequence, keys.len());
        for remaining in (1..=keys.len()).rev() {
            self.at(span).copy(remaining + 1).swap(2).op(DeleteSubscr);
        }
        self.capture(span, rest, attempt)
    }

    fn mapping_keys(&mut self, span: Span, keys: &'a [Expr]) -> Result<()> {
        let mut literals = Distinct::default();
        for key in keys {
            if !is_value(key) {
                return Err(SyntaxError::new(
                    "mapping pattern keys may only match literals and attribute lookups",
                    span,
                ));
            }
            if let ExprKind::Constant { value, .. } = &key.kind
                && !literals.insert(value)
            {
                let key = keelback_syntax::unparse(key)?;
                return Err(SyntaxError::new(format!("mapping pattern checks duplicate key ({key})"), span));
            }
            self.expression(key)?;
        }
        self.at(span).arg(BuildTuple, keys.len());
        Ok(())
    }

    fn class_pattern(
        &mut self,
        span: Span,
        class: &'a Expr,
        positional: &'a [Pattern],
        names: &'a [Identifier],
        named: &'a [Pattern],
        attempt: &mut Attempt<'a>,
    ) -> Result<()> {
        if let Some((name, index)) = find_repeat(names.iter().map(|name| Some(&**name))) {
            let span = named.get(index).map_or(span, |pattern| pattern.span);
            return Err(SyntaxError::new(format!("attribute name repeated in class pattern: {name}"), span));
        }
        self.expression(class)?;
        self.at(span).strings(names.iter().map(|name| &**name)).arg(Opcode::MatchClass, positional.len());
        self.unpack_found(span, positional.len() + named.len(), attempt);
        attempt.held += positional.len() + named.len();
        for pattern in positional.iter().chain(named) {
            attempt.held -= 1;
            if is_wildcard(pattern) {
                self.at(span).pop();
            } else {
                self.pattern(pattern, attempt, true)?;
            }
        }
        Ok(())
    }

    fn or_pattern(
        &mut self,
        span: Span,
        alternatives: &'a [Pattern],
        attempt: &mut Attempt<'a>,
        may_always_match: bool,
    ) -> Result<()> {
        let [matched] = self.labels();
        // Every alternative must leave its captures in the order of the first.
        let mut order = None;
        for (index, alternative) in alternatives.iter().enumerate() {
            let mut inner = Attempt::default();
            self.at(alternative.span).copy(1);
            self.pattern(alternative, &mut inner, may_always_match && index + 1 == alternatives.len())?;
            let order = order.get_or_insert_with(|| inner.captures.clone());
            self.reorder_captures(alternative.span, &mut inner.captures, order)
                .ok_or_else(|| SyntaxError::new("alternative patterns bind different names", span))?;
            self.at(alternative.span).jump(Jump, matched);
            self.place_exits(alternative.span, &inner);
        }
        self.at(span).pop();
        self.fail(span, Jump, attempt);
        self.place(matched);
        // The new captures go below the subject, the held values and the earlier captures.
        let names = order.unwrap_or_default();
        let depth = names.len() + 1 + attempt.held + attempt.captures.len();
        for name in names {
            self.at(span).bury(depth);
            attempt.add_capture(name, span)?;
        }
        self.at(span).pop();
        Ok(())
    }

    /// Shuffles `captures`, and their values on the stack, into `order`. `None` if the two hold different names.
    fn reorder_captures(&mut self, span: Span, captures: &mut [&Identifier], order: &[&Identifier]) -> Option<()> {
        for (wanted, name) in order.iter().enumerate().rev() {
            let found = captures.get(..=wanted)?.iter().position(|captured| captured == name)?;
            if found != wanted {
                captures[..=wanted].rotate_left(found + 1);
                (0..=found).for_each(|_| _ = self.at(span).bury(wanted + 1));
            }
        }
        (captures.len() == order.len()).then_some(())
    }
}
