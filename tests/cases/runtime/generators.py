def attempt(work):
    try:
        print(repr(work()))
    except BaseException as error:
        print(type(error).__name__, error)


def inner():
    try:
        yield "inner"
    except KeyError:
        return "recovered"
    finally:
        print("inner finishes")


def outer():
    try:
        yield (yield from inner())
    except GeneratorExit:
        return "closed"


generator = outer()
print(next(generator), generator.gi_suspended, generator.gi_yieldfrom.__name__)
print(generator.throw(KeyError), generator.close(), generator.gi_frame)
attempt(lambda: generator.throw(ValueError("late")))
attempt(lambda: generator.throw(1))
generator = outer()
attempt(lambda: generator.send(1))
next(generator)
del generator
print("dropped")


def stubborn():
    try:
        yield
    except GeneratorExit:
        yield


generator = stubborn()
next(generator)
attempt(generator.close)
attempt(generator.close)


class Pause:
    def __await__(self):
        return (yield "paused")


async def numbers():
    try:
        print("received", (yield await Pause()))
        yield 2
    except KeyError:
        yield "caught"
    finally:
        await Pause()
        print("cleaned up")


async def main():
    source = numbers()
    print(await anext(source), await source.asend("hello"), await source.athrow(KeyError))
    await source.aclose()
    print(await anext(source, "exhausted"))
    return [number async for number in numbers()]


coroutine = main()
for step in [None, 1, 2, 3, 4, 5]:
    attempt(lambda: coroutine.send(step))
