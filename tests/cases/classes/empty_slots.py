# An empty slot, asked for with and without a default.
class Sparse:
    __slots__ = ("left",)


class Helpful(Sparse):
    __slots__ = ()

    def __getattr__(self, name):
        return "made up"


class Failure(OSError):
    __slots__ = ("left",)


for kind in (Sparse, Helpful, Failure):
    instance = kind()
    for _ in range(3):
        print(getattr(instance, "left", "default"), hasattr(instance, "left"), getattr(instance, "errno", 0), end=" ")
    instance.left = 1
    print(getattr(instance, "left", "default"))
try:
    getattr(Sparse(), "left")
except AttributeError as error:
    print(error, error.name)
