def show(*sources):
    for source in sources:
        try:
            try:
                code = compile(source, "<case>", "eval")
            except SyntaxError:
                code = compile(source, "<case>", "exec")
            print(source, "->", repr(eval(code, globals())))
        except Exception as error:
            print(source, "->", f"{type(error).__name__}: {error}", *getattr(error, "__notes__", ()))


class A: pass
class B(A): pass
class S: __slots__ = ("a", "__p")
class S2: __slots__ = ("a", "_S__p")
class S3: __slots__ = ("b",)
class M1(type): pass
class M2(type): pass
class Bad:
    def __set_name__(self, owner, name): 1 / 0
def meta(order):
    return type("Meta", (type,), {"mro": order})

show(
    "type()", "type(1, 2)", "type(1, x=1)", "type(1, (), {})", "type('X', [], {})", "type('X', (), None)",
    "M1(1)", "type('X', (1,), {})", "type('X', (list[int],), {})", "type('a\\0', (), {})",
    "type('X', (), {'__qualname__': 1})", "type('X', (), {'__classcell__': 1})", "type('X', (bool,), {})",
    "type('X', (int, str), {})", "type('X', (S, S3), {})", "type('X', (A, A), {})", "type('X', (A, B), {})",
    "type('X', (M1('P', (), {}), M2('Q', (), {})), {})", "type('X', (), {}, k=1)", "type('X', (), {'b': Bad()})",
    "type('X', (), {'__slots__': [1]})", "type('X', (), {'__slots__': ['a b']})",
    "type('X', (), {'__slots__': ['a'], 'a': 1})", "type('X', (A,), {'__slots__': ['__dict__']})",
    "type('X', (A,), {'__slots__': ['__weakref__']})", "type('X', (int,), {'__slots__': ['a']})",
    "list(vars(S))", "list(vars(type('X', (), {'__eq__': None})))", "list(vars(type('X', (int,), {})))",
    "list(vars(type('X', (S, A), {'__slots__': ()})))", "list(vars(M1))", "type('X', (A, dict), {}).__base__",
    "meta(lambda c: [])('X', (), {})", "meta(lambda c: [1])('X', (), {})", "meta(lambda c: [c, int])('X', (), {})",
    "meta(lambda c: [c, A, object])('X', (), {}).__mro__",
    "__build_class__()", "__build_class__(1, 'X')", "__build_class__(lambda: 0, 1)",
    "A(1)", "object(1)", "A().__init__(1)", "object.__new__(int)", "object.__init_subclass__(1)", "format(A(), 'x')",
    "A.__name__ = 1", "del A.__name__", "del A.__doc__", "del A.missing", "int.x = 1", "del int.real", "A.__dict__ = {}",
    "A.__mro__ = ()", "A.__base__ = int", "A.__dict__['x'] = 1", "A.__abstractmethods__", "int.__annotations__",
    "A.__bases__ = [B]", "A.__bases__ = ()", "A.__bases__ = (1,)", "A.__bases__ = (B,)", "A.__bases__ = (S,)",
    "B.__bases__ = (S,)", "del A.__bases__",
    "A().__class__ = 1", "del A().__class__", "A().__class__ = S", "A().__class__ = int", "S().__class__ = S2",
    "S().__class__ = S3", "object.__setattr__(A, 'x', 1)", "S().a", "del S().a", "S().z = 1", "S.a.__get__(1)",
)
