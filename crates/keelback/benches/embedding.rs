//! What it costs to start an interpreter and to call across the boundary: `cargo bench --bench embedding`.
//!
//! `tools/pyo3-calls` makes the same calls through PyO3 and CPython.

use std::hint::black_box;
use std::time::Instant;

use keelback::{Interpreter, Result, Trace};

const CALLS: u32 = 20_000;
const SOURCE: &str = include_str!("calls.py");

#[keelback::class]
#[derive(Trace)]
struct Counter(i64);

#[keelback::methods]
impl Counter {
    #[method]
    fn add(&mut self, amount: i64) -> i64 {
        self.0 += amount;
        self.0
    }
}

/// Prints the time of one operation in the best of many batches.
fn report(title: &str, operations: u32, mut batch: impl FnMut() -> Result<()>) -> Result<()> {
    let mut best = f64::MAX;
    for _ in 0..200 {
        let start = Instant::now();
        batch()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{title:<44}{:>12.1} ns", best * 1e9 / f64::from(operations));
    Ok(())
}

fn main() -> Result<()> {
    report("start, evaluate 1 + 1, and drop", 1, || {
        Interpreter::new()?.eval::<i64>("1 + 1").map(|sum| assert_eq!(sum, 2))
    })?;
    report("start, import json, and drop", 1, || Interpreter::new()?.exec("import json"))?;

    let python = Interpreter::new()?;
    python.exec(SOURCE)?;
    let (add, greet) = (python.get("add")?, python.get("greet")?);
    let adding = || (0..CALLS).try_for_each(|n| add.call::<i64>((black_box(n), 1)).map(|sum| _ = black_box(sum)));
    let greeting =
        || (0..CALLS).try_for_each(|_| greet.call::<String>((black_box("world"),)).map(|text| _ = black_box(text)));
    report("Rust calls Python: two ints", CALLS, || python.enter(adding))?;
    report("Rust calls Python: a string each way", CALLS, || python.enter(greeting))?;
    report("Rust enters and calls Python: two ints", CALLS, adding)?;

    let (function, counter) = (python.function(|a: i64, b: i64| a + b)?, python.object(Counter(0))?);
    let (call_function, call_method) = (python.get("call_function")?, python.get("call_method")?);
    report("Python calls Rust: a function of two ints", CALLS, || call_function.call((&function, CALLS)))?;
    report("Python calls Rust: a method of one int", CALLS, || call_method.call((&counter, CALLS)))
}
