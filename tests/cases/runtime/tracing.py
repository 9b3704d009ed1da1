import sys


def countdown(n):
    while n:
        yield n
        n -= 1


def work():
    total = 0
    for n in countdown(2):
        total += n
    try:
        total / 0
    except ZeroDivisionError:
        total = len("abc")
    return total


def describe(frame, event):
    return f"{frame.f_code.co_name}:{frame.f_lineno - frame.f_code.co_firstlineno}:{event}"


def tracer(frame, event, argument):
    if event != "exception" or argument[0] is not StopIteration:
        seen.append(describe(frame, event))
    return tracer


for _ in range(100):
    work()
for install in sys.settrace, sys.setprofile:
    seen = []
    install(tracer)
    work()
    install(None)
    print(*seen)


def jumper(frame, event, argument):
    if event == "line" and frame.f_lineno == frame.f_code.co_firstlineno + 2:
        try:
            frame.f_lineno += 3
        except ValueError as error:
            print(error)
        frame.f_lineno += 4
    return jumper


def skipped():
    n = "before"
    print("never")
    for n in range(2):
        print("never")
        print("never")
    return n


sys.settrace(jumper)
print(skipped())
sys.settrace(None)

monitoring, events = sys.monitoring, sys.monitoring.events
monitoring.use_tool_id(monitoring.COVERAGE_ID, "coverage")
monitoring.register_callback(1, events.LINE, lambda code, line: seen.append(line) or monitoring.DISABLE)
monitoring.register_callback(1, events.BRANCH_RIGHT, lambda code, start, end: seen.append((start, end)))
monitoring.set_local_events(1, work.__code__, events.LINE | events.BRANCH_RIGHT)
for restarts in False, True, False:
    seen = []
    work()
    print(seen)
    if restarts:
        monitoring.restart_events()
monitoring.free_tool_id(1)
seen = []
print(work(), seen, monitoring.get_local_events(1, work.__code__))


def stop_here():
    frame = sys._getframe(1)
    frame.f_trace, frame.f_trace_opcodes = tracer, True
    sys.settrace(lambda *_: None)


def interrupted():
    stop_here()
    sys.settrace(None)


seen = []
interrupted()
print(seen[:2])
