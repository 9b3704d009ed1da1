//! Code objects as Python sees them.

pub mod construct;
mod tables;

use std::hash::{DefaultHasher, Hash, Hasher};

use keelback_bytecode::LocalKind;
use keelback_core::objects::set::FrozenSet;
use keelback_core::objects::{Complex, Slice};
use keelback_core::prelude::*;

use super::equality;

fn variables(vm: &Vm, code: &Code, wanted: LocalKind) -> Ref<Tuple> {
    vm.tuple_from(code.variables().filter(|(_, kind)| kind.contains(wanted)).map(|(name, _)| name.to_value()).collect())
}

/// The fields, other than the constants, that tell two code objects apart.
fn identity(code: &Code) -> impl Eq + Hash {
    let names = |names| Tuple::items(names).iter().map(Value::id).collect::<Vec<_>>();
    (
        [code.arg_count, code.positional_only_count, code.keyword_only_count, code.flags.bits()],
        code.first_line,
        code.name.as_bytes(),
        [&code.bytecode, &code.line_table, &code.exception_table].map(|table| table.as_slice()),
        // The names are interned.
        [names(&code.names), names(&code.local_names)],
    )
}

/// Whether one constant can stand in for another: `1` and `1.0` differ, as do `0.0` and `-0.0`.
fn same_constant(vm: &Vm, left: &Value, right: &Value) -> PyResult<bool> {
    if left.is(right) || !vm.type_of(left).is(&vm.type_of(right)) {
        return Ok(left.is(right));
    }
    vm.check_stack(" in comparison")?;
    let same_float = |a: f64, b: f64| a == b && a.to_bits() == b.to_bits();
    if let (Some(left), Some(right)) = (left.downcast_exact::<Tuple>(), right.downcast_exact::<Tuple>()) {
        same_constants(vm, left.items(), right.items())
    } else if let (Some(left), Some(right)) = (left.downcast::<Slice>(), right.downcast::<Slice>()) {
        let bounds = |slice: &Slice| [slice.start.clone(), slice.stop.clone(), slice.step.clone()];
        same_constants(vm, &bounds(left), &bounds(right))
    } else if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
        Ok(same_float(left, right))
    } else if let (Some(left), Some(right)) = (left.downcast::<Complex>(), right.downcast::<Complex>()) {
        Ok(same_float(left.0.re, right.0.re) && same_float(left.0.im, right.0.im))
    } else if left.is_exactly::<FrozenSet>() {
        Ok(vm.equal(left, right)? && same_members(vm, &vm.collect(left)?, &vm.collect(right)?)?)
    } else {
        let compares_by_value =
            vm.is_exactly::<Int>(left) || left.is_exactly::<Str>() || left.is_exactly::<Bytes>() || left.is_a::<Code>();
        Ok(compares_by_value && vm.equal(left, right)?)
    }
}

fn same_constants(vm: &Vm, left: &[Value], right: &[Value]) -> PyResult<bool> {
    let mut pairs = left.iter().zip(right);
    pairs.try_fold(left.len() == right.len(), |same, (left, right)| Ok(same && same_constant(vm, left, right)?))
}

/// For the members of two equal sets.
fn same_members(vm: &Vm, left: &[Value], right: &[Value]) -> PyResult<bool> {
    let twins = Dict::default();
    right.iter().try_for_each(|member| twins.set(vm, member, member.clone()))?;
    let twins: PyResult<Vec<_>> = left.iter().map(|member| Ok(twins.get(vm, member)?.unwrap_or_default())).collect();
    same_constants(vm, left, &twins?)
}

#[methods(Code)]
pub mod methods {
    #[slot(repr)]
    fn repr(this: &Ref<Code>) -> String {
        let (id, line) = (this.as_value().id(), if this.first_line == 0 { -1 } else { this.first_line });
        format!("<code object {} at {id:#x}, file \"{}\", line {line}>", this.name, this.filename.get())
    }

    #[slot(compare)]
    fn compare(vm: &Vm, this: &Code, other: &Value, op: CompareOp) -> PyResult {
        equality(op, || {
            let other = other.downcast::<Code>()?;
            let is_alike = identity(this) == identity(other);
            Some(if is_alike { same_constants(vm, this.constants.items(), other.constants.items()) } else { Ok(false) })
        })
    }

    #[slot(hash)]
    fn hash(vm: &Vm, this: &Code) -> PyResult<i64> {
        let mut hasher = DefaultHasher::new();
        (identity(this), vm.hash(this.constants.as_value())?).hash(&mut hasher);
        Ok((hasher.finish() >> 2) as i64)
    }

    #[member]
    fn co_name(this: &Code) -> &Ref<Str> {
        &this.name
    }

    #[member]
    fn co_qualname(this: &Code) -> &Ref<Str> {
        &this.qualname
    }

    #[member]
    fn co_filename(this: &Code) -> Ref<Str> {
        this.filename.get()
    }

    #[member]
    fn co_firstlineno(this: &Code) -> i32 {
        this.first_line
    }

    #[member]
    fn co_flags(this: &Code) -> u32 {
        this.flags.bits()
    }

    #[member]
    fn co_argcount(this: &Code) -> u32 {
        this.arg_count
    }

    #[member]
    fn co_posonlyargcount(this: &Code) -> u32 {
        this.positional_only_count
    }

    #[member]
    fn co_kwonlyargcount(this: &Code) -> u32 {
        this.keyword_only_count
    }

    #[member]
    fn co_stacksize(this: &Code) -> u32 {
        this.stack_size
    }

    #[getter]
    #[getter(name = "_co_code_adaptive")]
    fn co_code(this: &Code) -> &Ref<Bytes> {
        &this.bytecode
    }

    #[member]
    fn co_consts(this: &Code) -> &Ref<Tuple> {
        &this.constants
    }

    #[member]
    fn co_names(this: &Code) -> &Ref<Tuple> {
        &this.names
    }

    #[member]
    fn co_nlocals(this: &Code) -> usize {
        this.variables().filter(|(_, kind)| kind.contains(LocalKind::LOCAL)).count()
    }

    #[getter]
    fn co_varnames(vm: &Vm, this: &Code) -> Ref<Tuple> {
        variables(vm, this, LocalKind::LOCAL)
    }

    #[getter]
    fn co_cellvars(vm: &Vm, this: &Code) -> Ref<Tuple> {
        variables(vm, this, LocalKind::CELL)
    }

    #[getter]
    fn co_freevars(vm: &Vm, this: &Code) -> Ref<Tuple> {
        variables(vm, this, LocalKind::FREE)
    }

    #[member]
    fn co_linetable(this: &Code) -> &Ref<Bytes> {
        &this.line_table
    }

    #[member]
    fn co_exceptiontable(this: &Code) -> &Ref<Bytes> {
        &this.exception_table
    }

    #[getter]
    fn co_lnotab(vm: &Vm, this: &Code) -> PyResult<Vec<u8>> {
        vm.warn::<exc::DeprecationWarning>("co_lnotab is deprecated, use co_lines instead.", 1)?;
        Ok(tables::line_steps(this))
    }

    /// Iterate over the lines and columns of each code unit.
    #[method]
    fn co_positions(vm: &Vm, this: &Code) -> Value {
        tables::positions(vm, this)
    }

    /// Iterate over the start, end and line of each stretch of bytecode.
    #[method]
    fn co_lines(vm: &Vm, this: &Code) -> Value {
        tables::lines(vm, this)
    }

    /// Iterate over the offset of each branch, and the two that it leads to.
    #[method]
    fn co_branches(vm: &Vm, this: &Code) -> Value {
        tables::branches(vm, this)
    }

    /// The name of the variable that an instruction's argument stands for.
    #[method("oparg")]
    fn _varname_from_oparg(vm: &Vm, this: &Code, index: i32) -> PyResult {
        let name = usize::try_from(index).ok().and_then(|index| this.local_names.items().get(index));
        name.cloned().ok_or_else(|| vm.index_error("tuple index out of range"))
    }
}
