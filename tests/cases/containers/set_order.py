# Sets iterate in CPython's order after any history.
def numbers(seed):
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


draw = numbers(1).__next__


def some():
    return [draw() % 200 * 8 for _ in range(draw() % 40)]


def operand():
    return (set, frozenset, list, dict.fromkeys)[draw() % 4](some())


current, trail = set(), 0
for step in range(3000):
    choice = draw() % 14
    if choice < 3:
        current.add(draw() % 200 * 8)
    elif choice == 3:
        current.discard(draw() % 200 * 8)
    elif choice == 4 and current:
        trail += current.pop()
    elif choice < 9:
        name = ("update", "difference_update", "symmetric_difference_update", "update")[draw() % 4]
        getattr(current, name)(operand())
    elif choice < 13:
        name = ("union", "difference", "symmetric_difference", "intersection")[draw() % 4]
        current = getattr(current, name)(operand())
    else:
        current = current.copy()
    trail = hash((trail, tuple(current), frozenset(current)))
    if step % 300 == 0:
        print(trail)
print({1.5, (1, 2), -1, 2**64, frozenset({1})}, {1} in {frozenset({1})})
