"""Objects die when their last reference goes, and in the same order, however hot the code is."""

import weakref

ROUNDS = 25_000
log = []


class Noisy:
    def __init__(self, name):
        self.name = name

    def __del__(self):
        log.append(self.name)


class Pair:
    def __init__(self, left, right):
        self.left, self.right = left, right


def ignore(first, second):
    log.append("inside")


def rebinding():
    item = Noisy("old")
    item = Noisy("new")
    log.append("rebound")


def arguments():
    ignore(Noisy("first"), Noisy("second"))
    log.append("after")


def in_removed_objects():
    pair = Pair(Noisy("left"), (Noisy("inner 1"), Noisy("inner 2")))
    pair.left = None
    log.append("between")
    del pair
    log.append("after")


def borrowed():
    items = [Noisy("item")]
    item = items[0]
    items[0] = None
    log.append("still " + item.name)


def abandoned_generator():
    for item in (Noisy(name) for name in "ab"):
        break
    log.append("left")


class Declining(Noisy):
    def __add__(self, other):
        return NotImplemented

    def __radd__(self, other):
        return 0


class Accepting(Declining):
    def __radd__(self, other):
        return 1


def operands():
    Declining("left") + Accepting("right")


def returning(argument):
    yield
    return Noisy("result")


def generator_result():
    for _ in returning(Noisy("local")):
        pass


class Unpacked(Noisy):
    def __iter__(self):
        return iter([1, 2])


def star_call():
    ignore(*Unpacked("iterable"))


def callback():
    pair = Pair(1, 2)
    watcher = weakref.ref(pair, lambda _: log.append("callback"))
    log.append("alive")
    pair = None
    log.append(watcher())


def orders(case):
    seen = set()
    for _ in range(ROUNDS):
        case()
        seen.add(tuple(log))
        log.clear()
    return seen


cases = rebinding, arguments, in_removed_objects, borrowed, abandoned_generator, operands, generator_result, star_call
for case in *cases, callback:
    print(case.__name__, orders(case))


class Sliced:
    order = []

    def __init__(self, name):
        self.name = name

    def __del__(self):
        self.order.append(self.name)

    def __getitem__(self, key):
        pass


def replaces_an_operand():
    for _ in range(12):
        bound = (Sliced("old"), 1)
        bound = Sliced("container")[bound : Sliced("stop")]


replaces_an_operand()
print(Sliced.order[:3], Sliced.order == Sliced.order[:3] * 12)
