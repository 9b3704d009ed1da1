//! Runs `tests/command`, whose tests use the command as a person does: at a terminal, with pip, on several cores.

mod support;

fn passes(module: &str) {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/command");
    let outcome = support::run(support::keelback().current_dir(folder).args(["-B", "-m", "unittest", module]));
    assert!(outcome.status == Some(0), "{}", outcome.errors);
}

#[test]
fn packages() {
    passes("test_packages");
}

#[test]
fn processes() {
    passes("test_processes");
}

#[test]
fn programs() {
    passes("test_programs");
}

#[test]
fn terminal() {
    passes("test_terminal");
}

#[test]
fn tools() {
    passes("test_tools");
}
