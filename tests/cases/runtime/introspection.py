import sys
import types


def attempt(work):
    try:
        print(repr(work()))
    except Exception as error:
        print(type(error).__name__, error)


def make(free):
    def add(a: int, /, b=2, *, c=3) -> int:
        "Adds."
        return a + b + c + free

    return add


add = make(10)
code = add.__code__
print(add.__qualname__, add.__doc__, add.__defaults__, add.__kwdefaults__, add.__annotations__)
print(code.co_varnames, code.co_freevars, make.__code__.co_cellvars, list(code.co_lines()), next(code.co_positions()))
print(code.replace() == code, hash(code.replace()) == hash(code), code.replace(co_name="other") == code)
print(compile("1", "", "eval") == compile("1", "x", "eval"), code.replace(co_consts=(0.0,)) == code.replace(co_consts=(-0.0,)))
print(types.FunctionType(code, {}, "copy", (20,), (types.CellType(100),), {"c": 0})(1))
attempt(lambda: types.FunctionType(code, {}))
attempt(lambda: setattr(add, "__code__", make.__code__))
attempt(lambda: code.replace(co_nlocals=9))
attempt(lambda: types.CellType().cell_contents)


def writes_through():
    x = 1
    proxy = sys._getframe().f_locals
    proxy["x"], proxy["extra"] = 2, 3
    locals()["x"] = 4
    attempt(lambda: proxy.pop("x"))
    return x, sorted(locals()), proxy.pop("extra")


print(writes_through())
print(types.SimpleNamespace({"a": 1}, b=2), types.SimpleNamespace(a=1) == types.SimpleNamespace(a=1))
template = t"a{1 + 1!r:>3}b" + t"c"
print(template, template.values, list(template))


class Point:
    __match_args__ = ("x", "y")
    x, y = 1, 2


for subject in [Point(), {"k": 1, "other": 2}, 5]:
    match subject:
        case Point(x, y=y):
            print("point", x, y)
        case {"k": value, **rest}:
            print("mapping", value, rest)
        case int(number):
            print("int", number)
