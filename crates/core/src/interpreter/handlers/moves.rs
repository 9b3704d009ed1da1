//! Moving values between registers and cells.

use keelback_bytecode::LocalKind;

use super::prelude::*;
use crate::objects::ClosureCell;
use crate::{Raised, exc};

/// `dst = a`. A constant takes one word.
pub fn assign(mode: u8) -> Handler {
    pick!(mode, M in [0, A_TEMP, A_CONST, TO_LOCAL, TO_LOCAL | A_TEMP, TO_LOCAL | A_CONST, DISCARD | A_TEMP] => op_assign::<M>)
}

fn op_assign<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    produce::<M>(vm, ip, fp, take(ip.left(fp, M), M & A_TEMP), Word::NONE, ip.after(usize::from(M & A_CONST != 0)))
}

/// Copies `a` and `b` to `dst` and the register after it.
pub fn op_copy_two(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let (first, second, to) = (fp.get(ip.a()), fp.get(ip.b()), fp.window(ip.dst()));
    to.set(0, first.retained());
    to.set(1, second.retained());
    next(vm, ip.after(0), fp)
}

/// Marks the locals from `a` up to `b` as unbound, four at a time from the top. It may reach up to three below `a`.
pub fn op_clear_locals(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let mut end = ip.b().0;
    while end > ip.a().0 {
        end -= 4;
        fp.window(Reg(end)).clear::<4>();
    }
    next(vm, ip.after(0), fp)
}

/// Moves local `a` to `dst`, and leaves it unbound.
pub fn op_take_local(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    fp.set(ip.dst(), fp.replace(ip.a(), Word::UNBOUND));
    next(vm, ip.after(0), fp)
}

pub fn op_require_bound(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    if fp.get(ip.a()) == Word::UNBOUND { slowly(op_raise_unbound, vm, ip, fp) } else { next(vm, ip.after(0), fp) }
}

/// Reads the cell in local `a`.
pub fn load_cell(mode: u8) -> Handler {
    pick!(mode, M in [0, TO_LOCAL] => op_load_cell::<M>)
}

#[inline(always)]
fn contents(cell: &ClosureCell) -> Option<Word> {
    // SAFETY: the borrow ends at once.
    unsafe { cell.contents.peek() }.as_ref().map(Value::word)
}

fn op_load_cell<const M: u8>(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    match fp.get(ip.a()).exact(vm).and_then(contents) {
        Some(value) => produce::<M>(vm, ip, fp, value.retained(), Word::NONE, ip.after(0)),
        None => slowly(op_raise_unbound, vm, ip, fp),
    }
}

/// Stores temporary `b` in the cell in local `a`.
pub fn op_store_cell(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    let Some(cell) = fp.get(ip.a()).exact::<ClosureCell>(vm) else { return slowly(op_raise_unbound, vm, ip, fp) };
    let old = cell.contents.replace(Some(fp.get(ip.b()).owned())).map_or(Word::NONE, Value::into_word);
    release_then(vm, ip, fp, old, Word::NONE, ip.after(0))
}

/// Copies the function's `b` cells to the locals from `a` on.
pub fn op_copy_closure(vm: &Vm, ip: Ip, fp: Fp, _: Extra, _: Extra) -> Out {
    // SAFETY: nothing here writes to the field.
    let cells = unsafe { fp.function().closure.peek() }.as_ref().map_or(&[][..], |closure| closure.items());
    for (index, cell) in cells.iter().take(ip.b().0 as usize).enumerate() {
        fp.window(ip.a()).set(index, cell.word().retained());
    }
    next(vm, ip.after(0), fp)
}

shims! {
    op_raise_unbound = raise_unbound;
    pub op_make_cell = make_cell;
}

#[inline(never)]
fn make_cell(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let contents = Some(fp.get(ip.a())).filter(|&word| word != Word::UNBOUND).map(Word::owned).into();
    fp.set(ip.a(), Value::from(vm.alloc(ClosureCell { contents })).into_word());
    Resume(ip.after(0), fp)
}

#[inline(never)]
fn raise_unbound(vm: &Vm, ip: Ip, fp: Fp) -> Resume {
    let _ = unbound(vm, fp, fp.code().executable.locals() - usize::from(ip.a().0.unsigned_abs()));
    unwind(vm, fp)
}

/// The error for a variable that has no value.
#[cold]
pub fn unbound(vm: &Vm, fp: Fp, index: usize) -> Raised {
    match fp.code().variables().nth(index) {
        Some((name, kind)) if kind.contains(LocalKind::FREE) => super::globals::name_error(
            vm,
            format!("cannot access free variable '{name}' where it is not associated with a value in enclosing scope"),
            name,
        ),
        Some((name, _)) => vm.raise::<exc::UnboundLocalError>(format!(
            "cannot access local variable '{name}' where it is not associated with a value"
        )),
        None => vm.system_error("no such variable"),
    }
}
