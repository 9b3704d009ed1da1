"""Folding, closures, decorators and every kind of call."""
from os import path as p, sep
size = 2 * 3 + 1, 1 + 2 * 3, (1, (2, -3)), 7 / 2, "ab"[0], None
def counter(start=0, step=1):
    box = [start]
    def advance(*args, **options):
        box[0] += step
        return report(box[0], label="n", *args, **options)
    return advance
@register("shape")
class Square(Shape):
    "Four equal sides."
    sides = [1, 2, 3]
    names = {"a": 1, "b": size[1:]}
    @property
    def area(self):
        self.__width, self.height = self.height, self.__width
        return super(Square, self).area() ** 2
    key = lambda self: not self.sides is None
print(Square().area, -size)
