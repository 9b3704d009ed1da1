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


class A:
    def f(self): "doc of f"
    @classmethod
    def c(cls): return cls
    @staticmethod
    def s(): return 1
    @property
    def p(self): "doc of p"
    q = property()
    def __repr__(self): return "an A"
class B(A):
    def forgetful(self):
        del self
        super()
class P(property): "a subclass"
def outside(x): super()
a, b = A(), B()

show(
    "a.f", "a.f == a.f", "a.f == A().f", "a.f.__doc__", "a.f.__name__", "a.f.x", "a.f.x = 1", "a.f.__self__ = 1",
    "type(a.f)(1, a)", "type(a.f)(len, None)", "a.f.__get__(b)", "b.c()", "vars(A)['c'].__get__(b)()", "vars(A)['s']()",
    "vars(vars(A)['c'])", "classmethod()", "staticmethod(len)", "classmethod(len, x=1)",
    "A.p.__doc__", "A.p.__name__", "a.q", "a.p = 1", "del a.p", "property().__get__(a)", "property().__name__",
    "P(A.f).__doc__", "P().__doc__", "A.p.getter(A.f).__doc__", "A.p.fget = 1", "A.p.__set_name__(1)",
    "super(B, b)", "super(B)", "super(B, B).f is A.f", "super(B).__get__(b).f", "super(B, a)", "super(B, A)",
    "super(1)", "super(B, b, b)", "super(x=1)", "super()", "outside(1)", "b.forgetful()", "super(B, b).missing",
    "len", "len.__self__.__name__", "[].append.__qualname__", "[].append == [].append", "str.maketrans.__self__",
    "list.append", "list.append()", "list.append(1, 2)", "list.append.__get__(1)", "list.append.__reduce__()",
    "vars(dict)['fromkeys'](int)", "vars(dict)['fromkeys'](1)", "vars(dict)['fromkeys']()",
    "int.__add__", "int.__add__()", "int.__add__('', 1)", "int.__add__(1)", "(1).__add__(x=1)", "(1).__radd__.__doc__",
    "int.__pow__.__text_signature__", "(1).__add__.__qualname__", "vars(type)['__name__']", "vars(A)['__weakref__']",
    "a.__weakref__", "a.__weakref__ = 1", "vars(A)['__dict__'].__qualname__",
)
