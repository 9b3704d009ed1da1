//! `-X importtime`.

use std::cell::Cell;
use std::io::Write;
use std::time::{Duration, Instant};

use keelback_core::prelude::*;

#[derive(Default)]
pub struct Timing {
    level: Cell<u8>,
    depth: Cell<usize>,
    /// The time that the current import has spent in others.
    nested: Cell<Duration>,
}

impl Timing {
    fn report(&self, own: &str, total: &str, name: &str) {
        let margin = "  ".repeat(self.depth.get());
        let _ = writeln!(std::io::stderr(), "import time: {own:>9} | {total:>10} | {margin}{name}");
    }

    pub fn start(&self, level: u8) {
        self.level.set(level);
        if level > 0 {
            self.report("self [us]", "cumulative", "imported package");
        }
    }

    pub fn note_loaded(&self, name: &Str) {
        if self.level.get() > 1 {
            self.report("cached   ", "cached    ", &name.to_string());
        }
    }

    pub fn measure(&self, name: &Str, import: impl FnOnce() -> PyResult) -> PyResult {
        if self.level.get() == 0 {
            return import();
        }
        let (siblings, start) = (self.nested.take(), Instant::now());
        self.depth.update(|depth| depth + 1);
        let module = import();
        self.depth.update(|depth| depth - 1);
        let total = start.elapsed();
        let own = total.saturating_sub(self.nested.replace(siblings + total));
        self.report(&own.as_micros().to_string(), &total.as_micros().to_string(), &name.to_string());
        module
    }
}
