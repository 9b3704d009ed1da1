"""Exceptions that are caught in hot code leave the same tracebacks, frames and finalisers."""

import sys
import traceback


class Noisy:
    def __del__(self):
        events.append("freed")


def inner(i):
    local, scale = Noisy(), i * 1e300
    if i % 3 == 0:
        raise ValueError(i)
    return i


def outer(i):
    return 1 + inner(i)


def catch(i):
    try:
        return outer(i)
    except ValueError as error:
        events.append("caught")
        return error if i == 29_997 else 0


events = []
for i in range(30_000):
    events.clear()
    result = catch(i)
    if i >= 29_996:
        print(i, repr(result), events)
        if isinstance(result, ValueError):
            frames = [frame for frame, _ in traceback.walk_tb(result.__traceback__)]
            print([(frame.f_code.co_name, frame.f_lineno, sorted(frame.f_locals)) for frame in frames])
            print([frame.f_back is caller for caller, frame in zip(frames, frames[1:])], frames[2].f_locals["scale"])
            del frames


def memo(n, cache):
    try:
        return cache[n]
    except KeyError:
        cache[n] = value = n if n < 2 else memo(n - 1, cache) + memo(n - 2, cache)
        return value


print({memo(40, {}) for _ in range(500)}, sys.exception())


def skips(rounds):
    total = 0
    for i in range(rounds):
        try:
            total += 100 // (i % 4)
        except ZeroDivisionError:
            if i == rounds - 4:
                print(sys.exception().__traceback__.tb_frame is sys._getframe())
            continue
        total += 1
    return total


print(skips(40_000))


def looks(i):
    for attempt in range(1):
        try:
            import math

            math.sqrt(-1)
        except ValueError:
            return i == 19_990 and sys._getframe(3) is not None


def items(i):
    yield looks(i)
    yield sys.exception()


def takes():
    """A frame is rebuilt under a generator while a callee is handling an exception."""
    seen = set()
    for i in range(20_000):
        for item in items(i):
            seen.add(repr(item))
        seen.add(repr(sys.exception()))
    return sorted(seen)


print(takes())
