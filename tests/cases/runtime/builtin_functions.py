def attempt(work):
    try:
        print(repr(work()))
    except Exception as error:
        print(type(error).__name__, error)


print(sum([0.1] * 10), sum([1, 2.5, True]), sum([2**62] * 5), sum([1, 1j, 0.5]), sum([[1], [2]], []), sum([-0.0], -0.0))
print(sum([1.0, 1e100, 1.0, -1e100]), sum(n for n in range(100)), sum([], start=7))
print(min(1, 1.0), max(1, 1.0), min("ab", "c", key=len), max([], default="none"), max(3, 9, 4), min(iter([2, 1])))
print(any([]), all([]), any([0, "", 3]), all([1, []]), sorted("bca", reverse=True))
print(bin(-5), oct(8), hex(2**70), chr(0x20AC), ord("\U0001f600"), ord(b"a"), ascii("é"), abs(-(2**62)))
print(round(2.5), round(1234, -2), pow(2, 10, 7), divmod(-7, 2), format(3.14159, ".2f"))
print(1, 2, sep="-", end="!\n")
print(list(iter([1, 2, 3].pop, 1)), next(iter([]), "end"), getattr(1, "nothing", "default"))
for work in [
    lambda: sum(["a"], ""), lambda: min([]), lambda: max(), lambda: max(1, 2, default=0), lambda: chr(-1),
    lambda: ord("ab"), lambda: getattr(1, 2), lambda: round("x"), lambda: vars(1), lambda: print(sep=1),
    lambda: next([]), lambda: eval(1), lambda: eval("1", []), lambda: exec("", {}, 1), lambda: len(1),
    lambda: compile("", "f", "other"), lambda: bool(NotImplemented),
]:
    attempt(work)

scope = {}
exec("x = 1\ndef f(): return x", scope)
print(sorted(scope), scope["f"](), eval("  x + y", scope, {"y": 2}), eval(b"1 + 1"))
