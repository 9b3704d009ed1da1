//! Checks that memory stays flat: `cargo run --release --example soak [INTERPRETERS [SECONDS]]`.
//!
//! It makes and drops 10,000 interpreters that each leave cycles behind. Then one interpreter makes classes and runs
//! hot code in them for ten minutes. It fails if either part ends with much more memory than it had early on.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use keelback::{Interpreter, Result};

const CYCLES: &str = "
import collections
class Node:
    def __init__(self): self.me, self.data, self.step = self, list(range(50)), self.walk()
    def walk(self): yield self
nodes = collections.deque(Node() for _ in range(200))
nodes.append(nodes)
";

const CHURN: &str = "
def churn(serial):
    names = {}
    exec(f'''
class Base{serial}:
    def __init__(self, x): self.x = self.x{serial} = x
    def scaled(self, by): return self.x * by
class Leaf(Base{serial}):
    def scaled(self, by): return super().scaled(by) + {serial}
def hot():
    total = 0
    for n in range(30_000): total += Leaf(n).scaled(2)
    return total
''', names)
    assert names['hot']() == 30_000 * (29_999 + serial)
";

fn resident_kilobytes() -> Result<usize> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).ok_or("there is no VmRSS")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

/// Runs `step` until it reports that the tenth part is done, and tells whether memory stayed flat after the second.
fn stays_flat(title: &str, mut step: impl FnMut(usize) -> Result<usize>) -> Result<bool> {
    let (mut sizes, mut steps) = (Vec::new(), 0);
    while sizes.len() < 10 {
        steps += 1;
        if step(steps)? > sizes.len() {
            sizes.push(resident_kilobytes()?);
        }
    }
    let is_flat = sizes[9] <= sizes[1] + sizes[1] / 10 + 1024;
    println!("{steps} {title}: {}; KB resident {sizes:?}", if is_flat { "flat" } else { "GROWING" });
    Ok(is_flat)
}

fn main() -> Result<ExitCode> {
    let argument = |index, default| std::env::args().nth(index).map_or(Ok(default), |text| text.parse::<usize>());
    let (count, length) = (argument(1, 10_000)?.max(10), Duration::from_secs(argument(2, 600)?.max(1) as u64));
    let frees = stays_flat("interpreters", |made| Interpreter::new()?.exec(CYCLES).map(|()| made * 10 / count))?;

    let (python, start) = (Interpreter::new()?, Instant::now());
    python.exec(CHURN)?;
    let churn = python.get("churn")?;
    let tenths = || (10.0 * start.elapsed().div_duration_f64(length)) as usize;
    let recycles = stays_flat("rounds of new classes", |serial| churn.call::<()>((serial,)).map(|()| tenths()))?;
    Ok(if frees && recycles { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
