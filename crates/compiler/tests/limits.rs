//! The options, and input that is too deep or too large for a snapshot.

use keelback_bytecode::{CodeData, CodeFlags, Constant, Opcode, decode};
use keelback_compiler::{Mode, Options, compile_source};
use keelback_syntax::ErrorKind;

fn compile(source: &str, options: Options) -> CodeData {
    compile_source(source, &options).unwrap().code
}

fn count(code: &CodeData, opcode: Opcode) -> usize {
    decode(&code.code).filter(|instruction| instruction.unwrap().opcode == opcode).count()
}

#[test]
fn optimising_drops_assertions_then_docstrings() {
    let kept = [0, 1, 2].map(|optimize| {
        let code = compile("'doc'\nassert x\n", Options { optimize, ..Options::default() });
        (count(&code, Opcode::RaiseVarargs), code.constants.contains(&"doc".into()))
    });
    assert_eq!(kept, [(1, true), (0, true), (0, false)]);
}

#[test]
fn only_single_mode_prints_values() {
    let prints = |mode: Mode| count(&compile("x\n", mode.into()), Opcode::CallIntrinsic1);
    assert_eq!([Mode::Exec, Mode::Eval, Mode::Single].map(prints), [0, 0, 1]);
}

#[test]
fn top_level_await_makes_a_coroutine() {
    assert!(compile_source("await x", &Options::default()).is_err());
    assert_eq!(compile("await x", Options { top_level_await: true, ..Options::default() }).flags, CodeFlags::COROUTINE);
}

#[test]
fn only_future_flags_are_inherited() {
    let code = compile(
        "x: int",
        Options { futures: CodeFlags::FUTURE_ANNOTATIONS | CodeFlags::VARARGS, ..Options::default() },
    );
    assert_eq!(code.flags, CodeFlags::FUTURE_ANNOTATIONS);
    assert!(code.constants.contains(&"int".into()));
}

#[test]
fn an_error_keeps_the_warnings_before_it() {
    let error = compile_source("x is 1\nreturn\n", &Options::default()).unwrap_err();
    assert_eq!((error.message.as_str(), error.warnings.len()), ("'return' outside function", 1));
}

#[test]
fn long_jumps_land_on_instructions() {
    let code = compile(&format!("while a:\n{}", " if b: c()\n".repeat(6000)), Options::default());
    let instructions: Vec<_> = decode(&code.code).map(Result::unwrap).collect();
    assert!(instructions.iter().any(|jump| jump.opcode.has_jump() && jump.offset - jump.start == 2));
    for target in instructions.iter().filter_map(|jump| jump.jump_target()) {
        assert!(instructions.binary_search_by_key(&target, |instruction| instruction.start).is_ok());
    }
}

#[test]
fn long_displays_keep_the_stack_small() {
    for (open, item, close) in [("[", "a,", "]"), ("{", "a: b,", "}"), ("f(", "a,", ")"), ("f'", "{a}", "'")] {
        assert!(compile(&[open, &item.repeat(1000), close].concat(), Mode::Eval.into()).stack_size < 40);
    }
    let code = compile(&"1,".repeat(1000), Mode::Eval.into());
    assert!(code.constants.contains(&Constant::Tuple(vec![1.into(); 1000])));
}

#[test]
fn folding_does_not_make_huge_constants() {
    let code = compile(&["'a' * 4096"; 100].join(" + "), Mode::Eval.into());
    assert!(code.constants.iter().all(|constant| !matches!(constant, Constant::Str(text) if text.len() > 1 << 16)));
}

#[test]
fn locals_past_the_first_64_are_checked_too() {
    let stores: String = (0..70).map(|index| format!(" v{index} = 0\n")).collect();
    let module = compile(&format!("def f(c):\n{stores} if c: del v69\n return v0, v69\n"), Options::default());
    let Constant::Code(function) = &module.constants[0] else { panic!("the function is the first constant") };
    assert_eq!(count(function, Opcode::LoadFastCheck), 1);
}

#[test]
fn blocks_nest_only_so_deeply() {
    let with = |count| compile_source(&format!("with {}: pass", vec!["a"; count].join(", ")), &Options::default());
    assert!(with(21).is_ok());
    assert_eq!(with(22).unwrap_err().message, "too many statically nested blocks");
}

/// Whichever stage runs out of stack first must say so.
#[test]
fn deep_input_is_an_error_at_any_depth() {
    let shapes = [
        ("a", "+a", ""),
        ("a", ".b()", ""),
        ("", "lambda:", "a"),
        ("", "a if b else ", "c"),
        ("if ", "not ", "a: pass"),
        ("if a: pass\n", "elif a: pass\n", ""),
        ("[a ", "for a in b ", "]"),
    ];
    let compile_all = move || {
        for (start, step, end) in shapes {
            let depths = (3..17).map(|exponent| 1 << exponent);
            let sources = depths.map(|depth| [start, &step.repeat(depth), end].concat());
            let error = sources.filter_map(|source| compile_source(&source, &Options::default()).err()).next().unwrap();
            assert!(matches!(error.kind, ErrorKind::Recursion | ErrorKind::Memory), "{step}: {error}");
        }
    };
    std::thread::Builder::new().stack_size(512 * 1024).spawn(compile_all).unwrap().join().unwrap();
}
