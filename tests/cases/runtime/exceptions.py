def attempt(work):
    try:
        print(repr(work()))
    except Exception as error:
        print(type(error).__name__, error)


for error in [
    ValueError(), ValueError(1), ValueError(1, 2), KeyError("k"), KeyError(1, 2), StopIteration(3), SystemExit(1, 2),
    OSError(2, "gone"), OSError(13, "no", "a"), OSError(17, "there", "a", None, "b"), OSError("just text"),
    ImportError("m", name="n", path="p"), AttributeError("m", name="n", obj=1), NameError("m", name="n"),
    SyntaxError("bad", ("dir/file.py", 3, 1, "x y")), SyntaxError("bad"),
    UnicodeEncodeError("ascii", "a\u20acb", 1, 2, "why"), UnicodeDecodeError("utf-8", b"\xff\xfe", 0, 2, "why"),
    UnicodeTranslateError("\U0001f600", 0, 1, "why"),
]:
    print(repr(error), "|", error, "|", error.__reduce__()[1:])

print(BlockingIOError(11, "wait", 5).characters_written, SystemExit(1, 2).code, StopIteration(3).value)
attempt(lambda: OSError().characters_written)
attempt(lambda: ValueError(x=1))
attempt(lambda: ImportError(x=1))
attempt(lambda: SyntaxError("m", (1, 2)))
attempt(lambda: UnicodeEncodeError("ascii", b"", 0, 1, "why"))
attempt(lambda: setattr(ValueError(), "__cause__", 1))
attempt(lambda: delattr(ValueError(), "args"))


class OwnInit(OSError):
    def __init__(self, what):
        super().__init__(2, what)


print(repr(OwnInit("x")), OwnInit("x").errno)

group = BaseExceptionGroup("outer", [ValueError(1), ExceptionGroup("inner", [TypeError(2), ValueError(3)])])
group.add_note("a note")
print(repr(group), group)
print(group.split(ValueError), group.subgroup(KeyError), group.subgroup(TypeError).__notes__)
attempt(lambda: ExceptionGroup("m", [KeyboardInterrupt()]))
attempt(lambda: ExceptionGroup("m", []))


def partly_handled():
    try:
        raise group
    except* TypeError as caught:
        raise KeyError(len(caught.exceptions))


try:
    partly_handled()
except ExceptionGroup as error:
    print(repr(error))
try:
    raise ValueError("alone")
except* ValueError as error:
    print(repr(error))
