//! `class`: a call of `__build_class__` with the body as a function, the name, and the bases and keywords.

use keelback_bytecode::{CodeData, CodeFlags, Intrinsic1, Opcode::*};
use keelback_syntax::ast::{Expr, ExprKind, Identifier, Keyword, Stmt, TypeParam};

use super::Generator;
use super::unit::{CLASS_CELL, CLASS_DICT_CELL, Heading, REACHED_ANNOTATIONS, UnitKind, line_start};
use crate::scopes::Key;
use crate::tables::Signature;
use crate::{Result, SyntaxError};

/// Variables of the code that makes a generic class. No program can spell their names.
const TYPE_PARAMS: &str = ".type_params";
const GENERIC_BASE: &str = ".generic_base";

pub struct Class<'a> {
    pub statement: &'a Stmt,
    pub name: &'a Identifier,
    pub bases: &'a [Expr],
    pub keywords: &'a [Keyword],
    pub body: &'a [Stmt],
    pub type_params: &'a [TypeParam],
}

impl<'a> Generator<'a> {
    pub(super) fn class(&mut self, class: &Class<'a>, first_line: i32) -> Result<()> {
        let &Class { statement, name, bases, keywords, type_params, .. } = class;
        let span = statement.span;
        if self.settings.python2_classes {
            return self.python2_class(class, first_line);
        } else if type_params.is_empty() {
            self.begin_build_class(class, first_line)?;
            return self.call_with(span, 2, bases, None, keywords);
        }
        let code = self.generic(statement, name, first_line, Signature::default(), |this| {
            let (parameters, base) = (&TYPE_PARAMS.into(), &GENERIC_BASE.into());
            this.unit.class_name = Some(name);
            this.type_parameters(type_params)?;
            this.at(span).store(parameters);
            this.begin_build_class(class, first_line)?;
            this.at(span).load(parameters).intrinsic1(Intrinsic1::SubscriptGeneric).store(base);
            this.call_with(span, 2, bases, Some(base), keywords)
        })?;
        self.at(span).function(code, &[]).op(PushNull).arg(Call, 0);
        Ok(())
    }

    /// Pushes `__build_class__` and its first two arguments.
    fn begin_build_class(&mut self, class: &Class<'a>, first_line: i32) -> Result<()> {
        let code = self.class_code(class, first_line)?;
        self.at(class.statement.span).op(LoadBuildClass).op(PushNull).function(code, &[]).constant(&**class.name);
        Ok(())
    }

    /// Pushes the name and the bases, calls the body for its locals, and hands the three to `BUILD_CLASS`.
    fn python2_class(&mut self, class: &Class<'a>, first_line: i32) -> Result<()> {
        let span = class.statement.span;
        let starred = class.bases.iter().find(|base| matches!(base.kind, ExprKind::Starred { .. }));
        if let Some(keyword) = class.keywords.first() {
            let message = "a class statement takes no keywords under class_protocol=2; set __metaclass__ in its body";
            return Err(SyntaxError::new(message, keyword.span));
        } else if let Some(newer) = class.type_params.first().map(|first| first.span).or(starred.map(|base| base.span))
        {
            let message = "a class statement takes only plain bases under class_protocol=2";
            return Err(SyntaxError::new(message, newer));
        }
        self.at(span).constant(&**class.name);
        self.expressions(class.bases)?;
        let mut code = self.class_code(class, first_line)?;
        code.flags |= CodeFlags::NEWLOCALS;
        self.at(span).arg(BuildTuple, class.bases.len()).function(code, &[]).op(PushNull).arg(Call, 0).op(BuildClass);
        Ok(())
    }

    fn class_code(&mut self, class: &Class<'a>, first_line: i32) -> Result<Box<CodeData>> {
        let scope = self.scope(Key::statement(class.statement))?;
        self.nested(Heading::new(UnitKind::Class, class.name, scope, first_line), |this| this.class_body(class))
    }

    fn class_body(&mut self, class: &Class<'a>) -> Result<()> {
        self.unit.class_name = Some(class.name);
        let (scope, first_line, qualname) = (self.unit.scope, self.unit.first_line, self.unit.qualname.clone());
        let span = line_start(first_line);
        self.at(span).load(&"__name__".into()).store(&"__module__".into());
        if !self.settings.python2_classes {
            self.at(span).constant(&*qualname).store(&"__qualname__".into());
            self.at(span).constant(i64::from(first_line)).store(&"__firstlineno__".into());
        }
        if !class.type_params.is_empty() {
            self.at(span).load(&TYPE_PARAMS.into()).store(&"__type_params__".into());
        }
        if scope.needs_classdict {
            self.at(span).op(LoadLocals).cell(StoreDeref, &CLASS_DICT_CELL.into());
        }
        if scope.has_conditional_annotations {
            self.at(span).op(BuildSet).cell(StoreDeref, &REACHED_ANNOTATIONS.into());
        }

        self.namespace_body(span, class.body)?;
        self.define_annotate(span, "__annotate_func__")?;

        if self.settings.python2_classes {
            // Python 2 has no such cell, but without it `super()` would not work.
            if scope.needs_class_closure {
                self.implicit().capture(CLASS_CELL).store(&"__classcell__".into());
            }
            self.implicit().op(LoadLocals).op(ReturnValue).none();
            return Ok(());
        }
        let attributes = std::mem::take(&mut self.unit.static_attributes);
        self.implicit().strings(attributes).store(&"__static_attributes__".into());
        // `type.__new__` fills these two cells. `__build_class__` gets the second too, to check that it did.
        if scope.needs_classdict {
            self.implicit().capture(CLASS_DICT_CELL).store(&"__classdictcell__".into());
        }
        if scope.needs_class_closure {
            self.implicit().capture(CLASS_CELL).copy(1).store(&"__classcell__".into());
        } else {
            self.implicit().none();
        }
        self.implicit().op(ReturnValue).none();
        Ok(())
    }

    /// Notes an assignment to `self.name` for the `__static_attributes__` of the class around this code.
    pub(super) fn note_assigned_attribute(&mut self, owner: &Expr, name: &'a str) {
        if matches!(&owner.kind, ExprKind::Name { id, .. } if &**id == "self")
            && let Some(class) = self.outer.iter_mut().rfind(|unit| unit.kind == UnitKind::Class)
        {
            class.static_attributes.insert(name);
        }
    }
}
