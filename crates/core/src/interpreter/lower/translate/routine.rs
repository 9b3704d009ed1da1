//! The instructions that become a call of a routine.

use super::*;

impl Translator<'_> {
    /// Calls a routine on the top `count` entries, of which the lowest `kept` stay.
    pub(super) fn routine(&mut self, routine: Routine, arg: u32, count: usize, kept: usize, has_result: bool) {
        if self.steps[self.next - 1].opcode == Opcode::GetAwaitable {
            self.before_await();
        }
        let operands = self.range(count);
        self.out.drop_top(count - kept);
        let operands = if has_result { self.with_result(operands) } else { operands.with(mode::DISCARD) };
        self.out.emit(routines::op_routine, operands, &[routine as usize as u64, u64::from(arg) | (kept as u64) << 32]);
    }

    /// A routine whose result goes to a temporary, whatever comes next.
    pub(super) fn plain_routine(&mut self, routine: Routine, arg: u32, operands: Operands, kept: usize) {
        self.out.drop_top(operands.b.0 as usize - kept);
        let operands = Operands { dst: self.out.push_temp(), ..operands };
        self.out.emit(routines::op_routine, operands, &[routine as usize as u64, u64::from(arg) | (kept as u64) << 32]);
    }

    /// The routine that is all of an instruction, and how many operands it consumes if not all.
    pub(super) fn routine_for(&self, opcode: Opcode, arg: u32) -> Checked<Option<(Routine, Option<usize>)>> {
        use routines as r;
        let all = |routine: Routine| (routine, None);
        let top = |routine: Routine, count| (routine, Some(count));
        let found = match opcode {
            Opcode::LoadLocals
            | Opcode::LoadName
            | Opcode::StoreName
            | Opcode::DeleteName
            | Opcode::SetupAnnotations
                if !self.has_namespace() =>
            {
                all(r::no_namespace)
            }
            Opcode::LoadLocals => all(r::load_locals),
            Opcode::DeleteName => all(r::delete_name),
            Opcode::DeleteGlobal => all(r::delete_global),
            Opcode::DeleteDeref => all(r::delete_cell),
            Opcode::DeleteAttr => all(r::delete_attribute),
            Opcode::LoadFromDictOrDeref => all(r::load_from_mapping_or_cell),
            Opcode::LoadFromDictOrGlobals => all(r::load_from_mapping_or_globals),
            Opcode::SetupAnnotations => all(r::set_up_annotations),
            Opcode::LoadBuildClass => all(r::load_build_class),
            Opcode::MakeFunction => all(r::make_function),
            Opcode::ImportName => all(r::import_name),
            Opcode::ImportFrom => top(r::import_from, 0),
            Opcode::BuildSlice if !matches!(arg, 2 | 3) => return Err("an operand is out of range"),
            Opcode::BuildClass => all(r::build_class),
            Opcode::CallIntrinsic1 => all(r::intrinsic_1),
            Opcode::RaiseVarargs => all(r::raise),
            Opcode::Reraise => top(r::reraise, 1),
            Opcode::GetYieldFromIter => all(r::delegate_iterator),
            Opcode::EndAsyncFor => all(r::end_async_for),
            _ => return Ok(routines::without_frame(opcode, arg)),
        };
        if opcode.has_name() {
            self.name(arg)?;
        } else if matches!(opcode, Opcode::DeleteDeref | Opcode::LoadFromDictOrDeref) {
            self.local(arg)?;
        }
        Ok(Some(found))
    }
}
