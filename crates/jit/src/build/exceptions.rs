//! `raise` and `except`. Where a step has raised before and the unit has the handler, a path leads straight there.

use keelback_bytecode::Opcode;
use keelback_bytecode::exceptions::Entry;
use keelback_core::interpreter::tier::{Delivery, Failures, GateKind, Kinds, Link, Operation, Step, Word};
use keelback_core::{CodeFlags, exc};

use super::state::region;
use super::values::leaf;
use super::{Builder, Flow};
use crate::ir::{Condition, Op, Repr, V};

const BARE: Kinds = Kinds::empty();

#[derive(Clone, Copy)]
pub struct Catcher {
    /// That of the frame with the handler.
    depth: usize,
    handler: Entry,
    /// Exceptions have been seen to come all this way.
    pub is_known: bool,
}

impl Builder<'_, '_> {
    /// The handler for the present step, if compiled code could go there.
    pub(super) fn catcher(&self) -> Option<Catcher> {
        let (mut place, mut step, mut top, mut is_known) = (self.place(), self.step, self.state.slots.len(), true);
        loop {
            let (survey, is_coroutine) = (&place.survey, place.survey.code.flags.contains(CodeFlags::COROUTINE));
            if is_coroutine || matches!(place.link, Link::Step | Link::Fold) {
                return None;
            }
            is_known &= survey.feedback(step).has_raised;
            if let Some(handler) = survey.handler(step) {
                let fits = place.base + 1 + survey.code.frame_locals() + handler.depth as usize <= top;
                let is_known = is_known && survey.feedback(handler.target).count > 0;
                return (fits
                    && survey.steps[handler.target as usize].opcode == Opcode::PushExcInfo
                    && survey.precedes(step, handler.target))
                .then_some(Catcher { depth: place.depth, handler, is_known });
            }
            // These callers have something to do with the exception first.
            let (scope, call) = place.caller.filter(|_| !matches!(place.link, Link::Next | Link::Fallback))?;
            (top, place, step) = (place.base, &self.scopes[scope].place, call);
        }
    }

    /// The path of a call that has raised.
    pub(super) fn catch(&mut self, Catcher { depth, handler, .. }: Catcher) -> Flow {
        self.is_unwinding = true;
        while self.place().depth > depth {
            self.abandon_frame();
        }
        let (base, offset) = (self.place().base, self.current().offset);
        let arguments = [self.bare(depth as i64), self.bare(offset.into()), self.word(self.state.slots[base])];
        let exception = self.emit(Op::Leaf(leaf!(catch), 0), &arguments, Repr::Word, Kinds::OTHER_OBJECT);
        self.is_unwinding = false;
        self.drop_stack_to(handler.depth as usize);
        if handler.push_lasti {
            let offset = self.int(offset.into());
            self.push(offset);
        }
        self.adopt(exception);
        self.push(exception);
        self.goto(handler.target)
    }

    fn drop_stack_to(&mut self, depth: usize) {
        let stack = self.state.slots.split_off(self.local(self.code().frame_locals() + depth));
        self.dropped.extend(stack.into_iter().rev());
    }

    /// Gives the innermost frame's locals to the traceback.
    fn abandon_frame(&mut self) {
        let (base, (caller, _)) = (self.place().base, self.place().caller.expect("the frame is inlined"));
        let slots = [self.scopes[caller].place.base].into_iter().chain(base..=base + self.code().frame_locals());
        let words: Vec<_> = slots.map(|slot| self.word(self.state.slots[slot])).collect();
        let numbers = [self.bare(self.place().depth as i64), self.bare(self.current().offset.into())];
        self.drop_stack_to(0);
        self.close_frame();
        words[2..].iter().for_each(|&local| self.give_to_heap(local));
        self.dropped.push(words[1]);
        self.most_operands = self.most_operands.max(words.len());
        let op = Op::Leaf(leaf!(abandon_frame), words.len() as u16);
        self.emit(op, &[&numbers[..], &words].concat(), Repr::Word, BARE);
    }

    pub(super) fn raise(&mut self, Step { opcode, arg, .. }: Step) -> Flow {
        if arg == 1
            && self.place().link == Link::Next
            && self.current().handler.is_none()
            && self.is_new_stop(self.peek(1))
        {
            self.require_no_traceback()?;
            let frame = self.close_frame();
            self.dropped.extend(frame.into_iter().rev());
            return self.goto(self.current().arg);
        }
        let (Some(catcher), Some((operation, _))) = (self.catcher(), Operation::shared(opcode, arg)) else {
            return self.exit(None);
        };
        if !catcher.is_known {
            return self.exit((!self.has_failed(Failures::RAISE)).then_some(Failures::RAISE));
        }
        let (words, then) = self.prepare_operation(operation, &self.top(arg as usize), arg as usize, Delivery::Discard);
        self.emit_call(Op::CallOut(operation), &words, then, BARE, Some(catcher));
        self.catch(catcher)
    }

    /// Whether raising the value gives a `StopIteration` that nothing else can see.
    fn is_new_stop(&self, value: V) -> bool {
        let node = &self.graph[value];
        let is_just_made = node.op == Op::CallOut(Operation::Instantiate)
            && node.arguments.len() == 1
            && self.graph.blocks[self.state.block.0 as usize].nodes.last() == Some(&value)
            && self.state.holders(value) == 1;
        let class = if is_just_made { node.arguments[0] } else { value };
        self.known_word(class) == Some(Word::of(self.vm.class::<exc::StopIteration>().as_value()))
    }

    pub(super) fn begin_handling(&mut self) -> Flow {
        let exception = self.word(self.peek(1));
        let previous = self.emit(Op::Leaf(leaf!(begin_handling), 0), &[exception], Repr::Word, Kinds::VALUE);
        self.note_effect(region::REST);
        self.adopt(previous);
        self.state.slots.insert(self.state.slots.len() - 1, previous);
        Ok(())
    }

    fn is_zero_at(&mut self, address: usize) -> V {
        let address = self.bare(address as i64);
        let word = self.emit(Op::Load(0), &[address], Repr::Word, BARE);
        self.compare_to(Condition::Equal, word, 0)
    }

    /// An inlined generator cannot hide the exception that its caller is handling.
    pub(super) fn require_no_handling(&mut self) -> Flow {
        let is_none = self.is_zero_at(self.layout.handled_exception);
        self.guard(is_none, true, Failures::OVERFLOW)
    }

    /// For a frame that is about to return: a traceback that outlives it needs the real one.
    pub(super) fn require_no_traceback(&mut self) -> Flow {
        let depth = self.place().depth;
        if !self.survey().catches || depth == 0 && self.gate.kind != GateKind::Call {
            return Ok(());
        }
        if self.has_failed(Failures::RAISE) {
            return self.exit(None);
        }
        let (has_none, depth) = (self.is_zero_at(self.layout.promises), self.bare(depth as i64));
        self.leaf_unless(has_none, leaf!(may_end_frame), depth, Failures::RAISE);
        Ok(())
    }
}
