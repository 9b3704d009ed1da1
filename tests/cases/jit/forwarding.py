"""`*args` and `**kwargs` that hot code passes on arrive whole, and are real objects when something looks."""

import sys


def logged(function):
    def wrapper(self, *args, **kwargs):
        return function(self, *args, **kwargs)

    return wrapper


class Shape:
    @logged
    def area(self, width, height=2, *, scale=1, **others):
        if width == 19_999:
            print(sorted(sys._getframe(1).f_locals.items())[:1], sys._getframe(1).f_locals["kwargs"], others)
        return width * height * scale + len(others) + others.get("extra", 0)

    @logged
    def side(self, length=3):
        return length


shape, total = Shape(), 0
plain = Shape.side.__closure__[0].cell_contents
for i in range(20_000):
    total += shape.area(i, scale=3, extra=i) + shape.area(i, 5) + shape.side()
    if i == 19_000:
        plain.__defaults__ = (4,)
print(total)

for i in range(20_000):
    try:
        shape.area(1, **{"width" if i == 19_999 else "height": 2})
    except TypeError as error:
        print(error)

print(sum(j for i in range(5_000) for j in reversed(range(i % 7, 0, -1))), [range(i, 3) for i in range(9_000)][-1])
