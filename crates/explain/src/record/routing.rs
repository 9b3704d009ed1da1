//! Which story each report belongs to. Making one class can make others, on any thread, so they interleave.

use std::rc::Rc;
use std::thread::{self, ThreadId};

use keelback_bytecode::Opcode;
use keelback_core::class::{Activity, Event};
use keelback_core::interpreter::observe::Moment;
use keelback_core::objects::Frame;
use keelback_core::prelude::*;

use super::instructions::{BODY, STATEMENT, Seen};
use super::sources::Whereabouts;
use super::statements::{self, Statement};
use super::{Recorder, construction, instance, preparation};
use crate::story::Origin;
use crate::words::{class_name, shorten};

/// A class that is being made.
pub struct Open {
    /// `None` when the report has no room for it.
    draft: Option<usize>,
    thread: ThreadId,
    name: String,
    /// The statement, and the address of the frame that runs it.
    site: Option<(Rc<Statement>, usize)>,
    phase: Phase,
    /// The address of the namespace, by which it is known even if the metaclass changes the name.
    namespace: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    BeforeMetaclass,
    AwaitingClass,
    Allocated,
    /// The class is there for the decorators.
    Built,
}

/// An activity that is under way.
pub struct Scope {
    thread: ThreadId,
    role: Role,
    draft: Option<usize>,
    /// It began a class that has no statement, and so ends it too.
    owns_class: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Statement,
    MetaclassCall,
    Construction,
    /// The call of the class with this serial number, and whether `__init__` has been reached.
    InstanceCall(u64, bool),
    Unrelated,
}

fn this_thread() -> ThreadId {
    thread::current().id()
}

impl Recorder {
    pub(super) fn wants(&mut self, vm: &Vm, code: &Code) -> bool {
        let is_wanted = |body: &Code| self.selects(vm, [&body.name, &body.qualname], Some(body));
        let found: Vec<_> = statements::find(vm, code, is_wanted).into_iter().map(Rc::new).collect();
        let is_watched = !found.is_empty() || statements::is_class_body(vm, code) && is_wanted(code);
        // This also forgets any dead code that had the same address.
        match found.is_empty() {
            true => self.statements.remove(&address(code)),
            false => self.statements.insert(address(code), found),
        };
        is_watched
    }

    fn latest_open(&self, is_it: impl Fn(&Open) -> bool) -> Option<usize> {
        let thread = this_thread();
        self.open.iter().rposition(|open| open.thread == thread && is_it(open))
    }

    fn open_with_body(&self, code: &Value) -> Option<usize> {
        let has_body = |open: &Open| open.site.as_ref().is_some_and(|(statement, _)| statement.body == code.id());
        self.latest_open(|open| has_body(open) && open.phase == Phase::BeforeMetaclass)
    }

    /// A frame can be a class's body and run the statement of another, so it may have a part in two stories.
    ///
    /// Tells whether the instruction is one that a story could ever be about.
    pub(super) fn see(&mut self, vm: &Vm, frame: &Ref<Frame>, moment: Moment) -> bool {
        let is_ours = |open: &Open| open.site.as_ref().is_some_and(|&(_, site)| site == frame.as_value().id());
        let running = self.open.iter().rposition(is_ours);
        match moment {
            Moment::Instruction { offset, stack, .. } if let Some(seen) = Seen::at(frame, offset, stack) => {
                if let Some(index) = self.open_with_body(frame.code().as_value()) {
                    self.open[index].draft.inspect(|&draft| self.drafts[draft].instruction(vm, BODY, &seen, false));
                    if seen.opcode == Opcode::ReturnValue {
                        self.open[index].phase = Phase::AwaitingClass;
                    }
                }
                if let Some(index) = running.or_else(|| self.begin_statement(vm, &seen)) {
                    self.continue_statement(vm, index, &seen);
                    return true;
                }
                return statements::is_class_body(vm, frame.code());
            }
            Moment::Raise(exception) | Moment::Throw(exception) | Moment::Unwind(exception) => {
                if let Some(draft) = self.open_with_body(frame.code().as_value()).and_then(|at| self.open[at].draft) {
                    self.drafts[draft].interrupt_body(vm, exception);
                }
                if let Some(draft) = running.and_then(|index| self.open.remove(index).draft) {
                    self.drafts[draft].fail(vm, exception);
                }
            }
            _ => {}
        }
        true
    }

    fn begin_statement(&mut self, vm: &Vm, seen: &Seen) -> Option<usize> {
        let code = seen.frame.code();
        let statement = self.statements.get(&address(code))?.iter().find(|each| each.first == seen.offset)?.clone();
        let draft =
            self.add_draft(&statement.name, Origin::Statement, &code.filename.get().to_string(), statement.line);
        if let Some(draft) = draft.map(|draft| &mut self.drafts[draft]) {
            draft.story.listings = statement.listings.to_vec();
            draft.whereabouts = Whereabouts::new(vm, seen.frame.globals(), code, statement.lines);
        }
        let (name, site) = (statement.name.clone(), Some((statement, seen.frame.as_value().id())));
        self.open.push(Open { draft, thread: this_thread(), name, site, phase: Phase::BeforeMetaclass, namespace: 0 });
        Some(self.open.len() - 1)
    }

    fn continue_statement(&mut self, vm: &Vm, index: usize, seen: &Seen) {
        let open = &mut self.open[index];
        let is_last = open.site.as_ref().is_some_and(|(statement, _)| statement.last == seen.offset);
        if open.phase != Phase::BeforeMetaclass && seen.opcode != Opcode::BuildClass {
            open.phase = Phase::Built;
        }
        match open.draft.map(|draft| &mut self.drafts[draft]) {
            Some(draft) if is_last => draft.binding(vm, seen),
            Some(draft) => draft.instruction(vm, STATEMENT, seen, open.phase == Phase::Built),
            None => {}
        }
        if is_last
            && let Open { draft: Some(draft), name, .. } = self.open.remove(index)
            && let Some(class) = seen.stack.peek(1).and_then(Value::downcast::<Class>)
            && class_name(class) == name
            && !self.drafts[draft].diagram.has(class)
        {
            // A decorator has made the class anew, and the first instance will be of that one.
            self.subjects.entry(class.serial()).or_insert(draft);
        }
    }

    pub(super) fn hear(&mut self, vm: &Vm, event: Event) {
        let thread = this_thread();
        let innermost = self.scopes.iter().rposition(|scope| scope.thread == thread);
        match (event, innermost) {
            (Event::Begins(activity), _) => {
                let scope = self.begin(vm, activity);
                self.scopes.push(scope);
            }
            (Event::Ends(result), Some(index)) => {
                let scope = self.scopes.remove(index);
                self.end(vm, &scope, result);
            }
            (Event::Instantiated(class), _) => self.first_allocation(vm, class),
            (_, Some(index)) => self.within(vm, index, event),
            (_, None) => {}
        }
    }

    fn begin(&mut self, vm: &Vm, activity: Activity) -> Scope {
        let scope = |role, draft, owns_class| Scope { thread: this_thread(), role, draft, owns_class };
        match activity {
            Activity::Statement { body, name, args } => {
                let known = self.open_with_body(body.code().as_value());
                let index = known.or_else(|| self.begin_without_statement(vm, name, Phase::BeforeMetaclass));
                let draft = index.and_then(|index| self.open[index].draft);
                draft.inspect(|&draft| preparation::begin(vm, &mut self.drafts[draft], args));
                scope(Role::Statement, draft, known.is_none() && index.is_some())
            }
            Activity::Python2Statement => {
                let frame = vm.current_frame().map(|frame| frame.as_value().id());
                let index = self.latest_open(|open| open.site.as_ref().map(|&(_, site)| site) == frame);
                scope(Role::Statement, index.and_then(|index| self.open[index].draft), false)
            }
            Activity::Call { class, args } if class.is_subclass(vm.class::<Class>()) => {
                let (draft, owns_class) = self.claim(vm, args);
                draft.inspect(|&draft| construction::call(vm, &mut self.drafts[draft], class, args));
                scope(Role::MetaclassCall, draft, owns_class)
            }
            Activity::Construction { args } => {
                let (draft, owns_class) = self.claim(vm, args);
                draft.inspect(|&draft| construction::begin(vm, &mut self.drafts[draft], args));
                scope(Role::Construction, draft, owns_class)
            }
            Activity::Call { class, args } if let Some(draft) = self.subjects.remove(&class.serial()) => {
                instance::call(vm, &mut self.drafts[draft], class, args);
                scope(Role::InstanceCall(class.serial(), false), Some(draft), false)
            }
            Activity::Call { .. } => scope(Role::Unrelated, None, false),
        }
    }

    /// The draft for the arguments of a metaclass, and whether they begin a class of their own.
    fn claim(&mut self, vm: &Vm, args: Args) -> (Option<usize>, bool) {
        let [name, _, namespace] = args.positional() else { return (None, false) };
        let Some(name) = name.downcast::<Str>() else { return (None, false) };
        let short = shorten(name.as_wtf8());
        let is_it = |open: &Open| open.name == short || open.namespace == namespace.id();
        let known = self.latest_open(|open| open.phase == Phase::AwaitingClass && is_it(open));
        let index = known.or_else(|| self.begin_without_statement(vm, name, Phase::AwaitingClass));
        let Some(open) = index.map(|index| &mut self.open[index]) else { return (None, false) };
        open.namespace = namespace.id();
        (open.draft, known.is_none())
    }

    fn begin_without_statement(&mut self, vm: &Vm, name: &Str, phase: Phase) -> Option<usize> {
        let code = vm.current_code()?;
        if !self.selects(vm, [name, name], Some(&code)) {
            return None;
        }
        let (frame, name) = (vm.current_frame()?, shorten(name.as_wtf8()));
        let draft = self.add_draft(&name, Origin::Call, &code.filename.get().to_string(), frame.line());
        if let Some((draft, line)) = draft.zip(frame.line()) {
            self.drafts[draft].whereabouts = Whereabouts::new(vm, frame.globals(), &code, (line, line));
        }
        self.open.push(Open { draft, thread: this_thread(), name, site: None, phase, namespace: 0 });
        Some(self.open.len() - 1)
    }

    fn end(&mut self, vm: &Vm, scope: &Scope, result: Option<&Value>) {
        if scope.owns_class
            && let Some(index) = self.latest_open(|open| open.site.is_none())
        {
            self.open.remove(index);
        }
        let Some(draft) = scope.draft.map(|draft| &mut self.drafts[draft]) else { return };
        match (scope.role, result) {
            (Role::InstanceCall(serial, is_initialised), Some(result)) => {
                instance::end(vm, draft, serial, is_initialised, result);
            }
            (Role::Construction, Some(class)) => construction::end(vm, draft, class),
            (_, Some(class)) => draft.settle(vm, class),
            (role, None) if scope.owns_class || matches!(role, Role::InstanceCall(..)) => {
                let exception = vm.take_exception();
                match role {
                    Role::InstanceCall(..) => instance::fail(vm, draft, exception.as_value()),
                    _ => draft.fail(vm, exception.as_value()),
                }
                let _ = vm.restore_exception(exception);
            }
            (_, None) => {}
        }
    }

    /// An event of the innermost activity, which is number `index`.
    fn within(&mut self, vm: &Vm, index: usize, event: Event) {
        let Scope { role, draft: number, .. } = self.scopes[index];
        let is_ours = |open: &Open, phase| open.draft == number && open.phase == phase;
        match event {
            Event::CallingMetaclass { namespace, .. } => {
                let waiting =
                    |open: &Open| is_ours(open, Phase::BeforeMetaclass) || is_ours(open, Phase::AwaitingClass);
                if let Some(open) = self.latest_open(waiting).filter(|_| number.is_some()).map(|at| &mut self.open[at])
                {
                    (open.phase, open.namespace) = (Phase::AwaitingClass, namespace.id());
                }
            }
            Event::Allocated(class) => {
                if let Some(at) = self.latest_open(|open| is_ours(open, Phase::AwaitingClass)) {
                    self.open[at].phase = Phase::Allocated;
                }
                self.subjects.extend(number.map(|number| (class.serial(), number)));
            }
            _ => {}
        }
        let Some(draft) = number.map(|number| &mut self.drafts[number]) else { return };
        match (role, event) {
            (Role::InstanceCall(serial, _), Event::Initialising(object)) => {
                self.scopes[index].role = Role::InstanceCall(serial, true);
                instance::initialise(vm, draft, object);
            }
            (Role::Statement, _) => preparation::hear(vm, draft, event),
            (Role::MetaclassCall | Role::Construction, _) => construction::hear(vm, draft, event),
            _ => {}
        }
    }

    fn first_allocation(&mut self, vm: &Vm, class: &Ref<Class>) {
        let is_its_call = |scope: &&Scope| scope.role == Role::InstanceCall(class.serial(), false);
        let called = self.scopes.iter().find(is_its_call).and_then(|scope| scope.draft);
        if let Some(draft) = called.or_else(|| self.subjects.remove(&class.serial())) {
            instance::allocate(vm, &mut self.drafts[draft], class, called.is_some());
        }
    }
}

fn address(code: &Code) -> usize {
    std::ptr::from_ref(code).addr()
}
