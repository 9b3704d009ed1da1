//! `def` and `lambda`.

use keelback_bytecode::{CodeData, Constant, FunctionAttribute, Intrinsic2, LocalKind, Opcode::*};
use keelback_syntax::Span;
use keelback_syntax::ast::{Arguments, Expr, Identifier, Stmt, StmtKind, TypeParam};

use super::Generator;
use super::unit::{Emitter, Heading, UnitKind};
use super::unwind::Enclosure;
use crate::Result;
use crate::instruction::NOWHERE;
use crate::scopes::Key;
use crate::tables::Signature;

pub struct Function<'a> {
    pub statement: &'a Stmt,
    pub name: &'a Identifier,
    pub args: &'a Arguments,
    pub body: &'a [Stmt],
    pub returns: Option<&'a Expr>,
    pub type_params: &'a [TypeParam],
}

fn signature(args: &Arguments) -> Signature {
    Signature {
        positional_only: args.posonlyargs.len(),
        either: args.args.len(),
        keyword_only: args.kwonlyargs.len(),
        varargs: args.vararg.is_some(),
        varkeywords: args.kwarg.is_some(),
    }
}

impl Emitter<'_, '_> {
    /// Makes a function from `code`, its closure, and the values of `attributes`, which were pushed in that order.
    pub fn function(self, code: Box<CodeData>, attributes: &[FunctionAttribute]) -> Self {
        let captured = code.variables(LocalKind::FREE).count();
        let emitter = code.variables(LocalKind::FREE).fold(self, Self::capture);
        let emitter = if captured > 0 { emitter.arg(BuildTuple, captured) } else { emitter };
        let emitter = emitter.constant(Constant::Code(code)).op(MakeFunction);
        let attributes = attributes.iter().copied().chain((captured > 0).then_some(FunctionAttribute::Closure));
        attributes.rev().fold(emitter, |emitter, attribute| emitter.with(SetFunctionAttribute, attribute))
    }
}

impl<'a> Generator<'a> {
    pub(super) fn function(&mut self, function: &Function<'a>, first_line: i32) -> Result<()> {
        let &Function { statement, name, args, type_params, .. } = function;
        let span = statement.span;
        let defaults = self.defaults(span, args)?;
        if type_params.is_empty() {
            return self.annotated_function(function, first_line, defaults);
        }
        // The defaults cannot see the type parameters, so they are passed in to the code that can.
        let count = defaults.len();
        self.at(span).bury(count);
        let signature = Signature { either: count, ..Signature::default() };
        let code = self.generic(statement, name, first_line, signature, |this| {
            this.type_parameters(type_params)?;
            (0..count).for_each(|index| _ = this.at(span).arg(LoadFast, index));
            this.annotated_function(function, first_line, defaults)?;
            this.at(span).swap(2).intrinsic2(Intrinsic2::SetFunctionTypeParams);
            Ok(())
        })?;
        let emitter = self.at(span).function(code, &[]);
        match count {
            0 => emitter.op(PushNull).arg(Call, 0),
            _ => emitter.swap(count + 1).arg(Call, count - 1),
        };
        Ok(())
    }

    fn annotated_function(
        &mut self,
        &Function { statement, name, args, mut body, returns, .. }: &Function<'a>,
        first_line: i32,
        mut attributes: Vec<FunctionAttribute>,
    ) -> Result<()> {
        if self.parameter_annotations(statement.span, args, returns)? {
            attributes.push(FunctionAttribute::Annotate);
        }
        let is_async = matches!(statement.kind, StmtKind::AsyncFunctionDef { .. });
        let kind = if is_async { UnitKind::AsyncFunction } else { UnitKind::Function };
        let scope = self.scope(Key::statement(statement))?;
        let heading = Heading { signature: signature(args), ..Heading::new(kind, name, scope, first_line) };
        let code = self.nested(heading, |this| {
            if let Some((docstring, _)) = this.take_docstring(&mut body) {
                this.unit.constants.add(docstring);
            }
            if scope.generator || scope.coroutine {
                this.within(NOWHERE, Enclosure::Counted, |this| this.statements(body))?;
                this.guard_against_stop_iteration();
            } else {
                this.statements(body)?;
            }
            this.implicit().none();
            Ok(())
        })?;
        self.at(statement.span).function(code, &attributes);
        Ok(())
    }

    pub(super) fn lambda(&mut self, lambda: &'a Expr, args: &'a Arguments, body: &'a Expr) -> Result<()> {
        let defaults = self.defaults(lambda.span, args)?;
        let scope = self.scope(Key::expression(lambda))?;
        let heading = Heading::new(UnitKind::Lambda, "<lambda>", scope, lambda.span.line);
        let code = self.nested(Heading { signature: signature(args), ..heading }, |this| {
            this.expression(body)?;
            if !scope.generator {
                this.at(body.span).op(ReturnValue).at(NOWHERE).none();
            }
            Ok(())
        })?;
        self.at(lambda.span).function(code, &defaults);
        Ok(())
    }

    /// Pushes a tuple of the positional defaults and a dict of the keyword ones. Returns which of the two there are.
    fn defaults(&mut self, span: Span, args: &'a Arguments) -> Result<Vec<FunctionAttribute>> {
        let mut pushed = Vec::new();
        if !args.defaults.is_empty() {
            self.expressions(&args.defaults)?;
            self.at(span).arg(BuildTuple, args.defaults.len());
            pushed.push(FunctionAttribute::Defaults);
        }
        let mut count = 0;
        for (parameter, default) in args.kwonlyargs.iter().zip(&args.kw_defaults) {
            if let Some(default) = default {
                self.at(span).key(&parameter.arg);
                self.expression(default)?;
                count += 1;
            }
        }
        if count > 0 {
            self.at(span).arg(BuildMap, count);
            pushed.push(FunctionAttribute::KeywordDefaults);
        }
        Ok(pushed)
    }
}
