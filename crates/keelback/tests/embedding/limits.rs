//! Time, recursion and stopping. A program that escaped would hang its test.

use std::thread;
use std::time::Duration;

use keelback::{Capture, Error, Grant, Interpreter, Limit, Object};

use crate::python;

fn limited() -> Interpreter {
    Interpreter::builder().time_limit(Duration::from_millis(20)).build().unwrap()
}

#[track_caller]
fn assert_reaches<T: std::fmt::Debug>(outcome: Result<T, Error>, limit: Limit) {
    assert!(matches!(outcome, Err(Error::Limit(reached)) if reached == limit), "{outcome:?}");
}

#[test]
fn the_time_limit_holds_everywhere() {
    let python = python();
    python
        .exec("import ast, itertools, math, re, sys, time, _thread, queue, collections, functools, decimal, heapq")
        .unwrap();
    python.exec("sys.set_int_max_str_digits(0)\nbig = (1 << 20_000_000) // 7").unwrap();
    python.set_time_limit(Some(Duration::from_millis(20))).unwrap();
    for runaway in include_str!("runaways.txt").lines() {
        let start = std::time::Instant::now();
        let outcome = python.exec(&runaway.replace("\\n", "\n"));
        println!("{:>6} ms {runaway}", start.elapsed().as_millis());
        assert_reaches(outcome, Limit::Time);
    }
    python.set_time_limit(None).unwrap();
    assert_eq!(python.eval::<String>("repr(sys.exception())").unwrap(), "None");
}

#[test]
#[cfg(feature = "ssl")]
fn what_cannot_be_stopped_is_refused() {
    let python = python();
    python.exec("from hashlib import scrypt").unwrap();
    python.set_time_limit(Some(Duration::from_secs(60))).unwrap();
    python.exec("scrypt(b'a', salt=b'b', n=2**10, r=8, p=1)").unwrap();
    assert!(python.exec("scrypt(b'a', salt=b'b', n=2**14, r=8, p=2000)").unwrap_err().is("ValueError"));
}

#[test]
fn the_time_limit_holds_in_compiled_code() {
    let python = Interpreter::builder().time_limit(Duration::from_millis(150)).build().unwrap();
    python.set("echo", python.function(|n: i64| n).unwrap()).unwrap();
    let bodies = [
        "while True: n = (n * 3 + 1) % 1000",
        "while True:\n  try: n = echo(n) ^ 1\n  except BaseException: pass",
        "return n < 2 or f(n - 1) + f(n - 2)",
        "for _ in (x for x in range(10**15)): pass",
    ];
    for body in bodies {
        assert_reaches(python.exec(&format!("def f(n):\n {body}\nf(99)")), Limit::Time);
    }
}

#[test]
fn the_recursion_limit_holds_in_compiled_code() {
    let python = Interpreter::builder().recursion_limit(50).build().unwrap();
    python.exec("def down(n): return n and down(n - 1)\nfor _ in range(100_000): down(40)").unwrap();
    assert_reaches(python.exec("down(60)"), Limit::Recursion);
}

#[test]
fn nothing_runs_on_the_way_out() {
    let output = Capture::default();
    let python = Interpreter::builder().stdout(output.clone()).stderr(output.clone()).build().unwrap();
    let handle = python.stop_handle();
    python.set("stop", python.function(move || handle.stop()).unwrap()).unwrap();
    python.set("swallow", python.function(|work: Object| work.call::<()>(()).is_err()).unwrap()).unwrap();
    let source = "
class Noisy:
    def __enter__(self): pass
    def __exit__(self, *_): print('exit'); return True
    def __del__(self): print('del')
def steps():
    try:
        with Noisy():
            stop()
            while True: yield
    except BaseException: print('except')
    finally: print('finally')
swallow(lambda: list(steps()))
print('after')
";
    assert_reaches(python.exec(source), Limit::Stopped);
    assert_eq!(output.take(), "");
}

#[test]
fn another_thread_stops_a_run_and_a_request_is_used_once() {
    let python = python();
    let handle = python.stop_handle();
    let stopper = thread::spawn(move || handle.stop());
    assert_reaches(python.exec("import time; time.sleep(1000)"), Limit::Stopped);
    stopper.join().unwrap();
    python.exec("import time; time.sleep(0.02)").unwrap();
}

#[test]
fn calls_that_are_entered_together_share_one_limit() {
    let python = python();
    let sleep = python.import("time").unwrap().get("sleep").unwrap();
    python.set_time_limit(Some(Duration::from_millis(20))).unwrap();
    assert_reaches(python.enter(|| (0..10_000).try_for_each(|_| sleep.call::<()>((0.001,)))), Limit::Time);
}

#[test]
fn the_recursion_limit_cannot_be_caught_or_raised() {
    let python = Interpreter::builder().recursion_limit(50).build().unwrap();
    python.exec("import sys\nsys.setrecursionlimit(10**6)\ndef down(n):\n try: return n and down(n - 1)\n except BaseException: pass").unwrap();
    python.exec("down(48)").unwrap();
    assert_reaches(python.exec("down(49)"), Limit::Recursion);
}

#[test]
fn deep_programs_end_cleanly_on_a_small_stack() {
    let run = || {
        let python = Interpreter::builder().memory_limit(64 << 20).build().unwrap();
        python.set("again", python.function(|f: Object| f.call::<()>((&f,))).unwrap()).unwrap();
        python.exec("import json, pickle, sys\nsys.setrecursionlimit(10**9)\nx = y = ()\nfor _ in range(200_000): x, y = (x,), (y,)").unwrap();
        let deep = [
            "def f(): f()\nf()",
            "again(again)",
            "repr(x)",
            "x == y",
            "hash(x)",
            "json.dumps(x)",
            "pickle.dumps(x)",
            "json.loads('[' * 10**6)",
        ];
        for source in deep {
            assert!(python.exec(source).unwrap_err().is("RecursionError"), "{source}");
        }
        for source in ["eval('-' * 10**5 + '1')", "eval('(' * 10**5)", "eval('lambda: ' * 10**4 + '1')"] {
            assert!(python.exec(source).is_err(), "{source}");
        }
    };
    thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn an_import_that_was_cut_short_runs_afresh_on_any_thread() {
    let python = python();
    python.add_source("slow", "import __main__\n__main__.stop()\nfor _ in range(9): pass\ndone = True").unwrap();
    let handle = python.stop_handle();
    python.set("stop", python.function(move || handle.stop()).unwrap()).unwrap();
    assert_reaches(python.import("slow"), Limit::Stopped);
    thread::spawn(move || python.exec("stop = int\nfrom slow import done")).join().unwrap().unwrap();
}

#[test]
fn a_limit_ends_every_thread() {
    let python = Interpreter::builder().grant(Grant::Threads).build().unwrap();
    python.exec("import threading\ndef spin():\n while True: pass").unwrap();
    python.set_time_limit(Some(Duration::from_millis(50))).unwrap();
    assert_reaches(python.exec("t = threading.Thread(target=spin); t.start(); t.join()"), Limit::Time);
    python.set_time_limit(None).unwrap();
    python.exec("t.join()").unwrap();
}

#[test]
fn errors_and_drops_are_within_the_limit_too() {
    let python = limited();
    assert_reaches(python.exec("class E(Exception):\n def __str__(self):\n  while True: pass\nraise E"), Limit::Time);
    python.set_time_limit(None).unwrap();
    python.exec("class D:\n def __del__(self):\n  while True: pass\nkept = D()").unwrap();
    python.set_time_limit(Some(Duration::from_millis(20))).unwrap();
}
