"""Seeded random functions give CPython's results, side effects, error lines and order of finalisers.

They mix what lowering must get right: swaps, borrowed locals that are rebound in mid-expression, stacks deeper than a
site's mask, handlers, comprehensions and yields.
"""
import gc
import random
import warnings

log = []


class O:
    made = 0

    def __init__(self):
        O.made += 1
        self.number, self.x = O.made, 1

    def __repr__(self): return f"O{self.number}"
    def __del__(self): log.append(f"d{self.number}")
    def __bool__(self): return self.number % 3 != 0
    def __hash__(self): return self.number
    def __setitem__(self, key, value): log.append("set")
    def __enter__(self): return O()

    def __add__(self, other):
        log.append("add")
        return O() if self else NotImplemented
    __radd__ = __add__

    def __lt__(self, other):
        log.append("lt")
        return self.number % 2 == 0
    __gt__ = __lt__

    def __getitem__(self, key):
        if type(key) is int and key > 1:
            raise IndexError
        return O()

    def __exit__(self, *exception):
        log.append("exit")
        return self.number % 2

    @property
    def p(self): return O()
    def m(self, a=0, b=1, *, k=2): return a


def f(*args, **keywords): return args[-1] if args else O()
def g(a, b=2): return b
def boom(): raise ValueError


# E is an expression, P one that may stand in a comprehension, V a variable, and B a block.
# There is no O()[E]: CPython finalises those two operands in one order when cold, and in the other when warm.
ATOMS = [*"abcdabcd", "O()", "O()", "1", "2.5", "None", "0"]
PLAIN = [
    "f()", "f(E)", "f(E, E, E)", "(E if E else E)", "(E and E)", "(E or E)", "(E < E < E)", "(E, E)", "[E, E]",
    "O().m(E, k=E)", "g(E)", "o[E]", "O()[V]", "O().p", "[P for a in (P, 1)]", "[P for e in (P, 1)]", "(not E)", "(E is V)",
    "f(*[E], z=E)", "{1: E}", "g(b=E, a=E)", "(O() + E)", "(E + O())", "V", "V", "(boom() if V else V)",
    "f(a, 1, " * 12 + "E" + ")" * 12,
]
SIMPLE = [
    "V = E", "V = E", "V, V, V = E, V, E", "V, V = V, V", "o.x = E", "o.x += E", "o[E] = E", "o[E] += E",
    "o[V], o.y, V = V, E, V", "V = V = E", "log.append(repr(E))", "E", "V, V = O()", "if V is None: return E",
]
COMPOUND = [
    "if E:\nB\nelse:\nB", "for V in range(2):\nB", "for V in [O(), 1]:\nB\n if V: break", "for V in O():\nB",
    "for V in (x for x in (1, O())):\nB", "try:\nB\nfinally:\nB", "with O() as V:\nB",
    "try:\nB\nexcept Exception as x:\n log.append(type(x).__name__)\nB",
]


def fill(template, depth, extras):
    def part(letter):
        if letter == "V":
            return rng.choice("abcd")
        if letter == "B":
            return "\n".join(" " + line for line in block(depth - 1, extras).splitlines())
        lower = 2 if template in SIMPLE or template in COMPOUND else depth - rng.randint(1, 2)
        allowed = extras if letter == "E" else []
        return fill(rng.choice(PLAIN + allowed), lower, allowed) if lower > 0 else rng.choice(ATOMS)
    marked = template.replace("Exception", "@")
    return "".join(part(letter) if letter in "EPVB" else letter for letter in marked).replace("@", "Exception")


def block(depth, extras):
    choices = SIMPLE + COMPOUND * (depth > 0)
    return "\n".join(fill(rng.choice(choices), depth, extras) for _ in range(rng.randint(1, 3)))


warnings.simplefilter("ignore")
gc.disable()
for seed in range(150):
    rng = random.Random(seed)
    exec("def t(a, b):\n c, d, o = O(), 3, O()\n" + fill("B\nB", 3, ["(V := E)"] + ["(yield E)"] * (seed % 4 == 0)))
    digest = 0
    for O.made in range(3):
        log.clear()
        try:
            result = t(O(), 2)
            log.append(repr(list(result) if seed % 4 == 0 and hasattr(result, "send") else result))
            del result
        except Exception as error:
            log.append(f"{type(error).__name__} at {error.__traceback__.tb_next.tb_lineno}")
        digest = int.from_bytes(f"{digest} {log}".encode()) % 1_000_003
    print(seed, len(log), digest)
