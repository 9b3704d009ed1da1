import abc
import gc
import weakref


class Thing:
    def __len__(self): return 3
    def __add__(self, other): return other


thing = Thing()
first = weakref.ref(thing, lambda _: print("first"))
plain, proxy = weakref.ref(thing), weakref.proxy(thing)
second = weakref.ref(thing, lambda _: print("second"))
names = {id(first): "first", id(second): "second", id(plain): "plain", id(proxy): "proxy"}
print([names[id(link)] for link in weakref.getweakrefs(thing)], thing.__weakref__ is plain is weakref.ref(thing))
print(len(proxy), proxy + 1, proxy == thing, plain == first, isinstance(proxy, Thing))
del thing
print(plain(), plain == first, first.__callback__)
try:
    len(proxy)
except ReferenceError as error:
    print(error)


class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): ...
    @property
    @abc.abstractmethod
    def name(self): ...


class Half(Shape):
    name = "half"


for abstract in Shape, Half:
    try:
        abstract()
    except TypeError as error:
        print(error)
print(issubclass(Thing, Shape), Half.register(Thing) is Thing, issubclass(Thing, Shape), isinstance(Thing(), Shape))

# A class that dies must not pass its remembered answer to one that takes its address.
answers = []
for number in range(40):
    Passing = type("Passing", (Shape,) if number % 2 else (), {})
    answers.append(issubclass(Passing, Shape) == bool(number % 2))
    gone = weakref.ref(Passing)
    del Passing
    gc.collect()
    answers.append(gone() is None)
print(all(answers))
