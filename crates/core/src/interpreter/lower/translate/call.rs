//! Calls.

use super::*;

impl Translator<'_> {
    pub(super) fn call_with_keywords(&mut self, call: Step, names: &Value) -> Checked<()> {
        let is_valid = |names: &&crate::Ref<Tuple>| {
            names.len() <= call.arg as usize && names.items().iter().all(Value::is_a::<Str>)
        };
        let names = names.downcast::<Tuple>().filter(is_valid).ok_or("a call's keywords are not names")?;
        self.out.offset = call.offset;
        self.out.put_back_swapped();
        if self.form == Form::Probed {
            self.positions[self.next - 1] = self.out.position();
            self.steps[self.next - 1].depth = call.depth.map(|depth| depth - 1);
            self.note_crossing(self.next - 1);
        }
        self.call(call.arg as usize, (!names.is_empty()).then(|| names.as_value().word()));
        Ok(())
    }

    pub(super) fn call(&mut self, count: usize, names: Option<Word>) {
        let callable = self.out.stack.len() - count - 2;
        if self.upcoming(&[Opcode::GetAwaitable]).is_some() {
            // Nothing is then left to do between the call and the `await`.
            self.out.materialise_bottom(callable);
        }
        let has_no_receiver = self.out.stack[callable + 1] == NULL;
        if has_no_receiver {
            self.out.materialise(callable..callable + 1);
        }
        self.out.materialise_top(if has_no_receiver { count } else { count + 2 });
        self.call_in_place(count, if has_no_receiver { mode::NO_RECEIVER } else { 0 }, calls::op_call_slowly, names);
    }

    pub(super) fn call_in_place(&mut self, count: usize, mode: u8, handler: Handler, names: Option<Word>) {
        self.out.drop_top(count + 1);
        self.out.note_live();
        self.out.drop_top(1);
        let operands = Operands { a: Reg::temp(self.out.stack.len()), mode, ..Operands::default() }.counting(count);
        let operands = self.with_result_or_discard(operands);
        if self.form == Form::Probed {
            let aux = u8::from(self.steps[self.next - 1].opcode == Opcode::CallFunctionEx);
            self.out.emit(calls::op_call_watched, Operands { aux, ..operands }, &calls::words(names));
        }
        self.out.emit(handler, operands, &calls::words(names));
    }
}
