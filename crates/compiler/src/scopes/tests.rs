use keelback_syntax::{ParseOptions, parse};

use super::*;

fn table(source: &str) -> Result<SymbolTable, SyntaxError> {
    analyse(&parse(source, &ParseOptions::default(), &mut Vec::new())?, Settings::default())
}

fn scope<'a>(table: &'a SymbolTable, name: &str) -> &'a Scope {
    table.scopes.iter().rfind(|scope| &*scope.name == name).unwrap()
}

#[test]
fn a_variable_passes_through_a_class_to_its_methods() {
    let table = table("def f(x):\n class C:\n  x = 1\n  def m(self): return x, y").unwrap();
    assert_eq!(scope(&table, "f").resolution("x"), Some(Resolution::Cell));
    assert!(scope(&table, "C").symbol("x").flags.contains(Flags::LOCAL | Flags::FREE_CLASS));
    assert_eq!(scope(&table, "m").resolution("x"), Some(Resolution::Free));
    assert_eq!(scope(&table, "m").resolution("y"), Some(Resolution::GlobalImplicit));
}

#[test]
fn a_class_provides_its_cells_only_when_they_are_used() {
    let table = table("class A:\n def m(self): super()\nclass B:\n x: int").unwrap();
    let cells = |name| (scope(&table, name).needs_class_closure, scope(&table, name).needs_classdict);
    assert_eq!((cells("A").0, cells("B")), (true, (false, true)));
}

#[test]
fn an_inlined_comprehension_makes_no_cell() {
    let table = table("def f(a, b): [a for _ in b], (b for _ in a)").unwrap();
    assert_eq!(scope(&table, "f").resolution("a"), Some(Resolution::Local));
    assert_eq!(scope(&table, "f").resolution("b"), Some(Resolution::Cell));
    assert!(scope(&table, "listcomp").inlined);
}

#[test]
fn private_names_are_mangled_but_not_the_bases_of_a_generic() {
    let table = table("class _C[__T](__Base): __x = __y__ = 1").unwrap();
    let names: Vec<&str> = table.scopes.iter().flat_map(|scope| scope.symbols.keys()).map(|name| &**name).collect();
    assert!(["_C__T", "__Base", "_C__x", "__y__"].iter().all(|name| names.contains(name)), "{names:?}");
}

#[test]
fn misuse_of_names_is_refused() {
    for (source, message) in [
        ("def f(a, a): pass", "duplicate argument 'a' in function definition"),
        ("def f():\n nonlocal a", "no binding for nonlocal 'a' found"),
        ("def f():\n a = 1\n global a", "name 'a' is assigned to before global declaration"),
        ("[i := 1 for i in a]", "assignment expression cannot rebind comprehension iteration variable 'i'"),
        ("def f(): await a", "'await' outside async function"),
        ("type A = (yield)", "yield expression cannot be used within a type alias"),
        ("f(__debug__=1)", "cannot assign to __debug__"),
        ("a\nfrom __future__ import annotations", "from __future__ imports must occur at the beginning of the file"),
    ] {
        assert_eq!(table(source).unwrap_err().message, message);
    }
}
