//! Displays of lists, tuples, sets and dicts.

use keelback_bytecode::{Intrinsic1, Opcode, Opcode::*};
use keelback_syntax::Span;
use keelback_syntax::ast::{Expr, ExprKind, Identifier};

use super::Generator;
use crate::Result;
use crate::instruction::STACK_BUDGET;

/// A long dict display is built in parts of this many entries.
const DICT_PART_LEN: usize = STACK_BUDGET / 2 + 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Display {
    List,
    Tuple,
    Set,
}

/// The `x` of `*x`.
pub fn starred(expr: &Expr) -> Option<&Expr> {
    if let ExprKind::Starred { value, .. } = &expr.kind { Some(value) } else { None }
}

/// An entry of a dict display or a keyword argument. One without a key is `**value`.
pub type Entry<'a, K> = (Option<K>, &'a Expr);

/// How to turn entries into a dict.
pub struct DictRecipe {
    pub span: Span,
    /// The position of the instructions that add entries one at a time.
    pub adding_span: Span,
    pub merge: Opcode,
    pub max_part_len: usize,
}

impl<'a> Generator<'a> {
    /// Builds a collection from `pushed` values that are already on the stack, `items`, and the variable `extra`.
    pub(super) fn display(
        &mut self,
        span: Span,
        kind: Display,
        pushed: usize,
        items: &'a [Expr],
        extra: Option<&Identifier>,
    ) -> Result<()> {
        let (build, add, extend) =
            if kind == Display::Set { (BuildSet, SetAdd, SetUpdate) } else { (BuildList, ListAppend, ListExtend) };
        let len = pushed + items.len() + usize::from(extra.is_some());
        let first_added = if len > STACK_BUDGET { Some(0) } else { items.iter().position(|it| starred(it).is_some()) };
        let Some(first_added) = first_added else {
            self.expressions(items)?;
            extra.inspect(|name| _ = self.at(span).load(name));
            self.at(span).arg(if kind == Display::Tuple { BuildTuple } else { build }, len);
            return Ok(());
        };
        self.expressions(&items[..first_added])?;
        self.at(span).arg(build, pushed + first_added);
        for item in &items[first_added..] {
            self.expression(starred(item).unwrap_or(item))?;
            self.at(span).arg(if starred(item).is_some() { extend } else { add }, 1);
        }
        if let Some(name) = extra {
            self.at(span).load(name).arg(add, 1);
        }
        if kind == Display::Tuple {
            self.at(span).intrinsic1(Intrinsic1::ListToTuple);
        }
        Ok(())
    }

    pub(super) fn dict(&mut self, span: Span, keys: &'a [Option<Expr>], values: &'a [Expr]) -> Result<()> {
        let entries: Vec<_> = keys.iter().map(Option::as_ref).zip(values).collect();
        let recipe = DictRecipe { span, adding_span: span, merge: DictUpdate, max_part_len: DICT_PART_LEN };
        self.build_dict(&recipe, &entries, Self::expression)
    }

    /// Builds a dict from each run of entries that have keys, and merges the other parts into the first.
    pub(super) fn build_dict<K: std::marker::Copy>(
        &mut self,
        &DictRecipe { span, adding_span, merge, max_part_len }: &DictRecipe,
        entries: &[Entry<'a, K>],
        push_key: impl Fn(&mut Self, K) -> Result<()>,
    ) -> Result<()> {
        let mut has_dict = entries.first().is_none_or(|(key, _)| key.is_none());
        if has_dict {
            self.at(span).arg(BuildMap, 0);
        }
        for part in entries.chunk_by(|a, b| a.0.is_some() && b.0.is_some()).flat_map(|run| run.chunks(max_part_len)) {
            let is_long = 2 * part.len() > STACK_BUDGET;
            if is_long {
                self.at(adding_span).arg(BuildMap, 0);
            }
            for &(key, value) in part {
                key.map_or(Ok(()), |key| push_key(self, key))?;
                self.expression(value)?;
                if is_long {
                    self.at(adding_span).arg(MapAdd, 1);
                }
            }
            if !is_long && part[0].0.is_some() {
                self.at(span).arg(BuildMap, part.len());
            }
            if std::mem::replace(&mut has_dict, true) {
                self.at(span).arg(merge, 1);
            }
        }
        Ok(())
    }
}
