"""Whatever compiled code has assumed can change under it, and the very next use sees that."""

import builtins

PROGRAM = """
import math

SCALE = 2

class Base:
    BONUS = 1
    def size(self):
        return self.side

class Other:
    BONUS = 500
    def size(self):
        return -7

class Square(Base):
    def __init__(self, side):
        self.side = side
    def size(self):
        return super().size()
    @property
    def half(self):
        return self.side // 2
    def __add__(self, other):
        return other

def helper(a, b=1, *, c=1):
    return a + b + c

def make(cell):
    return lambda: cell

closure, square = make(3), Square(4)

def loop(change):
    results = [0] * 4
    for n in range(-50_000, 2):
        if n == 0:
            change()
        own = Square(6).half + (square + 1) + square.size() + square.BONUS
        results[n & 3] = own + helper(SCALE) + closure() + abs(-1) + math.floor(1.5)
    return results[3], results[0], results[1]
"""

CHANGES = """
global SCALE; SCALE = 2.5
global abs; abs = lambda _: 100
builtins.abs = lambda _: 200
global math; math = type("Fake", (), {"floor": round})
Base.BONUS = 10
Square.BONUS = 20
square.BONUS = 30
Base.size = lambda self: 40
del Square.size; square.side = 50
square.size = lambda: 60
square.__class__ = type("Sub", (Square,), {"BONUS": 70})
square.__dict__ = {"side": 80}
Square.__bases__ = (Other,)
Square.side = property(lambda self: 90, lambda self, side: None)
Square.half = 100
Square.__add__ = lambda self, other: 110
Square.__init__ = lambda self, side: setattr(self, "side", 120)
Square.__getattribute__ = lambda self, name: int if name == "size" else 130
helper.__code__ = (lambda a, b, *, c: 140).__code__
helper.__defaults__ = (150,)
helper.__kwdefaults__["c"] = 160
closure.__closure__[0].cell_contents = 170
global helper; del helper
"""

real_abs = abs
for change in CHANGES.strip().splitlines():
    names = {"builtins": builtins}
    exec(f"{PROGRAM}\ndef change():\n    {change}", names)
    try:
        print(change, "->", names["loop"](names["change"]))
    except NameError as error:
        print(change, "->", error)
    builtins.abs = real_abs
