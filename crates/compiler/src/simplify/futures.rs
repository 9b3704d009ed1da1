//! The `from __future__` imports at the top of a module.

use keelback_bytecode::CodeFlags;
use keelback_syntax::ast::{Alias, Mod, Stmt, StmtKind, docstring};
use keelback_syntax::{Span, SyntaxError};

#[derive(Clone, Copy, Debug, Default)]
pub struct Futures {
    pub flags: CodeFlags,
    /// The last of the imports.
    pub span: Option<Span>,
}

pub fn futures(module: &Mod) -> Result<Futures, SyntaxError> {
    let mut found = Futures::default();
    let (Mod::Module { body, .. } | Mod::Interactive { body }) = module else { return Ok(found) };
    for statement in &body[usize::from(docstring(body).is_some())..] {
        let Some(names) = future_names(statement) else { break };
        for alias in names {
            found.flags |= feature(alias)?;
        }
        found.span = Some(statement.span);
    }
    Ok(found)
}

/// What `statement` imports from `__future__`, if it is such an import.
pub fn future_names(statement: &Stmt) -> Option<&[Alias]> {
    match &statement.kind {
        StmtKind::ImportFrom { module: Some(module), names, level: None | Some(0) } if &**module == "__future__" => {
            Some(names)
        }
        _ => None,
    }
}

fn feature(alias: &Alias) -> Result<CodeFlags, SyntaxError> {
    match &*alias.name {
        "annotations" => Ok(CodeFlags::FUTURE_ANNOTATIONS),
        "barry_as_FLUFL" => Ok(CodeFlags::FUTURE_BARRY_AS_BDFL),
        "nested_scopes" | "generators" | "division" | "absolute_import" | "with_statement" | "print_function"
        | "unicode_literals" | "generator_stop" => Ok(CodeFlags::empty()),
        "braces" => Err(SyntaxError::new("not a chance", alias.span)),
        name => Err(SyntaxError::new(format!("future feature {name} is not defined"), alias.span)),
    }
}
