//! Finding the class statements in bytecode, and listing their instructions.

use keelback_bytecode::{CodeFlags, Opcode, decode, locations};
use keelback_core::prelude::*;

use crate::story::{Instruction, Listing};
use crate::words::{describe, key_name, shorten};

const LONGEST_LISTING: usize = 1000;

pub struct Statement {
    pub name: String,
    /// The address of the body's code.
    pub body: usize,
    /// The offsets in bytes of the first instruction, and of the one that binds the name.
    pub first: u32,
    pub last: u32,
    /// The line of the `class` keyword.
    pub line: Option<i32>,
    /// The lines from the first decorator to the end of the body.
    pub lines: (i32, i32),
    pub listings: [Listing; 2],
}

struct Located {
    instruction: keelback_bytecode::Instruction,
    position: locations::Position,
}

fn located(code: &Code) -> Vec<Located> {
    let positions: Vec<_> = locations::positions(code.line_table.as_slice(), code.first_line).collect();
    let locate = |instruction: keelback_bytecode::Instruction| {
        Some(Located { instruction, position: *positions.get(instruction.offset as usize)? })
    };
    decode(code.bytecode.as_slice()).map_while(|instruction| locate(instruction.ok()?)).collect()
}

/// Besides modules, only class bodies run in a namespace. They begin by storing `__module__`.
pub fn is_class_body(vm: &Vm, code: &Code) -> bool {
    let marker = name!(vm, "__module__").as_value();
    !code.flags.contains(CodeFlags::OPTIMIZED)
        && code.name.as_bytes() != b"<module>"
        && code.names.items().iter().any(|name| name.is(marker))
}

/// The scope that holds the type parameters of `class C[T]`, and builds the class for the statement around it.
fn is_parameter_scope(code: &Code) -> bool {
    code.name.as_bytes().starts_with(b"<generic parameters of ")
}

/// The class body that a constant is, or that it wraps with type parameters.
fn body_in<'a>(vm: &Vm, constant: &'a Value) -> Option<&'a Ref<Code>> {
    let code = constant.downcast::<Code>()?;
    let inner = if is_parameter_scope(code) { code.constants.items() } else { std::slice::from_ref(constant) };
    inner.iter().filter_map(Value::downcast::<Code>).find(|code| is_class_body(vm, code))
}

/// The statements of `code` whose bodies are wanted.
pub fn find(vm: &Vm, code: &Code, is_wanted: impl Fn(&Code) -> bool) -> Vec<Statement> {
    let body_at = |index: usize| body_in(vm, code.constants.items().get(index)?).filter(|body| is_wanted(body));
    if is_parameter_scope(code) || !(0..code.constants.len()).any(|index| body_at(index).is_some()) {
        return Vec::new();
    }
    let all = located(code);
    let loads = all.iter().enumerate().filter(|(_, each)| each.instruction.opcode == Opcode::LoadConst);
    loads.filter_map(|(at, load)| around(vm, code, &all, at, body_at(load.instruction.arg as usize)?)).collect()
}

pub fn is_store(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, StoreName | StoreGlobal | StoreDeref | StoreFast | StoreFastLoadFast | StoreFastStoreFast)
}

/// A class statement has its lines to itself, and ends in a store that has the position of the whole.
fn around(vm: &Vm, code: &Code, all: &[Located], anchor: usize, body: &Ref<Code>) -> Option<Statement> {
    let whole = all[anchor].position;
    let lines = (body.first_line, whole.end_line?);
    let is_inside = |each: &&Located| each.position.line.is_some_and(|line| (lines.0..=lines.1).contains(&line));
    let first = anchor - all[..anchor].iter().rev().take_while(is_inside).count();
    let binds = |each: &Located| is_store(each.instruction.opcode) && each.position == whole;
    let last = anchor + all[anchor..].iter().position(binds)?;
    Some(Statement {
        name: shorten(body.name.as_wtf8()),
        body: body.as_value().id(),
        first: 2 * all[first].instruction.offset,
        last: 2 * all[last].instruction.offset,
        line: whole.line,
        lines,
        listings: [list(vm, "the statement", code, &all[first..=last]), list(vm, "the body", body, &located(body))],
    })
}

fn list(vm: &Vm, title: &'static str, code: &Code, instructions: &[Located]) -> Listing {
    let row = |&Located { instruction: keelback_bytecode::Instruction { offset, opcode, arg, .. }, position }: &_| {
        let (arg, meaning) = (opcode.has_arg().then_some(arg), meaning(vm, code, opcode, arg));
        Instruction { offset: 2 * offset, line: position.line, opcode: opcode.name(), arg, meaning }
    };
    Listing { title, instructions: instructions.iter().take(LONGEST_LISTING).map(row).collect() }
}

/// The name that an instruction reads or writes.
pub fn name_in(code: &Code, opcode: Opcode, arg: u32) -> Option<&Ref<Str>> {
    use Opcode::*;
    let (names, index) = match opcode {
        LoadGlobal | LoadAttr => (&code.names, arg >> 1),
        LoadSuperAttr => (&code.names, arg >> 2),
        LoadFastLoadFast | LoadFastBorrowLoadFastBorrow | StoreFastLoadFast | StoreFastStoreFast => {
            (&code.local_names, arg >> 4)
        }
        _ if opcode.has_name() => (&code.names, arg),
        _ if opcode.has_local() || opcode.has_free() => (&code.local_names, arg),
        _ => return None,
    };
    names.items().get(index as usize)?.downcast()
}

fn meaning(vm: &Vm, code: &Code, opcode: Opcode, arg: u32) -> String {
    let constant = code.constants.items().get(arg as usize).filter(|_| opcode.has_const());
    let name = || name_in(code, opcode, arg).map(|name| key_name(vm, name.as_value()));
    constant.map(|constant| describe(vm, constant)).or_else(name).unwrap_or_default()
}
