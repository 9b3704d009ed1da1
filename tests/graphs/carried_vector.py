# The operator and the constructor are inlined, and the vector that goes round the loop is two floats.
class Vector:
    def __init__(self, x, y):
        self.x = x
        self.y = y

    def __add__(self, other):
        return Vector(self.x + other.x, self.y + other.y)


def drift(steps):
    position = Vector(0.0, 0.0)
    for _ in range(steps):
        position = position + Vector(0.5, 0.25)
    return position.x


print(drift(100))
