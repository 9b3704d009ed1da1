//! Handles, threads and the end of an interpreter.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use keelback::{Capture, Error, Grant, Interpreter, Object};

use crate::classes::Shelf;
use crate::python;

#[test]
fn a_handle_outlives_its_interpreter_and_is_refused_by_another() {
    let (first, second) = (python(), python());
    let list = first.object([1, 2]).unwrap();
    assert_eq!(second.set("x", &list).unwrap_err().to_string(), "TypeError: the object belongs to another interpreter");
    // The second's collector must pass over it.
    let holder = second.instance(Shelf::default()).unwrap();
    holder.with_mut(|shelf| shelf.items.push(list.clone())).unwrap();
    second.collect_garbage().unwrap();
    assert_eq!(list.len().unwrap(), 2);
    drop(first);
    assert!(matches!(list.clone().len(), Err(Error::Closed)));
    assert!(matches!(list.interpreter().exec("pass"), Err(Error::Closed)));
}

#[test]
fn interpreters_call_each_other() {
    let (first, second) = (python(), python());
    let (double, apply): (Object, Object) =
        (first.eval("lambda n: 2 * n").unwrap(), second.eval("lambda f: f(20) + 1").unwrap());
    let back = second.function(move |n: i64| double.call::<i64>((n,))).unwrap();
    first.set("across", first.function(move || apply.call::<i64>((&back,))).unwrap()).unwrap();
    assert_eq!(first.eval::<i64>("across() + 1").unwrap(), 42);
}

#[test]
fn threads_take_turns_in_one_interpreter() {
    let python = python();
    let list = python.object(Vec::<i64>::new()).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for n in 0..500 {
                    list.clone().call_method::<()>("append", (python.object([n]).unwrap(),)).unwrap();
                }
            });
        }
    });
    assert_eq!(list.extract::<Vec<[i64; 1]>>().unwrap().concat().iter().sum::<i64>(), 4 * 499 * 250);
}

#[test]
fn dropping_runs_finalisers_and_frees_the_hosts_values() {
    let (output, token) = (Capture::default(), Arc::new(()));
    let python = Interpreter::builder().stdout(output.clone()).build().unwrap();
    let (main, held) = (python.main().unwrap(), token.clone());
    // No collector can see this cycle.
    python.set("f", python.function(move || (Arc::strong_count(&held), main.clone())).unwrap()).unwrap();
    python
        .exec("import atexit\natexit.register(print, 'exit')\nclass A:\n def __del__(self): print('del')\na = A()")
        .unwrap();
    let _survivor = python.get("f").unwrap();
    drop(python);
    assert_eq!((output.take().as_str(), Arc::strong_count(&token)), ("exit\ndel\n", 1));
}

#[test]
fn an_interpreter_can_be_dropped_during_a_run() {
    let slot = Arc::new(Mutex::new(None));
    let (python, taker) = (python(), slot.clone());
    let main = python.main().unwrap();
    main.set("end", python.function(move || drop(taker.lock().unwrap().take())).unwrap()).unwrap();
    *slot.lock().unwrap() = Some(python);
    assert!(matches!(main.exec("end()\nwhile True: pass"), Err(Error::Closed)));

    let (python, (started, start)) = (crate::python(), mpsc::channel());
    let main = python.main().unwrap();
    main.set("started", python.function(move || started.send(()).unwrap()).unwrap()).unwrap();
    let runner = thread::spawn(move || main.exec("started()\nwhile True: pass"));
    start.recv().unwrap();
    drop(python);
    assert!(matches!(runner.join().unwrap(), Err(Error::Closed)));
}

#[test]
fn pythons_threads_call_the_host_and_end_with_the_interpreter() {
    let python = Interpreter::builder().grant(Grant::Threads).build().unwrap();
    python.set("size", python.function(|items: Object| items.len()).unwrap()).unwrap();
    let source = "
import concurrent.futures, threading, time
with concurrent.futures.ThreadPoolExecutor(3) as pool: sizes = list(pool.map(size, ['a', 'bc', ()]))
def spin():
    while True: pass
for target in spin, threading.Event().wait, lambda: time.sleep(1000): threading.Thread(target=target).start()
";
    python.exec(source).unwrap();
    assert_eq!(python.eval::<Vec<i64>>("sizes").unwrap(), [1, 2, 0]);
}

#[test]
#[cfg(feature = "sqlite")]
fn callbacks_from_c_follow_an_interpreter_to_another_thread() {
    let python = keelback::Interpreter::builder().grant(keelback::Grant::Files).build().unwrap();
    python.exec("import sqlite3\ndb = sqlite3.connect(':memory:', check_same_thread=False)").unwrap();
    python.exec("db.create_function('twice', 1, lambda n: 2 * n)").unwrap();
    let ask = || python.eval::<i64>("db.execute('select twice(21)').fetchone()[0]").unwrap();
    assert_eq!(std::thread::scope(|scope| scope.spawn(ask).join().unwrap()), 42);
    assert_eq!(ask(), 42);
    python.exec("db.close()").unwrap();
}
