"""A tour of the class mechanism: what really happens when Python meets `class`."""

import weakref
from typing import Any, Self

print("1. A class statement asks its metaclass for a namespace, runs its body there, and calls the metaclass.")


class Narrator(type):
    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **keywords: Any) -> dict[str, Any]:
        print(f"   preparing a namespace for {name}")
        return {}

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> "Narrator":
        print(f"   building {name} from", [key for key in namespace if not key.startswith("__")])
        return super().__new__(cls, name, bases, namespace)


class Greeter(metaclass=Narrator):
    greeting = "hello"

    def greet(self) -> str:
        return self.greeting


print("\n2. A descriptor on the class decides what reading and writing an attribute mean.")


class Positive:
    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return self if instance is None else vars(instance)[self.name]

    def __set__(self, instance: object, value: float) -> None:
        if value <= 0:
            raise ValueError(f"{self.name} must be positive")
        vars(instance)[self.name] = value


class Shape:
    size = Positive()

    def __init__(self, size: float) -> None:
        self.size = size

    def describe(self) -> str:
        return "a shape"


try:
    Shape(-1)
except ValueError as error:
    print("   refused:", error)
print("   functions are descriptors too:", vars(Shape)["describe"].__get__(Shape(1))())

print("\n3. Bases are put in one order, and super() follows the instance's order, not the parent's.")


class Rectangle(Shape):
    def describe(self) -> str:
        return super().describe() + ", right-angled"


class Rhombus(Shape):
    def describe(self) -> str:
        return super().describe() + ", equal-sided"


class Square(Rectangle, Rhombus):
    pass


print("  ", " -> ".join(cls.__name__ for cls in Square.__mro__))
print("  ", Square(2).describe())

print("\n4. Operators look at the class, and __slots__ fixes what an instance can hold.")


class Vector:
    __slots__ = ("x", "y")

    def __init__(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    def __add__(self, other: Self) -> "Vector":
        return Vector(self.x + other.x, self.y + other.y)

    def __repr__(self) -> str:
        return f"Vector({self.x}, {self.y})"


print("  ", Vector(1, 2) + Vector(3, 4), "has a __dict__:", hasattr(Vector(0, 0), "__dict__"))

print("\n5. An object ends the moment that its last reference goes.")
square = Square(1)
watcher = weakref.ref(square, lambda _: print("   the square is gone"))
del square
print("   and its weak reference now gives", watcher())
