//! Hints for the failures whose exception does not say which classes are at fault, or what to do.

mod scope;

use keelback_builtins::classes::fault::{Fault, Fields, Precedence};
use keelback_core::prelude::*;

use crate::render::visible;

/// Who is at fault and why, and the way out. Code stands between backticks.
pub struct Hint {
    pub cause: String,
    pub remedy: String,
}

impl Hint {
    /// The hint for an exception, if it is one of the failures that have one.
    pub fn about(vm: &Vm, exception: &Ref<Exception>) -> Option<Self> {
        Fault::behind(vm, exception).map(Self::from).or_else(|| scope::unseen_class_variable(vm, exception))
    }

    /// As it follows a traceback.
    pub fn lines(&self) -> String {
        format!("Hint: {}\n      {}\n", visible(&self.cause), visible(&self.remedy))
    }
}

/// "`a`, `b` and `c`".
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}

impl From<Fault> for Hint {
    fn from(fault: Fault) -> Self {
        let (cause, remedy) = match fault {
            Fault::Metaclasses(rivals) => metaclass_conflict(&rivals),
            Fault::Order(demands) => impossible_order(&demands),
            Fault::Layouts(rivals) => layout_conflict(&rivals),
            Fault::ClassCell { class, culprit } => (
                format!(
                    "A method of `{class}` uses `super()` or `__class__`, so its namespace holds `__classcell__`, \
                     which the metaclass `{culprit}` did not hand to `type.__new__`."
                ),
                format!("Where `{culprit}` copies or filters the namespace, keep the `__classcell__` entry."),
            ),
            Fault::SlotClash { class, name } => (
                format!(
                    "`{class}` has `{name}` both in `__slots__` and as a class variable. A slot is a descriptor in the \
                     class's `__dict__`, so the two need the same entry."
                ),
                format!(
                    "For a default, set `self.{name}` in `__init__`. For a shared value, take it out of `__slots__`."
                ),
            ),
            Fault::Keywords { class, given, hooks } => refused_keywords(&class, &given, &hooks),
        };
        Self { cause, remedy }
    }
}

fn metaclass_conflict(rivals: &[(String, Option<String>); 2]) -> (String, String) {
    let [first, second] = rivals.each_ref().map(|(metaclass, base)| match base {
        Some(base) => format!("`{metaclass}` (the metaclass of the base `{base}`)"),
        None => format!("`{metaclass}` (the one that was asked for)"),
    });
    let [(one, _), (other, _)] = rivals;
    (
        format!(
            "The class needs a metaclass that derives from both {first} and {second}, and neither derives from the other."
        ),
        format!("Define `class Combined({one}, {other}): pass` and pass `metaclass=Combined`."),
    )
}

fn impossible_order(demands: &[Precedence]) -> (String, String) {
    let clause = |Precedence { earlier, later, source }: &Precedence| match source {
        Some(base) if base == earlier => format!("`{earlier}` derives from `{later}` and so comes before it"),
        Some(base) => format!("the order of `{base}` has `{earlier}` before `{later}`"),
        None => format!("the list of bases has `{earlier}` before `{later}`"),
    };
    let remedy = match demands.iter().find(|demand| demand.source.is_none()) {
        Some(Precedence { earlier, later, .. }) => {
            format!("List `{later}` before `{earlier}`, or leave `{earlier}` out.")
        }
        None => format!(
            "Make {} list their bases in the same order.",
            listed(demands.iter().flat_map(|demand| &demand.source))
        ),
    };
    let clauses: Vec<_> = demands.iter().map(clause).collect();
    (format!("No order can satisfy all of these: {}.", clauses.join("; ")), remedy)
}

fn layout_conflict(rivals: &[Fields; 2]) -> (String, String) {
    let [first, second] =
        rivals.each_ref().map(|Fields { base, owner, slots }| match (slots.is_empty(), base == owner) {
            (true, true) => format!("`{base}` has built-in fields"),
            (true, false) => format!("`{base}` has the built-in fields of `{owner}`"),
            (false, true) => format!("`{base}` has slots for {}", listed(slots)),
            (false, false) => format!("`{base}` has the slots of `{owner}` for {}", listed(slots)),
        });
    let remedy = match rivals.iter().rfind(|rival| !rival.slots.is_empty()) {
        Some(Fields { owner, .. }) => {
            format!("Give `{owner}` an empty `__slots__`, and declare its slots in the subclass.")
        }
        None => format!("Derive from `{}` alone, and keep a `{}` in an attribute.", rivals[0].base, rivals[1].base),
    };
    (
        format!("{first}, and {second}. Both want the same place in an instance, so only one base can add fields."),
        remedy,
    )
}

fn refused_keywords(class: &str, given: &[String], hooks: &[(String, Vec<String>)]) -> (String, String) {
    let unnamed: Vec<_> =
        given.iter().filter(|keyword| !hooks.iter().any(|(_, named)| named.contains(keyword))).collect();
    let Some((nearest, _)) = hooks.first() else {
        return (
            format!("`{class}` passes {} to `__init_subclass__`, and its bases have only that of `object`, which takes none.", listed(given)),
            "Define `__init_subclass__` in a base, or have the metaclass's `__new__` keep the keywords from `type.__new__`.".into(),
        );
    };
    let Some(keyword) = unnamed.first() else {
        return (
            format!(
                "`{class}` passes {} to `{nearest}.__init_subclass__`, and they reach a hook that does not take them.",
                listed(given)
            ),
            "Have each hook name its own keywords, and pass only its `**kwargs` to `super().__init_subclass__`.".into(),
        );
    };
    let takes = |(owner, named): &(String, Vec<String>)| {
        format!("that of `{owner}` names {}", if named.is_empty() { "none".into() } else { listed(named) })
    };
    let hooks = hooks.iter().map(takes).collect::<Vec<_>>().join("; ");
    (
        format!(
            "`{class}` passes {}, which no `__init_subclass__` above it takes: {hooks}.",
            listed(unnamed.iter().copied())
        ),
        format!("Check the spelling, or give `{nearest}.__init_subclass__` a parameter `{keyword}`."),
    )
}
