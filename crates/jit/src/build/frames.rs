//! Starting and ending frames: inlined ones, called ones and the root.

use keelback_bytecode::Opcode;
use keelback_core::interpreter::tier::{Failures, GateKind, HANDED_BACK, Kinds, Layout, Link, Then, Word};
use keelback_core::{Code, CodeFlags, CompareOp, Function};

use super::calls::Target;
use super::scope::Place;
use super::{Builder, Flow};
use crate::ir::{Condition, End, Op, Repr, V};

/// In steps that have run: a function that is always inlined, and the largest that ever is.
const TINY: usize = 30;
const LARGEST: usize = 140;
const LARGEST_COMPILED: usize = 90;
/// A unit of the first size takes only tiny functions, and one of the second none. Larger ones measured slower.
const WELL_FILLED: usize = 300;
const FULL: usize = 500;
const DEEPEST: usize = 9;

impl<'a> Builder<'a, '_> {
    pub(super) fn is_worth_inlining(&mut self, code: &'a Code) -> bool {
        let Some(survey) = self.survey_of(code) else { return false };
        if code.flags.intersects(CodeFlags::RESUMABLE) {
            // Only the prologue is at stake, and that makes the generator.
            return code.flags & CodeFlags::RESUMABLE == CodeFlags::GENERATOR && self.place().depth < DEEPEST;
        }
        self.has_budget_for(&survey) && survey.has_been_entered()
    }

    pub(super) fn has_budget_for(&self, survey: &super::Survey) -> bool {
        let callers =
            std::iter::successors(Some(self.place()), |place| place.caller.map(|(scope, _)| &self.scopes[scope].place));
        let recursion = callers.filter(|place| std::ptr::eq(place.survey.code, survey.code)).count();
        let largest = match () {
            () if !self.survey().is_frequent(self.step, 24) || self.planned_steps > WELL_FILLED => TINY,
            () if recursion > 0 => 2 * TINY / recursion,
            () if survey.profile.entry.is_open() => LARGEST_COMPILED,
            () => LARGEST,
        };
        survey.is_whole
            && (self.options.is_reckless || !survey.profile.is_often_looked_at())
            && survey.size <= largest
            && self.place().depth < DEEPEST
            && recursion < 2
            && self.planned_steps < FULL
    }

    /// The function, if it takes just so many arguments and is worth inlining.
    pub(super) fn inlinable(&mut self, function: Word, count: usize) -> Option<Word> {
        let code = function.view::<Function>()?.code().word().view::<Code>()?;
        let is_exact = code.parameter_count() == count && code.arg_count as usize == count;
        let is_plain = code.flags & (CodeFlags::OPTIMIZED | CodeFlags::RESUMABLE) == CodeFlags::OPTIMIZED;
        (is_exact && is_plain && !self.has_failed(Failures::OVERFLOW) && self.is_worth_inlining(code))
            .then_some(function)
    }

    /// Inlines a method for an instruction whose operands stay on the stack meanwhile.
    pub(super) fn inline_special(&mut self, function: Word, link: Link, arguments: &[V]) -> Flow {
        let function = self.constant(function);
        let arguments: Vec<_> = arguments.iter().map(|&argument| self.latest(argument)).collect();
        self.push_frame(self.target_of(function).expect("it is a constant function"), &arguments, link)
    }

    /// Adds a frame with these first registers, and makes its scope the present one.
    pub(super) fn open_frame(&mut self, Target { function, code, names }: Target<'a>, registers: &[V], link: Link) {
        let (survey, unbound) = (self.survey_of(code).expect("it has been surveyed"), self.unbound());
        let (caller, base) = (self.place(), self.state.slots.len());
        let key = (caller.key.rotate_left(17) ^ u64::from(self.step) << 48 ^ code.word().0)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (depth, extent) = (caller.depth + 1, caller.extent + code.frame_locals() + code.frame_extent());
        self.planned_steps += survey.size;
        self.tally.inlined += 1;
        self.state.scope = self.new_scope(
            Place { survey, caller: Some((self.state.scope, self.step)), link, base, names, depth, extent, key },
            None,
        );
        self.push(function);
        self.state.slots.extend(registers);
        self.state.slots.resize(self.state.slots.len().max(base + 1 + code.frame_locals()), unbound);
    }

    pub(super) fn push_frame(&mut self, target: Target<'a>, parameters: &[V], link: Link) -> Flow {
        self.open_frame(target, parameters, link);
        self.step = 0;
        self.goto(0)
    }

    pub(super) fn call_directly(&mut self, function: V, code: &'a Code, parameters: &[V], operands: usize) -> Flow {
        let words = self.hand_over(&[&[function], parameters].concat(), operands);
        let (target, inlined) = (self.vm.profile_of(code).entry.target_address(), self.place().depth as u16);
        let op = Op::CallDirect { target, locals: code.frame_locals() as u16, inlined };
        let result = self.run_python(op, &words, Then::Called { arguments: 0, names: Word(0) }, Kinds::VALUE);
        self.produce(1, result)
    }

    /// Ends the innermost frame, which is inlined, and makes its caller's step the present one.
    pub(super) fn close_frame(&mut self) -> Vec<V> {
        let (base, caller) = (self.place().base, self.place().caller.expect("the frame is inlined"));
        self.is_under_way = true;
        (self.state.scope, self.step) = caller;
        self.state.slots.split_off(base)
    }

    pub(super) fn return_value(&mut self) -> Flow {
        self.require_no_traceback()?;
        let (result, link) = (self.peek(1), self.place().link);
        let Some((caller, step)) = self.place().caller else { return self.return_from_root() };
        let instruction = self.scopes[caller].place.survey.steps[step as usize];
        let needed = match link {
            Link::Step | Link::Fold => return self.finish_generator(),
            Link::Init => Kinds::NONE,
            Link::Truth | Link::Contains => Kinds::BOOL,
            Link::Length | Link::TruthByLength => Kinds::INT,
            Link::Comparison if CompareOp::unpack(instruction.arg).is_some_and(|(_, as_bool)| as_bool) => Kinds::BOOL,
            Link::Comparison | Link::Operator | Link::InplaceOperator | Link::ReflectedOperator => {
                !Kinds::OTHER_CONSTANT
            }
            _ => Kinds::all(),
        };
        self.require_of_result(result, needed)?;
        let result = self.take();
        let frame = self.close_frame();
        self.dropped.extend(frame.into_iter().rev());
        match link {
            Link::Init => self.dropped.push(result),
            Link::Next => self.produce(0, result)?,
            Link::Getter | Link::Fallback => self.loaded(result, None, instruction.arg & 1 == 1)?,
            Link::Setter | Link::SetItem => {
                self.dropped.push(result);
                self.discard(if link == Link::Setter { 2 } else { 3 });
            }
            Link::Call | Link::New | Link::Unary | Link::Truth | Link::Length => self.produce(1, result)?,
            Link::TruthByLength => {
                let zero = self.int(0);
                let has_items = self.compare(Condition::NotEqual, self.tagged_part(result), zero);
                self.produce(1, has_items)?
            }
            Link::Contains => {
                let holds = self.test(result, if instruction.arg == 1 { Kinds::FALSE } else { Kinds::TRUE });
                self.produce(2, holds)?
            }
            _ => self.produce(2, result)?,
        }
        // Each return knows more of its own result than a merge would, and a test of it may come next.
        let next = self.survey().steps[step as usize + 1].opcode;
        let is_tested = matches!(
            next,
            Opcode::ToBool
                | Opcode::PopJumpIfTrue
                | Opcode::PopJumpIfFalse
                | Opcode::PopJumpIfNone
                | Opcode::PopJumpIfNotNone
        );
        if is_tested { self.go_alone(step + 1) } else { self.goto(step + 1) }
    }

    /// A result that is not as needed is the caller's fault, for having inlined.
    fn require_of_result(&mut self, result: V, kinds: Kinds) -> Flow {
        let (is_length, is_new) =
            (matches!(self.place().link, Link::Length | Link::TruthByLength), self.place().link == Link::New);
        if self.is(result, kinds) && !is_length && !is_new {
            return Ok(());
        }
        self.checkpoint();
        let (here, caller) = ((self.state.scope, self.step), self.place().caller.expect("the frame is inlined"));
        (self.state.scope, self.step, self.is_under_way) = (caller.0, caller.1, true);
        let fits = self.test(result, kinds);
        self.guard(fits, true, Failures::OVERFLOW)?;
        if is_length {
            self.require_length(result)?;
        } else if is_new {
            self.require_no_init(result);
        }
        (self.state.scope, self.step) = here;
        Ok(())
    }

    /// Gives the root frame a reference to each of its values, and lists them. `write_back` must follow.
    pub(super) fn surrender_root(&mut self) -> Vec<V> {
        (1..self.state.slots.len()).for_each(|slot| _ = self.word(self.state.slots[slot]));
        self.settle(self.step);
        let words: Vec<_> = (1..self.state.slots.len()).map(|slot| self.word(self.state.slots[slot])).collect();
        self.state.slots.truncate(1);
        words.iter().for_each(|&word| self.give_to_frame(word));
        words
    }

    /// Writes the registers that have changed, and the address of the instruction that the frame is at.
    pub(super) fn write_back(&mut self, words: &[V], address: usize) {
        let offsets = (-(self.code().frame_locals() as i32)..0).chain(Layout::HEADER_WORDS..);
        let mut pairs = vec![self.bare(Layout::FRAME_IP.into()), self.bare(address as i64)];
        for (offset, &word) in offsets.zip(words) {
            if self.graph[word].op != Op::Register(offset) {
                pairs.extend([self.bare(8 * i64::from(offset)), word]);
            }
        }
        self.emit(Op::WriteBack, &pairs, Repr::Nothing, Kinds::empty());
    }

    /// Whether the root has a real frame to go back to, and there is nothing more that would need rebuilding.
    pub(super) fn can_hand_back(&self) -> bool {
        let is_optional = |value| self.either_parts(value).is_some();
        self.gate.kind != GateKind::Call
            && self.place().caller.is_none()
            && !self.is_under_way
            && !self.state.held().any(is_optional)
    }

    /// Leaves the step to the interpreter, at less cost than an exit.
    pub(super) fn hand_back<T>(&mut self) -> Flow<T> {
        let words = self.surrender_root();
        self.write_back(&words, self.code().step_address(self.step));
        let sign = self.bare(HANDED_BACK.0 as i64);
        self.end_path(End::Return(sign, false))
    }

    fn return_from_root(&mut self) -> Flow {
        if self.gate.kind != GateKind::Call {
            let is_function = self.code().flags & (CodeFlags::OPTIMIZED | CodeFlags::RESUMABLE) == CodeFlags::OPTIMIZED;
            if !is_function || self.has_failed(Failures::RAISE) {
                return self.exit(None);
            }
            // The frame may have been given an object, before its loop or in it.
            let object = self.graph.add(Op::Register(Layout::FRAME_OBJECT / 8), &[], Repr::Word, Kinds::empty());
            let has_none = self.compare_to(Condition::Equal, object, 0);
            self.guard(has_none, true, Failures::RAISE)?;
        }
        let result = self.word(self.peek(1));
        self.own(result);
        self.discard(self.state.slots.len());
        self.push(result);
        self.has_ended = true;
        self.settle(0);
        self.has_ended = false;
        self.take();
        self.give_to_frame(result);
        self.end_path(End::Return(result, true))
    }
}
