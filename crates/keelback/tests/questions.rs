//! `keelback.explain`: questions about live objects.

mod support;

use support::{keelback, run};

/// Checks that the program prints each of `parts`, in this order, and nothing from a hook.
#[track_caller]
fn assert_tells(program: &str, parts: &[&str]) {
    let start = "from keelback import explain\ndef hook(*arguments): print('a hook ran')\n";
    let outcome = run(keelback().args(["-c", &format!("{start}{program}")]));
    assert_eq!((outcome.status, outcome.errors.as_str()), (Some(0), ""));
    assert!(!outcome.output.contains("a hook ran"), "{}", outcome.output);
    parts.iter().fold(outcome.output.as_str(), |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} where expected in:\n{}", outcome.output)).1
    });
}

#[test]
fn lookup_shows_the_search_and_the_binding() {
    let classes = "class A:\n def f(self): pass\n __repr__ = hook\nclass B(A): pass\nb = B()\n";
    let search =
        ["B.__dict__: not there", "A.__dict__: <function A.f>", "its own attributes: not there", "That of A wins"];
    let binding = ["__func__: <function A.f>", "__self__: <B object>"];
    assert_tells(&format!("{classes}explain.lookup(b, 'f')"), &[&search[..], &binding].concat());
    assert_tells(
        &format!("{classes}b.f = 1\nexplain.lookup(b, 'f')"),
        &["attributes: 1", "own wins: that of A is no data descriptor"],
    );
    assert_tells(
        &format!("{classes}explain.lookup(B, 'f')"),
        &["type.__dict__: not there", "the class itself", "gives <function A.f>"],
    );
}

#[test]
fn lookup_names_hooks_without_running_them() {
    let class = "class A:\n p = property(hook)\n __getattr__ = hook\na = A()\na.__dict__['p'] = 1\n";
    assert_tells(&format!("{class}explain.lookup(a, 'p')"), &["data descriptor", "calls <function hook>", "not run"]);
    assert_tells(&format!("{class}explain.lookup(a, 'q')"), &["A.__getattr__ is called", "not run"]);
    assert_tells(
        "class A: __getattribute__ = hook\nexplain.lookup(A(), 'q')",
        &["A.__getattribute__ decides", "AttributeError"],
    );
}

#[test]
fn layout_gives_each_slot_its_origin() {
    let program = "class M(type): __getattribute__ = hook\nclass A: __add__ = hook\n\
                   class B(A, metaclass=M):\n __slots__ = 'x'\n __call__ = hook\nexplain.layout(B)";
    let slots = ["Slots from B", "tp_call", "Slots from A", "nb_add", "Slots from object", "tp_new"];
    assert_tells(program, &[&["metaclass   M", "B, A, object", "heap type", "16 bytes", "'x'"][..], &slots].concat());
    let built_in =
        ["<class tuple>", "immutable", "per item    8", "<class type>", "tp_call", "<class object>", "nothing"];
    assert_tells("for each in tuple, type, object: explain.layout(each)", &built_in);
}

#[test]
fn alive_finds_the_shortest_chain() {
    let program = "import gc, weakref\nclass Node: __repr__ = __eq__ = hook\nclass Registry: items = {'k': [0, Node()]}\n\
                   link = weakref.ref(Registry.items['k'][1])\nfar = Node()\nfar.next = [[[[link()]]]]\ngc.collect()\n\
                   explain.alive(link())\ndel Registry.items, far\nprint('freed:', link() is None)";
    let shortest = ["sys.modules['__main__']", ".Registry is", ".items is", "['k'] is", "[1] is <Node object>"];
    let parts =
        [&["count of 3", "generation 2"][..], &shortest, &["also kept by", ".far is", ".next is", "freed: True"]];
    assert_tells(program, &parts.concat());
    assert_tells(
        "def f(local): explain.alive(local[0])\nf([[]])",
        &["the variable local of the running f", "[0] is []"],
    );
    assert_tells("explain.alive([])\nexplain.alive(1)", &["generation 0", "No variable or module", "no count"]);
}

#[test]
fn the_manual_shows_what_is_really_printed() {
    let manual = include_str!("../../../docs/questions.md");
    let block = |language: &str| manual.split("```").find_map(|block| block.strip_prefix(language)).unwrap();
    assert_eq!(run(keelback().args(["-c", block("python\n")])).output, block("text\n"));
}
