"""The native modules for collections, iteration and functions."""

import bisect
import copy
import heapq
import itertools
import operator
from collections import ChainMap, Counter, OrderedDict, defaultdict, deque
from functools import lru_cache, partial, reduce

from operations import Inputs, Operations


def cycled(items: list[int]) -> list[int]:
    queue: deque[int] = deque()
    for item in items:
        queue.append(item)
    return [queue.popleft() for _ in items]


def grouped(items: list[int]) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for item in items:
        groups[item % 7].append(item)
    return groups


def recent(items: list[int]) -> list[int]:
    cache: OrderedDict[int, int] = OrderedDict()
    for item in items:
        cache[item] = item
        cache.move_to_end(item)
        if len(cache) > 5:
            cache.popitem(last=False)
    return list(cache)


def heap_sorted(items: list[int]) -> list[tuple[int, str]]:
    heap: list[tuple[int, str]] = []
    for item in items:
        heapq.heappush(heap, (item, "task"))
    return [heapq.heappop(heap) for _ in items]


@lru_cache(maxsize=64)
def remembered(n: int) -> int:
    return n + 1


def weighted(a: int, b: int, weight: int = 1) -> int:
    return a + b * weight


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, lists, word_lists, records = inputs.scalars(), inputs.number_lists(), inputs.word_lists(), inputs.records()
    ordered, chain = sorted(lists[0]), ChainMap({1: 1}, {0: 2})
    second, real, weigh = operator.itemgetter(1), operator.attrgetter("real"), partial(weighted, 1, weight=3)
    return {
        "deque append and popleft": lambda: [cycled(items) for items in lists],
        "deque of a list": lambda: [deque(items, 100) for items in lists],
        "defaultdict": lambda: [grouped(items) for items in lists],
        "OrderedDict as a cache": lambda: [recent(items) for items in lists],
        "Counter": lambda: [Counter(words) for words in word_lists],
        "ChainMap": lambda: [chain[n & 1] for n in numbers],
        "heapq push and pop": lambda: [heap_sorted(items) for items in lists],
        "heapq.nlargest": lambda: [heapq.nlargest(3, items) for items in lists],
        "bisect": lambda: [bisect.bisect(ordered, n % size) for n in numbers],
        "itertools.chain": lambda: [list(itertools.chain(items, items)) for items in lists],
        "itertools.islice": lambda: [list(itertools.islice(items, 1, None, 2)) for items in lists],
        "itertools.product": lambda: [list(itertools.product(items, "ab")) for items in lists],
        "itertools.combinations": lambda: [list(itertools.combinations(items[:20], 2)) for items in lists],
        "itertools.groupby": lambda: [
            [len(list(run)) for _, run in itertools.groupby(words, len)] for words in word_lists
        ],
        "itertools.accumulate": lambda: [list(itertools.accumulate(items)) for items in lists],
        "itertools.zip_longest": lambda: [list(itertools.zip_longest(items, "abc")) for items in lists],
        "lru_cache hit": lambda: [remembered(n & 31) for n in numbers],
        "lru_cache miss": lambda: [remembered(n) for n in numbers],
        "partial": lambda: [weigh(n) for n in numbers],
        "reduce": lambda: [reduce(operator.add, items) for items in lists],
        "itemgetter": lambda: [list(map(second, words)) for words in word_lists],
        "attrgetter": lambda: [list(map(real, items)) for items in lists],
        "copy.deepcopy": lambda: [copy.deepcopy(rows) for rows in records[:10]],
    }
