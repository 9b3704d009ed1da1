"""A callee can read and write the locals of compiled frames, and keep those frames."""

import sys

LAST = 300_000


def look(n):
    if n == LAST:
        frame = sys._getframe(1)
        while frame.f_code.co_name != "<module>":
            print(frame.f_code.co_name, frame.f_lineno, dict(frame.f_locals))
            frame = frame.f_back


def middle(n, pair):
    never_read = n * 0.25
    look(n)
    return pair[0]


def reads():
    total = 0.0
    for n in range(LAST + 2):
        dead = n * 3
        total += middle(n, (n, n + 0.5))
    return total


def meddle(n):
    if n == LAST:
        sys._getframe(1).f_locals["step"] = 0.5
        sys._getframe(2).f_locals["total"] = -1
        sys._getframe(2).f_locals["scale"] = 2**70


def stepper(n):
    step = 1
    meddle(n)
    return step


def writes():
    total, scale = 0, 1
    for n in range(LAST + 2):
        step = stepper(n)
        total += step
    return total, scale


def capture(n):
    return sys._getframe(1) if n % 20_000 == 0 else None


def short_lived(n):
    before = n
    frame = capture(n)
    after = n + 1
    return frame


def keeps():
    frames = [frame for n in range(LAST + 1) if (frame := short_lived(n))]
    return [(frame.f_lineno, frame.f_locals["before"], frame.f_locals["after"]) for frame in frames]


def own_frame():
    view, total, mismatches = sys._getframe().f_locals, 0, 0
    for n in range(LAST):
        total += n
        mismatches += view["total"] != total
        view["total"] = n & 7
    return total, mismatches


print(reads(), writes(), keeps(), own_frame(), sep="\n")
