//! Runs each `tests/cases/**/NAME.py` and compares what it prints with `NAME.out`, which is what CPython prints. Those
//! in `limits` show Keelback's own limits, and some of them crash CPython.
//!
//! No program can tell whether it was compiled, so each runs in every mode of the JIT.
//!
//! `CASES=mechanism cargo test --test cases` runs those with `mechanism` in their path.

mod support;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, thread};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases");
const JIT_MODES: [&[&str]; 4] = [&["-X", "jit=off"], &[], &["-X", "jit=stress"], &["-X", "jit=exits"]];

fn programs(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the cases are there").map(|entry| entry.expect("it is readable").path());
    let found = entries.flat_map(|path| if path.is_dir() { programs(&path) } else { vec![path] });
    found.filter(|path| path.extension().is_some_and(|extension| extension == "py")).collect()
}

fn without_addresses(listing: &str) -> String {
    let trimmed = listing.lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    trimmed.split(" at 0x").map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit())).collect()
}

fn compare(expected: &str, printed: &str) -> Result<(), String> {
    let lines = |text| str::split(text, '\n').map(Some).chain([None]);
    match lines(expected).zip(lines(printed)).zip(1..).find(|((expected, printed), _)| expected != printed) {
        Some(((expected, printed), number)) => {
            Err(format!("line {number}\nexpected {expected:?}\n printed {printed:?}"))
        }
        None => Ok(()),
    }
}

fn check(program: &Path) -> Result<(), String> {
    if program.starts_with("listings") {
        check_run(program, &["-m", "dis"], "3.14.txt")?;
        check_run(program, &["--listing", "3.9"], "3.9.txt")?;
        return check_run(program, &["--listing", "2.7"], "2.7.txt");
    }
    let protocol: &[&str] = if program.starts_with("python2") { &["-X", "class_protocol=2"] } else { &[] };
    JIT_MODES.into_iter().try_for_each(|mode| {
        check_run(program, &[protocol, mode].concat(), "out").map_err(|how| format!("with {mode:?}, {how}"))
    })
}

fn check_run(program: &Path, options: &[&str], extension: &str) -> Result<(), String> {
    let (path, mut command) = (Path::new(ROOT).join(program), support::keelback());
    command.current_dir(path.parent().ok_or("no folder")?).arg("-B");
    let outcome = support::run(command.args(options).arg(path.file_name().ok_or("no name")?));
    let answer = fs::read_to_string(path.with_extension(extension));
    let tidy = if extension == "out" { str::to_owned } else { without_addresses };
    match (compare(&tidy(&answer.map_err(|error| error.to_string())?), &tidy(&outcome.output)).err(), outcome.status) {
        (None, Some(0)) => Ok(()),
        (difference, status) => {
            Err(format!("{}\nstatus {status:?}\n{}", difference.unwrap_or_default(), outcome.errors))
        }
    }
}

#[test]
fn cases_print_what_cpython_prints() {
    let (wanted, programs) = (env::var("CASES").unwrap_or_default(), programs(Path::new(ROOT)));
    let relative = programs.iter().filter_map(|program| program.strip_prefix(ROOT).ok());
    let chosen: Vec<_> = relative.filter(|name| name.to_string_lossy().contains(&wanted)).collect();
    assert!(!chosen.is_empty(), "no case matches {wanted:?}");
    let (queue, failures) = (Mutex::new(chosen.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(program) = next() {
                    let failure = check(program).err().map(|how| format!("--- {}: {how}", program.display()));
                    failures.lock().unwrap().extend(failure);
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "{}\n{} of {} cases failed", failures.join("\n"), failures.len(), chosen.len());
}
