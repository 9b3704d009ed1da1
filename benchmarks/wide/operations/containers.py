"""Lists, tuples, dicts and sets, and the built-in functions over them."""

from operations import Inputs, Operations


def appended(items: list[int]) -> list[int]:
    result = []
    for item in items:
        result.append(item)
    return result


def drained(items: list[int], index: int) -> int:
    stack, total = items[:], 0
    while stack:
        total += stack.pop(index)
    return total


def inserted(items: list[int]) -> list[int]:
    result: list[int] = []
    for item in items:
        result.insert(0, item)
    return result


def tallied(words: list[str]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return counts


def grouped(items: list[int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {}
    for item in items:
        groups.setdefault(item % 7, []).append(item)
    return groups


def emptied(mapping: dict[str, int]) -> list[int]:
    copy = mapping.copy()
    return [copy.pop(key) for key in mapping]


def distinct(items: list[int]) -> set[int]:
    seen = set()
    for item in items:
        seen.add(item)
    return seen


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, lists, word_lists = inputs.scalars(), inputs.number_lists(), inputs.word_lists()
    tuples, twins = [tuple(items) for items in lists], [(items, items[:]) for items in lists]
    pair_lists = [list(zip(words, items)) for words, items in zip(word_lists, lists)]
    dicts, sets = [dict(pairs) for pairs in pair_lists], [set(items) for items in lists]
    set_pairs, dict_twins = list(zip(sets, sets[1:])), [(d, d.copy()) for d in dicts]
    set_twins = [(a, a | {0}) for a in sets]
    float_lists = [[n / 7 for n in items] for items in lists]
    return {
        "list literal": lambda: [[n, n, 1] for n in numbers],
        "list.append": lambda: [appended(items) for items in lists],
        "list.pop": lambda: [drained(items, -1) for items in lists],
        "list.pop(0)": lambda: [drained(items, 0) for items in lists],
        "list.insert": lambda: [inserted(items) for items in lists],
        "list.copy": lambda: [words.copy() for words in word_lists],
        "list.count": lambda: [items.count(5) for items in lists],
        "list.index": lambda: [words.index(words[-1]) for words in word_lists],
        "list contains": lambda: [-1 in items for items in lists],
        "list slice": lambda: [items[1:-1] for items in lists],
        "list reverse slice": lambda: [items[::-1] for items in lists],
        "list concatenate": lambda: [a + b for a, b in twins],
        "list repeat": lambda: [[n] * size for n in numbers[:50]],
        "list equal": lambda: [a == b for a, b in twins],
        "list unpacking literal": lambda: [[*a, 0, *b] for a, b in twins],
        "list comprehension": lambda: [[n * 2 for n in items if n & 1] for items in lists],
        "list repr": lambda: [repr(items) for items in lists],
        "list of a range": lambda: [list(range(n, n + size)) for n in numbers[:50]],
        "sorted ints": lambda: [sorted(items) for items in lists],
        "sorted floats": lambda: [sorted(items) for items in float_lists],
        "sorted tuples": lambda: [sorted(pairs) for pairs in pair_lists],
        "sorted with a key": lambda: [sorted(words, key=lambda word: word[-1]) for words in word_lists],
        "tuple literal": lambda: [(n, n, 1) for n in numbers],
        "tuple of a list": lambda: [tuple(items) for items in lists],
        "tuple of a generator": lambda: [tuple(n + 1 for n in items) for items in lists],
        "tuple hash": lambda: [hash((*t, 0)) for t in tuples],
        "tuple slice": lambda: [t[1:] for t in tuples],
        "tuple order": lambda: [t < tuples[0] for t in tuples],
        "starred assignment": lambda: [rest for _, *rest in lists],
        "dict literal": lambda: [{"a": n, "b": n, "c": 1} for n in numbers],
        "dict of keywords": lambda: [dict(a=n, b=n) for n in numbers],
        "dict of pairs": lambda: [dict(pairs) for pairs in pair_lists],
        "dict comprehension": lambda: [{n: n for n in items} for items in lists],
        "dict.fromkeys": lambda: [dict.fromkeys(words) for words in word_lists],
        "dict lookup": lambda: [[d[word] for word in words] for d, words in zip(dicts, word_lists)],
        "dict miss": lambda: [[word in dicts[0] for word in words] for words in word_lists],
        "dict.get and store": lambda: [tallied(words) for words in word_lists],
        "dict.setdefault": lambda: [grouped(items) for items in lists],
        "dict.pop": lambda: [emptied(d) for d in dicts],
        "dict.copy": lambda: [d.copy() for d in dicts],
        "dict merge": lambda: [{**d, "extra": 1} for d in dicts],
        "dict union": lambda: [d | dicts[0] for d in dicts],
        "dict.items": lambda: [[value for _, value in d.items()] for d in dicts],
        "dict.values": lambda: [sum(d.values()) for d in dicts],
        "dict keys to a list": lambda: [list(d) for d in dicts],
        "dict equal": lambda: [a == b for a, b in dict_twins],
        "dict with tuple keys": lambda: [len({(n, 1): n for n in items}) for items in lists],
        "dict repr": lambda: [repr(d) for d in dicts],
        "set literal": lambda: [{n, 1, 2} for n in numbers],
        "set of a list": lambda: [set(items) for items in lists],
        "set of words": lambda: [len(set(words)) for words in word_lists],
        "set.add": lambda: [distinct(items) for items in lists],
        "set contains": lambda: [[n in sets[0] for n in items] for items in lists],
        "set union": lambda: [a | b for a, b in set_pairs],
        "set intersection": lambda: [a & b for a, b in set_pairs],
        "set difference": lambda: [a - b for a, b in set_pairs],
        "set symmetric difference": lambda: [a ^ b for a, b in set_pairs],
        "set subset": lambda: [a <= b for a, b in set_twins],
        "set.copy": lambda: [a.copy() for a in sets],
        "set iterate": lambda: [sum(a) for a in sets],
        "frozenset hash": lambda: [hash(frozenset(items)) for items in lists],
        "sum": lambda: [sum(items) for items in lists],
        "sum of floats": lambda: [sum(items) for items in float_lists],
        "min and max": lambda: [max(items) - min(items) for items in lists],
        "max with a key": lambda: [max(words, key=len) for words in word_lists],
        "max of two": lambda: [max(n, 5000) for n in numbers],
        "any": lambda: [any(n < 0 for n in items) for items in lists],
        "all": lambda: [all(items) for items in lists],
        "enumerate": lambda: [[i + n for i, n in enumerate(items)] for items in lists],
        "zip": lambda: [list(zip(a, b)) for a, b in twins],
        "map": lambda: [list(map(len, words)) for words in word_lists],
        "filter": lambda: [list(filter(None, items)) for items in lists],
        "reversed": lambda: [list(reversed(items)) for items in lists],
        "next of iter": lambda: [next(iter(items)) for items in lists],
    }
