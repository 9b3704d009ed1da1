//! The calls of `crates/keelback/benches/embedding.rs`, through PyO3.

use std::hint::black_box;
use std::time::Instant;

use pyo3::prelude::*;

const CALLS: u32 = 20_000;

#[pyclass]
struct Counter(i64);

#[pymethods]
impl Counter {
    fn add(&mut self, amount: i64) -> i64 {
        self.0 += amount;
        self.0
    }
}

#[pyfunction]
#[pyo3(signature = (a, b, /))]
fn sum(a: i64, b: i64) -> i64 {
    a + b
}

fn report(title: &str, mut batch: impl FnMut() -> PyResult<()>) -> PyResult<()> {
    let mut best = f64::MAX;
    for _ in 0..200 {
        let start = Instant::now();
        batch()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{title:<44}{:>12.1} ns", best * 1e9 / f64::from(CALLS));
    Ok(())
}

#[pyfunction]
fn run(calls: &Bound<PyModule>) -> PyResult<()> {
    let (add, greet) = (calls.getattr("add")?, calls.getattr("greet")?);
    report("Rust calls Python: two ints", || {
        (0..CALLS).try_for_each(|n| add.call1((black_box(n), 1))?.extract::<i64>().map(|sum| _ = black_box(sum)))
    })?;
    report("Rust calls Python: a string each way", || {
        (0..CALLS)
            .try_for_each(|_| greet.call1((black_box("world"),))?.extract::<String>().map(|text| _ = black_box(text)))
    })?;
    let unbound = add.unbind();
    calls.py().detach(|| {
        let call = |n: u32| Python::attach(|py| unbound.bind(py).call1((black_box(n), 1))?.extract::<i64>());
        report("Rust enters and calls Python: two ints", || {
            (0..CALLS).try_for_each(|n| call(n).map(|sum| _ = black_box(sum)))
        })
    })?;
    let (function, counter) = (wrap_pyfunction!(sum, calls.py())?, Bound::new(calls.py(), Counter(0))?);
    report("Python calls Rust: a function of two ints", || {
        calls.call_method1("call_function", (&function, CALLS)).map(drop)
    })?;
    report("Python calls Rust: a method of one int", || calls.call_method1("call_method", (&counter, CALLS)).map(drop))
}

#[pymodule]
fn pyo3_calls(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run, module)?)
}
