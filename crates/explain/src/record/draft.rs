//! A story that is still being written.

use std::collections::HashMap;

use keelback_core::prelude::*;

use super::diagram::Diagram;
use super::instructions::Pending;
use super::sources::Whereabouts;
use crate::story::{Change, Kind, Mapping, Stage, Step, Story, Table};
use crate::words::{describe, join, key_name};

/// Past this many steps a story takes no more of those that a long body repeats, so that its end is still told.
const MOST_REPEATING: usize = 600;
const MOST_STEPS: usize = 1000;
const MOST_CHANGES: usize = 200;

/// The names in a mapping as last seen, each with the address of its value.
pub type Snapshot = HashMap<String, usize>;

pub struct Draft {
    pub story: Story,
    pub whereabouts: Whereabouts,
    pub diagram: Diagram,
    /// The source line under way.
    pub line: Option<i32>,
    /// The instruction whose result the next one in the same listing will show, for the statement and for the body.
    pub pending: [Option<Pending>; 2],
    pub namespace: Snapshot,
    pub class_dict: Snapshot,
    /// The step of the program's code that ran last, and so made any change to the class's dict since.
    pub hook: Option<usize>,
    /// Stands in for the steps that are left out.
    spare: Option<Step>,
}

impl Draft {
    pub fn new(story: Story) -> Self {
        let (whereabouts, diagram, pending, namespace, class_dict) = Default::default();
        Self { line: story.line, story, whereabouts, diagram, pending, namespace, class_dict, hook: None, spare: None }
    }

    pub fn has_room_for(&self, kind: Kind) -> bool {
        let repeats = matches!(kind, Kind::Instruction | Kind::Load | Kind::Store | Kind::MergeRound | Kind::SetName);
        self.story.steps.len() < if repeats { MOST_REPEATING } else { MOST_STEPS }
    }

    pub fn say(&mut self, stage: Stage, kind: Kind, text: impl Into<String>) -> &mut Step {
        let (text, line, changes, nodes) = (text.into(), self.line, Vec::new(), Vec::new());
        let step = Step { stage, kind, text, line, at: None, changes, table: None, nodes };
        if self.has_room_for(kind) {
            return self.story.steps.push_mut(step);
        }
        self.story.steps_left_out += 1;
        self.spare.insert(step)
    }

    /// A step about some classes or instances, which the diagram then shows.
    pub fn say_of(
        &mut self,
        vm: &Vm,
        about: &[&Value],
        stage: Stage,
        kind: Kind,
        text: impl Into<String>,
    ) -> &mut Step {
        let nodes = about.iter().filter_map(|each| self.diagram.node_of(vm, &mut self.story.diagram, each)).collect();
        let step = self.say(stage, kind, text);
        step.nodes = nodes;
        step
    }

    /// Lets the latest step take the credit for what happens to the class's dict next.
    pub fn credit_latest(&mut self) {
        self.hook = self.story.steps.len().checked_sub(1);
    }

    /// Tells what the last hook did to the class's dict.
    pub fn settle(&mut self, vm: &Vm, class: &Value) {
        let (Some(hook), Some(class)) = (self.hook.take(), class.downcast::<Class>()) else { return };
        let difference = Difference::take(vm, &mut self.class_dict, class.dict());
        let step = &mut self.story.steps[hook];
        if let Some(summary) = difference.summary() {
            step.text += &format!(" In the class's dict, that {summary}.");
        }
        step.changes.extend(difference.into_changes(Mapping::ClassDict));
    }

    pub fn fail(&mut self, vm: &Vm, exception: &Value) {
        let arguments = exception.downcast::<Exception>().map(|exception| exception.args.get());
        let message = match arguments.as_ref().map(|arguments| arguments.items()) {
            Some([text]) if let Some(text) = text.downcast::<Str>() => format!(": {text:.400}"),
            Some([other, ..]) => format!(": {}", describe(vm, other)),
            _ => String::new(),
        };
        let failure = format!("{}{message}", vm.type_name(exception));
        let stage = self.story.steps.last().map_or(Stage::Statement, |step| step.stage);
        self.say(stage, Kind::Failure, format!("`{failure}` is raised, and that is as far as it gets."));
        self.story.failure = Some(failure);
    }
}

impl Step {
    pub(super) fn tabulate(&mut self, columns: &[&'static str], rows: Vec<Vec<String>>) {
        self.table = Some(Table { columns: columns.to_vec(), rows });
    }
}

/// How a dict has changed since a snapshot of it.
#[derive(Default)]
pub struct Difference {
    added: Vec<(String, String)>,
    replaced: Vec<(String, String)>,
    removed: Vec<String>,
}

impl Difference {
    /// Brings the snapshot up to date.
    pub fn take(vm: &Vm, snapshot: &mut Snapshot, dict: &Dict) -> Self {
        let (mut difference, mut old) = (Self::default(), std::mem::take(snapshot));
        for (key, value) in dict.iter() {
            let name = key_name(vm, &key);
            match old.remove(&name) {
                Some(id) if id == value.id() => {}
                Some(_) => difference.replaced.push((name.clone(), describe(vm, &value))),
                None => difference.added.push((name.clone(), describe(vm, &value))),
            }
            snapshot.insert(name, value.id());
        }
        difference.removed = old.into_keys().collect();
        difference.removed.sort();
        difference
    }

    /// Such as "adds `a` and removes `b`".
    pub fn summary(&self) -> Option<String> {
        let names = |pairs: &[(String, String)]| pairs.iter().map(|(name, _)| name.clone()).collect();
        let groups =
            [("adds", names(&self.added)), ("replaces", names(&self.replaced)), ("removes", self.removed.clone())];
        let phrase = |(verb, names): &(&str, Vec<String>)| {
            format!("{verb} {}", join(names.iter().map(|name| format!("`{name}`")), 12))
        };
        let phrases: Vec<_> = groups.iter().filter(|(_, names)| !names.is_empty()).map(phrase).collect();
        (!phrases.is_empty()).then(|| phrases.join("; it "))
    }

    pub fn into_changes(self, mapping: Mapping) -> Vec<Change> {
        let stored = self.added.into_iter().chain(self.replaced).map(|(name, value)| (name, Some(value)));
        let all = stored.chain(self.removed.into_iter().map(|name| (name, None)));
        all.take(MOST_CHANGES).map(|(name, value)| Change { mapping, name, value }).collect()
    }
}
