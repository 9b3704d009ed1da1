//! `_opcode`: the instruction table, for `opcode` and `dis`.

use keelback_bytecode::{Intrinsic1, Intrinsic2, Opcode, SpecialMethod};
use keelback_core::prelude::*;

fn find(number: i32) -> Option<Opcode> {
    Opcode::from_number(number.try_into().ok()?)
}

fn texts<T: Copy>(vm: &Vm, all: &[T], text: fn(T) -> &'static str) -> Vec<Value> {
    all.iter().map(|&item| text(item).into_value(vm)).collect()
}

/// `NB_INPLACE_ADD` for `InplaceAdd`.
fn operator_name(op: BinaryOp) -> String {
    let mut name = String::from("NB");
    for letter in format!("{op:?}").chars() {
        name.extend(letter.is_uppercase().then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

/// Facts about bytecode instructions.
#[module("_opcode")]
pub mod module {
    /// Code objects never show specialised instructions.
    #[setup]
    fn constants(vm: &Vm, dict: &Ref<Dict>) -> PyResult<()> {
        dict.define(vm, "ENABLE_SPECIALIZATION", 0);
        dict.define(vm, "ENABLE_SPECIALIZATION_FT", 0);
        Ok(())
    }

    /// How an instruction changes the depth of the stack.
    #[function("opcode, oparg=None, /, *, jump=None")]
    fn stack_effect(vm: &Vm, opcode: i32, oparg: Option<i32>, jump: Option<&Value>) -> PyResult<i64> {
        let jump = jump.map_or(Some(true), Value::as_bool);
        let jump = jump.ok_or_else(|| vm.value_error("stack_effect: jump must be False, True or None"))?;
        match (find(opcode), u32::try_from(oparg.unwrap_or(0))) {
            (Some(opcode), Ok(oparg)) => Ok(opcode.stack_effect(oparg, jump)),
            _ => Err(vm.value_error("invalid opcode or oparg")),
        }
    }

    /// Whether the number is an opcode.
    #[function("opcode")]
    fn is_valid(opcode: i32) -> bool {
        find(opcode).is_some()
    }

    /// Whether the opcode uses its argument.
    #[function("opcode")]
    fn has_arg(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_arg)
    }

    /// Whether the opcode's argument is the index of a constant.
    #[function("opcode")]
    fn has_const(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_const)
    }

    /// Whether the opcode's argument is the index of a name.
    #[function("opcode")]
    fn has_name(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_name)
    }

    /// Whether the opcode's argument is the distance of a jump.
    #[function("opcode")]
    fn has_jump(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_jump)
    }

    /// Whether the opcode's argument is the index of a cell.
    #[function("opcode")]
    fn has_free(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_free)
    }

    /// Whether the opcode's argument is the index of a local variable.
    #[function("opcode")]
    fn has_local(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_local)
    }

    /// Whether the opcode sets up an exception handler.
    #[function("opcode")]
    fn has_exc(opcode: i32) -> bool {
        find(opcode).is_some_and(Opcode::has_exc)
    }

    /// The name and symbol of each argument of BINARY_OP.
    #[function]
    fn get_nb_ops(vm: &Vm) -> Vec<Value> {
        BinaryOp::ALL.iter().map(|&op| (operator_name(op), op.text()).into_value(vm)).collect()
    }

    /// The name of each argument of CALL_INTRINSIC_1.
    #[function]
    fn get_intrinsic1_descs(vm: &Vm) -> Vec<Value> {
        texts(vm, Intrinsic1::ALL, Intrinsic1::text)
    }

    /// The name of each argument of CALL_INTRINSIC_2.
    #[function]
    fn get_intrinsic2_descs(vm: &Vm) -> Vec<Value> {
        texts(vm, Intrinsic2::ALL, Intrinsic2::text)
    }

    /// The method that each argument of LOAD_SPECIAL stands for.
    #[function]
    fn get_special_method_names(vm: &Vm) -> Vec<Value> {
        texts(vm, SpecialMethod::ALL, SpecialMethod::text)
    }

    /// None, as in any build that does not count specialisations.
    #[function]
    fn get_specialization_stats() {}

    /// Raises RuntimeError, as in any build without CPython's executors.
    #[function("code, offset")]
    fn get_executor(vm: &Vm, _code: &Code, _offset: i32) -> PyResult {
        Err(vm.runtime_error("Executors not available in this build"))
    }
}
