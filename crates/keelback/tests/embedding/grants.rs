//! What is out of reach until it is granted. Attempts aim only at this test's own folder and process.

use keelback::{Grant, Interpreter};

use crate::{failure, python};

const FOLDER: &str = env!("CARGO_TARGET_TMPDIR");

/// Each works once granted.
const ATTEMPTS: [(Grant, &str, &str); 11] = [
    (Grant::Files, "access to files", "open(folder + '/granted', 'w').close()"),
    (Grant::Files, "access to files", "import io; io.FileIO(folder + '/granted', 'w').close()"),
    (Grant::Files, "access to files", "import io\nclass F(io.FileIO): pass\nF(folder + '/granted', 'w').close()"),
    (Grant::Files, "access to files", "import pathlib; list(pathlib.Path(folder).iterdir())"),
    (Grant::Files, "access to files", "import sys, os; del sys.modules['posix']; import posix; posix.stat(folder)"),
    (Grant::Environment, "access to the environment", "import os; os.uname()"),
    (Grant::Network, "access to the network", "import socket; socket.socket().close()"),
    (Grant::Network, "access to the network", "import asyncio; asyncio.run(asyncio.sleep(0))"),
    (Grant::Processes, "access to processes", "import os; os.kill(os.getpid(), 0)"),
    (Grant::Signals, "access to signals", "import signal; signal.sigpending()"),
    (Grant::Threads, "threads", "import threading; t = threading.Thread(); t.start(); t.join()"),
];

#[test]
fn each_grant_opens_its_own_door() {
    for (grant, words, source) in ATTEMPTS {
        let quiet = || Interpreter::builder().stderr(std::io::sink());
        let [closed, open] = [quiet(), quiet().grant(grant)].map(|builder| builder.build().unwrap());
        [&closed, &open].into_iter().for_each(|python| python.set("folder", FOLDER).unwrap());
        assert_eq!(failure(&closed, source), format!("PermissionError: [Errno 1] the host has not granted {words}"));
        open.exec(source).expect(source);
    }
}

#[test]
fn the_environment_and_other_modules_are_absent() {
    let python = python();
    assert_eq!(python.eval::<usize>("len(__import__('os').environ)").unwrap(), 0);
    for module in ["ctypes", "sqlite3", "ssl", "mmap", "pwd", "resource", "faulthandler", "fcntl"] {
        assert!(python.import(module).unwrap_err().is("ModuleNotFoundError"), "{module}");
    }
    let granted = Interpreter::builder().grant(Grant::Environment).build().unwrap();
    assert_eq!(granted.eval::<usize>("len(__import__('os').environ)").unwrap(), std::env::vars_os().count());
}

#[test]
fn every_native_module_has_been_sorted() {
    let grants =
        [Grant::Files, Grant::Environment, Grant::Network, Grant::Processes, Grant::Signals, Grant::ForeignCode];
    let python = grants.into_iter().fold(Interpreter::builder(), keelback::Builder::grant).build().unwrap();
    let source =
        "import sys, _imp\nunsorted = [name for name in sys.builtin_module_names if not _imp.is_builtin(name)]";
    python.exec(source).unwrap();
    assert_eq!(python.eval::<Vec<String>>("unsorted").unwrap(), [""; 0]);
}

#[test]
fn a_traceback_does_not_read_the_file_that_it_names() {
    let path = format!("{FOLDER}/private.txt");
    std::fs::write(&path, "a secret\n").unwrap();
    let python = python();
    python.set("path", path).unwrap();
    for source in ["1 / 0", "def ("] {
        let attempt = format!("exec(compile('{source}', path, 'exec'))");
        assert!(!format!("{:?}", python.exec(&attempt).unwrap_err()).contains("secret"));
        python
            .exec(&format!("import traceback\ntry: {attempt}\nexcept Exception: text = traceback.format_exc()"))
            .unwrap();
        assert!(!python.eval::<String>("text").unwrap().contains("secret"));
    }
}

#[test]
fn the_pure_library_needs_no_grant() {
    let source = "
import argparse, base64, collections, csv, dataclasses, datetime, decimal, enum, fractions, hashlib, inspect, json, logging
import pathlib, pickle, pprint, random, re, statistics, string, textwrap, typing, unittest.mock, urllib.parse, uuid
@dataclasses.dataclass
class Point:
    x: decimal.Decimal
assert json.dumps(dataclasses.asdict(Point(decimal.Decimal(1) / 8)), default=str) == '{\"x\": \"0.125\"}'
assert datetime.datetime.strptime('2 Feb 2020', '%d %b %Y').isoformat() == '2020-02-02T00:00:00'
assert re.sub('a+', 'b', 'caat') == 'cbt' and 'é'.encode('cp1252') == b'\\xe9' and uuid.uuid4().version == 4
assert inspect.getsource(textwrap.dedent).startswith('def dedent') and datetime.datetime.now().year > 2000
";
    python().exec(source).unwrap();
}
