# Inlined special methods that, once hot, return what they should not, raise, or look at their callers.
import dataclasses
import sys


class Box:
    def __init__(self, answer):
        self.answer = answer

    def reply(self):
        if self.answer == "raise":
            raise KeyError(sys._getframe(2).f_code.co_name)
        return self.answer


class Sized(Box):
    def __len__(self):
        return self.reply()


class Truthful(Box):
    def __bool__(self):
        return self.reply()

    __neg__ = __invert__ = __enter__ = __bool__

    def __contains__(self, item):
        return self.reply()

    def __exit__(self, kind, error, traceback):
        return True


class Relay:
    def __get__(self, box, owner):
        return box.reply(), owner.__name__

    def __set__(self, box, value):
        box.stored = value, box.reply()


class Other:
    def __get__(self, box, owner):
        return "other"

    def __set__(self, box, value):
        box.stored = "other"


class Described(Box):
    relay = Relay()


class Index:
    def __index__(self):
        return 0

    def __repr__(self):
        return "Index()"


def managed(box):
    with box as entered:
        return entered


def stored(box):
    box.relay = 1
    return box.stored


USES = [
    (Sized, 2, "len(box)"),
    (Sized, 2, "1 if box else 0"),
    (Sized, 0, "not box"),
    (Truthful, True, "1 if box else 0"),
    (Truthful, False, "box or 5"),
    (Truthful, 3, "-box"),
    (Truthful, 3, "~box"),
    (Truthful, True, "1 in box"),
    (Truthful, False, "7 if 1 not in box else 8"),
    (Truthful, 3, "managed(box)"),
    (Described, 3, "box.relay"),
    (Described, 3, "stored(box)"),
]

for kind, usual, use in USES:
    outcomes = []
    for surprise in [0, -1, True, False, 2**70, None, 1.5, Index(), "raise"]:
        exec(f"def run(answers):\n for answer in answers:\n  box = kind(answer)\n  last = {use}\n return last")
        try:
            outcome = run([usual] * 30 + [surprise])
            outcomes.append("box" if isinstance(outcome, Box) else outcome)
        except Exception as error:
            outcomes.append(error)
    print(use, outcomes)


def swap_descriptor(box):
    seen = []
    for turn in range(40):
        if turn == 37:
            vars(Described)["relay"].__class__ = Other
        seen.append((box.relay, stored(box)))
    return seen[35:]


print(swap_descriptor(Described(1)))


def frozen(kind):
    total = 0
    for turn in range(40):
        point = kind(turn, 2**58 * turn)
        total += point.x + point.y
    return total, point


for slots in (False, True):
    print(frozen(dataclasses.make_dataclass("Point", ["x", "y"], frozen=True, slots=slots)))
