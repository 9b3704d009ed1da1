//! The command: its options, exit statuses, caches and answers to bad input.

mod support;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use support::{Outcome, keelback, run};

/// A fresh folder that holds `files`.
fn folder(name: &str, files: &[(&str, &[u8])]) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let _ = fs::remove_dir_all(&folder);
    for (name, contents) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }
    folder
}

fn with(arguments: &[&str]) -> Command {
    let mut command = keelback();
    command.args(arguments);
    command
}

fn code(program: &str) -> Outcome {
    run(&mut with(&["-c", program]))
}

fn script(name: &str, source: &[u8]) -> Outcome {
    run(with(&["main.py"]).current_dir(folder(name, &[("main.py", source)])))
}

#[track_caller]
fn assert_prints(outcome: Outcome, expected: &str) {
    assert_eq!((outcome.status, outcome.output.as_str(), outcome.errors.as_str()), (Some(0), expected, ""));
}

#[track_caller]
fn assert_fails(outcome: Outcome, status: i32, ending: &str) {
    assert!(outcome.status == Some(status) && outcome.errors.ends_with(ending), "{outcome:#?}");
}

#[test]
fn version_and_help() {
    assert!(run(&mut with(&["-V"])).output.starts_with("Python 3.14."));
    assert!(run(&mut with(&["--help"])).output.starts_with("usage: keelback"));
    assert_fails(run(&mut with(&["-z"])), 2, "for more information.\n");
    assert_fails(run(&mut with(&["-c"])), 2, "for more information.\n");
    assert_prints(
        code("import platform, sys; print(sys.implementation.name, platform.python_implementation())"),
        "keelback Keelback\n",
    );
}

#[test]
fn arguments_after_the_program_are_its_own() {
    let show = b"import sys; print(__name__, [a.rpartition('/')[2] for a in sys.argv])";
    let here = folder("arguments", &[("show.py", show), ("app/__main__.py", show)]);
    let run_here = |arguments: &[&str]| run(with(arguments).current_dir(&here));
    assert_prints(run_here(&["show.py", "-V", "--"]), "__main__ ['show.py', '-V', '--']\n");
    assert_prints(run_here(&["-Bm", "show", "-c"]), "__main__ ['show.py', '-c']\n");
    assert_prints(run_here(&["-c", str::from_utf8(show).unwrap(), "-i"]), "__main__ ['-c', '-i']\n");
    assert_prints(run_here(&["app", "x"]), "__main__ ['app', 'x']\n");
    assert_prints(run(with(&["-", "x"]).stdin(fs::File::open(here.join("show.py")).unwrap())), "__main__ ['-', 'x']\n");
}

#[test]
fn flags_reach_the_program() {
    assert_prints(run(&mut with(&["-O", "-c", "assert False; print(__debug__)"])), "False\n");
    assert_prints(
        run(&mut with(&["-X", "a=b", "-Xc", "-c", "import sys; print(sys._xoptions)"])),
        "{'a': 'b', 'c': True}\n",
    );
    assert_fails(run(&mut with(&["-W", "error", "-c", "import warnings; warnings.warn('x')"])), 1, "UserWarning: x\n");
    assert_fails(run(&mut with(&["-S", "-c", "exit"])), 1, "NameError: name 'exit' is not defined\n");
    assert_prints(code("  if True:\n    print('dedented')"), "dedented\n");
}

#[test]
fn the_search_path_obeys_isolation() {
    let here = folder("path", &[("near.py", b"print('near')"), ("far/far.py", b"print('far')")]);
    let run_here = |arguments: &[&str]| run(with(arguments).current_dir(&here).env("PYTHONPATH", "far"));
    assert_prints(run_here(&["-c", "import near, far"]), "near\nfar\n");
    assert_fails(run_here(&["-P", "-c", "import far, near"]), 1, "No module named 'near'\n");
    assert_prints(run_here(&["-E", "-c", "import far; print(far.__file__)"]), "None\n");
    assert_fails(run_here(&["-I", "-c", "import far"]), 1, "No module named 'far'\n");
}

#[test]
fn site_runs_when_it_has_work_and_is_harmless_later() {
    let here = folder("site", &[("sitecustomize.py", b"print('customised')")]);
    assert_prints(run(with(&["-c", "pass"]).env("PYTHONPATH", here)), "customised\n");
    assert_prints(code("import site, sys; print(repr(sys.path[0]), site.ENABLE_USER_SITE)"), "'' False\n");
}

#[test]
fn a_hash_seed_gives_cpythons_hashes() {
    let hash = |seed| run(with(&["-c", "print(hash('abc'))"]).env("PYTHONHASHSEED", seed));
    assert_prints(hash("0"), "-4594863902769663758\n");
    assert_prints(hash("42"), "3869580338025362921\n");
    assert_ne!(hash("random").output, hash("random").output);
    assert_fails(hash("-1"), 1, "[0; 4294967295]\n");
}

#[test]
fn exit_statuses() {
    assert_fails(code("exit(3)"), 3, "");
    assert_fails(code("import sys; sys.exit('gave up')"), 1, "gave up\n");
    assert_prints(code("raise SystemExit"), "");
    assert_eq!(code("raise KeyboardInterrupt").status, None);
    assert_fails(code("import os; print('lost'); os.close(1)"), 120, "Bad file descriptor\n");
}

#[test]
fn shutdown_keeps_cpythons_order() {
    let program = "import atexit, threading, time
class Last:
    def __del__(self): print('finaliser')
kept = Last()
atexit.register(print, 'atexit')
threading.Thread(target=lambda: (time.sleep(0.05), print('thread'))).start()";
    assert_prints(code(program), "thread\natexit\nfinaliser\n");
}

#[test]
fn a_file_left_open_is_flushed_at_exit() {
    assert_prints(script("open", b"file = open('out', 'w'); file.write('kept')"), "");
    assert_eq!(fs::read_to_string(Path::new(env!("CARGO_TARGET_TMPDIR")).join("open/out")).unwrap(), "kept");
}

#[test]
fn a_damaged_cache_is_replaced() {
    let here = folder("cache", &[("cached.py", b"print('ran')")]);
    let import = |flag| assert_prints(run(with(&[flag, "-c", "import cached"]).current_dir(&here)), "ran\n");
    let cache = here.join("__pycache__/cached.keelback-314.pyc");
    import("-B");
    assert!(!cache.exists());
    import("-s");
    let whole = fs::read(&cache).unwrap();
    for damaged in [&whole[..whole.len() - 30], &whole[..7], b"from some other build"] {
        fs::write(&cache, damaged).unwrap();
        import("-s");
        assert_eq!(fs::read(&cache).unwrap(), whole);
    }
}

#[test]
fn a_traceback_shows_lines_and_carets() {
    let expected = "Traceback (most recent call last):
  File \"<string>\", line 2, in <module>
    f(0)
    ~^^^
  File \"<string>\", line 1, in f
    def f(x): return 1 / x
                     ~~^~~
ZeroDivisionError: division by zero
";
    assert_eq!(code("def f(x): return 1 / x\nf(0)").errors, expected);
}

#[test]
fn a_traceback_needs_no_library() {
    let outcome = script("plain", b"import sys\nsys.modules['traceback'] = None\nraise ValueError('plain')\n");
    assert_fails(outcome, 1, "line 3, in <module>\n    raise ValueError('plain')\nValueError: plain\n");
}

#[test]
fn a_syntax_error_has_a_caret() {
    let ending = "main.py\", line 2\n    if x\n        ^\nSyntaxError: expected ':'\n";
    assert_fails(script("syntax", b"x = 1\nif x\n    pass\n"), 1, ending);
}

#[test]
fn a_missing_program_is_named() {
    assert_fails(run(&mut with(&["absent.py"])), 2, "absent.py': [Errno 2] No such file or directory\n");
    assert_fails(run(&mut with(&["-m", "absent"])), 1, "No module named absent\n");
}

#[test]
fn endless_recursion_raises() {
    assert_fails(code("def f(): f()\nf()"), 1, "RecursionError: maximum recursion depth exceeded\n");
    let native = "import sys
sys.setrecursionlimit(10**8)
class A:
    def __repr__(self): return repr([self])
try: repr(A())
except RecursionError: print('caught')";
    assert_prints(code(native), "caught\n");
}

#[test]
fn an_impossible_allocation_raises() {
    for program in ["[0] * 10**12", "[0] * 2**58", "'a' * 2**60", "bytes(2**60)"] {
        assert_fails(code(program), 1, "MemoryError\n");
    }
}

#[test]
fn files_work_as_people_save_them() {
    assert_prints(script("bom", "\u{feff}print('é')\r\nprint('''a\r\nb''')\r\n".as_bytes()), "é\na\nb\n");
    assert_prints(script("latin", b"# coding: latin-1\nprint('\xe9')"), "é\n");
    assert_prints(script("windows", b"# -*- coding: cp1252 -*-\r\nprint('\x80')\r\n"), "€\n");
    assert_fails(script("undeclared", b"print('\xe9')"), 1, "pep-0263/ for details\n");
}

#[test]
fn the_example_runs() {
    let outcome = run(keelback().arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/classes.py")));
    assert!(outcome.status == Some(0) && outcome.output.contains("Square -> Rectangle -> Rhombus"), "{outcome:#?}");
}

#[test]
fn a_piped_prompt_keeps_output_apart() {
    let input = folder("prompt", &[("input", b"if True:\n    1 + 1\n\n1 / 0\n_ * 3\n")]).join("input");
    let outcome = run(with(&["-i", "-q"]).stdin(fs::File::open(input).unwrap()));
    assert_eq!(outcome.output, "2\n6\n");
    assert!(
        outcome.errors.starts_with(">>> ... ... >>> Traceback") && outcome.errors.contains("~~^~~"),
        "{outcome:#?}"
    );
}

#[test]
fn the_embedded_library_is_read_only() {
    assert_prints(
        code("import os\ntry: open(os.__file__, 'w')\nexcept OSError as e: print(e.strerror)"),
        "Read-only file system\n",
    );
}
