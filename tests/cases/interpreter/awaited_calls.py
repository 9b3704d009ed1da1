"""A coroutine that is awaited as soon as it is called behaves as any other does."""

import sys
import traceback
import types


@types.coroutine
def pause(value):
    return (yield value)


def drive(coroutine):
    try:
        while True:
            value = coroutine.send(None)
            names, link = [], coroutine
            while hasattr(link, "cr_await"):
                names.append((link.__qualname__, link.cr_suspended))
                link = link.cr_await
            print("  paused", value, names)
    except StopIteration as stop:
        print("  result", stop.value)


class Noisy:
    def __init__(self, label):
        self.label = label

    def __del__(self):
        print("  freed", self.label)

    async def method(self, first, second=2, *, third=3):
        held = Noisy("local")
        return [self.label, first, second, third, held.label]

    async def waits(self, value):
        def closure():
            return value

        await pause(value)
        return closure()

    async def fails(self):
        raise KeyError(self.label)


async def total(n):
    return n if n < 2 else await total(n - 1) + await total(n - 2)


async def starred(*args, **kwargs):
    return args, kwargs


async def looks():
    frame = sys._getframe()
    return frame.f_generator.cr_running, frame.f_generator.__name__, frame.f_back.f_code.co_name, frame.f_back.f_lineno


async def handles():
    try:
        raise ValueError("inner")
    except ValueError:
        await pause(sys.exception())
        return sys.exception()


async def sees():
    return sys.exception()


async def stops():
    raise StopIteration


async def counts(n):
    result = 0
    for number in range(n):
        result += number
    return result


async def endless():
    await endless()


async def main():
    kept = 5
    print(kept, await total(15), await Noisy("receiver").method(1, third=4))
    bound = Noisy("bound").waits
    print(await bound(7), await Noisy("waiter").waits(8))
    print(await starred(1, a=2), await starred(*[3], **{"b": 4}))
    print(await looks())
    print(await handles(), sys.exception(), await counts(200_000))
    try:
        await Noisy("failing").fails()
    except KeyError as error:
        print([(entry.name, entry.lineno, entry.colno) for entry in traceback.extract_tb(error.__traceback__)])
        print(repr(await sees()))
    for function in stops, endless:
        try:
            await function()
        except RuntimeError as error:
            print(type(error).__name__)
    return "done"


drive(main())


async def guarded():
    try:
        await pause(0)
    finally:
        print("  cleaned up")


async def outer():
    await guarded()


coroutine = outer()
coroutine.send(None)
coroutine.close()
