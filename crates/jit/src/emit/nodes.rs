//! What each node becomes.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::CallConv;
use keelback_core::interpreter::tier::{self, Kinds, LEFT, Layout, Word};
use smallvec::SmallVec;

use super::{Emitter, MEMORY, machine_type};
use crate::ir::{Alu, Condition, Op, Repr, SiteId, V};

fn narrow_type(bytes: u8) -> clif::Type {
    clif::Type::int_with_byte_size(bytes.into()).expect("an int has such a size")
}

impl Emitter<'_> {
    pub(super) fn node(&mut self, value: V, is_cold: bool) -> Option<clif::Value> {
        let node = &self.plan.graph[value];
        let inputs: SmallVec<[_; 4]> = node.arguments.iter().map(|&argument| self.value(argument)).collect();
        let site = || node.site.expect("the node can leave");
        let first = || &self.plan.graph[node.arguments[0]];
        let (is_float, is_object) = (|| first().repr == Repr::Float, || Kinds::OBJECT.contains(node.kinds));
        let (is_float, is_object) = (!inputs.is_empty() && is_float(), is_object());
        Some(match node.op {
            Op::Constant(_) | Op::Register(_) | Op::SecondResult | Op::Removed | Op::Parameter => return None,
            Op::Copy => inputs[0],
            Op::Load(offset) => self.cursor.ins().load(machine_type(node.repr), MEMORY, inputs[0], offset),
            Op::LoadIfObject(offset) => {
                let address = self.object_or_sink(inputs[0], false);
                self.cursor.ins().load(machine_type(node.repr), MEMORY, address, offset)
            }
            Op::LoadNarrow(bytes, is_signed) => {
                let number =
                    self.cursor.ins().load(narrow_type(bytes), MemFlagsData::new().with_notrap(), inputs[0], 0);
                if bytes == 8 {
                    number
                } else if is_signed {
                    self.cursor.ins().sextend(types::I64, number)
                } else {
                    self.cursor.ins().uextend(types::I64, number)
                }
            }
            Op::StoreNarrow(bytes) => {
                let number = self.cursor.ins().ireduce(narrow_type(bytes), inputs[1]);
                self.cursor.ins().store(MemFlagsData::new().with_notrap(), number, inputs[0], 0);
                return None;
            }
            Op::Store(offset) => {
                self.cursor.ins().store(MEMORY, inputs[1], inputs[0], offset);
                return None;
            }
            Op::Alu(op) => self.alu(op, is_float, inputs[0], inputs[1]),
            Op::Checked(op) => {
                let (result, overflows) = match op {
                    Alu::Add => self.cursor.ins().sadd_overflow(inputs[0], inputs[1]),
                    Alu::Subtract => self.cursor.ins().ssub_overflow(inputs[0], inputs[1]),
                    _ => self.cursor.ins().smul_overflow(inputs[0], inputs[1]),
                };
                self.leave_if(overflows, true, site(), is_cold);
                result
            }
            Op::Compare(condition) => self.compare(condition, is_float, inputs[0], inputs[1]),
            Op::Not => self.cursor.ins().icmp_imm_s(IntCC::Equal, inputs[0], 0),
            Op::Select => self.cursor.ins().select(inputs[0], inputs[1], inputs[2]),
            Op::Test(kinds, within) => self.test(inputs[0], kinds, within),
            Op::Unpack => {
                let rotated = self.cursor.ins().iadd_imm_s(inputs[0], -2);
                let biased = self.cursor.ins().rotl_imm_u(rotated, 60);
                let bits = self.cursor.ins().iadd_imm_s(biased, -(Word::FLOAT_BIAS as i64));
                self.cursor.ins().bitcast(types::F64, MemFlagsData::new(), bits)
            }
            Op::Pack => self.pack(inputs[0], site(), is_cold),
            Op::ToFloat => self.cursor.ins().fcvt_from_sint(types::F64, inputs[0]),
            Op::ToInt => self.cursor.ins().fcvt_to_sint(types::I64, inputs[0]),
            Op::Negate => self.cursor.ins().fneg(inputs[0]),
            Op::Absolute => self.cursor.ins().fabs(inputs[0]),
            Op::SquareRoot => self.cursor.ins().sqrt(inputs[0]),
            Op::Floor => self.cursor.ins().floor(inputs[0]),
            Op::Math(callee) => self.call(callee.1, &inputs, types::F64),
            Op::Guard(expected) => {
                self.leave_if(inputs[0], !expected, site(), is_cold);
                return None;
            }
            Op::Retain(may_wrap) => {
                self.retain(inputs[0], is_object, may_wrap, is_cold);
                return None;
            }
            Op::Release => {
                let address = self.object_or_sink(inputs[0], is_object);
                let count = self.add_to_count(address, -1);
                self.serve_unless(count, self.release, site(), |_| inputs[0], is_cold);
                return None;
            }
            Op::Poll(checks_room) => {
                self.poll(checks_room, site(), is_cold);
                return None;
            }
            Op::Leaf(callee, in_memory) => {
                let (direct, stored) = inputs.split_at(inputs.len() - usize::from(in_memory));
                let mut arguments: SmallVec<[_; 6]> =
                    [self.number(self.plan.layout.vm)].into_iter().chain(direct.iter().copied()).collect();
                self.store_operands(stored);
                arguments.extend(
                    [self.activation(-8 * stored.len() as i32), self.number(stored.len())]
                        .into_iter()
                        .filter(|_| in_memory > 0),
                );
                let result = self.call(callee.1, &arguments, types::I64);
                node.site.inspect(|&site| self.leave_if(result, false, site, is_cold));
                result
            }
            Op::LeafUnless(callee) => {
                let (aside, exit) = (self.cursor.func.dfg.make_block(), self.exit_block(site()));
                let next = self.branch_aside(inputs[1], false, aside);
                self.start(aside, true);
                let vm = self.number(self.plan.layout.vm);
                let result = self.call(callee.1, &[vm, inputs[0]], types::I64);
                self.cursor.ins().brif(result, next, &[], exit, &[]);
                self.start(next, is_cold);
                return None;
            }
            Op::CallOut(_) | Op::CallOwning => {
                self.store_operands(&inputs);
                let helper = if let Op::CallOut(operation) = node.op { operation.helper() } else { tier::call_owning };
                let arguments =
                    [self.number(self.plan.layout.vm), self.activation(0), self.number(self.site_address(site()))];
                let result = self.call(helper as *const () as usize, &arguments, types::I64);
                let after = self.cursor.func.dfg.make_block();
                let failure = self.on_failure(node.is_caught);
                self.cursor.ins().brif(result, after, &[], failure, &[]);
                self.rejoin(failure, after, is_cold);
                result
            }
            Op::CallDirect { target, locals, inlined } => {
                let result = self.call_direct(target, &inputs, locals.into(), inlined.into(), site());
                let (after, failure) = (self.cursor.func.dfg.make_block(), self.on_failure(node.is_caught));
                let next = self.branch_aside(result, false, failure);
                self.start(next, is_cold);
                let has_left = self.has_left();
                let next = self.branch_aside(has_left, true, self.leave);
                self.start(next, is_cold);
                self.count_frames(-i32::from(inlined));
                self.cursor.ins().jump(after, &[]);
                self.rejoin(failure, after, is_cold);
                result
            }
            Op::WriteBack => {
                for (pair, machine) in node.arguments.chunks(2).zip(inputs.chunks(2)) {
                    let Op::Constant(offset) = self.plan.graph[pair[0]].op else {
                        unreachable!("offsets are constant")
                    };
                    self.cursor.ins().store(MEMORY, machine[1], self.frame, offset as i32);
                }
                return None;
            }
        })
    }

    /// Where a call goes that gives zero.
    fn on_failure(&mut self, is_caught: bool) -> clif::Block {
        if is_caught { self.cursor.func.dfg.make_block() } else { self.leave }
    }

    /// Goes on after a call, also from one that has raised into a handler of the unit's.
    fn rejoin(&mut self, failure: clif::Block, after: clif::Block, is_cold: bool) {
        if failure != self.leave {
            self.start(failure, true);
            let arguments = [self.number(self.plan.layout.vm), self.activation(0)];
            let may_catch = self.call(tier::may_catch as *const () as usize, &arguments, types::I64);
            self.cursor.ins().brif(may_catch, after, &[], self.leave, &[]);
        }
        self.start(after, is_cold);
    }

    fn leave_if(&mut self, condition: clif::Value, when: bool, site: SiteId, is_cold: bool) {
        let exit = self.exit_block(site);
        let next = self.branch_aside(condition, when, exit);
        self.start(next, is_cold);
    }

    fn alu(&mut self, op: Alu, is_float: bool, left: clif::Value, right: clif::Value) -> clif::Value {
        let ins = self.cursor.ins();
        match (op, is_float) {
            (Alu::Add, true) => ins.fadd(left, right),
            (Alu::Subtract, true) => ins.fsub(left, right),
            (Alu::Multiply, true) => ins.fmul(left, right),
            (Alu::Divide, true) => ins.fdiv(left, right),
            (Alu::Add, _) => ins.iadd(left, right),
            (Alu::Subtract, _) => ins.isub(left, right),
            (Alu::Multiply, _) => ins.imul(left, right),
            (Alu::Divide, _) => ins.sdiv(left, right),
            (Alu::And, _) => ins.band(left, right),
            (Alu::Or, _) => ins.bor(left, right),
            (Alu::Xor, _) => ins.bxor(left, right),
            (Alu::ShiftLeft, _) => ins.ishl(left, right),
            (Alu::ShiftRight, _) => ins.sshr(left, right),
        }
    }

    fn compare(&mut self, condition: Condition, is_float: bool, left: clif::Value, right: clif::Value) -> clif::Value {
        let (on_words, on_floats) = match condition {
            Condition::Less => (IntCC::SignedLessThan, FloatCC::LessThan),
            Condition::LessOrEqual => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
            Condition::Equal => (IntCC::Equal, FloatCC::Equal),
            Condition::NotEqual => (IntCC::NotEqual, FloatCC::NotEqual),
            Condition::Greater => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
            Condition::GreaterOrEqual => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
            Condition::Below => (IntCC::UnsignedLessThan, FloatCC::LessThan),
        };
        if is_float {
            self.cursor.ins().fcmp(on_floats, left, right)
        } else {
            self.cursor.ins().icmp(on_words, left, right)
        }
    }

    /// Whether the word's bits under a mask are these.
    fn has_bits(&mut self, word: clif::Value, mask: i64, bits: u64, is_wanted: bool) -> clif::Value {
        let masked = if mask == !0 { word } else { self.cursor.ins().band_imm_s(word, mask) };
        self.cursor.ins().icmp_imm_s(if is_wanted { IntCC::Equal } else { IntCC::NotEqual }, masked, bits as i64)
    }

    fn test(&mut self, word: clif::Value, kinds: Kinds, within: Kinds) -> clif::Value {
        let special = Kinds::IMMEDIATE - Kinds::NUMBER;
        // Each set of kinds that one test tells from the rest: its mask, its bits, and whether they must match.
        let tests = [
            (Kinds::NONE, !0, Word::NONE.0, true),
            (Kinds::TRUE, !0, Word::TRUE.0, true),
            (Kinds::FALSE, !0, Word::FALSE.0, true),
            (Kinds::UNBOUND, !0, Word::UNBOUND.0, true),
            (Kinds::INT, 1, 0, false),
            (Kinds::OBJECT, 7, 0, true),
            (Kinds::NUMBER, 3, 0, false),
            (Kinds::FLOAT, 3, 2, true),
            (Kinds::BOOL, !8, Word::FALSE.0, true),
            (special, 7, 4, true),
        ];
        for (set, mask, bits, must_match) in tests {
            if set & within == kinds || within - set == kinds {
                return self.has_bits(word, mask, bits, must_match == (set & within == kinds));
            }
        }
        // Some constants have no test of their own, so take the side that is without them.
        let is_negated = kinds.contains(Kinds::OTHER_CONSTANT);
        let (mut missing, mut answer) = (if is_negated { within - kinds } else { kinds }, None);
        for (set, mask, bits, must_match) in tests.into_iter().rev() {
            if set.intersects(missing) && missing.contains(set & within) {
                missing -= set;
                let part = self.has_bits(word, mask, bits, must_match);
                answer = Some(answer.map_or(part, |others| self.cursor.ins().bor(others, part)));
            }
        }
        let answer = answer.expect("a test has two possible answers");
        if is_negated { self.cursor.ins().icmp_imm_s(IntCC::Equal, answer, 0) } else { answer }
    }

    fn pack(&mut self, number: clif::Value, site: SiteId, is_cold: bool) -> clif::Value {
        let is_nan = self.cursor.ins().fcmp(FloatCC::Unordered, number, number);
        self.leave_if(is_nan, true, site, is_cold);
        let bits = self.cursor.ins().bitcast(types::I64, MemFlagsData::new(), number);
        let biased = self.cursor.ins().iadd_imm_s(bits, Word::FLOAT_BIAS as i64);
        let rotated = self.cursor.ins().rotl_imm_u(biased, 4);
        let is_odd = self.has_bits(rotated, 3, 0, false);
        self.leave_if(is_odd, true, site, is_cold);
        self.cursor.ins().iadd_imm_s(rotated, 2)
    }

    fn object_or_sink(&mut self, word: clif::Value, is_object: bool) -> clif::Value {
        if is_object {
            return word;
        }
        let (is_object, sink) = (self.has_bits(word, 7, 0, true), self.activation(Layout::SINK));
        self.cursor.ins().select(is_object, word, sink)
    }

    fn add_to_count(&mut self, object: clif::Value, change: i64) -> clif::Value {
        let count = self.cursor.ins().load(types::I32, MEMORY, object, 0);
        let count = self.cursor.ins().iadd_imm_s(count, change);
        self.cursor.ins().store(MEMORY, count, object, 0);
        count
    }

    fn retain(&mut self, word: clif::Value, is_object: bool, may_wrap: bool, is_cold: bool) {
        let object = self.object_or_sink(word, is_object);
        let count = self.add_to_count(object, 1);
        if may_wrap {
            let pin = self.cursor.func.dfg.make_block();
            let next = self.branch_aside(count, false, pin);
            self.start(pin, true);
            let mark = self.cursor.ins().load(types::I32, MEMORY, object, Layout::MARK);
            let mark = self.cursor.ins().bor_imm_u(mark, i64::from(Layout::PINNED));
            self.cursor.ins().store(MEMORY, mark, object, Layout::MARK);
            self.cursor.ins().jump(next, &[]);
            self.start(next, is_cold);
        }
    }

    /// Unless the condition holds, calls a helper that keeps every register, and leaves if that says so.
    fn serve_unless(
        &mut self,
        condition: clif::Value,
        helper: usize,
        site: SiteId,
        argument: impl FnOnce(&mut Self) -> clif::Value,
        is_cold: bool,
    ) {
        let aside = self.cursor.func.dfg.make_block();
        let next = self.branch_aside(condition, false, aside);
        self.start(aside, true);
        let arguments = [
            self.number(self.plan.layout.vm),
            self.activation(0),
            self.number(self.site_address(site)),
            argument(self),
        ];
        self.call_as(CallConv::PreserveAll, helper, &arguments, None);
        let has_left = self.has_left();
        self.cursor.ins().brif(has_left, self.leave, &[], next, &[]);
        self.start(next, is_cold);
    }

    fn has_left(&mut self) -> clif::Value {
        let site = self.load_from_activation(Layout::SITE);
        self.has_bits(site, LEFT as i64, 0, false)
    }

    fn poll(&mut self, checks_room: bool, site: SiteId, is_cold: bool) {
        let layout = self.plan.layout;
        let vm = self.number(layout.vm);
        let at = |address: usize| (address - layout.vm) as i32;
        let limit = self.number(layout.stack_limit);
        let limit = self.cursor.ins().atomic_load(types::I64, MEMORY, limit);
        if !checks_room {
            return self.serve_unless(limit, self.toolchain.poll, site, |this| this.number(1), is_cold);
        }
        let left = self.cursor.ins().load(types::I32, MEMORY, vm, at(layout.frames_left));
        let has_depth =
            self.cursor.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, left, i64::from(self.plan.deepest));
        let floor = self.cursor.ins().load(types::I64, MEMORY, vm, at(layout.native_floor));
        let (pointer, activation) = (self.cursor.ins().get_stack_pointer(types::I64), self.activation(0));
        let has_stack = self.cursor.ins().icmp(IntCC::UnsignedGreaterThan, pointer, floor);
        let has_room = self.cursor.ins().band(has_depth, has_stack);
        let fits = self.cursor.ins().icmp(IntCC::UnsignedLessThan, activation, limit);
        let may_go_on = self.cursor.ins().band(has_room, fits);
        self.serve_unless(
            may_go_on,
            self.toolchain.poll,
            site,
            |this| this.cursor.ins().uextend(types::I64, has_room),
            is_cold,
        );
    }

    fn store_operands(&mut self, operands: &[clif::Value]) {
        for (index, &operand) in operands.iter().enumerate() {
            self.store_in_activation(operand, 8 * (index as i32 - operands.len() as i32));
        }
    }

    fn call_direct(
        &mut self,
        target: usize,
        inputs: &[clif::Value],
        locals: i32,
        inlined: i32,
        site: SiteId,
    ) -> clif::Value {
        let (first, header) = (8 * Layout::ACTIVATION_WORDS, 8 * (Layout::ACTIVATION_WORDS + locals));
        (first..)
            .step_by(8)
            .zip(&inputs[1..])
            .for_each(|(offset, &argument)| self.store_in_activation(argument, offset));
        let (activation, nothing, site) =
            (self.activation(0), self.number(0), self.number(self.site_address(site) | Layout::IS_ACTIVATION));
        self.store_in_activation(inputs[0], header + Layout::FRAME_FUNCTION);
        self.store_in_activation(activation, header + Layout::FRAME_CALLER);
        self.store_in_activation(nothing, header + Layout::FRAME_CONTINUATION);
        self.store_in_activation(site, Layout::SITE);
        self.count_frames(inlined + 1);
        let (target, callee) = (self.number(target), self.activation(header));
        let target = self.cursor.ins().load(types::I64, MEMORY, target, 0);
        let signature = self.signature(self.toolchain.convention(), &[callee], Some(types::I64));
        let call = self.cursor.ins().call_indirect(signature, target, &[callee]);
        let result = self.cursor.func.dfg.first_result(call);
        self.store_in_activation(result, Layout::RESULT);
        result
    }
}
