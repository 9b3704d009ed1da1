//! Calls, with their special forms for methods, `super()`, and `all`, `any` and `tuple` over a generator expression.

use keelback_bytecode::{CommonConstant, Constant, Intrinsic1, Opcode::*};
use keelback_syntax::ast::{CmpOp, Expr, ExprKind, Identifier, Keyword};
use keelback_syntax::{Span, SyntaxError};

use super::displays::{DictRecipe, Display, starred};
use super::expressions::attribute_span;
use super::unit::CLASS_CELL;
use super::{Generator, find_repeat};
use crate::Result;
use crate::instruction::{Label, NOWHERE, STACK_BUDGET};
use crate::scopes::{Flags, Key, Resolution};

fn as_name(expr: &Expr) -> Option<&Identifier> {
    if let ExprKind::Name { id, .. } = &expr.kind { Some(id) } else { None }
}

fn unpacks(args: &[Expr], keywords: &[Keyword]) -> bool {
    args.iter().any(|arg| starred(arg).is_some()) || keywords.iter().any(|keyword| keyword.arg.is_none())
}

fn check_keywords(keywords: &[Keyword]) -> Result<()> {
    match find_repeat(keywords.iter().map(|keyword| keyword.arg.as_deref())) {
        Some((name, index)) => {
            Err(SyntaxError::new(format!("keyword argument repeated: {name}"), keywords[index].span))
        }
        None => Ok(()),
    }
}

impl<'a> Generator<'a> {
    pub(super) fn call(
        &mut self,
        span: Span,
        callee: &'a Expr,
        args: &'a [Expr],
        keywords: &'a [Keyword],
    ) -> Result<()> {
        check_keywords(keywords)?;
        if let ExprKind::Attribute { value: owner, attr, .. } = &callee.kind
            && args.len() + keywords.len() + usize::from(!keywords.is_empty()) < STACK_BUDGET
            && !unpacks(args, keywords)
            && !self.is_imported(owner)
        {
            self.load_attribute(callee.span, owner, attr, true)?;
            self.expressions(args)?;
            let [names_span, span] = [callee.span, span].map(|span| attribute_span(span, callee.span, attr));
            return self.finish_call(span, names_span, args.len(), keywords);
        }
        self.lint_callee(callee);
        self.expression(callee)?;
        let [end] = self.labels();
        if let ([argument], []) = (args, keywords) {
            self.inline_consumer(callee, argument, end)?;
        }
        self.at(callee.span).op(PushNull);
        self.pass_arguments(span, 0, args, None, keywords)?;
        self.place(end);
        Ok(())
    }

    /// Whether `expr` probably names a module, whose functions are not methods.
    fn is_imported(&self, expr: &Expr) -> bool {
        as_name(expr).is_some_and(|name| self.module_unit().symbol(name).flags.contains(Flags::IMPORT))
    }

    /// Calls with the `pushed` arguments that are on the stack, then `args`, the variable `extra`, and `keywords`.
    pub(super) fn call_with(
        &mut self,
        span: Span,
        pushed: usize,
        args: &'a [Expr],
        extra: Option<&Identifier>,
        keywords: &'a [Keyword],
    ) -> Result<()> {
        check_keywords(keywords)?;
        self.pass_arguments(span, pushed, args, extra, keywords)
    }

    fn pass_arguments(
        &mut self,
        span: Span,
        pushed: usize,
        args: &'a [Expr],
        extra: Option<&Identifier>,
        keywords: &'a [Keyword],
    ) -> Result<()> {
        if args.len() + 2 * keywords.len() <= STACK_BUDGET && !unpacks(args, keywords) {
            self.expressions(args)?;
            extra.inspect(|name| _ = self.at(span).load(name));
            return self.finish_call(span, span, pushed + args.len() + usize::from(extra.is_some()), keywords);
        }
        match (pushed, args) {
            (0, [only]) if let Some(iterable) = starred(only) => self.expression(iterable)?,
            _ => self.display(span, Display::Tuple, pushed, args, extra)?,
        }
        if keywords.is_empty() {
            self.at(span).op(PushNull);
        } else {
            let entries: Vec<_> = keywords.iter().map(|keyword| (keyword.arg.as_deref(), &keyword.value)).collect();
            let recipe = DictRecipe { span, adding_span: NOWHERE, merge: DictMerge, max_part_len: usize::MAX };
            self.build_dict(&recipe, &entries, |this, name| {
                this.at(span).constant(name);
                Ok(())
            })?;
        }
        self.at(span).op(CallFunctionEx);
        Ok(())
    }

    /// Pushes `keywords` after the positional arguments, and makes the call.
    fn finish_call(&mut self, span: Span, names_span: Span, positional: usize, keywords: &'a [Keyword]) -> Result<()> {
        if keywords.is_empty() {
            self.at(span).arg(Call, positional);
            return Ok(());
        }
        keywords.iter().try_for_each(|keyword| self.expression(&keyword.value))?;
        let names = keywords.iter().filter_map(|keyword| keyword.arg.as_deref());
        self.at(names_span).strings(names).at(span).arg(CallKw, positional + keywords.len());
        Ok(())
    }

    /// Pushes `owner.name`. For a method that is about to be called, it pushes the function and the receiver apart.
    pub(super) fn load_attribute(
        &mut self,
        span: Span,
        owner: &'a Expr,
        name: &Identifier,
        is_method: bool,
    ) -> Result<()> {
        let name_span = attribute_span(span, span, name);
        if let ExprKind::Call { func, args, keywords } = &owner.kind
            && let Some(callee) = as_name(func)
            && &**name != "__class__"
            && self.is_plain_super(callee, args, keywords)
        {
            self.at(func.span).load(callee);
            self.expressions(args)?;
            if args.is_empty() {
                let receiver = self.unit.variables.locals[0].clone();
                self.at(owner.span).load(&CLASS_CELL.into()).load(&receiver);
            }
            self.at(span).super_attribute(name, is_method, !args.is_empty()).at(name_span).op(Nop);
        } else {
            self.expression(owner)?;
            self.at(name_span).attribute(name, is_method);
        }
        Ok(())
    }

    /// Whether this is a call of `super` that `LOAD_SUPER_ATTR` can stand in for.
    fn is_plain_super(&self, callee: &str, args: &[Expr], keywords: &[Keyword]) -> bool {
        callee == "super"
            && keywords.is_empty()
            && self.unit.symbol(callee).resolution == Some(Resolution::GlobalImplicit)
            && self.module_unit().symbol(callee).resolution.is_none()
            && match args {
                [] => {
                    self.unit.variables.signature.positional() > 0
                        && self.unit.symbol(CLASS_CELL).resolution == Some(Resolution::Free)
                }
                [_, _] => !unpacks(args, keywords),
                _ => false,
            }
    }

    /// Runs the loop of `all`, `any` or `tuple` right here and goes to `end`, if the callee on the stack turns out to
    /// be that built-in. Otherwise falls through to the ordinary call.
    fn inline_consumer(&mut self, callee: &Expr, argument: &'a Expr, end: Label) -> Result<()> {
        let (builtin, deciding_truth) = match as_name(callee).map(|name| &**name) {
            _ if !matches!(argument.kind, ExprKind::GeneratorExp { .. }) => return Ok(()),
            Some("all") => (CommonConstant::All, Some(false)),
            Some("any") => (CommonConstant::Any, Some(true)),
            Some("tuple") => (CommonConstant::Tuple, None),
            _ => return Ok(()),
        };
        if self.scope(Key::expression(argument))?.coroutine {
            return Ok(());
        }
        let span = callee.span;
        let [shadowed, start, exhausted] = self.labels();
        self.at(span)
            .copy(1)
            .with(LoadCommonConstant, builtin)
            .comparison(CmpOp::Is)
            .jump(PopJumpIfFalse, shadowed)
            .pop();
        if deciding_truth.is_none() {
            self.at(span).arg(BuildList, 0);
        }
        self.expression(argument)?;
        let emitter = self.at(span).place(start).jump(ForIter, exhausted);
        let emitter = match deciding_truth {
            Some(truth) => {
                let decided =
                    emitter.branch(!truth, start).at(NOWHERE).op(PopIter).at(span).constant(Constant::Bool(truth));
                decided.jump(Jump, end).end_for(exhausted).at(span).constant(Constant::Bool(!truth))
            }
            None => {
                let repeated =
                    emitter.arg(ListAppend, 2).jump(Jump, start).at(NOWHERE).op(PopIter).at(span).jump(Jump, end);
                repeated.end_for(exhausted).at(span).intrinsic1(Intrinsic1::ListToTuple)
            }
        };
        emitter.jump(Jump, end).place(shadowed);
        Ok(())
    }
}
