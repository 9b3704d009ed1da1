"""Ctrl-C and other signals reach a compiled loop that calls nothing."""

import os
import signal


def bare():
    while True:
        pass


def counting():
    total = 0.5
    for n in range(2**60):
        total += n & 3


def folding():
    sum(n & 1 for n in range(2**60))


def recursing(depth=200):
    return depth and recursing(depth - 1) + recursing(depth - 1)


signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
for spin in bare, counting, folding, recursing:
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.04)
        spin()
    except KeyboardInterrupt:
        print(spin.__name__, "was interrupted")


def stop(number, frame):
    global is_running
    is_running = False


def until_stopped():
    while is_running:
        pass
    return "the handler's change was seen"


is_running = True
signal.signal(signal.SIGALRM, stop)
signal.setitimer(signal.ITIMER_REAL, 0.04)
print(until_stopped())
