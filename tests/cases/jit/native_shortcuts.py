# Calls and tests that compiled code does in place, when, once hot, they meet something else.
import collections
import sys
import weakref

ROUNDS = 6000


def feed(append, items):
    for item in items:
        append(item)


class Loud(list):
    def append(self, item):
        print("appending", item)


class Quiet(list):
    pass


plain, quiet, queue, members, data = [], Quiet(), collections.deque(), set(), bytearray()
feed(plain.append, range(10 * ROUNDS))
for append in (quiet.append, queue.append, members.add, data.append, Loud().append, plain.remove):
    feed(append, (7, 8))
print(len(plain), plain[6:9], quiet, queue, members, data)


class Mortal:
    def __del__(self):
        log.append("freed")


def into_nothing(count):
    for _ in range(count):
        append = [].append
        append(Mortal())
        log.append("kept")
        del append
        log.append("dropped")


log = []
into_nothing(ROUNDS)
print(log == ["kept", "freed", "dropped"] * ROUNDS)

BLANKS = frozenset(["", " ", "\0", "?", "@", "\x7f", "é"])


class Contrary(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return False


def blanks(items):
    return [item for item in items if item in BLANKS]


def strangers(items):
    return [item for item in items if item not in "az?@\x7fé"]


everything = [chr(code) for code in range(300)]
for _ in range(100):
    found = blanks(everything[:128]), strangers(everything[:128])
print(found[0], len(found[1]))
print(blanks([*everything, "", "  ", Contrary(" "), 32, None]))
print(len(strangers(everything)), strangers(["", "az", "za", "é", "\x7fé", Contrary("a")]))
try:
    strangers([1])
except TypeError as error:
    print(error)


def references(objects):
    return [weakref.ref(each) for each in objects]


class Thing:
    pass


things = [Thing() for _ in range(5 * ROUNDS)]
first, second = references(things), references(things)
print(all(a is b and a() is thing for a, b, thing in zip(first, second, things)))
del things
print({reference() for reference in first})
try:
    references([Thing, 1])
except TypeError as error:
    print(error)


def identities(objects, listen_at):
    found = []
    for index, each in enumerate(objects):
        if index == listen_at:
            sys.addaudithook(lambda event, arguments: event == "builtins.id" and heard.append(arguments[0]))
        found.append(id(each))
    return found


heard, objects = [], [[] for _ in range(5 * ROUNDS)] + [1, -1, 0.5, -0.5, None]
print(identities(objects, -1) == list(map(id, objects)))
print(identities(objects, 4 * ROUNDS)[4 * ROUNDS :] == heard)


class Plain:
    shared = "shared"

    def __init__(self):
        self.own = [1]

    def method(self):
        return "called"


class Slotted:
    __slots__ = ("own",)


class Fussy:
    @property
    def own(self):
        raise AttributeError


def ask(objects):
    return [
        (hasattr(it, "own"), getattr(it, "own", [0]), getattr(it, "shared", 0.5), hasattr(it, "method"), call(it))
        for it in objects
    ]


def call(it):
    return it.__class__ is type or getattr(it, "method", str)()


opened = Plain()
opened.__dict__["shared"] = "hidden"
print(ask([Plain(), 3] * 3 * ROUNDS)[-2:])
others = [Plain(), Plain, Slotted(), Slotted, Fussy(), opened, None, 1.5, "text"]
print([answers[:1] + answers[2:] for answers in ask(others)])
Plain.shared, Slotted.shared = "changed", "added"
Fussy.__getattr__ = lambda self, name: list
del Plain.method
print([answers[:1] + answers[2:] for answers in ask(others)])


def escape(text):
    return text.replace("&", "&amp;").replace("<", "").replace("'", "`")


print(sum(len(escape(str(n) + "<&'"[: n % 4])) for n in range(5 * ROUNDS)))
print([escape(text) for text in ("", "&", "é<" * 30 + "&", "x" * 40 + "'")], type(escape(Contrary("a"))))
labels = ["plain", "a&b", "<", "it's", "", "é"]
print(sum(len(escape(label) + repr(label)) for label in labels * ROUNDS), [escape(label) for label in labels])


def add(left, right):
    return left + right


class Loudly(bytes):
    def __radd__(self, other):
        return "reflected"


print(sum(len(add(b"ab" * (n % 3), b"c" * (n % 40))) for n in range(5 * ROUNDS)))
print(add(b"a", bytearray(b"b")), add(bytearray(b"a"), b"b"), add(b"a", Loudly()), type(add(Loudly(b"a"), b"")))
