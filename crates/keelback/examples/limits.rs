//! Stops programs that would never stop, and carries on: `cargo run --release --example limits`.

use std::thread;
use std::time::{Duration, Instant};

use keelback::{Allocator, Interpreter, Result};

/// A memory limit needs to know whose each block is.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator::SYSTEM;

const RUNAWAYS: [(&str, &str); 8] = [
    ("a loop that catches everything", "while True:\n try:\n  while True: pass\n except BaseException: pass"),
    ("a loop in native code", "import itertools; sum(itertools.count())"),
    ("a regular expression", "import re; re.match(r'(a+)+\\1b', 'a' * 80)"),
    ("big-integer arithmetic", "pow(3, 1 << 100_000, (1 << 100_000) + 1)"),
    ("a long sleep", "import time; time.sleep(3600)"),
    ("a memory hog", "def hog():\n kept = []\n while True: kept.append(bytes(100_000))\nhog()"),
    ("one huge string", "'x' * 10**12"),
    ("endless recursion", "def down(): down()\ndown()"),
];

fn attempt(python: &Interpreter, what: &str, source: &str) {
    let start = Instant::now();
    let outcome = python.exec(source).map_or_else(|error| error.to_string(), |()| "it finished".into());
    println!("{what:<32}{outcome} after {} ms", start.elapsed().as_millis());
}

fn main() -> Result<()> {
    let limits =
        Interpreter::builder().time_limit(Duration::from_millis(250)).memory_limit(32 << 20).recursion_limit(200);
    let python = limits.build()?;
    python.exec("answer = 42")?;
    for (what, source) in RUNAWAYS {
        attempt(&python, what, source);
    }

    let handle = python.stop_handle();
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        handle.stop();
    });
    attempt(&python, "a loop that a thread stops", "while True: pass");

    let (answer, used) = (python.eval::<i64>("answer")?, python.memory_used()?.unwrap_or_default());
    println!("The interpreter carries on: the answer is {answer}, and it uses {} KB.", used >> 10);
    Ok(())
}
