"""Iterators and awaitables that take a short cut behave as their methods do."""

import asyncio


def total(iterator, stop):
    result = 0
    for item in iterator:
        result = result * 3 % 1009 + (item if type(item) is int else ord(item))
        if item == stop:
            break
    return result


for source, stop in [("abcdef", "d"), ("aж中😀z", "中"), (b"abcdef", 100), (bytearray(b"abcdef"), 100)]:
    for _ in range(3000):
        iterator = iter(source)
        results = total(iterator, stop), iterator.__length_hint__(), total(iterator, None), total(iterator, None)
    print(results, iterator.__reduce__()[1:])


def grow(array):
    iterator = iter(array)
    for byte in iterator:
        if byte > 0:
            array.append(byte - 1)
    array.append(9)
    return len(array), list(iterator)


print({str(grow(bytearray([40]))) for _ in range(500)})


async def stream(count):
    for number in range(count):
        if number % 500 == 0:
            await asyncio.sleep(0)
        yield (number,) if number % 2 else StopIteration(number)


async def echo(number):
    return number


async def main():
    items = [item async for item in stream(3000)]
    print(len(items), items[-2:])
    print(sum([await echo(number) for number in range(30000)]))
    future = asyncio.get_running_loop().create_future()
    asyncio.get_running_loop().call_soon(future.set_result, (1, 2))
    print(await future, await future)
    request = stream(5).__anext__()
    print(repr(await request))
    try:
        await request
    except RuntimeError as error:
        print(error)


asyncio.run(main())


def defaults(*, a=1, b, c=3):
    return a, b, c


for replaced in [{"a": 1, "c": 3}, {"c": 5, "a": 4}, {"x": 0, "y": 0, "c": 7, "b": 8, "a": 6}]:
    defaults.__kwdefaults__ = replaced
    print({defaults(b=2) for _ in range(3000)})
