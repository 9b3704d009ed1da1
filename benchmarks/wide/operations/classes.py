"""Classes: making them, and each way of reaching an attribute."""

import copy
import weakref
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, make_dataclass, replace
from enum import Enum, Flag
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple, Protocol, runtime_checkable

from operations import Inputs, Operations


class Shape(ABC):
    @abstractmethod
    def area(self) -> int: ...


class Doubled:
    def __get__(self, instance: "Square", owner: type) -> int:
        return instance.side * 2


class Square(Shape):
    corners = 4
    doubled = Doubled()

    def __init__(self, side: int) -> None:
        self.side = side

    def area(self) -> int:
        return self.side * self.side

    @property
    def perimeter(self) -> int:
        return self.side * 4

    @cached_property
    def diagonal(self) -> float:
        return self.side * 1.414

    @classmethod
    def scaled(cls, side: int) -> int:
        return side * cls.corners

    @staticmethod
    def halved(side: int) -> int:
        return side // 2


class Tile(Square):
    def __init__(self, side: int) -> None:
        super().__init__(side)
        self.colour = "red"

    def area(self) -> int:
        return super().area() + 1


class Amount:
    __slots__ = ("value",)

    def __init__(self, value: int) -> None:
        self.value = value

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.value + other.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Amount) and self.value == other.value

    def __lt__(self, other: "Amount") -> bool:
        return self.value < other.value

    def __hash__(self) -> int:
        return self.value

    def __len__(self) -> int:
        return self.value

    def __getitem__(self, index: int) -> int:
        return self.value + index

    def __call__(self, factor: int) -> int:
        return self.value * factor

    def __repr__(self) -> str:
        return f"Amount({self.value})"


class Proxy:
    target: object

    def __init__(self, target: object) -> None:
        self.target = target

    def __getattr__(self, name: str) -> Any:
        return getattr(self.target, name)

    def __setattr__(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)


class Counting(type):
    def __call__(cls, *args: object) -> Any:
        return super().__call__(*args)


class Counted(metaclass=Counting):
    def __init__(self, value: int) -> None:
        self.value = value


@runtime_checkable
class HasArea(Protocol):
    def area(self) -> int: ...


@dataclass(frozen=True, order=True)
class Item:
    code: int
    name: str = "item"


class Point(NamedTuple):
    x: int
    y: int


class Colour(Enum):
    RED = 0
    GREEN = 1


class Access(Flag):
    READ = 1
    WRITE = 2


def define(base: type) -> type:
    class Local(base):  # type: ignore[misc]
        def method(self) -> None: ...

    return Local


def matched(value: object) -> int:
    match value:
        case Point(x, y):
            return x + y
        case Item(code=code):
            return code
        case _:
            return 0


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers = inputs.scalars()
    squares, tiles = [Square(n) for n in numbers], [Tile(n) for n in numbers]
    amounts, items, points = [Amount(n) for n in numbers], [Item(n) for n in numbers], [Point(n, 1) for n in numbers]
    proxies, references = [Proxy(s) for s in squares], [weakref.ref(s) for s in squares]
    kinds = [type(f"Kind{index}", (Square,), {}) for index in range(12)]
    assorted = [kinds[n % 12](n) for n in numbers]
    mixed = [(squares, items, points, numbers)[n % 4][index] for index, n in enumerate(numbers)]
    opened = [Tile(n) for n in numbers]
    names = [("side", "corners")[n % 2] for n in numbers]
    few = numbers[: 4 + size // 50]
    return {
        "instantiate": lambda: [Square(n).side for n in numbers],
        "instantiate with super": lambda: [Tile(n).side for n in numbers],
        "instantiate with slots": lambda: [Amount(n) for n in numbers],
        "instantiate through a metaclass": lambda: [Counted(n).value for n in numbers],
        "instance attribute": lambda: [s.side for s in squares],
        "class attribute": lambda: [s.corners for s in squares],
        "many-shaped attribute": lambda: [s.side for s in assorted],
        "method": lambda: [s.area() for s in squares],
        "many-shaped method": lambda: [s.area() for s in assorted],
        "method with super": lambda: [t.area() for t in tiles],
        "bound method": lambda: [method() for method in [s.area for s in squares]],
        "classmethod": lambda: [Square.scaled(n) for n in numbers],
        "staticmethod": lambda: [Square.halved(n) for n in numbers],
        "property": lambda: [s.perimeter for s in squares],
        "cached_property": lambda: [Square(n).diagonal for n in numbers],
        "descriptor": lambda: [s.doubled for s in squares],
        "__getattr__": lambda: [p.side for p in proxies],
        "__setattr__": lambda: [Proxy(n).target for n in numbers],
        "__dict__": lambda: [t.__dict__["side"] + t.side for t in opened],
        "vars of a new instance": lambda: [vars(Tile(n)) for n in numbers],
        "getattr": lambda: [getattr(s, name) for s, name in zip(squares, names)],
        "hasattr": lambda: [hasattr(value, "side") for value in mixed],
        "__add__": lambda: [a + a for a in amounts],
        "__eq__": lambda: [a == amounts[0] for a in amounts],
        "__lt__ in a sort": lambda: sorted(amounts),
        "__hash__": lambda: len(set(amounts)),
        "__len__": lambda: [len(a) for a in amounts],
        "__getitem__": lambda: [a[1] for a in amounts],
        "__call__": lambda: [a(2) for a in amounts],
        "__repr__": lambda: [repr(a) for a in amounts],
        "type": lambda: [type(value).__name__ for value in mixed],
        "isinstance": lambda: [isinstance(value, (Item, int)) for value in mixed],
        "isinstance of an ABC": lambda: [isinstance(value, Mapping) for value in mixed],
        "isinstance of a protocol": lambda: [isinstance(value, HasArea) for value in mixed[:100]],
        "issubclass": lambda: [issubclass(type(value), tuple) for value in mixed],
        "match on classes": lambda: [matched(value) for value in mixed],
        "class statement": lambda: [define(object).__name__ for _ in few],
        "class statement with a metaclass": lambda: [define(Shape).__name__ for _ in few],
        "make_dataclass": lambda: [make_dataclass("Made", ["a", f"b{n}"])(1, n) for n in few[:4]],
        "dataclass instantiate": lambda: [Item(n, name="a") for n in numbers],
        "dataclass compare": lambda: [item < items[0] for item in items],
        "dataclass replace": lambda: [replace(item, name="b") for item in items],
        "dataclass asdict": lambda: [asdict(item) for item in items],
        "namedtuple instantiate": lambda: [Point(n, 2) for n in numbers],
        "namedtuple field": lambda: [p.x + p.y for p in points],
        "namedtuple._replace": lambda: [p._replace(y=3) for p in points],
        "enum member": lambda: [(Colour.RED if n & 1 else Colour.GREEN).value for n in numbers],
        "enum by value": lambda: [Colour(n & 1) for n in numbers],
        "flag union": lambda: [Access.READ | Access(n & 3) for n in numbers],
        "SimpleNamespace": lambda: [SimpleNamespace(a=n, b=1).a for n in numbers],
        "copy.copy": lambda: [copy.copy(t).side for t in opened],
        "weakref.ref": lambda: [weakref.ref(t)() is t for t in tiles],
        "weak reference call": lambda: [reference() is None for reference in references],
    }
