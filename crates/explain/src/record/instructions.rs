//! The steps that are instructions, of the statement and of the body.

use keelback_bytecode::{CodeFlags, Opcode, decode};
use keelback_core::interpreter::observe::Stack;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::draft::{Difference, Draft};
use super::statements::name_in;
use crate::story::{Change, Cursor, Kind, Mapping, Stage, Step};
use crate::words::{describe, key_name};

/// Indices into a story's listings.
pub const STATEMENT: usize = 0;
pub const BODY: usize = 1;

/// An instruction that is about to run.
pub struct Seen<'a> {
    pub frame: &'a Ref<Frame>,
    pub opcode: Opcode,
    pub arg: u32,
    pub stack: Stack<'a>,
    /// In bytes.
    pub offset: u32,
}

impl<'a> Seen<'a> {
    /// `offset` is in code units.
    pub fn at(frame: &'a Ref<Frame>, offset: u32, stack: Stack<'a>) -> Option<Self> {
        let bytecode = frame.code().bytecode.as_slice();
        let earlier = bytecode.get(..2 * offset as usize)?.chunks(2).rev();
        let start = offset - earlier.take_while(|unit| unit[0] == Opcode::ExtendedArg as u8).count() as u32;
        let found = decode(&bytecode[2 * start as usize..]).next()?.ok()?;
        Some(Self { frame, opcode: found.opcode, arg: found.arg, stack, offset: 2 * (start + found.offset) })
    }

    fn name(&self, vm: &Vm) -> String {
        name_in(self.frame.code(), self.opcode, self.arg).map(|name| key_name(vm, name.as_value())).unwrap_or_default()
    }

    fn operand(&self, vm: &Vm, number: usize) -> String {
        self.stack.peek(number).map_or_else(|| "NULL".into(), |value| describe(vm, value))
    }
}

/// A step that can be finished only when its instruction has run.
pub enum Pending {
    Load {
        step: usize,
        opcode: Opcode,
        arg: u32,
    },
    /// With the address of the class that the decorator was given.
    Decorator {
        step: usize,
        given: usize,
    },
}

impl Draft {
    /// `is_built` tells that the class exists, so a call in the statement is a decorator's.
    pub fn instruction(&mut self, vm: &Vm, listing: usize, seen: &Seen, is_built: bool) {
        self.finish_pending(vm, listing, seen);
        let (step, opcode) = (self.story.steps.len(), seen.opcode);
        if is_built && opcode == Opcode::Call {
            let text = format!("The decorator `{}` is called with `{}`.", seen.operand(vm, 2), seen.operand(vm, 1));
            self.say_at(vm, listing, seen, Stage::Completion, Kind::Decorator, text);
            self.credit_latest();
            self.pending[listing] = seen.stack.peek(1).map(|given| Pending::Decorator { step, given: given.id() });
            return;
        }
        if !self.has_room_for(Kind::Instruction) {
            self.story.steps_left_out += 1;
            return;
        }
        let (name, stage) = (seen.name(vm), if listing == BODY { Stage::Body } else { Stage::Statement });
        match opcode {
            Opcode::BuildClass => {
                let text = format!(
                    "`BUILD_CLASS` takes the name, the bases and the locals that the body returned: `{}`.",
                    seen.operand(vm, 1)
                );
                self.say_at(vm, listing, seen, Stage::Preparation, Kind::BuildClass, text);
            }
            _ if listing == STATEMENT => {
                self.say_at(vm, listing, seen, stage, Kind::Instruction, effect(vm, seen));
            }
            Opcode::LoadName | Opcode::LoadGlobal | Opcode::LoadFromDictOrDeref | Opcode::LoadFromDictOrGlobals => {
                self.say_at(vm, listing, seen, stage, Kind::Load, format!("The body reads `{name}`."));
                self.pending[listing] = Some(Pending::Load { step, opcode, arg: seen.arg });
            }
            Opcode::StoreName => {
                let value = seen.operand(vm, 1);
                self.namespace.insert(name.clone(), seen.stack.peek(1).map_or(0, Value::id));
                let text = format!("The body stores `{value}` as `{name}` in the namespace.");
                let change = Change { mapping: Mapping::Namespace, name, value: Some(value) };
                self.say_at(vm, listing, seen, stage, Kind::Store, text).changes.push(change);
            }
            Opcode::DeleteName => {
                self.namespace.remove(&name);
                let text = format!("The body deletes `{name}` from the namespace.");
                let change = Change { mapping: Mapping::Namespace, name, value: None };
                self.say_at(vm, listing, seen, stage, Kind::Store, text).changes.push(change);
            }
            _ => {
                self.say_at(vm, listing, seen, stage, Kind::Instruction, effect(vm, seen));
            }
        }
    }

    /// The statement's last instruction.
    pub fn binding(&mut self, vm: &Vm, seen: &Seen) {
        self.finish_pending(vm, STATEMENT, seen);
        let (name, value, frame) = (seen.name(vm), seen.operand(vm, 1), seen.frame);
        let scope = key_name(vm, frame.code().qualname.as_value());
        let is_global = frame.namespace().is_some_and(|namespace| namespace.is(frame.globals().as_value()));
        let place = match seen.opcode {
            _ if is_global || seen.opcode == Opcode::StoreGlobal => {
                format!("the dict of the module `{}`", self.whereabouts.module)
            }
            Opcode::StoreDeref => format!("a cell that `{scope}` shares with other functions"),
            _ if frame.code().flags.contains(CodeFlags::OPTIMIZED) => format!("the local variables of `{scope}`"),
            _ => format!("the namespace of `{scope}`"),
        };
        let text = format!("Only now is the name `{name}` bound, to `{value}`, in {place}.");
        let change = Change { mapping: Mapping::Enclosing, name, value: Some(value) };
        self.say_at(vm, STATEMENT, seen, Stage::Completion, Kind::Binding, text).changes.push(change);
    }

    /// The body's instruction has raised an exception, so what comes next on the stack is not its result.
    pub fn interrupt_body(&mut self, vm: &Vm, exception: &Value) {
        if let Some(Pending::Load { step, .. }) = self.pending[BODY].take() {
            self.story.steps[step].text += &format!(" That raises `{}`.", vm.type_name(exception));
        }
    }

    fn say_at(&mut self, vm: &Vm, listing: usize, seen: &Seen, stage: Stage, kind: Kind, text: String) -> &mut Step {
        const MOST_SHOWN: usize = 24;
        self.line = seen.frame.line().or(self.line);
        let rows = &self.story.listings[listing].instructions;
        let instruction = rows.binary_search_by_key(&seen.offset, |row| row.offset).ok();
        let stack = (1..=seen.stack.depth().min(MOST_SHOWN)).rev().map(|number| seen.operand(vm, number)).collect();
        let step = self.say(stage, kind, text);
        step.at = instruction.map(|instruction| Cursor { listing, instruction, stack });
        step
    }

    fn finish_pending(&mut self, vm: &Vm, listing: usize, seen: &Seen) {
        let result = || seen.stack.peek(1).or_else(|| seen.stack.peek(2));
        match (self.pending[listing].take(), result()) {
            (Some(Pending::Load { step, opcode, arg }), Some(value)) => {
                let Some(name) = name_in(seen.frame.code(), opcode, arg) else { return };
                let place = place_found(seen.frame, opcode, name, value);
                let (name, value) = (key_name(vm, name.as_value()), describe(vm, value));
                self.story.steps[step].text = format!("The body reads `{name}`, and finds `{value}` in {place}.");
            }
            (Some(Pending::Decorator { step, given }), Some(result)) if step < self.story.steps.len() => {
                if result.id() == given {
                    self.story.steps[step].text += " It returns the same object.";
                    self.settle(vm, result);
                } else {
                    self.hook = None;
                    self.story.steps[step].text += &format!(" It returns another object, `{}`.", describe(vm, result));
                    if let Some(class) = result.downcast::<Class>() {
                        let difference = Difference::take(vm, &mut self.class_dict, class.dict());
                        self.story.steps[step].changes = difference.into_changes(Mapping::ClassDict);
                    }
                }
            }
            _ => {}
        }
    }
}

/// Where an instruction of a class body got `value` from. A namespace that is no dict is not asked again.
fn place_found(frame: &Frame, opcode: Opcode, name: &Ref<Str>, value: &Value) -> &'static str {
    let holds = |mapping: &Value| {
        mapping.downcast::<Dict>().and_then(|dict| dict.get_str(name)).is_some_and(|held| held.is(value))
    };
    if opcode != Opcode::LoadGlobal && frame.namespace().is_some_and(|namespace| holds(&namespace)) {
        "the namespace"
    } else if opcode == Opcode::LoadFromDictOrDeref {
        "a variable of the enclosing function"
    } else if holds(frame.globals().as_value()) {
        "the globals"
    } else if holds(frame.builtins()) {
        "the builtins"
    } else {
        "the namespace, through its `__getitem__`"
    }
}

/// What an instruction does, with the operands that it has now.
fn effect(vm: &Vm, seen: &Seen) -> String {
    use Opcode::*;
    let (name, top, arg) = (seen.name(vm), seen.operand(vm, 1), seen.arg as usize);
    let action = match seen.opcode {
        LoadBuildClass => "pushes `__build_class__`, from the builtins".into(),
        PushNull => "pushes `NULL`, which marks the coming call as having no `self`".into(),
        LoadConst => {
            let constant = seen.frame.code().constants.items().get(arg).map(|constant| describe(vm, constant));
            format!("pushes the constant `{}`", constant.unwrap_or_default())
        }
        LoadSmallInt => format!("pushes `{arg}`"),
        LoadLocals => "pushes the namespace".into(),
        LoadName | LoadGlobal | LoadDeref | LoadFast | LoadFastBorrow | LoadFastCheck => format!("pushes `{name}`"),
        LoadAttr => format!("reads the attribute `{name}` of `{top}`"),
        StoreDeref => format!("puts `{top}` in the cell `{name}`"),
        MakeCell => format!("makes the cell `{name}`, for the scopes inside"),
        MakeFunction => format!("makes a function of `{top}`, and does not run it"),
        SetFunctionAttribute => format!("attaches `{}` to `{top}`", seen.operand(vm, 2)),
        BuildTuple => format!("gathers the top {arg} into a tuple"),
        Call | CallKw => format!("calls `{}`", seen.operand(vm, arg + 2)),
        Copy => "pushes another reference to an entry of the stack".into(),
        PopTop => format!("drops `{top}`"),
        Resume => "starts the body".into(),
        ReturnValue => format!("ends the body, giving `{top}`"),
        _ => "runs".into(),
    };
    format!("`{}` {action}.", seen.opcode.name())
}
