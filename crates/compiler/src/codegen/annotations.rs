//! Annotations, which go in `__annotate__` functions that run only when somebody asks (PEP 649).

use keelback_bytecode::{CodeData, CommonConstant, CompareOp, Constant, Opcode::*};
use keelback_syntax::Span;
use keelback_syntax::ast::{Arguments, Expr, Identifier};

use super::displays::starred;
use super::unit::{Heading, REACHED_ANNOTATIONS, UnitKind};
use super::{Generator, malformed};
use crate::Result;
use crate::instruction::NOWHERE;
use crate::scopes::{self, Key, Scope};
use crate::tables::Signature;

/// The highest `annotationlib.Format` that compiled code supports: `VALUE_WITH_FAKE_GLOBALS`.
const HIGHEST_FORMAT: usize = 2;

/// An annotation of a module or class, which waits for the end of its body.
pub struct Deferred<'a> {
    span: Span,
    name: &'a Identifier,
    annotation: &'a Expr,
    /// For a statement that may not run, the number that it adds to the set of reached annotations when it does.
    marker: Option<usize>,
}

impl<'a> Generator<'a> {
    /// Compiles a function that takes an `annotationlib.Format` and returns the value that `body` pushes.
    pub(super) fn lazy_value(
        &mut self,
        span: Span,
        name: &str,
        scope: &'a Scope,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<Box<CodeData>> {
        let signature = Signature { positional_only: 1, ..Signature::default() };
        self.nested(Heading { signature, ..Heading::new(UnitKind::Annotations, name, scope, span.line) }, |this| {
            let [supported] = this.labels();
            this.at(span)
                .arg(LoadFast, 0)
                .number(HIGHEST_FORMAT)
                .compare(CompareOp::Gt)
                .jump(PopJumpIfFalse, supported);
            this.at(span).with(LoadCommonConstant, CommonConstant::NotImplementedError).arg(RaiseVarargs, 1);
            this.place(supported);
            body(this)?;
            this.at(span).op(ReturnValue).at(NOWHERE).none();
            Ok(())
        })
    }

    /// Pushes an `__annotate__` function, which returns the dict that `body` pushes.
    fn annotate(&mut self, span: Span, scope: &'a Scope, body: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut code = self.lazy_value(span, &scope.name, scope, body)?;
        // Until now the parameter had a name that could not hide a `format` in the annotations.
        if let Some(parameter) = code.locals_plus_names.first_mut() {
            "format".clone_into(parameter);
        }
        self.at(span).function(code, &[]);
        Ok(())
    }

    /// Pushes the value of a type expression. For `*Ts` that is the one item that iterating over `Ts` gives.
    pub(super) fn type_expression(&mut self, span: Span, expr: &'a Expr) -> Result<()> {
        let Some(unpacked) = starred(expr) else { return self.expression(expr) };
        self.expression(unpacked)?;
        self.at(span).arg(UnpackSequence, 1);
        Ok(())
    }

    fn annotation_text(&mut self, annotation: &Expr) -> Result<()> {
        self.at(annotation.span).constant(Constant::Str(keelback_syntax::unparse(annotation)?));
        Ok(())
    }

    /// Pushes the `__annotate__` of a function, and tells whether it has one.
    pub(super) fn parameter_annotations(
        &mut self,
        span: Span,
        args: &'a Arguments,
        returns: Option<&'a Expr>,
    ) -> Result<bool> {
        let Some(scope) = self.table.find(Key::annotations(args)).filter(|scope| scope.annotations_used) else {
            return Ok(false);
        };
        self.annotate(span, scope, |this| {
            let positional = args.args.iter().chain(&args.posonlyargs).chain(&args.vararg);
            let parameters = positional.chain(&args.kwonlyargs).chain(&args.kwarg);
            let annotated = parameters.filter_map(|parameter| Some((&parameter.arg, parameter.annotation.as_deref()?)));
            let return_key = "return".into();
            let mut count = 0;
            for (name, annotation) in annotated.chain(returns.map(|annotation| (&return_key, annotation))) {
                this.at(span).key(name);
                if this.has_future_annotations() {
                    this.annotation_text(annotation)?;
                } else {
                    this.type_expression(span, annotation)?;
                }
                count += 1;
            }
            this.at(span).arg(BuildMap, count);
            Ok(())
        })?;
        Ok(true)
    }

    /// Handles the annotation of a variable. Only modules and classes keep theirs.
    pub(super) fn record_annotation(&mut self, span: Span, name: &'a Identifier, annotation: &'a Expr) -> Result<()> {
        let kind = self.unit.kind;
        if !matches!(kind, UnitKind::Module | UnitKind::Class) {
            return Ok(());
        }
        if self.has_future_annotations() {
            self.annotation_text(annotation)?;
            self.at(span).name(LoadName, &"__annotations__".into()).key(name).op(StoreSubscr);
            return Ok(());
        }
        let mut marker = None;
        // A module can be inspected before it has run to its end, so all of its annotations are conditional.
        if kind == UnitKind::Module || self.unit.conditional_depth > 0 {
            let previous = self.unit.deferred_annotations.iter().rev().find_map(|deferred| deferred.marker);
            let number = *marker.insert(previous.map_or(0, |previous| previous + 1));
            let (emitter, reached) = (self.at(span), &REACHED_ANNOTATIONS.into());
            let emitter = if kind == UnitKind::Class {
                emitter.cell(LoadDeref, reached)
            } else {
                emitter.name(LoadName, reached)
            };
            emitter.number(number).arg(SetAdd, 1).pop();
        }
        self.unit.deferred_annotations.push(Deferred { span, name, annotation, marker });
        Ok(())
    }

    /// Binds `variable` to a function that evaluates the annotations of the current module or class, if it has any.
    pub(super) fn define_annotate(&mut self, span: Span, variable: &str) -> Result<()> {
        let annotations = std::mem::take(&mut self.unit.deferred_annotations);
        if annotations.is_empty() {
            return Ok(());
        }
        let in_class = self.unit.kind == UnitKind::Class;
        let scope = self.unit.scope.annotation_block.ok_or_else(|| malformed("annotations without a scope"))?;
        self.annotate(span, &self.table[scope], |this| {
            this.at(span).arg(BuildMap, 0);
            annotations.iter().try_for_each(|deferred| this.add_annotation(span, deferred, in_class))
        })?;
        self.at(span).store(&variable.into());
        Ok(())
    }

    fn add_annotation(&mut self, body_span: Span, deferred: &Deferred<'a>, in_class: bool) -> Result<()> {
        let &Deferred { span, name, annotation, marker } = deferred;
        let [skipped] = self.labels();
        if let Some(marker) = marker {
            let (emitter, reached) = (self.at(span).number(marker), &REACHED_ANNOTATIONS.into());
            let emitter =
                if in_class { emitter.free(LoadDeref, reached) } else { emitter.unmangled(LoadGlobal, reached, 1, 0) };
            emitter.arg(ContainsOp, 0).jump(PopJumpIfFalse, skipped);
        }
        self.expression(annotation)?;
        let key = scopes::mangle(self.unit.class_name, name);
        self.at(span).copy(2).constant(&*key).at(body_span).op(StoreSubscr).place(skipped);
        Ok(())
    }
}
