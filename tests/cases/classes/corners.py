import gc
import weakref


class Backwards(type):
    def mro(cls):
        return type.mro(cls)[::-1]


class Last(metaclass=Backwards):
    pass


print(Last.__mro__)


class OwnDict(dict):
    def __init__(self):
        self.__dict__ = self


OwnDict()
gc.collect()
print(any(type(each) is OwnDict for each in gc.get_objects()))


class Adding(list):
    def __add__(self, other):
        return "added"


items = Adding()
items += [1]
print(items, items + [2])


class Unreadable:
    @property
    def __eq__(self):
        raise AttributeError


print(Unreadable() == Unreadable())


class Impostor:
    def __hash__(self):
        return hash("secret")

    def __eq__(self, other):
        return other == "secret"


class Plain:
    shared = 1


plain = Plain()
plain.__dict__[Impostor()] = "found"
print(plain.secret, object.__getattribute__(Plain, "shared"))

# Weak references leave their list from the middle and from both ends.
links = [weakref.ref(plain, lambda _, number=number: print("callback", number)) for number in range(6)]
del links[5], links[2], links[0]
print(weakref.getweakrefcount(plain))
del plain
