//! `--explain` tells the truth, and changes nothing.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;
use support::{Outcome, keelback, run};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn scratch(test: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("explain").join(test);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// Runs the command in the test's own folder, and gives the record with the outcome.
fn record(test: &str, arguments: &[&str]) -> (Json, Outcome) {
    let folder = scratch(test);
    let outcome = run(keelback().current_dir(&folder).arg("--explain=events.json").args(arguments));
    let events = fs::read_to_string(folder.join("events.json")).unwrap();
    (serde_json::from_str(&events).unwrap_or_else(|_| panic!("{outcome:?}")), outcome)
}

fn items<'a>(parent: &'a Json, key: &str) -> &'a [Json] {
    parent[key].as_array().map_or(&[], Vec::as_slice)
}

fn text<'a>(parent: &'a Json, key: &str) -> &'a str {
    parent[key].as_str().unwrap_or_default()
}

fn names(report: &Json) -> Vec<&str> {
    items(report, "stories").iter().map(|story| text(story, "name")).collect()
}

fn story<'a>(report: &'a Json, name: &str) -> &'a Json {
    items(report, "stories").iter().find(|story| story["name"] == name).expect("the class has a story")
}

fn told<'a>(story: &'a Json, kind: &str) -> Vec<&'a str> {
    items(story, "steps").iter().filter(|step| step["kind"] == kind).map(|step| text(step, "text")).collect()
}

/// The names in a mapping once all the changes are replayed.
fn replay<'a>(story: &'a Json, mapping: &str) -> Vec<&'a str> {
    let mut names = Vec::new();
    let changes = items(story, "steps").iter().flat_map(|step| items(step, "changes"));
    for change in changes.filter(|change| change["mapping"] == mapping) {
        names.retain(|name| *name != change["name"]);
        names.extend(change["value"].is_string().then(|| text(change, "name")));
    }
    names.sort_unstable();
    names
}

#[test]
fn the_steps_come_in_the_order_in_which_the_hooks_print() {
    let program = root().join("tests/cases/mechanism/creation_order.py");
    let (report, outcome) = record("order", &[program.to_str().unwrap()]);
    let mut expected = Vec::new();
    for step in items(story(&report, "Model"), "steps") {
        let stored = items(step, "changes").iter().filter(|change| change["mapping"] == "namespace");
        expected.extend(stored.map(|change| format!("  store {}", text(change, "name"))));
        let line = match (text(step, "kind"), text(step, "text")) {
            ("mro_entries", _) => "__mro_entries__",
            ("prepare", told) if told.starts_with("`Meta.") => "__prepare__",
            ("load", told) if told.contains("`print`") && told.ends_with("the builtins.") => "  body",
            ("metaclass_call", told) if told.contains("`MetaMeta.__call__`") => "the metaclass is called",
            ("metaclass_new", told) if told.contains("runs `Meta.__new__`") => "__new__",
            ("mro_call", _) => "mro",
            ("set_name", _) => "__set_name__",
            ("init_subclass", told) if told.starts_with("`Base.") => "__init_subclass__",
            ("metaclass_init", told) if told.contains("`Meta.__init__`") => "__init__",
            ("decorator", _) => "decorator",
            ("instance_call", told) if told.contains("`Meta.__call__`") => "the class is called",
            ("instance_new", told) if told.starts_with("`Model.") => "instance __new__",
            ("instance_init", told) if told.starts_with("`Model.") => "instance __init__",
            _ => continue,
        };
        expected.push(line.into());
    }
    let printed: Vec<_> = outcome.output.lines().collect();
    assert_eq!(expected.len(), printed.len() - 1, "{expected:#?}");
    expected.iter().zip(printed).for_each(|(step, line)| assert!(line.starts_with(step), "{step:?} is not {line:?}"));
}

#[test]
fn an_enum_and_a_dataclass_end_with_the_dicts_that_they_really_have() {
    let program = "
import dataclasses, enum
class Colour(enum.Enum):
    RED = 1
@dataclasses.dataclass
class Point:
    x: int
for each in Colour, Point: print(*sorted(vars(each)))
Point(3)";
    let (report, outcome) = record("library", &["-c", program]);
    assert_eq!(names(&report), ["Colour", "Point"]);
    let (colour, point) = (story(&report, "Colour"), story(&report, "Point"));
    let replayed = [colour, point].map(|story| replay(story, "class_dict").join(" ") + "\n");
    assert_eq!(replayed.concat(), outcome.output);
    assert!(told(colour, "metaclass")[0].contains("`EnumType`, because it is the class of the first base, `Enum`"));
    assert!(told(colour, "set_name")[0].contains("`RED`"));
    assert!(told(point, "decorator")[0].contains("`__init__`"));
    assert_eq!(replay(point, "instance"), ["x"]);
    assert_eq!(text(&point["source"][0], "text"), "@dataclasses.dataclass");
}

#[test]
fn the_first_instance_is_told_when_a_decorator_replaces_the_class() {
    let program = "import dataclasses\n@dataclasses.dataclass(slots=True)\nclass Point: x: int\nPoint(3)";
    assert_eq!(replay(story(&record("replaced", &["-c", program]).0, "Point"), "instance"), ["x"]);
}

#[test]
fn a_failing_class_is_told_up_to_the_failure() {
    let (report, outcome) = record("failure", &["-c", "class A: pass\nclass B(A): pass\nclass C(A, B): pass"]);
    let failed = story(&report, "C");
    assert_eq!(outcome.status, Some(1));
    assert!(outcome.errors.lines().any(|line| line == text(failed, "failure")), "{outcome:?}");
    assert_eq!(told(failed, "merge_round"), ["C3 is stuck: every head is also in the tail of some list."]);
    assert!(told(failed, "binding").is_empty());
}

#[test]
fn each_name_that_the_body_reads_is_traced_to_its_place() {
    let program = "g = 1\ndef f(e):\n    class C:\n        n = 2\n        all = n, e, g, len\nf(3)";
    let (report, _) = record("places", &["-c", program]);
    let places = told(story(&report, "C"), "load").into_iter().map(|told| told.rsplit(" in ").next().unwrap());
    let expected =
        ["the globals.", "the namespace.", "a variable of the enclosing function.", "the globals.", "the builtins."];
    assert_eq!(places.collect::<Vec<_>>(), expected);
    assert!(told(story(&report, "C"), "binding")[0].ends_with("the local variables of `f`."));
}

#[test]
fn a_name_that_is_nowhere_is_not_said_to_be_found() {
    let (report, _) = record("nowhere", &["-c", "class C:\n    try: absent\n    except: pass"]);
    assert_eq!(told(story(&report, "C"), "load")[1], "The body reads `absent`. That raises `NameError`.");
}

#[test]
fn nested_generic_and_called_classes_have_a_story_each() {
    let program = "
class Outer[T]:
    class Inner: pass
Made = type('Made', (Outer,), {'x': 1})
try: type('Refused', (bool,), {})
except TypeError: pass";
    fs::write(scratch("kinds").join("shapes.py"), program).unwrap();
    let (report, _) = record("kinds", &["-m", "shapes"]);
    assert_eq!(names(&report), ["Outer", "Inner", "Made", "Refused"]);
    assert!(replay(story(&report, "Outer"), "namespace").contains(&"Inner"));
    assert_eq!(story(&report, "Made")["origin"], "call");
    assert_eq!(story(&report, "Refused")["failure"], "TypeError: type 'bool' is not an acceptable base type");
    items(&report, "stories")[..3].iter().for_each(|story| assert_eq!(told(story, "allocation").len(), 1));
}

#[test]
fn python_2s_protocol_runs_the_body_first_and_then_build_class() {
    let program = root().join("tests/cases/python2/metaclass_attribute.py");
    let (report, _) = record("python2", &["-X", "class_protocol=2", program.to_str().unwrap()]);
    assert_eq!(names(&report), ["Shouting", "ByFunction", "ByClass", "Inherits", "ByModule", "BaseComesFirst"]);
    let by_module = story(&report, "ByModule");
    let position = |kind: &str| items(by_module, "steps").iter().position(|step| step["kind"] == kind);
    assert!([Some(0), position("store"), position("build_class"), position("allocation")].is_sorted());
    let at = &by_module["steps"][position("build_class").unwrap()]["at"];
    let instruction = at["instruction"].as_u64().unwrap() as usize;
    assert_eq!(by_module["listings"][0]["instructions"][instruction]["opcode"], "BUILD_CLASS");
    assert!(told(by_module, "metaclass")[0].ends_with("the module has a `__metaclass__`."));
    assert_eq!(position("prepare"), None);
}

#[test]
fn a_pattern_picks_classes_from_any_module() {
    let (report, _) = record("pattern", &["--class", "Fract*", "-c", "import fractions\nclass Mine: pass"]);
    assert_eq!(names(&report), ["Fraction"]);
    assert!(text(&story(&report, "Fraction")["source"][0], "text").starts_with("class Fraction("));
}

#[test]
fn watching_runs_no_hook_and_keeps_nothing_alive() {
    let program = "
import gc, weakref
class Loud(type):
    def __repr__(cls): print('repr')
    def __getattribute__(cls, name): print(name)
class Noisy(metaclass=Loud):
    def __repr__(self): print('repr')
    def __del__(self): print('freed')
class Holder:
    kept = [Noisy()]
    del kept
    print('after')
watch = weakref.ref(Holder)
del Holder
gc.collect()
print(watch())";
    assert_eq!(record("quiet", &["-c", program]).1.output, run(keelback().args(["-c", program])).output);
}

#[test]
fn the_given_programs_print_the_same() {
    for area in ["mechanism", "objects"] {
        let entries = fs::read_dir(root().join("tests/cases").join(area)).unwrap().map(|entry| entry.unwrap().path());
        for program in entries.filter(|path| path.extension().is_some_and(|extension| extension == "py")) {
            let outcome = run(keelback().arg("--explain").arg(&program));
            assert_eq!(outcome.output, fs::read_to_string(program.with_extension("out")).unwrap(), "{program:?}");
            assert_eq!(outcome.status, Some(0), "{program:?}");
        }
    }
}

#[test]
fn a_flood_of_classes_gives_a_bounded_report() {
    let program = "
for _ in range(5000):
    class Again: pass
class Later: pass
for number in range(5000): type(f'C{number}', (), {})";
    let (report, _) = record("flood", &["-c", program]);
    assert_eq!(names(&report)[..5], ["Again", "Again", "Again", "Later", "C0"]);
    assert_eq!((names(&report).len(), &report["classes_left_out"]), (200, &Json::from(10_001 - 200)));
}

#[test]
fn a_path_that_cannot_be_written_is_reported_before_the_program_starts() {
    for option in ["--explain=no/such/folder/page.html", "--explain=notes.txt"] {
        let outcome = run(keelback().current_dir(scratch("paths")).args([option, "-c", "print('ran')"]));
        assert_eq!((outcome.status, outcome.output.as_str()), (Some(2), ""));
        assert!(outcome.errors.contains(option.trim_start_matches("--explain=")), "{outcome:?}");
    }
}

/// In the guide, a `python` block is `guide.py`, and the `text` blocks after it quote what `--explain` tells of it.
#[test]
fn the_guide_quotes_what_is_really_told() {
    let (guide, folder) = (fs::read_to_string(root().join("docs/classes.md")).unwrap(), scratch("guide"));
    let squeezed = |text: &str| text.replace('`', "").split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut story, mut quoted) = (String::new(), 0);
    for block in guide.split("```").skip(1).step_by(2) {
        if let Some(program) = block.strip_prefix("python\n") {
            fs::write(folder.join("guide.py"), program).unwrap();
            let (report, _) = record("guide", &["guide.py"]);
            let steps = items(&report, "stories").iter().flat_map(|story| items(story, "steps"));
            story = steps.map(|step| squeezed(text(step, "text")) + "\n").collect();
        } else if let Some(quotation) = block.strip_prefix("text\n") {
            let mut rest = story.as_str();
            for step in quotation.replace("\n  ", " ").lines().map(squeezed) {
                rest = rest.split_once(&step).unwrap_or_else(|| panic!("{step:?} is not next in:\n{story}")).1;
                quoted += 1;
            }
        }
    }
    assert!(quoted > 20);
}
