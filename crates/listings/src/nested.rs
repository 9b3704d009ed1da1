//! Finds the code objects inside one that the listing does not cover. They may well be covered themselves.

use keelback_syntax::SyntaxError;
use keelback_syntax::ast::{Expr, ExprKind, Stmt};
use keelback_syntax::visit::{Visit, Visitor};

use crate::Program;
use crate::unit::{Body, Definition};

pub fn definitions<'a>(program: &'a Program<'a>, outer: &Definition<'a>) -> Result<Vec<Definition<'a>>, SyntaxError> {
    let mut finder = Finder { program, outer, found: Vec::new() };
    match outer.body {
        Body::Statements(body) => body.visit(&mut finder)?,
        Body::Expression(Expr { kind: ExprKind::Lambda { body, .. }, .. }) => body.visit(&mut finder)?,
        Body::Expression(generator) => generator.kind.visit(&mut finder)?,
    }
    Ok(finder.found)
}

struct Finder<'a, 'b> {
    program: &'a Program<'a>,
    outer: &'b Definition<'a>,
    found: Vec<Definition<'a>>,
}

impl<'a> Visitor<'a> for Finder<'a, '_> {
    fn stmt(&mut self, node: &'a Stmt) -> Result<(), SyntaxError> {
        let Some(definition) = self.outer.statement(self.program, node) else { return node.kind.visit(self) };
        self.found.push(definition);
        Ok(())
    }

    fn expr(&mut self, node: &'a Expr) -> Result<(), SyntaxError> {
        let Some(definition) = self.outer.expression(self.program, node) else { return node.kind.visit(self) };
        self.found.push(definition);
        Ok(())
    }
}
