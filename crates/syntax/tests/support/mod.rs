//! Writes a tree as text, for comparing.

use keelback_syntax::ast::{Constant, Expr, Mod};
use keelback_syntax::reflect::{Exporter, NodeType, Reflect};
use keelback_syntax::{Span, SyntaxError, check_stack, unparse};

/// Like `ast.dump`, without the names of fields, and with spans as `@line:column-line:column`.
pub fn dump(tree: &Mod, spans: bool) -> String {
    tree.export(&mut Dump { spans }).unwrap()
}

struct Dump {
    spans: bool,
}

impl Exporter for Dump {
    type Value = String;
    type Error = SyntaxError;

    fn descend(&mut self) -> Result<(), SyntaxError> {
        check_stack()
    }

    fn int(&mut self, value: i32) -> String {
        value.to_string()
    }

    fn identifier(&mut self, name: &str) -> String {
        name.into()
    }

    fn string(&mut self, text: &str) -> String {
        text.into()
    }

    fn constant(&mut self, value: &Constant) -> Result<String, SyntaxError> {
        Ok(unparse(&Expr::constant(value.clone(), Span::default()))?.to_string())
    }

    fn list(&mut self, items: Vec<String>) -> String {
        format!("[{}]", items.join(", "))
    }

    fn node(
        &mut self,
        ty: &NodeType,
        variant: usize,
        fields: Vec<String>,
        span: Option<Span>,
    ) -> Result<String, SyntaxError> {
        let mut text = ty.classes[variant].name.to_owned();
        if !fields.is_empty() {
            text += &format!("({})", fields.join(", "));
        }
        if let Some(span) = span.filter(|_| self.spans) {
            text += &format!("@{}:{}-{}:{}", span.line, span.column, span.end_line, span.end_column);
        }
        Ok(text)
    }
}
