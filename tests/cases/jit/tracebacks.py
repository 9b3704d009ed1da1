"""An error deep in inlined calls has every frame, with its line, its columns and its locals."""


class Ratio:
    def __init__(self, top, bottom):
        self.top = top
        self.value = top // bottom

    @property
    def inverse(self):
        scale = self.top * 0.5
        return scale / self.value

    def __add__(self, other):
        return Ratio(self.top + other, other)


def pieces(count, fatal):
    for piece in range(count):
        yield 12 // (fatal - piece)


def through_constructor(left):
    return Ratio(7, left).value


def through_property(left):
    return Ratio(left, 1).inverse


def through_operator(left):
    return (Ratio(3, 1) + left).top


def through_generator(left):
    return sum(pieces(2, left + 1))


def through_loop(left):
    for piece in pieces(2, left + 1):
        left += piece
    return left


def plain(value):
    return value if isinstance(value, int | float) else (type(value).__name__, getattr(value, "__dict__", None))


LOOP = """
def loop(left):
    total = 0
    while True:
        left -= 1
        total += step(left)
"""

for step in through_constructor, through_property, through_operator, through_generator, through_loop:
    exec(LOOP)
    try:
        loop(150_000)
    except ZeroDivisionError as error:
        print(step.__name__, error)
        entry = error.__traceback__.tb_next
        while entry:
            frame = entry.tb_frame
            position = list(frame.f_code.co_positions())[entry.tb_lasti // 2]
            names = {name: plain(value) for name, value in frame.f_locals.items()}
            print("  ", frame.f_code.co_name, entry.tb_lineno, position, names)
            entry = entry.tb_next
