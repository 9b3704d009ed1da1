//! Walks over the tree, field by field.
//!
//! A visitor overrides the nodes that it cares about, and calls `node.kind.visit(self)` to go on to their children.
//! The walk checks the stack at each node.

use crate::SyntaxError;
use crate::ast::{Constant, Expr, Identifier, Pattern, Stmt, TypeParam};

macro_rules! visitor {
    ($name:ident $(<$tree:lifetime>)?, $visit:ident, $($reference:tt)+) => {
        pub trait $name$(<$tree>)?: Sized {
            fn stmt(&mut self, node: $($reference)+ Stmt) -> Result<(), SyntaxError> {
                node.kind.$visit(self)
            }

            fn expr(&mut self, node: $($reference)+ Expr) -> Result<(), SyntaxError> {
                node.kind.$visit(self)
            }

            fn pattern(&mut self, node: $($reference)+ Pattern) -> Result<(), SyntaxError> {
                node.kind.$visit(self)
            }

            fn type_param(&mut self, node: $($reference)+ TypeParam) -> Result<(), SyntaxError> {
                node.kind.$visit(self)
            }
        }
    };
}

visitor!(Visitor<'a>, visit, &'a);
visitor!(VisitorMut, visit_mut, &mut);

/// A node, or a field of one. The default methods are those of a leaf.
pub trait Visit {
    fn visit<'a, V: Visitor<'a>>(&'a self, _visitor: &mut V) -> Result<(), SyntaxError> {
        Ok(())
    }

    fn visit_mut<V: VisitorMut>(&mut self, _visitor: &mut V) -> Result<(), SyntaxError> {
        Ok(())
    }
}

impl Visit for Identifier {}
impl Visit for String {}
impl Visit for Constant {}
impl Visit for i32 {}
impl Visit for bool {}

impl<T: Visit> Visit for Box<T> {
    fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
        T::visit(self, visitor)
    }

    fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
        T::visit_mut(self, visitor)
    }
}

impl<T: Visit> Visit for Option<T> {
    fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
        self.as_slice().visit(visitor)
    }

    fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
        self.as_mut_slice().visit_mut(visitor)
    }
}

impl<T: Visit> Visit for [T] {
    fn visit<'a, V: Visitor<'a>>(&'a self, visitor: &mut V) -> Result<(), SyntaxError> {
        for item in self {
            item.visit(visitor)?;
        }
        Ok(())
    }

    fn visit_mut<V: VisitorMut>(&mut self, visitor: &mut V) -> Result<(), SyntaxError> {
        for item in self {
            item.visit_mut(visitor)?;
        }
        Ok(())
    }
}
