"""What each fuzz target does with an input. Run as a program, it writes the seeds into `corpus`.

A check swallows the errors that bad input may give, and asserts what must hold for good input.
An input with several parts has `SEPARATOR` between them.
"""

import _tokenize
import io
import json
import marshal
import pickle
import re
import struct
import sys
import types
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import _sre  # isort: skip

SEPARATOR = b"\xff\xfe"
warnings.simplefilter("ignore")


def parts(data: bytes, count: int) -> list[bytes]:
    return (data.split(SEPARATOR, count - 1) + [b""] * count)[:count]


def text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:
        return None


def check_tokenizer(data: bytes) -> None:
    for extra in False, True:
        attempt(list, _tokenize.TokenizerIter(io.StringIO(text(data)).readline, extra_tokens=extra))
    try:
        compile(data, "<input>", ("exec", "exec", "eval", "single")[len(data) % 4])
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        pass


class Anything:
    """An operand that lets most instructions succeed."""

    def __getattr__(self, name: str) -> "Anything":
        return self

    def same(self, *arguments: object, **keywords: object) -> "Anything":
        return self

    def items(self) -> Iterator[int]:
        yield from range(2)

    __call__ = __enter__ = __exit__ = __add__ = __getitem__ = __aiter__ = __aenter__ = __aexit__ = same
    __iter__ = __await__ = items


PROGRAMS = """
def arithmetic(a, b): c = b + 1.5; c *= -b; return c < 3 and not b or a + (b is None), b in (1, 2), ~b
def containers(a, b): x, *y = [b, *a], {b: 1, **{}}, {b, *a}; x[0] = y[:1]; del x[b:]; a.x = a.y; return x
def calls(a, b): return a(b, k=1), a.m(*a, **{"k": b}), len([b]), f"{a!r:>{b}} {b}", t"{b}"
def closures(a, b): f = lambda x=1, *, y=2: (a, x); a = f; return f(), [i + b for i in (1, 2)], list(i for i in "x")
def loops(a, b):
    for i in a:
        while b < 9: b += 1
    for k, v in {1: 2}.items(): a = {j: k for j in [v]}, {j for j in range(v)}
def handlers(a, b):
    try:
        with a as c: assert not c
    except (KeyError, AssertionError) as e: b = e
    finally: del a
    try: raise KeyError from b
    except* KeyError: pass
def generator(a, b): b = yield b; yield from a; return b
async def coroutine(a, b):
    async with a: await a
    async for b in a: pass
async def stream(a, b): yield await a
def patterns(a, b):
    match [b, {"k": b}]:
        case [int(x), {"k": 0, **r}] | [x, *r] if r: return x
def classes(a, b):
    class C[T: int, *U, **V]:
        x: T = b
        def m(self): return super().__repr__()
    type A = C
    global g; g = C().m()
    import x.y as z; from x import w
"""
BUILTINS = {kind.__name__: kind for kind in (len, list, range, int, super, KeyError, AssertionError, __build_class__)}
TEMPLATES = [code for code in compile(PROGRAMS, "<input>", "exec").co_consts if isinstance(code, types.CodeType)]


def run_code(code: types.CodeType) -> None:
    cells = tuple(types.CellType(1) for _ in code.co_freevars)
    names = {"__builtins__": BUILTINS | {"__import__": Anything()}, "__name__": "input"}
    function = types.FunctionType(code, names, closure=cells)
    for _ in range(2):  # the second call meets warm caches
        result = function(Anything(), 2)
        for _ in range(4):
            if type(result) in (types.GeneratorType, types.CoroutineType):
                attempt(result.send, None)
            elif type(result) is types.AsyncGeneratorType:
                attempt(result.asend(None).send, None)


def tracer(frame: types.FrameType, event: str, argument: object) -> Any:
    return tracer


def check_lowering(data: bytes) -> None:
    sys.settrace(None)  # a run that was out of fuel has not got to do it
    header, bytecode, handlers = parts(data, 3)
    choice, traces = header.ljust(2, b"\0")[:2]
    code = TEMPLATES[choice % len(TEMPLATES)]
    try:
        sys.settrace(tracer if traces == 1 else None)
        run_code(code.replace(co_code=bytecode, co_exceptiontable=handlers))
    except BaseException:
        pass
    finally:
        sys.settrace(None)


def check_marshal(data: bytes) -> None:
    try:
        value = marshal.loads(data)
    except (EOFError, ValueError, TypeError, SystemError, MemoryError, OverflowError, RecursionError):
        return
    attempt(marshal.dumps, value)
    attempt(hash, value)
    if isinstance(value, types.CodeType):
        for table in value.co_lines, value.co_positions, value.co_branches:
            attempt(list, attempt(table))
        attempt(value.replace)
        try:
            run_code(value)
        except BaseException:
            pass


class Record:
    pass


class Unpickler(pickle.Unpickler):
    """Reaches only harmless classes."""

    def find_class(self, module: str, name: str) -> type:
        return {"set": set, "complex": complex, "list": list, "dict": dict}.get(name, Record)

    def persistent_load(self, identifier: object) -> object:
        return identifier


def check_pickle(data: bytes) -> None:
    value = attempt(Unpickler(io.BytesIO(data), buffers=[b"ab", bytearray(2)]).load)
    attempt(pickle.dumps, value, len(data) % 6)


def check_json(data: bytes) -> None:
    try:
        value = json.loads(text(data), strict=len(data) % 2 == 0)
        written = json.dumps(value, ensure_ascii=False)
    except (ValueError, RecursionError):
        return
    again = json.loads(json.dumps(value, indent=len(data) % 3 or None))
    assert json.dumps(again) == json.dumps(value), written


def compile_pattern(pattern: bytes) -> Any:
    """After a zero byte comes the matcher's own code, a byte for each word."""
    if not pattern.startswith(b"\0"):
        return re.compile(text(pattern))
    return _sre.compile(None, 0, [_sre.MAXREPEAT if word == 255 else word for word in pattern[1:]], 2, {}, ())


def check_sre(data: bytes) -> None:
    pattern, subject, replacement = parts(data, 3)
    if not (compiled := attempt(compile_pattern, pattern)):
        return
    for string in text(subject), subject:
        for method in compiled.fullmatch, compiled.findall, compiled.split:
            attempt(method, string)
        if found := attempt(compiled.search, string, len(data) % 3, len(subject) - 1):
            attempt(repr, found), attempt(found.groups), found.regs
    attempt(compiled.sub, text(replacement), text(subject))


FORMATTED = (0, -1234567, 10**30, True, 1.5, -0.0, 1e300, 5e-324, float("nan"), 1 - 2j, "é€x", b"ab")


def check_format(data: bytes) -> None:
    spec = text(data)
    if any(10_000 < float(number) < 2**25 for number in re.findall(r"\d+", spec)):
        return  # a width that fits in memory, and only takes long
    for value in FORMATTED:
        attempt(format, value, spec)
        attempt(spec.__mod__, value)
        attempt(data.__mod__, (3, value))
    attempt(spec.format, *FORMATTED)
    attempt(spec.format_map, {"a": FORMATTED})
    attempt(spec.__mod__, {"a": 1.5})


def check_structs(data: bytes) -> None:
    layout, contents = parts(data, 2)
    packer = attempt(struct.Struct, layout)
    if packer is None or packer.size > 4096:
        return
    values = packer.unpack(contents.ljust(packer.size, b"\x81")[: packer.size])
    packed = packer.pack(*values)
    assert len(packed) == packer.size and repr(packer.unpack(packed)) == repr(values)
    offset = len(data) % 7 - 3
    attempt(packer.unpack_from, contents, offset)
    attempt(packer.pack_into, bytearray(contents), offset, *values)
    attempt(list, attempt(packer.iter_unpack, contents))
    for value in FORMATTED:
        attempt(packer.pack, *[value] * len(values))


def seeds() -> dict[str, list[bytes]]:
    join = SEPARATOR.join
    plain = [None, True, -5, 2**70, 1.5, "é\n😀", [1, [2]], {"a": {"b": []}}]
    rich = [*plain, b"x", (1, 2), {1}, frozenset("a"), 1j]
    cycle: list[object] = [rich, Record(), bytearray(b"a")]
    cycle.append(cycle)
    patterns = [r"(a|bc)*+(?<=c)(?(1)é|x)(?!\1)[^k-m]+?$", r"(?ims)^\b(?P<n>\w{1,3}?)(?>\d|\s)*.\Z", "(?a)(ab)+c"]
    codes = [re._compiler._code(re._parser.parse(pattern), 0) for pattern in patterns]  # type: ignore[attr-defined]
    specs = ["*^+#012,.3f", "z_.2_e", "#x", "=10n", "%-*.3s", "%(a)#05g%%", "%c", "{0!r:>{1}} {{", "{a[1].real:c}"]
    literals = ["0x_f + 1_0.e-3j # c\n", "rb'\\'' f'{a!r:{b}}' '''\\N{DASH}'''\n", "# coding: latin-1\nif 1:\\\n\tx\n"]
    return {
        "tokenizer": [source.encode() for source in re.split(r"\n(?=\S)", PROGRAMS) + literals],
        "lowering": [
            join([bytes([index, traces]), code.co_code, code.co_exceptiontable])
            for index, code in enumerate(TEMPLATES)
            for traces in (0, 1)
        ],
        "marshal": [marshal.dumps(rich, 1), *map(marshal.dumps, [rich, *TEMPLATES])],
        "pickle": [pickle.dumps(cycle, protocol) for protocol in range(6)],
        "json": [json.dumps(plain).encode(), b'[NaN, -Infinity, 1e-7, "\\ud800\\u00e9\\/"]'],
        "sre": [
            join([pattern, "€abcéz ab1 ".encode(), rb"\1\g<0>\n"])
            for pattern in [*map(str.encode, patterns), *(bytes([0, *(min(w, 255) for w in code)]) for code in codes)]
        ],
        "format": [spec.encode() for spec in specs],
        "structs": [join([layout, bytes(range(40))]) for layout in (b"<bBhHiIqQ", b"@c?nNP0l", b"!2e f d 3s 4p x F D")],
    }


if __name__ == "__main__":
    from pathlib import Path

    for target, inputs in seeds().items():
        folder = Path(__file__).parent / "corpus" / target
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(inputs):
            (folder / f"seed-{number}").write_bytes(seed)
