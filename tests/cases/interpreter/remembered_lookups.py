"""getattr, setattr and super stay true as classes change, and ** gives each callee a dict of its own."""


class Base:
    def who(self):
        return "base"

    @classmethod
    def make(cls):
        return cls.__name__

    @staticmethod
    def fixed():
        return "fixed"


class Middle(Base):
    pass


class Leaf(Middle):
    def who(self):
        return super().who(), super().make(), super().fixed()

    @classmethod
    def make(cls):
        return super().make(), super().who.__name__


class Lazy:
    def __get__(self, instance, owner):
        return "lazy"


def report(label):
    for _ in range(3):
        seen = getattr(leaf, "x", "absent"), getattr(leaf, "".join(["x"]), "absent"), leaf.who(), Leaf.make()
    print(label, seen)


leaf = Leaf()
report("start")
Base.x = 1
report("on a base")
Middle.x = Lazy()
report("descriptor")
setattr(leaf, "x", 2)
report("own")
Lazy.__set__ = lambda self, instance, value: print("set", value)
setattr(leaf, "x", 3)
report("data descriptor")
del Middle.x, Base.x, leaf.x
Middle.who = lambda self: "middle"
report("deleted")
Base.__getattr__ = lambda self, name: "fallback"
report("fallback")

classes = [type(f"C{n}", (), {"value": n}) for n in range(6)]
for step in range(3):
    print([cls.value for cls in classes])
    del classes[step].value
    classes[step].value = staticmethod(-step)


def keeps(first=0, /, second=0, *rest, only=0, **others):
    others["mine"] = True
    return first, second, rest, only, others


class Holder:
    def method(*args, **kwargs):
        return len(args), kwargs


for options in {}, {"a": 1}, {"first": 1, "b": 2}, {"only": 1, "z": 2, "second": 3}:
    print(keeps(*(), **options), Holder().method(*(1, 2), **options), options)
for options in {"second": 1}, {1: 2}:
    try:
        keeps(*(1, 2), **options)
    except TypeError as error:
        print(error)


# Names that reach a base after it was made, by every route, are found from far below it.
import gc


class Text(str):
    pass


chain = [type("Base", (), {Text("spelled"): 1})]
for depth in range(20):
    chain.append(type(f"Level{depth}", (chain[-1],), {}))
real = gc.get_referents(vars(chain[3]))[0]
names = [f"late{index}" for index in range(40)]
print(any(hasattr(chain[-1], name) for name in names), chain[-1].spelled)
for index, name in enumerate(names):
    [lambda: setattr(chain[0], name, 1), lambda: real.update({name: 1}), lambda: real.setdefault(Text(name), 1)][index % 3]()
chain[3].refreshed = True
print(sum(getattr(chain[-1](), name) + getattr(super(chain[-1], chain[-1]), name) for name in names))
