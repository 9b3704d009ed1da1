//! Compares the compiler's output with the snapshots in `listings/`, which agree with CPython 3.14.
//!
//! A case is a `=== title` line, source, a `---` line and the listing. `UPDATE_SNAPSHOTS=1` rewrites the listings.

use std::fmt::Write;
use std::path::Path;

use keelback_bytecode::{CodeData, Constant, decode, exceptions, locations};
use keelback_compiler::{Options, compile_source};
use keelback_syntax::ast::Expr;
use keelback_syntax::{Span, unparse};

fn spell(constant: &Constant) -> String {
    let all = |items: &[Constant]| items.iter().map(spell).collect::<Vec<_>>().join(", ");
    match constant {
        Constant::Code(code) => format!("<{}>", code.name),
        Constant::Slice(parts) => format!("slice({})", all(&parts[..])),
        Constant::FrozenSet(items) => format!("{{{}}}", all(items)),
        _ => unparse(&Expr::constant(constant.clone(), Span::default())).unwrap().to_string(),
    }
}

/// Writes one row for each run of instructions that share a position.
fn list(out: &mut String, code: &CodeData) -> std::fmt::Result {
    let CodeData { qualname, flags, stack_size, names, .. } = code;
    let slots = code.locals_plus_names.iter().zip(&code.locals_plus_kinds);
    let slots: Vec<_> = slots.map(|(name, kind)| format!("{name}:{:x}", kind.bits())).collect();
    write!(out, "{qualname}: flags {:#x}, stack {stack_size}, ", flags.bits())?;
    write!(out, "names [{}], slots [{}]", names.join(" "), slots.join(" "))?;
    let mut previous = None;
    for instruction in decode(&code.code).map(Result::unwrap) {
        let position = locations::position_at(&code.line_table, code.first_line, instruction.offset);
        if previous.replace(position) == Some(position) {
            out.push(';');
        } else {
            let locations::Position { line, end_line, column, end_column } = position;
            let place = match (line.zip(end_line), column.zip(end_column)) {
                (Some((line, end_line)), Some((column, end_column))) => {
                    format!("{line}:{column}-{end_line}:{end_column}")
                }
                _ => line.map_or("-".to_owned(), |line| line.to_string()),
            };
            write!(out, "\n{:4} {place:<10}", instruction.start)?;
        }
        write!(out, " {}", instruction.opcode.name())?;
        if let Some(target) = instruction.jump_target() {
            write!(out, " @{target}")?;
        } else if instruction.opcode.has_const() {
            write!(out, " {}", spell(&code.constants[instruction.arg as usize]))?;
        } else if instruction.opcode.has_arg() {
            write!(out, " {}", instruction.arg)?;
        }
    }
    out.push('\n');
    for exceptions::Entry { start, end, target, depth, push_lasti } in exceptions::decode(&code.exception_table) {
        writeln!(out, "     {start}..{end} -> @{target}, depth {depth}{}", if push_lasti { ", lasti" } else { "" })?;
    }
    code.constants.iter().try_for_each(|constant| match constant {
        Constant::Code(nested) => list(out, nested),
        _ => Ok(()),
    })
}

fn listing(source: &str) -> String {
    let place = |span: Span| format!("{}:{}-{}:{}", span.line, span.column, span.end_line, span.end_column);
    let mut out = String::new();
    match compile_source(source, &Options::default()) {
        Ok(compiled) if compiled.warnings.is_empty() => list(&mut out, &compiled.code).unwrap(),
        Ok(compiled) => {
            out.extend(compiled.warnings.iter().map(|it| format!("warning {} {}\n", place(it.span), it.message)));
        }
        Err(error) => out = format!("error {} {}\n", place(error.span.unwrap()), error.message),
    }
    out
}

#[test]
fn listings_are_unchanged() {
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/listings").read_dir().unwrap() {
        let path = entry.unwrap().path();
        let is_updating = std::env::var_os("UPDATE_SNAPSHOTS").is_some();
        let mut updated = String::new();
        for case in std::fs::read_to_string(&path).unwrap().split("=== ").skip(1) {
            let (title, case) = case.split_once('\n').unwrap();
            let (source, expected) = case.split_once("---\n").unwrap();
            let actual = listing(source);
            assert!(is_updating || actual == expected, "{title}:\n{source}\nexpected\n{expected}\nbut got\n{actual}");
            write!(updated, "=== {title}\n{source}---\n{actual}").unwrap();
        }
        assert!(!updated.is_empty(), "{} has no cases", path.display());
        if is_updating {
            std::fs::write(path, updated).unwrap();
        }
    }
}
