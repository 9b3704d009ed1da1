//! Compares the last graph that the JIT builds for each `tests/graphs/NAME.py` with `NAME.graph`.
//!
//! After a deliberate change, `UPDATE_GRAPHS=1 cargo test --test graphs` rewrites them for review.

mod support;

use std::{env, fs};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/graphs");

#[test]
fn graphs_match_their_snapshots() {
    let files = fs::read_dir(ROOT).unwrap().map(|entry| entry.unwrap().path());
    let programs: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "py")).collect();
    assert!(!programs.is_empty());
    for program in programs {
        let outcome = support::run(support::keelback().args(["-B", "-X", "jit=stress,graphs"]).arg(&program));
        assert_eq!(outcome.status, Some(0), "{outcome:?}");
        let graph = outcome.errors.trim_end().rsplit("\n\n").next().unwrap().to_owned() + "\n";
        let snapshot = program.with_extension("graph");
        if env::var_os("UPDATE_GRAPHS").is_some() {
            fs::write(&snapshot, &graph).unwrap();
        }
        assert!(fs::read_to_string(&snapshot).unwrap() == graph, "{} is now\n{graph}", snapshot.display());
    }
}
