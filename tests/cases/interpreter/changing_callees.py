"""One call site meets native classes, and then everything else that can be called or not."""

import types


class Number(int):
    pass


class Loud:
    def __iter__(self):
        return iter("ab")

    def __del__(self):
        print("argument freed")


def attempt(callee, argument):
    try:
        return callee(argument)
    except (TypeError, ValueError) as error:
        return error


for callee in int, int, str, list, Number, int, type, len, float, 7, None, types.MethodType(dict, {}), int, lambda x: x, tuple:
    print([attempt(callee, argument) for argument in ("12", "x", 1.5)])

for _ in range(2):
    items = list(Loud())
    print(items)
    tuple(Loud())
    print("discarded", slice(1, "a", [2]), dict(), [x.is_integer() for x in (1, True, 1.5, 2**70, Number(3), 1e300)])
