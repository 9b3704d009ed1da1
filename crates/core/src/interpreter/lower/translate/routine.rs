//! The instructions that become a call of a routine.

use super::*;

impl Translator<'_> {
    /// Calls a routine on the top `count` entries, of which the lowest `kept` stay.
    pub(super) fn routine(&mut self, routine: Routine, arg: u32, count: usize, kept: usize, has_result: bool) {
        let operands = self.range(count);
        self.out.drop_top(count - kept);
        let is_await = self.steps[self.next - 1].opcode == Opcode::GetAwaitable;
        let operands = if has_result { self.with_result(operands) } else { operands.with(mode::DISCARD) };
        self.out.emit(
            if is_await { iteration::op_await } else { routines::op_routine },
            operands,
            &[routine as usize as u64, u64::from(arg) | (kept as u64) << 32],
        );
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
            Opcode::DeleteSubscr => all(r::delete_item),
            Opcode::LoadFromDictOrDeref => all(r::load_from_mapping_or_cell),
            Opcode::LoadFromDictOrGlobals => all(r::load_from_mapping_or_globals),
            Opcode::SetupAnnotations => all(r::set_up_annotations),
            Opcode::LoadBuildClass => all(r::load_build_class),
            Opcode::LoadCommonConstant => all(r::load_common_constant),
            Opcode::MakeFunction => all(r::make_function),
            Opcode::SetFunctionAttribute => all(r::set_function_attribute),
            Opcode::ImportName => all(r::import_name),
            Opcode::ImportFrom => top(r::import_from, 0),
            Opcode::BuildSlice => all(r::build_slice),
            Opcode::BinarySlice => all(r::get_slice),
            Opcode::StoreSlice => all(r::set_slice),
            Opcode::BuildSet => all(r::build_set),
            Opcode::BuildMap => all(r::build_map),
            Opcode::BuildString => all(r::build_string),
            Opcode::ConvertValue => all(r::convert_value),
            Opcode::FormatSimple | Opcode::FormatWithSpec => all(r::format),
            Opcode::BuildClass => all(r::build_class),
            Opcode::BuildTemplate => all(r::build_template),
            Opcode::BuildInterpolation => all(r::build_interpolation),
            Opcode::ListExtend if arg > 0 => top(r::extend_list, 1),
            Opcode::SetAdd if arg > 0 => top(r::add_to_set, 1),
            Opcode::SetUpdate if arg > 0 => top(r::update_set, 1),
            Opcode::MapAdd if arg > 0 => top(r::add_to_map, 2),
            Opcode::DictUpdate if arg > 0 => top(r::update_map, 1),
            Opcode::DictMerge if arg > 0 => top(r::merge_keywords, 1),
            Opcode::GetLen => top(r::length, 0),
            Opcode::MatchSequence => top(r::match_sequence, 0),
            Opcode::MatchMapping => top(r::match_mapping, 0),
            Opcode::MatchKeys => top(r::match_keys, 0),
            Opcode::MatchClass => all(r::match_class),
            Opcode::CallIntrinsic1 => all(r::intrinsic_1),
            Opcode::CallIntrinsic2 => all(r::intrinsic_2),
            Opcode::RaiseVarargs => all(r::raise),
            Opcode::Reraise => top(r::reraise, 1),
            Opcode::PopExcept => all(r::end_handling),
            Opcode::CheckExcMatch => top(r::match_exception, 1),
            Opcode::WithExceptStart => top(r::call_exit, 0),
            Opcode::GetYieldFromIter => all(r::delegate_iterator),
            Opcode::GetAwaitable => all(r::awaitable),
            Opcode::GetAiter => all(r::async_iterator),
            Opcode::GetAnext => top(r::async_next, 0),
            Opcode::EndAsyncFor => all(r::end_async_for),
            _ => return Ok(None),
        };
        if opcode.has_name() {
            self.name(arg)?;
        } else if matches!(opcode, Opcode::DeleteDeref | Opcode::LoadFromDictOrDeref) {
            self.local(arg)?;
        }
        Ok(Some(found))
    }
}
