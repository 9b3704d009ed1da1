//! Spells a program's bytecode as Python 3.9 or 2.7 would, for readers of what was written about those versions.
//!
//! The instructions come from our own tree and scopes, and are only ever printed. Straight-line code is covered. For
//! any other code object the caller is told why not, and shows it as Python 3.14 has it.

#![forbid(unsafe_code)]

mod calls;
mod constants;
mod definitions;
mod expressions;
mod nested;
mod peephole;
mod print;
mod statements;
mod unit;

use keelback_compiler::scopes::{self, SymbolTable};
use keelback_compiler::simplify::future_names;
use keelback_syntax::ast::Mod;
use keelback_syntax::{SyntaxError, check_stack};

use unit::{Definition, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Python27,
    Python39,
}

impl Version {
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Python27, Self::Python39].into_iter().find(|version| version.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Python27 => "2.7",
            Self::Python39 => "3.9",
        }
    }
}

/// One code object.
#[derive(Debug)]
pub struct Section {
    pub name: String,
    pub first_line: i32,
    /// The line that introduces it, between blank lines. The module has none.
    pub heading: String,
    /// Its instructions, or a line that says why it has none in this version's form.
    pub listing: Result<String, String>,
}

/// What every code object of a file shares.
struct Program<'a> {
    version: Version,
    filename: &'a str,
    table: SymbolTable,
    /// The `__future__` features that it imports.
    futures: Vec<&'a str>,
}

/// The code objects of `module`, in the order in which `dis` shows them.
pub fn list(module: &Mod, filename: &str, version: Version) -> Result<Vec<Section>, SyntaxError> {
    let Mod::Module { body, .. } = module else { return Ok(Vec::new()) };
    let futures = body.iter().filter_map(future_names).flatten().map(|alias| &*alias.name).collect();
    let program = Program { version, filename, table: scopes::analyse(module, scopes::Settings::default())?, futures };
    let mut sections = Vec::new();
    program.describe(&Definition::module(body, program.table.top()), &mut sections)?;
    sections[0].heading.clear();
    Ok(sections)
}

impl Program<'_> {
    fn describe<'a>(&'a self, definition: &Definition<'a>, sections: &mut Vec<Section>) -> Result<(), SyntaxError> {
        check_stack()?;
        let (listing, children) = match Unit::generate(self, definition) {
            Ok(unit) => (Ok(unit.print()), unit.children),
            Err(unit::Outside { what, line }) => {
                let version = self.version.name();
                let reason = format!(
                    "# Shown as Python 3.14 has it: the {version} listing does not cover {what} (line {line})."
                );
                (Err(reason), nested::definitions(self, definition)?)
            }
        };
        let heading = format!("\nDisassembly of {}:\n", self.code_repr(definition));
        sections.push(Section { name: definition.name.into(), first_line: definition.first_line, heading, listing });
        children.iter().try_for_each(|child| self.describe(child, sections))
    }

    fn code_repr(&self, Definition { name, first_line, .. }: &Definition<'_>) -> String {
        format!("<code object {name} at 0x0, file \"{}\", line {first_line}>", self.filename)
    }
}
