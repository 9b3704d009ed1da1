"""A compiled loop lets other threads run, shows them its frame, and sees what they change."""

import sys
import threading
import time


class Switch:
    def __init__(self):
        self.is_on = True

    def answer(self):
        return True


switch, flags, is_on = Switch(), [True], True


def on_attribute(switch=switch):
    started.set()
    while switch.is_on:
        pass


def on_item(flags=flags):
    started.set()
    while flags[0]:
        pass


def on_global():
    started.set()
    while is_on:
        pass


def on_method(switch=switch):
    started.set()
    while switch.answer():
        pass


CHANGES = {
    on_attribute: lambda: setattr(switch, "is_on", False),
    on_item: lambda: flags.insert(0, False),
    on_global: lambda: globals().update(is_on=False),
    on_method: lambda: setattr(Switch, "answer", lambda self: False),
}

for spin, change in CHANGES.items():
    started = threading.Event()
    thread = threading.Thread(target=spin)
    thread.start()
    started.wait()
    time.sleep(0.03)
    frame = sys._current_frames()[thread.ident]
    while frame.f_code is not spin.__code__:
        frame = frame.f_back
    print(frame.f_code.co_name, list(frame.f_locals))
    change()
    thread.join()


def total_of(results, index):
    total = 0
    for n in range(200_000):
        total += (n, index)[n & 1]
    results[index] = total


sys.setswitchinterval(1e-4)
results = [None] * 4
threads = [threading.Thread(target=total_of, args=(results, index)) for index in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(results)
