//! Conversions, calls, errors, modules and streams.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keelback::{Capture, Error, FromPython, Interpreter, IntoPython, Object, Serde, keyword};
use serde::{Deserialize, Serialize};

use crate::{failure, python};

fn round_trip<T: IntoPython + FromPython + Clone + PartialEq + std::fmt::Debug>(value: T, repr: &str) {
    let python = python();
    let object = python.object(value.clone()).unwrap();
    assert_eq!(object.repr().unwrap(), repr);
    assert_eq!(object.extract::<T>().unwrap(), value);
}

#[test]
fn standard_types_convert_both_ways() {
    round_trip((true, -1i8, u64::MAX, 0.5f32, 'é', None::<u8>), "(True, -1, 18446744073709551615, 0.5, 'é', None)");
    round_trip(i128::MIN, "-170141183460469231731687303715884105728");
    round_trip(vec![0u8, 255], r"b'\x00\xff'");
    round_trip([vec![1u16], vec![]], "[[1], []]");
    round_trip(BTreeMap::from([("a".to_owned(), BTreeSet::from([1]))]), "{'a': {1}}");
    round_trip(HashMap::from([((1, 2), std::path::PathBuf::from("/a"))]), "{(1, 2): '/a'}");
}

#[test]
fn a_value_that_does_not_fit_is_an_exception() {
    let python = python();
    assert_eq!(python.eval::<u8>("256").unwrap_err().to_string(), "OverflowError: int does not fit in u8");
    assert_eq!(python.eval::<bool>("1").unwrap_err().to_string(), "TypeError: expected bool, not int");
    assert!(python.eval::<i64>("1.5").unwrap_err().is("TypeError"));
    assert!(python.eval::<Vec<char>>("'ab'").unwrap_err().is("TypeError"));
    assert!(python.eval::<(i64, i64)>("1, 2, 3").unwrap_err().is("ValueError"));
    assert!(python.eval::<String>(r"'\ud800'").unwrap_err().is("UnicodeEncodeError"));
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
enum Shape {
    Point,
    Circle(f64),
    Line(i32, i32),
    Group { name: Option<String>, parts: Vec<Shape> },
}

#[test]
fn serde_types_convert_both_ways() {
    let group = Shape::Group { name: None, parts: vec![Shape::Point, Shape::Circle(1.0), Shape::Line(1, 2)] };
    round_trip(Serde(group), "{'Group': {'name': None, 'parts': ['Point', {'Circle': 1.0}, {'Line': (1, 2)}]}}");

    #[derive(Deserialize, PartialEq, Debug)]
    struct Size {
        width: u32,
    }
    let python = python();
    python.exec("class Box: width = 3\nendless = []\nendless.append(endless)").unwrap();
    assert_eq!(python.eval::<Serde<Size>>("Box()").unwrap().0, Size { width: 3 });
    assert_eq!(python.eval::<Serde<Size>>("{}").unwrap_err().to_string(), "ValueError: missing field `width`");
    assert!(python.eval::<Serde<serde_json::Value>>("endless").unwrap_err().is("RecursionError"));
}

#[test]
fn arguments_are_checked() {
    let python = python();
    let dict = python.eval::<Object>("dict").unwrap();
    assert!(dict.call::<()>((keyword("a", 1), keyword("a", 2))).unwrap_err().is("TypeError"));
    assert!(dict.call::<()>((keyword("a", 1), 2)).unwrap_err().is("TypeError"));
    python.set("f", python.function(|a: i64, b: Option<i64>| a + b.unwrap_or(1)).unwrap()).unwrap();
    assert_eq!(python.eval::<(i64, i64)>("f(1), f(1, 5)").unwrap(), (2, 6));
    assert_eq!(failure(&python, "f()"), "TypeError: host_function() takes 2 arguments (0 given)");
    assert_eq!(failure(&python, "f(a=1)"), "TypeError: host_function() takes no keyword arguments");
}

#[test]
fn an_exception_keeps_its_identity_through_the_host() {
    let python = python();
    python.set("relay", python.function(|callback: Object| callback.call::<()>(())).unwrap()).unwrap();
    python.set("missing", python.function(|| Err::<(), _>(std::io::Error::from_raw_os_error(2))).unwrap()).unwrap();
    python.exec("mine = KeyError(1)\ndef fail(): raise mine").unwrap();
    python.exec("try: relay(fail)\nexcept KeyError as caught: assert caught is mine").unwrap();
    assert_eq!(failure(&python, "missing()"), "FileNotFoundError: [Errno 2] No such file or directory");
    let syntax = python.exec("def (").unwrap_err();
    assert!(syntax.exception().unwrap().traceback().contains("line 1\nSyntaxError"), "{syntax:?}");
}

#[test]
fn a_panic_becomes_an_exception() {
    let python = python();
    python.set("boom", python.function(|n: i64| assert!(n == 0, "got {n}")).unwrap()).unwrap();
    assert_eq!(failure(&python, "sorted([0, 7], key=boom)"), "RuntimeError: the host panicked: got 7");
    assert_eq!(python.eval::<i64>("1 + 1").unwrap(), 2);
}

#[test]
fn supplied_modules_show_their_source_in_tracebacks() {
    let python = python();
    python.add_source("app.parts.gear", "def turn():\n    return 1 / 0\n").unwrap();
    python.exec("import traceback, app.parts.gear as gear\ntry: gear.turn()\nexcept Exception: text = traceback.format_exc()").unwrap();
    assert!(
        python
            .eval::<String>("text")
            .unwrap()
            .contains("\"<host>/app/parts/gear.py\", line 2, in turn\n    return 1 / 0")
    );
    assert!(matches!(python.import("app.other"), Err(error @ Error::Exception(_)) if error.is("ModuleNotFoundError")));
}

#[test]
fn a_file_runs_in_its_declared_encoding() {
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedded-latin-1.py");
    std::fs::write(&path, b"# coding: latin-1\r\nword = 'caf\xe9'\r\n").unwrap();
    let python = python();
    python.main().unwrap().exec_file(&path).unwrap();
    assert_eq!(python.eval::<String>("word").unwrap(), "café");
}

#[test]
fn streams_are_the_hosts() {
    let (output, errors) = (Capture::default(), Capture::default());
    let builder = Interpreter::builder().stdin("één\nb\nc".as_bytes()).stdout(output.clone()).stderr(errors.clone());
    let source = "import sys, logging\nprint(sys.stdin.read(2), *sys.stdin, sep='|')\nsys.stdout.buffer.write(b'raw')\n\
                  logging.warning('careful')";
    builder.build().unwrap().exec(source).unwrap();
    assert_eq!((output.take(), errors.take()), ("éé|n\n|b\n|c\nraw".into(), "WARNING:root:careful\n".into()));
}
