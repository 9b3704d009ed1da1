"""Tracing, profiling and monitoring that begin in a compiled loop see all that follows."""

import sys

LAST = 300_000
events = []


def record(frame, event, argument):
    events.append((event, frame.f_code.co_name, frame.f_lineno))
    return record


class Box:
    def __init__(self, item):
        self.item = item

    @property
    def double(self):
        return self.item * 2


def maybe(n, start):
    if n == LAST:
        start()
    return n


def loop(start):
    total = 0
    for n in range(LAST + 2):
        total += Box(maybe(n, start)).double
    return total


def start_tracing():
    sys._getframe(1).f_trace = sys._getframe(2).f_trace = record
    sys.settrace(record)


def start_monitoring():
    monitoring = sys.monitoring
    monitoring.use_tool_id(2, "test")
    monitoring.register_callback(2, monitoring.events.PY_START, lambda code, offset: events.append(code.co_name))
    monitoring.set_local_events(2, Box.__init__.__code__, monitoring.events.PY_START)


for start in start_tracing, lambda: sys.setprofile(record), start_monitoring:
    total = loop(start)
    sys.settrace(None)
    sys.setprofile(None)
    print(total, *events, sep="\n  ")
    events.clear()
