# The native iterators and function tools, on ordinary input.
import functools
import heapq
import itertools as it
import operator
from collections import Counter, defaultdict, deque, namedtuple

for r in range(5):
    print([["".join(t) for t in f("abc", r)] for f in (it.permutations, it.combinations)])
print(["".join(t) for t in it.permutations("abcd", 2)], list(it.combinations_with_replacement((1, 2), 2)))
print(list(it.product((0, 1), "x", repeat=2)), list(it.product()), list(it.product((), "x")))
print([(k, "".join(g)) for k, g in it.groupby("aaBbcA", str.lower)], list(it.batched(range(5), 2)))
print(list(it.islice(it.count(5, 2), 1, 8, 3)), list(it.pairwise("abc")), list(it.accumulate([1, 2], initial=4)))
print(list(it.zip_longest("ab", "c", "", fillvalue=0)), list(it.chain("a", [], "bc")), list(it.islice(it.cycle("ab"), 5)))
first, second = it.tee(range(200))
print(sum(first), next(second), sum(second))

ring = deque("abc", maxlen=5)
ring *= 2
ring.rotate(-7)
ring.extendleft("xy")
print(ring, ring.index("b"), list(reversed(ring)), ring + ring)
groups = defaultdict(list)
groups[1].append(2)
print(groups | {3: 4}, Counter("banana"), namedtuple("Point", "x y")(1, 2).y)

heap = [(n * 7 % 10, n * 0.5 if n % 3 else n) for n in range(20)]
heapq.heapify(heap)
print([heapq.heappop(heap) for _ in range(5)], heap)

square = functools.lru_cache(2)(lambda n: n * n)
print([square(n) for n in (1, 2, 1, 3, 2, 3)], square.cache_info())
print(functools.partial(functools.partial(print, functools.Placeholder, 2, sep="-"), 1)(3))
print(operator.attrgetter("real.imag", "imag")(2j), operator.itemgetter(1, 0), operator.methodcaller("split", sep="b")("abc"))
