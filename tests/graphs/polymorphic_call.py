# Each receiver's property is inlined behind a test of its class, and so is the call through super().
class Square:
    def __init__(self, side):
        self.side = side

    @property
    def area(self):
        return self.side * self.side


class Cube(Square):
    @property
    def area(self):
        return 6 * super().area


def total_area(shapes):
    total = 0
    for shape in shapes:
        total += shape.area
    return total


print(total_area([Square(2), Cube(3), Cube(4)] * 500))
