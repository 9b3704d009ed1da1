//! Turns what the interpreter and the class mechanism report into stories.
//!
//! The recorder holds only text and numbers. It knows code and frames by their addresses while they are alive, and
//! classes by their serial numbers.

mod construction;
mod diagram;
mod draft;
mod instance;
mod instructions;
mod preparation;
mod routing;
mod sources;
mod statements;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use keelback_core::interpreter::observe;
use keelback_core::prelude::*;
use wildmatch::WildMatch;

use self::draft::Draft;
use self::routing::{Open, Scope};
use self::statements::Statement;
use crate::story::{Origin, Report, Story};

const MOST_STORIES: usize = 200;
/// A loop or a factory makes the same class again and again.
const MOST_REPEATS: usize = 3;

#[derive(Default)]
struct Recorder {
    /// With none, the classes of the program's own file are told.
    patterns: Vec<WildMatch>,
    /// The class statements to tell, by the address of the code that has them.
    statements: HashMap<usize, Vec<Rc<Statement>>>,
    drafts: Vec<Draft>,
    left_out: usize,
    /// The classes that are being made, oldest first.
    open: Vec<Open>,
    /// The activities of the mechanism that are under way, outermost first.
    scopes: Vec<Scope>,
    /// The draft of each class, by its serial number, until its first instance is made.
    subjects: HashMap<u64, usize>,
}

/// Runs a step of the recorder, unless one is under way: describing a value can make the mechanism report again.
fn with_recorder<R: Default>(vm: &Vm, step: impl FnOnce(&mut Recorder) -> R) -> R {
    vm.state::<RefCell<Recorder>>().try_borrow_mut().map(|mut recorder| step(&mut recorder)).unwrap_or_default()
}

/// Records the classes whose names match any of `patterns`, in which `*` and `?` are wild. With no pattern, it records
/// those that the program's own file makes.
pub fn start(vm: &Vm, patterns: &[String]) {
    with_recorder(vm, |recorder| recorder.patterns = patterns.iter().map(|each| WildMatch::new(each)).collect());
    vm.set_class_observer(Some(|vm, event| with_recorder(vm, |recorder| recorder.hear(vm, event))));
    vm.set_recorder(observe::Recorder {
        wants: |vm, code| vm.observes_classes() && with_recorder(vm, |recorder| recorder.wants(vm, code)),
        see: |vm, frame, moment| with_recorder(vm, |recorder| recorder.see(vm, frame, moment)),
    });
}

/// Stops recording, and gives what happened. Only now is Python code run, to read the sources.
pub fn finish(vm: &Vm, program: String) -> Report {
    vm.set_class_observer(None);
    let Recorder { drafts, left_out, .. } = with_recorder(vm, std::mem::take);
    let stories = drafts.into_iter().map(|draft| Story { source: sources::read(vm, &draft), ..draft.story });
    Report { program, stories: stories.collect(), classes_left_out: left_out }
}

impl Recorder {
    /// `names` are a class's name and qualified name, and `code` is what makes it.
    fn selects(&self, vm: &Vm, names: [&Str; 2], code: Option<&Code>) -> bool {
        if self.patterns.is_empty() {
            return code.is_some_and(|code| is_main_file(vm, &code.filename.get()));
        }
        names.iter().any(|name| self.patterns.iter().any(|pattern| pattern.matches(&name.to_string())))
    }

    /// Starts a story, unless the report is full.
    fn add_draft(&mut self, name: &str, origin: Origin, file: &str, line: Option<i32>) -> Option<usize> {
        let is_repeat = |story: &&Story| story.line == line && story.name == name && story.file == file;
        let repeats = || self.drafts.iter().map(|draft| &draft.story).filter(is_repeat).count();
        if self.drafts.len() == MOST_STORIES || repeats() == MOST_REPEATS {
            self.left_out += 1;
            return None;
        }
        self.drafts.push(Draft::new(Story { name: name.into(), origin, file: file.into(), line, ..Story::default() }));
        Some(self.drafts.len() - 1)
    }
}

fn is_main_file(vm: &Vm, filename: &Str) -> bool {
    let main = sources::module_globals(vm, name!(vm, "__main__"));
    match main.and_then(|main| main.get_str(name!(vm, "__file__"))) {
        Some(file) => file.downcast::<Str>().is_some_and(|file| **file == *filename),
        None => filename.as_bytes() == b"<string>",
    }
}
