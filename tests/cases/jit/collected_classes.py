"""Compiled code keeps nothing alive, and isn't fooled by a new class in a dead one's place."""

import gc
import weakref


def total_of(kind):
    total = 0
    for n in range(150_000):
        total += kind(n).get()
    return total


def make(number):
    class Temporary:
        def __init__(self, value):
            if number & 1:
                self.padding = None
            self.value = value

        def get(self):
            return self.value + number

    return Temporary


for number in range(6):
    kind = make(number)
    total = total_of(kind)
    watchers = [weakref.ref(kind), weakref.ref(kind.get)]
    del kind
    gc.collect()
    print(total, [watcher() for watcher in watchers])


class Setting:
    value = 3

    def __del__(self):
        print("the global died")


def read_global():
    return sum(setting.value for _ in range(100_000))


setting = Setting()
print(read_global())
setting = None
print("after")
