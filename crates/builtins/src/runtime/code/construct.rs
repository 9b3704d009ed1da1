//! Making a code object from its fields, or from another with some of them replaced.

use keelback_bytecode::{LocalKind, Opcode, decode};
use keelback_core::CodeFlags;
use keelback_core::objects::CodeParts;
use keelback_core::prelude::*;

use super::variables;
use crate::runtime::audit;

/// The variables as Python spells them, where a name can be both a local and a cell.
struct Variables {
    count: u32,
    locals: Ref<Tuple>,
    cells: Ref<Tuple>,
    free: Ref<Tuple>,
}

fn non_negative(vm: &Vm, number: i32, complaint: impl FnOnce() -> String) -> PyResult<u32> {
    u32::try_from(number).map_err(|_| vm.value_error(complaint()))
}

fn checked_names(vm: &Vm, names: &Tuple) -> PyResult<Ref<Tuple>> {
    let checked = names.items().iter().map(|name| match name.downcast::<Str>() {
        Some(name) => Ok(vm.intern(name.as_wtf8()).into()),
        None => Err(vm.type_error(format!("name tuples must contain only strings, not '{}'", vm.type_name(name)))),
    });
    Ok(vm.tuple_from(checked.collect::<PyResult<_>>()?))
}

/// Interns the constants that look like names, as the compiler does.
fn interned_constants(vm: &Vm, constants: &Ref<Tuple>) -> Ref<Tuple> {
    let is_name = |text: &&Ref<Str>| text.as_bytes().iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let interned = |constant: &Value| match constant.downcast_exact::<Str>().filter(is_name) {
        Some(text) => vm.intern_str(text).into(),
        None => constant.clone(),
    };
    let items: Vec<Value> = constants.items().iter().map(interned).collect();
    if items.iter().zip(constants.items()).all(|(new, old)| new.is(old)) {
        constants.clone()
    } else {
        vm.tuple_from(items)
    }
}

/// Lays the variables out in `parts`, and makes the object.
fn assemble(vm: &Vm, mut parts: CodeParts, variables: &Variables, filename: Ref<Str>) -> PyResult<Ref<Code>> {
    let counts = [parts.arg_count, parts.positional_only_count, parts.keyword_only_count, variables.count];
    let mut audited = vec![parts.bytecode.to_value(), filename.to_value(), parts.name.to_value()];
    audited.extend(counts.into_iter().chain([parts.stack_size, parts.flags.bits()]).map(|count| count.into_value(vm)));
    audit(vm, "code.__new__", &audited)?;

    let mut names = checked_names(vm, &variables.locals)?.items().to_vec();
    let mut kinds = vec![LocalKind::LOCAL; names.len()];
    for (group, kind) in [(&variables.cells, LocalKind::CELL), (&variables.free, LocalKind::FREE)] {
        for name in checked_names(vm, group)?.items() {
            let as_local = names[..variables.locals.len()].iter().position(|local| local.is(name));
            if let Some(index) = as_local.filter(|_| kind == LocalKind::CELL) {
                kinds[index] |= kind;
            } else {
                names.push(name.clone());
                kinds.push(kind);
            }
        }
    }
    if !parts.flags.contains(CodeFlags::OPTIMIZED) {
        // Outside functions, only the variables of inlined comprehensions are saved and cleared.
        let instructions = decode(parts.bytecode.as_slice()).map_while(Result::ok);
        for index in instructions.filter(|it| it.opcode == Opcode::LoadFastAndClear).map(|it| it.arg as usize) {
            let complaint = || format!("code: LOAD_FAST_AND_CLEAR oparg {index} out of range");
            *kinds.get_mut(index).ok_or_else(|| vm.value_error(complaint()))? |= LocalKind::HIDDEN;
        }
    }
    if variables.count as usize != variables.locals.len() {
        return Err(vm.value_error("code: co_nlocals != len(co_varnames)"));
    }
    parts.names = checked_names(vm, &parts.names)?;
    parts.constants = interned_constants(vm, &parts.constants);
    parts.local_names = vm.tuple_from(names);
    parts.local_kinds = vm.bytes(kinds.iter().map(LocalKind::bits).collect::<Vec<_>>());
    vm.new_code(parts, filename)
}

#[methods(Code)]
pub mod methods {
    #[new(
        "argcount, posonlyargcount, kwonlyargcount, nlocals, stacksize, flags, codestring, constants, names, varnames, \
         filename, name, qualname, firstlineno, linetable, exceptiontable, freevars=(), cellvars=(), /"
    )]
    #[expect(clippy::too_many_arguments)]
    fn new(
        vm: &Vm,
        _class: &Ref<Class>,
        arg_count: i32,
        positional_only_count: i32,
        keyword_only_count: i32,
        local_count: i32,
        stack_size: i32,
        flags: i32,
        bytecode: &Ref<Bytes>,
        constants: &Ref<Tuple>,
        names: &Ref<Tuple>,
        locals: &Ref<Tuple>,
        filename: &Ref<Str>,
        name: &Ref<Str>,
        qualname: &Ref<Str>,
        first_line: i32,
        line_table: &Ref<Bytes>,
        exception_table: &Ref<Bytes>,
        free: &Ref<Tuple>,
        cells: &Ref<Tuple>,
    ) -> PyResult<Ref<Code>> {
        let count = |number, field| non_negative(vm, number, || format!("code: {field} must not be negative"));
        let internal = |number| u32::try_from(number).map_err(|_| vm.system_error("bad argument to internal function"));
        let parts = CodeParts {
            name: name.clone(),
            qualname: qualname.clone(),
            first_line,
            arg_count: count(arg_count, "argcount")?,
            positional_only_count: count(positional_only_count, "posonlyargcount")?,
            keyword_only_count: count(keyword_only_count, "kwonlyargcount")?,
            flags: CodeFlags::from_bits_retain(internal(flags)?),
            stack_size: internal(stack_size)?,
            bytecode: bytecode.clone(),
            constants: constants.clone(),
            names: names.clone(),
            local_names: vm.empty_tuple().clone(),
            local_kinds: vm.bytes([]),
            line_table: line_table.clone(),
            exception_table: exception_table.clone(),
        };
        let count = count(local_count, "nlocals")?;
        let variables = Variables { count, locals: locals.clone(), cells: cells.clone(), free: free.clone() };
        assemble(vm, parts, &variables, filename.clone())
    }

    /// A copy with some fields changed.
    #[method(
        "*, co_argcount=?, co_posonlyargcount=?, co_kwonlyargcount=?, co_nlocals=?, co_stacksize=?, co_flags=?, \
         co_firstlineno=?, co_code=?, co_consts=?, co_names=?, co_varnames=?, co_freevars=?, co_cellvars=?, \
         co_filename=?, co_name=?, co_qualname=?, co_linetable=?, co_exceptiontable=?"
    )]
    #[expect(clippy::too_many_arguments)]
    fn replace(
        vm: &Vm,
        this: &Code,
        arg_count: Option<i32>,
        positional_only_count: Option<i32>,
        keyword_only_count: Option<i32>,
        local_count: Option<i32>,
        stack_size: Option<i32>,
        flags: Option<i32>,
        first_line: Option<i32>,
        bytecode: Option<&Ref<Bytes>>,
        constants: Option<&Ref<Tuple>>,
        names: Option<&Ref<Tuple>>,
        locals: Option<&Ref<Tuple>>,
        free: Option<&Ref<Tuple>>,
        cells: Option<&Ref<Tuple>>,
        filename: Option<&Ref<Str>>,
        name: Option<&Ref<Str>>,
        qualname: Option<&Ref<Str>>,
        line_table: Option<&Ref<Bytes>>,
        exception_table: Option<&Ref<Bytes>>,
    ) -> PyResult<Ref<Code>> {
        let count = |new: Option<i32>, old: u32, field| {
            new.map_or(Ok(old), |new| non_negative(vm, new, || format!("{field} must be a positive integer")))
        };
        let parts = CodeParts {
            arg_count: count(arg_count, this.arg_count, "co_argcount")?,
            positional_only_count: count(positional_only_count, this.positional_only_count, "co_posonlyargcount")?,
            keyword_only_count: count(keyword_only_count, this.keyword_only_count, "co_kwonlyargcount")?,
            stack_size: count(stack_size, this.stack_size, "co_stacksize")?,
            flags: CodeFlags::from_bits_retain(count(flags, this.flags.bits(), "co_flags")?),
            first_line: count(first_line, this.first_line as u32, "co_firstlineno")? as i32,
            name: name.unwrap_or(&this.name).clone(),
            qualname: qualname.unwrap_or(&this.qualname).clone(),
            bytecode: bytecode.unwrap_or(&this.bytecode).clone(),
            constants: constants.unwrap_or(&this.constants).clone(),
            names: names.unwrap_or(&this.names).clone(),
            line_table: line_table.unwrap_or(&this.line_table).clone(),
            exception_table: exception_table.unwrap_or(&this.exception_table).clone(),
            ..CodeParts::clone(this)
        };
        let group = |new: Option<&Ref<Tuple>>, kind| new.cloned().unwrap_or_else(|| variables(vm, this, kind));
        let variables = Variables {
            count: count(local_count, group(None, LocalKind::LOCAL).len() as u32, "co_nlocals")?,
            locals: group(locals, LocalKind::LOCAL),
            cells: group(cells, LocalKind::CELL),
            free: group(free, LocalKind::FREE),
        };
        assemble(vm, parts, &variables, filename.cloned().unwrap_or_else(|| this.filename.get()))
    }

    /// The same as `replace`.
    #[method]
    fn __replace__(vm: &Vm, this: &Value, changes: Args) -> PyResult {
        vm.call_with(&vm.get_attr(this, name!(vm, "replace"))?, changes)
    }
}
