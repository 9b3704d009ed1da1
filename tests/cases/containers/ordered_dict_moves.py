# An OrderedDict agrees with a list of its keys through moves and removals at both ends.
def numbers(seed):
    while True:
        seed = (seed * 1103515245 + 12345) % 2**31
        yield seed >> 8


draw = numbers(1).__next__

from collections import OrderedDict

for span in 3, 7, 12, 100:
    ordered, model = OrderedDict(), []
    for step in range(2000):
        key, choice = draw() % span * 16, draw() % 8
        if key not in model:
            ordered[key] = -key
            model.append(key)
        elif choice < 5:
            model.remove(key)
            model.insert(len(model) if choice < 2 else 0, key)
            ordered.move_to_end(key, last=choice < 2)
        elif choice < 7:
            key = model.pop(-1 if choice == 5 else 0)
            assert ordered.popitem(last=choice == 5) == (key, -key)
        else:
            model.remove(key)
            del ordered[key]
        assert list(ordered) == model == list(reversed(ordered.copy()))[::-1]
        assert all(ordered[key] == -key for key in model)
    print(len(ordered), list(ordered.items())[:3])
