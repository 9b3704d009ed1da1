//! The hints that follow an uncaught failure of the class mechanism.

mod support;

use support::{keelback, run};

/// The exception's line, and the hint's cause and remedy if there is one.
fn failure(program: &str) -> (String, Option<(String, String)>) {
    let outcome = run(keelback().args(["-c", program]));
    assert_eq!((outcome.status, outcome.output.as_str()), (Some(1), ""), "{outcome:?}");
    let (traceback, hint) = outcome.errors.split_once("Hint: ").unwrap_or((&outcome.errors, ""));
    let hint = hint.split_once('\n').map(|(cause, remedy)| (cause.into(), remedy.trim().into()));
    (traceback.lines().last().unwrap_or_default().into(), hint)
}

#[track_caller]
fn assert_hint(program: &str, exception: &str, in_cause: &[&str], in_remedy: &str) {
    let (line, hint) = failure(program);
    let (cause, remedy) = hint.unwrap_or_else(|| panic!("no hint after {line}"));
    assert!(line.starts_with(exception), "{line}");
    assert!(in_cause.iter().all(|part| cause.contains(part)), "{cause}");
    assert!(remedy.contains(in_remedy), "{remedy}");
}

#[test]
fn a_metaclass_conflict_names_both_metaclasses_and_their_bases() {
    let start = "class M(type): pass\nclass N(type): pass\nclass A(metaclass=M): pass\nclass B(metaclass=N): pass\n";
    let (exception, m) = ("TypeError: metaclass conflict", "`M` (the metaclass of the base `A`)");
    assert_hint(
        &format!("{start}class C(A, B): pass"),
        exception,
        &[m, "`N` (the metaclass of the base `B`)"],
        "Combined(M, N)",
    );
    assert_hint(
        &format!("{start}class C(A, metaclass=N): pass"),
        exception,
        &[m, "`N` (the one that was asked for)"],
        "Combined(N, M)",
    );
}

#[test]
fn an_impossible_order_names_the_demands_that_clash() {
    let exception = "TypeError: Cannot create a consistent method resolution order";
    let demands = ["`B` derives from `A`", "the list of bases has `A` before `B`"];
    assert_hint("class A: pass\nclass B(A): pass\nclass C(A, B): pass", exception, &demands, "List `B` before `A`");
    let crossed = "class X: pass\nclass Y: pass\nclass A(X, Y): pass\nclass B(Y, X): pass\ntype('C', (A, B), {})";
    assert_hint(crossed, exception, &["`A` has `X` before `Y`", "`B` has `Y` before `X`"], "`A` and `B`");
}

#[test]
fn a_layout_conflict_names_where_the_fields_come_from() {
    let exception = "TypeError: multiple bases have instance lay-out conflict";
    let slotted = "class P: __slots__ = 'x', 'y'\nclass Q(P): pass\nclass C(dict, Q): pass";
    assert_hint(
        slotted,
        exception,
        &["`dict` has built-in fields", "the slots of `P` for `x` and `y`"],
        "Give `P` an empty",
    );
    assert_hint("class C(list, dict): pass", exception, &["`list`", "`dict`"], "Derive from `list` alone");
}

#[test]
fn a_dropped_class_cell_names_the_metaclass() {
    let program = "class M(type):\n def __new__(m, name, bases, namespace): return type.__new__(m, name, bases, {})\n\
                   class N(M): pass\nclass C(metaclass=N):\n def f(self): return super()";
    assert_hint(program, "RuntimeError: __class__ not set", &["`C`", "the metaclass `M`"], "`__classcell__`");
}

#[test]
fn a_slot_that_is_also_a_class_variable_is_named() {
    assert_hint("class C:\n __slots__ = ['x']\n x = 0", "ValueError: 'x' in __slots__", &["`C` has `x`"], "`self.x`");
}

#[test]
fn refused_keywords_are_named_with_those_that_would_be_taken() {
    let refused = "TypeError: C.__init_subclass__() takes no keyword arguments";
    assert_hint("class C(metaclas=type): pass", refused, &["`metaclas`", "`object`"], "Define `__init_subclass__`");
    let passes_on = "class A:\n def __init_subclass__(cls, size=0, **rest): super().__init_subclass__(**rest)\n";
    let named = ["passes `colour`,", "that of `A` names `size`"];
    assert_hint(&format!("{passes_on}class C(A, size=1, colour=2): pass"), refused, &named, "a parameter `colour`");
    let strict = "class A:\n def __init_subclass__(cls, size=0): pass\nclass C(A, colour=2): pass";
    assert_hint(strict, "TypeError: A.__init_subclass__() got an unexpected", &named, "a parameter `colour`");
}

#[test]
fn a_class_variable_that_cannot_be_seen_is_explained() {
    let (exception, start) = ("NameError: name 'size' is not defined", "class C:\n size = 2\n ");
    for comprehension in ["[size for _ in 'a']", "list(size for _ in 'a')"] {
        assert_hint(
            &format!("{start}{comprehension}"),
            exception,
            &["class variable of `C`", "comprehension"],
            "`for`",
        );
    }
    assert_hint(&format!("{start}class D: n = size"), exception, &["nested class"], "outside the class");
    assert_hint(&format!("{start}def f(self): return size\nC().f()"), exception, &["class `C`", "method"], "`C.size`");
    assert_hint(&format!("{start}def f(): return size\nC.f()"), exception, &["class `C`", "method"], "`C.size`");
}

#[test]
fn other_failures_get_no_hint() {
    let handled = "try:\n class C(list, dict): pass\nexcept TypeError as error: message = str(error)[:-1]\nraise TypeError(message + 't')";
    let own_hook = "import sys\nsys.excepthook = lambda *a: print('mine', file=sys.stderr)\nclass C(list, dict): pass";
    let unrelated = "class C: size = 2\ndef f(c): return size\nf(C())";
    for program in [handled, own_hook, unrelated] {
        assert_eq!(failure(program).1, None, "{program}");
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let program = "type('C', (type('\\x1b[2J\\n', (list,), {}), dict), {})";
    assert_hint(program, "TypeError", &["`\\x1b[2J\\n` has the built-in fields of `list`"], "alone");
}
