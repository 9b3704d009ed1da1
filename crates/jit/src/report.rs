//! What was compiled and why it exited, for people and for `perf`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Write;
use std::time::Duration;

use keelback_core::Code;
use keelback_core::interpreter::tier::{Gate, GateKind, Site, Unit};

use crate::memory::Executable;

#[derive(Default)]
pub struct Report {
    pub(crate) lines: RefCell<Vec<String>>,
    exits: RefCell<BTreeMap<String, u64>>,
    pub(crate) listings: RefCell<String>,
}

fn place(code: &Code, step: u32) -> String {
    let offset = code.profile().and_then(|profile| profile.steps().get(step as usize)).map_or(0, |step| step.offset);
    let line = code.line_at(2 * offset as i32).unwrap_or(code.first_line);
    let file = code.filename.get().to_string();
    format!("{} ({}:{line})", code.qualname, file.rsplit('/').next().unwrap_or_default())
}

pub(crate) fn title(gate: &Gate) -> String {
    let kind = match gate.kind {
        GateKind::Call => "function",
        GateKind::Loop => "loop in",
        GateKind::Resume => "generator",
    };
    format!("{kind} {}", place(gate.code(), gate.start))
}

pub(crate) fn milliseconds(time: Duration) -> String {
    format!("{:.2} ms", time.as_secs_f64() * 1e3)
}

/// `perf` looks for this file by the process's number.
pub(crate) fn tell_perf(code: &Executable, title: &str) {
    let file =
        std::fs::OpenOptions::new().create(true).append(true).open(format!("/tmp/perf-{}.map", std::process::id()));
    let _ = file
        .and_then(|mut file| file.write_all(format!("{:x} {:x} py::{title}\n", code.address(), code.len).as_bytes()));
}

impl Report {
    pub(crate) fn note_exit(&self, unit: &Unit, site: &Site, is_to_blame: bool) {
        let blame = site.blame.filter(|_| is_to_blame);
        let blamed = blame.and_then(|blame| Some((unit.blamed_code(blame)?, blame.step)));
        let Some((code, step)) = blamed.or_else(|| unit.place_of(site)) else { return };
        let reason = match blame.and_then(|blame| blame.failure.iter_names().next()) {
            Some((name, _)) => name.to_lowercase().replace('_', " "),
            None if is_to_blame => "not compiled".into(),
            None => "frames needed".into(),
        };
        let opcode = code.profile().map_or("", |profile| profile.steps()[step as usize].opcode.name());
        *self.exits.borrow_mut().entry(format!("{reason}: {opcode} in {}", place(code, step))).or_default() += 1;
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.listings.borrow())?;
        self.lines.borrow().iter().try_for_each(|line| writeln!(formatter, "jit: {line}"))?;
        let exits = self.exits.borrow();
        let mut exits: Vec<_> = exits.iter().collect();
        exits.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        exits.into_iter().try_for_each(|(reason, count)| writeln!(formatter, "jit: {count:>8} exits, {reason}"))
    }
}
