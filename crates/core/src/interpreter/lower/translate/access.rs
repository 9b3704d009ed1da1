//! Loads and stores of cells, names, attributes and items.

use super::*;

impl Translator<'_> {
    pub(super) fn cell_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        if opcode == Opcode::CopyFreeVars {
            let first = (self.code.local_names.len() as u32)
                .checked_sub(arg)
                .filter(|&first| first as usize >= self.code.parameter_count());
            let operands =
                Operands { a: self.local(first.ok_or("a variable is out of range")?)?, ..Operands::default() };
            self.out.emit_quietly(moves::op_copy_closure, operands.counting(arg as usize), &[]);
            return Ok(());
        }
        let cell = self.local(arg)?;
        let (handler, operands): (Handler, _) = match opcode {
            Opcode::MakeCell => {
                self.out.detach(|reg| reg == cell);
                (moves::op_make_cell, self.none())
            }
            Opcode::LoadDeref => {
                let operands = self.none();
                let operands = self.with_result(operands);
                (moves::load_cell(operands.mode), operands)
            }
            _ => {
                self.range(1);
                (moves::op_store_cell, Operands::default().and(self.out.pop()))
            }
        };
        self.out.emit(handler, Operands { a: cell, ..operands }, &[]);
        Ok(())
    }

    pub(super) fn name_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        let aux = if matches!(opcode, Opcode::LoadName | Opcode::StoreName) { globals::IN_NAMESPACE } else { 0 };
        let (index, pushes_null) = if opcode == Opcode::LoadGlobal { (arg >> 1, arg & 1 == 1) } else { (arg, false) };
        let words = globals::words(self.name(index)?);
        if matches!(opcode, Opcode::StoreGlobal | Opcode::StoreName) {
            self.out.materialise_top(1);
            let operands = Operands { aux, ..self.one() }.with(mode::DISCARD);
            self.out.emit(globals::op_store_name, operands, &words);
            return Ok(());
        }
        let operands = Operands { aux, ..self.none() };
        let operands =
            if pushes_null { Operands { dst: self.out.push_temp(), ..operands } } else { self.with_result(operands) };
        self.out.emit(globals::op_load_name, operands, &words);
        if pushes_null {
            self.out.push(NULL);
        }
        Ok(())
    }

    pub(super) fn attribute_access(&mut self, opcode: Opcode, arg: u32) -> Checked<()> {
        let wants_method = arg & 1 == 1;
        let (index, handler, operands): (_, Handler, _) = match opcode {
            Opcode::LoadAttr => {
                let operands = self.one();
                let operands = if wants_method { self.with_method(operands) } else { self.with_result(operands) };
                (arg >> 1, attributes::op_load_slowly, operands)
            }
            Opcode::StoreAttr => {
                self.out.unconstant(1);
                self.out.note_live();
                let owner = Operands::of(self.out.pop());
                (arg, attributes::op_store_slowly, owner.and(self.out.pop()).with(mode::DISCARD))
            }
            _ => {
                let first = self.out.stack.len() - 3;
                self.out.materialise(first..first + 2);
                self.out.unconstant(1);
                self.out.note_live();
                let operands = Operands { aux: (arg & 2) as u8, ..Operands::default().and(self.out.pop()) };
                self.out.drop_top(2);
                let operands = if wants_method {
                    self.with_method(operands)
                } else {
                    Operands { dst: self.out.push_temp(), ..operands }
                };
                (arg >> 2, attributes::super_attribute(operands.mode), operands)
            }
        };
        self.out.emit(handler, operands, &attributes::words(Word(operands.constant), self.name(index)?));
        Ok(())
    }

    fn with_method(&mut self, operands: Operands) -> Operands {
        let dst = self.out.push_temp();
        self.out.push_temp();
        Operands { dst, ..operands }.with(mode::METHOD)
    }

    pub(super) fn store_item(&mut self) {
        self.out.unconstant(3);
        let operands = self.two();
        let value = Operands::of(self.out.pop());
        let operands =
            Operands { dst: value.a, ..operands }.with(if value.mode == mode::A_TEMP { 0 } else { mode::TO_LOCAL });
        self.out.emit(items::set_item(operands.mode), operands, &[operands.constant]);
    }

    pub(super) fn unpack(&mut self, count: usize) {
        let operands = Operands { dst: Reg::temp(self.out.stack.len() - 1), ..self.one().counting(count) };
        let stores = self.steps[self.next..]
            .iter()
            .take(count)
            .take_while(|step| step.opcode == Opcode::StoreFast && !step.is_target);
        let targets: Vec<_> =
            stores.filter_map(|store| self.local(store.arg).ok()).filter(|&local| !self.out.borrows(local)).collect();
        if targets.len() == count {
            let pack = |four: &[Reg]| {
                u64::from_ne_bytes(std::array::from_fn(|byte| {
                    four.get(byte / 2).map_or(0, |reg| reg.0.to_ne_bytes()[byte % 2])
                }))
            };
            self.next += count;
            return self.out.emit(
                items::op_unpack_to_locals,
                operands,
                &targets.chunks(4).map(pack).collect::<Vec<_>>(),
            );
        }
        self.out.emit(items::unpack(operands.mode), operands, &[]);
        (0..count).for_each(|_| _ = self.out.push_temp());
    }
}
