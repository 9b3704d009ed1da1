"""The generators in the middle of a long chain behave as if each had run."""

import gc
import sys
import traceback


def relay(inner, label):
    result = yield from inner
    return (label, result)


def chain(innermost, length=4):
    links = [innermost]
    for label in range(length):
        links.append(relay(links[-1], label))
    return links


def finish(generator):
    try:
        while True:
            print("  item", generator.send("sent"))
    except StopIteration as stop:
        print("  result", stop.value)


def start(function, length=4):
    global links
    links = chain(function(), length)
    next(links[-1])
    return links[-1]


def echoes():
    got = yield 1
    got = yield got
    return got


def looks():
    yield
    yield [link.gi_running for link in links]
    yield [link.gi_yieldfrom for link in links]
    yield [(entry.name, entry.lineno) for entry in traceback.extract_stack()[-6:]]
    yield links[2].gi_frame.f_back is links[3].gi_frame
    links[2].gi_frame.f_locals["label"] = "changed"
    yield gc.collect() >= 0
    try:
        next(links[2])
    except ValueError as error:
        yield error


def fails():
    yield
    yield
    raise KeyError("deep")


def handles():
    try:
        raise KeyError("held")
    except KeyError:
        yield from relay(relay(sees(), 0), 1)


def sees():
    yield
    yield sys.exception()
    yield sys.exception()


for function in echoes, looks, handles:
    print(function.__name__)
    finish(start(function))
    print(" ", [link.gi_running for link in links], sys.exception())

try:
    finish(start(fails))
except KeyError as error:
    print([(entry.name, entry.lineno) for entry in traceback.extract_tb(error.__traceback__)])

print("a middle link is advanced from outside")
outer = start(lambda: (n for n in range(4)))
print(next(outer), next(links[2]), [link.gi_suspended for link in links], list(links[1]))
finish(outer)

print("closing")
outer = start(echoes)
next(outer)
outer.close()
print([link.gi_frame for link in links])

print("depth")
print(sum(start(lambda: (n for n in range(3000)), 30)))


def traces():
    yield
    yield
    sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
    yield
    yield


print("profiling")
events = []
outer = start(traces, 3)
next(outer), next(outer), next(outer)
sys.setprofile(None)
print([event for event in events if not event[0].startswith("c_")])


class Noisy:
    def __del__(self):
        print("  freed under", sys._getframe(1).f_code.co_name)


def frees():
    held = Noisy()
    yield
    yield


print("finaliser")
finish(start(frees))
