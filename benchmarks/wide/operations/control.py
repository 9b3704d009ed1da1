"""Calls, exceptions, generators, asyncio, threads, and compiling code."""

import ast
import asyncio
import atexit
import gc
import sys
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from queue import Queue, SimpleQueue

from operations import Inputs, Operations


def plain(a: int, b: int = 2, *, c: int = 3) -> int:
    return a + b + c


def forward(*args: int, **kwargs: int) -> int:
    return plain(*args, **kwargs)


def adder(n: int) -> Callable[[int], int]:
    return lambda other: n + other


def depth(n: int) -> int:
    return depth(n - 1) + 1 if n else 0


class Refusal(Exception):
    pass


def refuse(n: int) -> int:
    raise Refusal(n)


def caught(function: Callable[[int], object], n: int) -> object:
    try:
        return function(n)
    except (Refusal, KeyError, ValueError) as error:
        return error.args


def chained(n: int) -> int:
    try:
        return refuse(n)
    except Refusal as error:
        raise ValueError(n) from error


@contextmanager
def managed(n: int) -> Iterator[int]:
    yield n


def within(n: int) -> int:
    with managed(n) as value:
        return value


def locked(lock: "threading.Lock | threading.RLock", n: int) -> int:
    with lock:
        return n


def counting(items: list[int]) -> Iterator[int]:
    for item in items:
        yield item + 1


def delegating(items: list[int]) -> Iterator[int]:
    yield from counting(items)


def totalling() -> Generator[int, int, None]:
    total = 0
    while True:
        total += yield total


def sent(items: list[int]) -> list[int]:
    generator = totalling()
    next(generator)
    return [generator.send(item) for item in items]


async def immediate(n: int) -> int:
    return n


async def awaited(items: list[int]) -> list[int]:
    return [await immediate(n) for n in items]


async def streamed(items: list[int]) -> list[int]:
    async def stream() -> AsyncIterator[int]:
        for item in items:
            yield item

    return [item async for item in stream()]


async def gathered(items: list[int]) -> list[int]:
    return await asyncio.gather(*[asyncio.sleep(0, n) for n in items])


async def queued(items: list[int]) -> list[int]:
    queue: asyncio.Queue[int] = asyncio.Queue(4)

    async def consume() -> list[int]:
        return [await queue.get() for _ in items]

    consumer = asyncio.create_task(consume())
    for item in items:
        await queue.put(item)
    return await consumer


def in_thread(items: list[int]) -> list[int]:
    results: list[int] = []
    thread = threading.Thread(target=results.extend, args=(items,))
    thread.start()
    thread.join()
    return results


def through(queue: "Queue[int] | SimpleQueue[int]", n: int) -> int:
    queue.put(n)
    return queue.get()


def in_context(variable: ContextVar[int], n: int) -> int:
    token = variable.set(n)
    value = variable.get()
    variable.reset(token)
    return value


def collected(count: int) -> int:
    for _ in range(count):
        cycle: list[object] = []
        cycle.append(cycle)
    gc.collect(0)
    return count


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, lists, words = inputs.scalars(), inputs.number_lists(), inputs.words(inputs.count)
    lock, reentrant, local, variable = threading.Lock(), threading.RLock(), threading.local(), ContextVar[int]("n")
    local.offset = 1
    queue, simple, empty = Queue[int](), SimpleQueue[int](), dict[int, int]()
    runner = asyncio.Runner()
    atexit.register(runner.close)
    run = runner.run
    source = "".join(f"def f{n}(a, b={n}):\n    return [a.x + b for _ in range({n})]\n" for n in numbers[: size // 8])
    expressions, code = [f"{n} * 2 + len('abc')" for n in numbers[:20]], compile("n * 2", "<wide>", "eval")
    return {
        "call": lambda: [plain(n, 1) for n in numbers],
        "call with keywords": lambda: [plain(n, c=1, b=n) for n in numbers],
        "call forwarding *args": lambda: [forward(n, 1) for n in numbers],
        "call forwarding **kwargs": lambda: [forward(n, c=1) for n in numbers],
        "closure": lambda: [adder(n)(1) for n in numbers],
        "recursion": lambda: [depth(n % 50) for n in numbers[:200]],
        "try without an exception": lambda: [caught(plain, n) for n in numbers],
        "raise and catch": lambda: [caught(refuse, n) for n in numbers],
        "raise from": lambda: [caught(chained, n) for n in numbers],
        "KeyError": lambda: [caught(lambda key: empty[key], n) for n in numbers],
        "ValueError from int()": lambda: [caught(lambda n: int(words[n % 100]), n) for n in numbers],
        "contextmanager": lambda: [within(n) for n in numbers],
        "generator": lambda: [list(counting(items)) for items in lists],
        "generator in a loop": lambda: [[n for n in counting(items) if n & 1] for items in lists],
        "yield from": lambda: [sum(delegating(items)) for items in lists],
        "generator.send": lambda: [sent(items) for items in lists],
        "await": lambda: run(awaited(numbers)),
        "async generator": lambda: run(streamed(numbers)),
        "asyncio.gather": lambda: run(gathered(lists[0])),
        "asyncio.Queue": lambda: run(queued(lists[0])),
        "thread start and join": lambda: [in_thread(items) for items in lists[:4]],
        "Lock": lambda: [locked(lock, n) for n in numbers],
        "RLock": lambda: [locked(reentrant, n) for n in numbers],
        "threading.local": lambda: [local.offset + n for n in numbers],
        "queue.Queue": lambda: [through(queue, n) for n in numbers],
        "queue.SimpleQueue": lambda: [through(simple, n) for n in numbers],
        "ContextVar": lambda: [in_context(variable, n) for n in numbers],
        "compile": lambda: compile(source, "<wide>", "exec").co_names,
        "ast.parse": lambda: len(ast.parse(source).body),
        "eval of text": lambda: [eval(text) for text in expressions],
        "eval of code": lambda: [eval(code, {"n": n}) for n in numbers],
        "import of a loaded module": lambda: [import_module(("ast", "queue")[n & 1]).__name__ for n in numbers],
        "sys._getframe": lambda: [sys._getframe().f_lineno + n for n in numbers],
        "garbage collection": lambda: collected(inputs.count),
    }
