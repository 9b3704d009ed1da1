"""What an expression has read of a variable stays as it was when `f_locals` overwrites that variable."""

import sys


def poke(*values, depth=1):
    for value in values:
        sys._getframe(depth).f_locals["b"] = value
    return 0


class Poking:
    @property
    def attribute(self):
        return poke(10, depth=2)

    def __neg__(self):
        return poke(10, depth=2)

    def __getitem__(self, index):
        return poke(10, depth=2)

    def __del__(self):
        if self.__dict__:
            poke(10, depth=2)


def doomed():
    object = Poking()
    object.is_doomed = True
    return object


def fail():
    poke(10, depth=2)
    raise KeyError


def trace_briefly():
    sys.settrace(lambda *_: None)
    poke(10, depth=2)
    sys.settrace(None)
    return 0


def after_failure(b):
    sums = []
    for function in (fail, int):
        try:
            sums.append(b + function())
        except KeyError:
            b = 20
    return sums


def in_loop(b):
    return [b + (poke(b + 1) if round % 2 else 0) for round in range(5)], [b + poke(b + 1) + b for _ in range(3)]


def recursive(b, depth):
    return (b, recursive(b + 1, depth - 1) if depth else None, b, poke(-b), b)


def suspended(b):
    yield b + (yield), b
    yield b + poke(30), b


def results():
    yield (lambda b: (b + poke(10), b))(1)
    yield (lambda b: (b + poke(10, 11), b))(1)
    yield (lambda b: (b, poke([2]), b, poke([3]), b))([1])
    yield (lambda b: divmod(b, poke(10) + 2))(7)
    yield (lambda b, o: (b + o.attribute, b))(1, Poking())
    yield (lambda b, o: (b + -o, b))(1, Poking())
    yield (lambda b, o: (b + o[0], b))(1, Poking())
    yield (lambda b: (b + (doomed() is None), b))(1)
    yield (lambda b: (b + trace_briefly(), b))(1)
    yield after_failure(1)
    yield in_loop(1)
    yield recursive(1, 2)
    generator = suspended(1)
    next(generator)
    generator.gi_frame.f_locals["b"] = 10
    yield generator.send(0), next(generator)


first = list(results())
print(*first, sep="\n")
print(all(list(results()) == first for _ in range(200)))
