"""What the generated programs use to look at themselves. All that they see goes into one log."""

import array as array
import builtins as builtins
import gc as gc
import math as math
import sys
import weakref
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any, NamedTuple

LOG: list[object] = []
KEPT: list[FrameType] = []
WATCHED: list[object] = []
log = LOG.append
# About how many frames a program has before the recursion limit.
HEADROOM = 40


def show(value: Any, depth: int = 3) -> object:
    """A copy that has no addresses, and keeps no object alive."""
    kind = type(value).__name__
    if value is None or kind in ("int", "float", "str", "bool"):
        return value
    if depth and kind in ("list", "tuple", "array", "bytearray"):
        return kind, [show(item, depth - 1) for item in value]
    if depth and kind in ("dict", "FrameLocalsProxy"):
        return [(key, show(item, depth - 1)) for key, item in value.items()]
    if depth and kind in ("A", "B", "C"):
        return kind, [show(getattr(value, name, ...), depth - 1) for name in ("a", "x", "link")]
    return kind


def describe(frame: FrameType | None) -> None:
    if frame and frame.f_globals is not globals():
        is_function = frame.f_code.co_name != "<module>"
        log((frame.f_code.co_name, frame.f_lineno, frame.f_lasti, is_function and show(frame.f_locals)))


def explain(error: BaseException) -> None:
    log((type(error).__name__, str(error), type(error.__context__).__name__))
    entry = error.__traceback__
    while entry:
        log((entry.tb_lineno, entry.tb_lasti))
        describe(entry.tb_frame)
        entry = entry.tb_next


def attempt(function: Callable[[Any], object], argument: object) -> None:
    try:
        log(show(function(argument)))
    except Exception as error:
        explain(error)
    sys.settrace(None)
    sys.setprofile(None)
    recall()


def repeat(function: Callable[[int], object], times: int) -> None:
    for number in range(times):
        attempt(function, number)


def fail(number: int, fatal: int) -> int:
    if number == fatal:
        raise KeyError(number)
    return number


def finish(coroutine: Coroutine[None, None, object]) -> object:
    try:
        return coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def peek(depth: int) -> int:
    describe(sys._getframe(depth))
    return depth


def poke(depth: int, name: str, value: object) -> None:
    frame = sys._getframe(depth)
    if frame.f_globals is not globals():
        frame.f_locals[name] = value


def keep() -> None:
    KEPT.append(sys._getframe(1))


def recall() -> None:
    while KEPT:
        describe(KEPT.pop())


def tracer(frame: FrameType, event: str, argument: object) -> Any:
    if frame.f_globals is globals():
        return None
    log((event, frame.f_code.co_name, frame.f_lineno))
    return tracer


def trace() -> None:
    sys._getframe(1).f_trace = sys._getframe(2).f_trace = tracer
    sys.settrace(tracer)


def profile() -> None:
    sys.setprofile(tracer)


def watch(value: object) -> object:
    number = len(WATCHED)
    WATCHED.append(weakref.ref(value, lambda _: log(("gone", number))))
    return value


class Pair(NamedTuple):
    left: int
    right: int


class Noisy:
    def __init__(self, a: int) -> None:
        self.a = a

    def __repr__(self) -> str:
        return "noisy"

    def __del__(self) -> None:
        log(("noisy", self.a))


class Manager:
    def __init__(self, swallows: object) -> None:
        self.swallows = swallows

    def __enter__(self) -> int:
        log("enter")
        return 1

    def __exit__(self, kind: type | None, *rest: object) -> object:
        log(("exit", kind))
        return self.swallows
