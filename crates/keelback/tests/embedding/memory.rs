//! Counts this thread's bytes from beneath Keelback's allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use keelback::{Error, Interpreter, Limit};

thread_local! {
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

pub struct Counting;

fn count(block: *mut u8, change: isize) -> *mut u8 {
    if !block.is_null() {
        LIVE.set(LIVE.get() + change);
        PEAK.set(PEAK.get().max(LIVE.get()));
    }
    block
}

// SAFETY: the blocks are the system's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        count(unsafe { System.alloc(layout) }, layout.size() as isize)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(count(block, -(layout.size() as isize)), layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        count(unsafe { System.realloc(block, layout, size) }, size as isize - layout.size() as isize)
    }
}

#[test]
fn dropping_an_interpreter_frees_every_byte() {
    const SOURCE: &str = "
import dataclasses, decimal, datetime, json, re, typing, weakref, gc, enum, io, collections, functools, pickle
@dataclasses.dataclass
class Node:
    next: typing.Any
    def walk(self): yield self
node = Node(None)
node.next = [node, node.walk(), weakref.ref(node, print), memoryview(bytearray(9)), re.compile('a+'), 7 ** 999]
next(node.next[1])
gc.get_referents(int.__dict__)[0]['kept'] = node
gc.freeze()
";
    let left_by_a_life = || {
        let before = LIVE.get();
        // The compiler works on another thread, which this one cannot count.
        let python = Interpreter::builder().jit(false).stdout(std::io::sink()).build().unwrap();
        python.exec(SOURCE).unwrap();
        let handle = python.get("node").unwrap();
        drop(python);
        assert!(LIVE.get() - before < 1024 || before == 0, "a handle keeps {} bytes", LIVE.get() - before);
        drop(handle);
        LIVE.get() - before
    };
    // The first fills the process's own tables.
    LIVE.set(0);
    left_by_a_life();
    LIVE.set(1);
    assert_eq!(left_by_a_life(), 0);
}

const LIMIT: usize = 16 << 20;

#[test]
fn hogs_end_within_a_tenth_of_the_limit() {
    let mut failures = Vec::new();
    for hog in include_str!("hogs.txt").lines() {
        let before = LIVE.get();
        PEAK.set(before);
        let python = Interpreter::builder().memory_limit(LIMIT).stdout(keelback::Capture::default()).build().unwrap();
        let body = hog.replace("\\n", "\n  ");
        let outcome = python
            .exec(&format!("def hog(M=2**20):\n try:\n  {body}\n except BaseException as e: return e\nraise hog()"));
        let percent = (PEAK.get() - before) as usize * 100 / LIMIT;
        if !matches!(outcome, Err(Error::Limit(Limit::Memory)))
            || percent > 110
            || python.exec("bytes(4 << 20)").is_err()
        {
            failures.push(format!("{percent}% {:?}: {hog}", outcome.map_err(|error| error.to_string())));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Takes all that is left of the running interpreter's memory but `room`.
fn ballast(room: usize) -> Vec<Vec<u8>> {
    const PIECE: usize = 16 << 10;
    let mut pieces = Vec::with_capacity(LIMIT / PIECE);
    pieces.extend(std::iter::from_fn(|| {
        let mut piece = Vec::new();
        keelback_meter::refusably(|| piece.try_reserve_exact(PIECE)).ok().map(|()| piece)
    }));
    pieces.truncate(pieces.len() - room / PIECE);
    pieces
}

/// An operation that passes this limit has not asked first, so under `ulimit -v` it would abort the process.
#[test]
fn operations_on_large_data_ask_before_they_allocate() {
    const SLACK: usize = 160 << 10;
    // The operands take about `LIMIT`, and the ballast takes the rest.
    let python = Interpreter::builder().memory_limit(LIMIT * 3 / 2).jit(false).build().unwrap();
    python.exec(include_str!("operands.txt")).unwrap();
    let mut failures = Vec::new();
    for source in include_str!("large.txt").lines() {
        python.exec(&format!("def operation():\n try: {source}\n except (ValueError, LookupError, ArithmeticError, AttributeError, SyntaxError): pass")).unwrap();
        let operation = python.get("operation").unwrap();
        for room in [100 << 10, 600 << 10, 1400 << 10] {
            let outcome = python.enter(|| {
                let (_ballast, before) = (ballast(room), LIVE.get());
                PEAK.set(before);
                let outcome = operation.call::<()>(());
                let taken = (PEAK.get() - before) as usize;
                failures.extend((taken > room + SLACK).then(|| format!("{source} took {taken} bytes of {room}")));
                outcome
            });
            assert!(matches!(outcome, Ok(()) | Err(Error::Limit(Limit::Memory))), "{source}: {outcome:?}");
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn reports_and_conversions_end_within_a_tenth_of_the_limit() {
    let sources = [
        "e = ValueError(); e.__notes__ = ['x' * 2**20] * 99; raise e",
        "text, e = 'x' * 2**20, None\nfor _ in range(99): e, cause = ValueError(text), e; e.__cause__ = cause\nraise e",
        "name, c = 'x' * 2**20, Exception\nfor _ in range(40): c = type('E', (c,), {'__module__': name})\nraise c",
        "count(range(10**9))",
    ];
    for source in sources {
        let before = LIVE.get();
        PEAK.set(before);
        let python = Interpreter::builder().memory_limit(LIMIT).build().unwrap();
        python.set("count", python.function(|numbers: Vec<i64>| numbers.len()).unwrap()).unwrap();
        assert!(matches!(python.exec(source), Err(Error::Limit(Limit::Memory))), "{source}");
        assert!((PEAK.get() - before) as usize <= LIMIT + LIMIT / 10, "{source}");
    }
}

#[test]
fn garbage_and_results_do_not_count() {
    let python = Interpreter::builder().memory_limit(LIMIT).build().unwrap();
    python.exec("for _ in range(200):\n cycle = [bytes(1 << 20)]\n cycle.append(cycle)").unwrap();
    python.exec("small = [str(n) for n in range(150_000)]\ndel small\nlen(bytes(9 << 20))").unwrap();
    let kept: Vec<Vec<String>> = (0..40).map(|_| python.eval("['x' * 2**20]").unwrap()).collect();
    assert!(python.memory_used().unwrap() < Some(LIMIT / 2), "with {} results", kept.len());
    assert!(matches!(python.eval::<Vec<String>>("['x' * 2**20] * 10**5"), Err(Error::Limit(Limit::Memory))));
}

#[test]
fn a_full_interpreter_can_be_emptied() {
    let python = Interpreter::builder().memory_limit(LIMIT).build().unwrap();
    for item in ["bytes(1000)", "[]"] {
        let hog = format!("kept = None\nwhile True: kept = kept, {item}");
        assert!(matches!(python.exec(&hog), Err(Error::Limit(Limit::Memory))));
        python.exec("del kept").unwrap();
        python.exec("bytes(8 << 20)").unwrap();
    }
}
