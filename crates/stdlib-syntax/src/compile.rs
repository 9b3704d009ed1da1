//! `compile()`: from source or a tree, to code or a tree.

use std::borrow::Cow;
use std::cell::Cell;

use keelback_builtins::numbers::max_str_digits;
use keelback_builtins::runtime::audit;
use keelback_builtins::text::buffer::BytesLike;
use keelback_builtins::text::codecs;
use keelback_compiler::{Compiled, Mode, Options, ParseOptions, SyntaxError};
use keelback_core::CodeFlags;
use keelback_core::prelude::*;
use keelback_syntax::ast::Mod;
use keelback_syntax::source::{self, Decoded};
use keelback_syntax::{ErrorKind, Span};

use crate::ast;
use crate::report::{NO_END, Reporter};

pub const DONT_IMPLY_DEDENT: u32 = 0x200;
pub const ONLY_AST: u32 = 0x400;
pub const TYPE_COMMENTS: u32 = 0x1000;
pub const TOP_LEVEL_AWAIT: u32 = 0x2000;
pub const ALLOW_INCOMPLETE_INPUT: u32 = 0x4000;
/// Only the program's own source is compiled with this. `compile()` refuses it.
const PYTHON2_CLASSES: u32 = 1 << 31;
pub const OPTIMIZED_AST: u32 = 0x8000 | ONLY_AST;

/// The core's compile hook. A negative `optimize` or `feature_version` means the interpreter's own.
pub fn compile(
    vm: &Vm,
    source: &Value,
    filename: &Ref<Str>,
    mode: &str,
    flags: u32,
    optimize: i32,
    feature_version: i32,
) -> PyResult {
    let has = |flag: u32| flags & flag == flag;
    let futures = CodeFlags::from_bits_truncate(flags);
    let mode = find_mode(mode).ok_or_else(|| vm.value_error(format!("unknown mode '{mode}'")))?;
    let defaults = parse_options(vm, mode);
    let parsing = ParseOptions {
        type_comments: has(TYPE_COMMENTS),
        allow_incomplete: has(ALLOW_INCOMPLETE_INPUT),
        dont_imply_dedent: has(DONT_IMPLY_DEDENT),
        barry_as_flufl: futures.contains(CodeFlags::FUTURE_BARRY_AS_BDFL),
        feature_version: u8::try_from(feature_version)
            .ok()
            .filter(|_| has(ONLY_AST))
            .unwrap_or(defaults.feature_version),
        ..defaults
    };
    let options = Options {
        parsing,
        optimize: optimization(vm, optimize)?,
        futures,
        top_level_await: has(TOP_LEVEL_AWAIT),
        python2_classes: has(PYTHON2_CLASSES),
    };
    let finish = |reporter: Reporter<'_>, tree| match has(ONLY_AST) {
        true => to_tree(reporter, tree, &options, has(OPTIMIZED_AST)),
        false => to_code(reporter, vm.watching(|| keelback_compiler::compile_tree(tree, &options))),
    };

    let reporter = Reporter { vm, filename, source: None };
    if vm.is_of::<ast::Node>(source) {
        audit(vm, "compile", &[source.clone(), Value::NONE])?;
        let tree = ast::import(vm, source, parsing.mode)?;
        reporter.check(keelback_syntax::validate(&tree))?;
        return finish(reporter, tree);
    }
    let text = source_text(reporter, source, "compile", "string, bytes or AST")?;
    audit(vm, "compile", &[vm.bytes(text.as_bytes()).into(), filename.to_value()])?;
    let reporter = Reporter { source: Some(&text), ..reporter };
    finish(reporter, reporter.parse(&text, &parsing)?)
}

/// Compiles the program's main file, whose errors say more about where they are than those of `compile()`.
pub fn compile_script(vm: &Vm, source: &[u8], filename: &Ref<Str>) -> PyResult {
    Reporter { vm, filename, source: None }.check(source::check_file(source, &filename.to_string()))?;
    compile(vm, vm.bytes(source).as_value(), filename, "exec", class_protocol(vm)?, -1, -1)
}

/// The flag that `-X class_protocol` asks for.
fn class_protocol(vm: &Vm) -> PyResult<u32> {
    let Some(options) = vm.sys_attr(name!(vm, "_xoptions")) else { return Ok(0) };
    let Some(chosen) = vm.find_item(&options, name!(vm, "class_protocol").as_value())? else { return Ok(0) };
    match vm.to_str(&chosen)?.as_str() {
        Some("2") => Ok(PYTHON2_CLASSES),
        Some("3") => Ok(0),
        _ => Err(vm.value_error("-X class_protocol must be 2 or 3")),
    }
}

#[derive(Default)]
struct OmitsColumns(Cell<bool>);

/// `-X no_debug_ranges`: code compiled from now on knows only its lines.
pub fn omit_columns(vm: &Vm) {
    vm.state::<OmitsColumns>().0.set(true);
}

pub fn find_mode(name: &str) -> Option<Mode> {
    match name {
        "exec" => Some(Mode::Exec),
        "eval" => Some(Mode::Eval),
        "single" => Some(Mode::Single),
        "func_type" => Some(Mode::FuncType),
        _ => None,
    }
}

pub fn parse_options(vm: &Vm, mode: Mode) -> ParseOptions {
    ParseOptions { mode, max_int_digits: max_str_digits(vm).get(), ..ParseOptions::default() }
}

fn optimization(vm: &Vm, asked: i32) -> PyResult<u8> {
    let level = match vm.sys_attr(name!(vm, "flags")).filter(|_| asked < 0) {
        Some(flags) => vm.find_attr(&flags, name!(vm, "optimize"))?.and_then(|level| level.as_small_int()).unwrap_or(0),
        None => asked.into(),
    };
    Ok(level.clamp(0, 2) as u8)
}

fn to_code(reporter: Reporter<'_>, result: Result<Compiled, SyntaxError>) -> PyResult {
    let Compiled { mut code, warnings } = reporter.check(result)?;
    reporter.warn(&warnings)?;
    if reporter.vm.state::<OmitsColumns>().0.get() {
        code.remove_columns();
    }
    reporter.vm.code_from_data(&code, reporter.filename).map(Value::from)
}

fn to_tree(reporter: Reporter<'_>, mut tree: Mod, options: &Options, fold: bool) -> PyResult {
    reporter.check(keelback_compiler::prepare(&mut tree, options, fold, &mut Vec::new()))?;
    ast::export(reporter.vm, &tree)
}

/// The text of a `str`, or of the bytes of a file. The last two arguments word the error for anything else.
pub fn source_text<'a>(
    reporter: Reporter<'a>,
    source: &'a Value,
    function: &str,
    accepted: &str,
) -> PyResult<Cow<'a, str>> {
    let vm = reporter.vm;
    if let Some(text) = source.downcast::<Str>() {
        return text.to_utf8(vm).map(Cow::Borrowed);
    }
    let bytes = match vm.catch::<exc::TypeError, _>(BytesLike::new(vm, source))? {
        Some(buffer) => vm.ensure_room(3 * buffer.len()).map(|()| buffer.to_vec())?,
        None => return Err(vm.type_error(format!("{function}() arg 1 must be a {accepted} object"))),
    };
    if bytes.contains(&0) {
        return Ok("\0".into());
    }
    let text = match reporter.check(source::decode(&bytes))? {
        Decoded::Text(text) => text.into_owned(),
        Decoded::Foreign(encoding) => decode_foreign(reporter, &bytes, encoding)?,
    };
    Ok(text.into())
}

/// An unknown encoding, or bytes that do not fit it, make a syntax error.
fn decode_foreign(reporter: Reporter<'_>, bytes: &[u8], encoding: &str) -> PyResult<String> {
    let vm = reporter.vm;
    let decoded = codecs::decode(vm, bytes, encoding, "strict").and_then(|text| Ok(text.to_utf8(vm)?.to_owned()));
    if decoded.is_ok() || !(vm.is_raising::<exc::LookupError>() || vm.is_raising::<exc::ValueError>()) {
        return decoded;
    }
    let message = vm.to_str(vm.take_exception().as_value())?.to_string();
    let nowhere = Span { line: 0, column: -2, end_line: NO_END, end_column: 0 };
    reporter.check(Err(SyntaxError::of_kind(ErrorKind::Syntax, message, Some(nowhere))))
}
