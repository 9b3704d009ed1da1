import abc
import sys


def add(left, right):
    return left + right


class Loud(str):
    def __radd__(self, other):
        return "loud"


pairs = [("a", "b"), (1, 2), ("é", "中"), (0.5, 1), ("a", Loud()), (b"a", bytearray(b"b")), ([1], [2]), ("", "")]
print({ascii(add(*pairs[n // 3 % len(pairs)])): None for n in range(20_000)})


class Claiming(abc.ABC):
    pass


Claiming.register(float)


def count_subclasses(candidates):
    total = 0
    for candidate in candidates:
        try:
            total += issubclass(candidate, int) + 10 * issubclass(candidate, Claiming)
        except TypeError:
            total += 1_000_000
    return total


print(count_subclasses([bool, str, float, int] * 5000 + [3, bool]))


def characters(text, indices):
    return "".join([text[index] for index in indices])


text = "a" * 100 + "é中😀" * 40 + "z" * 100
indices = [*range(-len(text), len(text))] * 30
print(characters(text, indices) == text * 60)
try:
    characters(text, [*indices, len(text)])
except IndexError as error:
    print(error)

elsewhere = {"__builtins__": {"eval": eval, "marker": 2}}
exec("def inner(code): return eval(code, {})", elsewhere)
inner, code = elsewhere["inner"], compile("marker", "", "eval")
print(sum([inner(code) for _ in range(20_000)]), sum([sys._getframe().f_lineno for _ in range(50_000)]))
