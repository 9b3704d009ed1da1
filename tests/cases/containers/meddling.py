# Comparisons and hashes that change the container in the middle of an operation.
import bisect
import heapq
from collections import OrderedDict, deque


class Meddler:
    action = None

    def __hash__(self):
        return 1

    def __eq__(self, other):
        action, Meddler.action = Meddler.action, None
        if action:
            action()
        return False

    __lt__ = __eq__


def attempt(label, make, use):
    container = make(Meddler() for _ in range(5))
    Meddler.action = container.clear
    try:
        outcome = use(container)
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"
    Meddler.action = None
    print(label, outcome, len(container))


attempt("list in", list, lambda c: Meddler() in c)
attempt("list count", list, lambda c: c.count(Meddler()))
attempt("list remove", list, lambda c: c.remove(Meddler()))
attempt("list ==", list, lambda c: c == [Meddler()] * 5)
attempt("set add", set, lambda c: c.add(Meddler()))
attempt("set &", set, lambda c: len(c & {Meddler()}))
attempt("dict set", dict.fromkeys, lambda c: c.setdefault(Meddler(), 1))
attempt("dict pop", dict.fromkeys, lambda c: c.pop(Meddler(), 2))
attempt("ordered get", OrderedDict.fromkeys, lambda c: c.get(Meddler(), 3))
attempt("deque in", deque, lambda c: Meddler() in c)
attempt("deque remove", deque, lambda c: c.remove(Meddler()))
attempt("heappush", list, lambda c: heapq.heappush(c, Meddler()))
attempt("heappop", list, heapq.heappop)
attempt("bisect", list, lambda c: bisect.bisect(c, Meddler()))
for make in set, dict.fromkeys, deque, OrderedDict.fromkeys:
    attempt("iterate", make, lambda c: [c.clear() for _ in c])


class Grower:
    def __hash__(self):
        return -5

    def __eq__(self, other):
        grown[len(grown)] = None
        return self is other


grown = {}
for _ in range(4):
    grown[Grower()] = None
print(sum(isinstance(key, Grower) for key in grown))
