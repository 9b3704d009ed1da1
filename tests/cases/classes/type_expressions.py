import types
import typing
from typing import ParamSpec, TypeAliasType, TypeVar, TypeVarTuple, Union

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


T, P, Ts = TypeVar("T"), ParamSpec("P"), TypeVarTuple("Ts")
type Pair[K, *Vs] = tuple[K, *Vs]
class Box[V: int = bool, W: (str, bytes) = str]: pass
V, W = Box.__type_params__

show(
    "list[int]", "tuple[()]", "dict[str, list[T]][int]", "list[[int, T]][str]", "tuple[*Ts][int, str]", "[*tuple[int]]",
    "list[int][str]", "list[T][int, str]", "list[int]()", "list[int].append", "list[int].__bases__", "type[int]",
    "isinstance([], list[int])", "list[int] == types.GenericAlias(list, int)", "list[int].__reduce__()",
    "int | None", "int | int", "(int | str) == (str | int)", "hash(int | str) == hash(str | int)", "int | 1",
    "(list[T] | T)[int]", "Union[()]", "Union[int, 'x']", "isinstance(1, str | int)", "issubclass(bool, int | None)",
    "(int | str).__module__", "(int | str).__origin__",
    "T", "T.__module__", "T.__default__", "T.evaluate_default", "T | None", "TypeVar('X', int)",
    "TypeVar('X', covariant=True)", "TypeVar('X', covariant=True, contravariant=True)", "TypeVar('X', int, str, bound=int)",
    "TypeVar('X', int, str).evaluate_constraints(4)", "V", "V.__bound__", "V.__default__", "V.__module__",
    "W.__constraints__", "Box.__orig_bases__", "Box[int]", "P.args", "P.kwargs == P.kwargs", "P.args == P.kwargs", "P.__bound__", "[*Ts]",
    "Pair", "Pair.__value__", "Pair.__parameters__", "Pair[int]", "Pair.__module__", "Pair | None", "Pair.__name__ = ''",
    "TypeAliasType('X', int)[int]", "TypeAliasType('X', int, type_params=(1,))", "TypeAliasType('X', int, type_params=(V, T))",
    "type(typing.NoDefault)() is typing.NoDefault",
)
