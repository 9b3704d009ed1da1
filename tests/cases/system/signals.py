"""Handlers run in the main thread, stop loops and waits, and let a call go on if they do not raise."""
import os
import signal
import threading
import time


def interrupted(action):
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    try:
        action()
    except KeyboardInterrupt:
        print("interrupted")


def spin():
    while True:
        pass


signal.signal(signal.SIGALRM, signal.default_int_handler)
lock = threading.Lock()
lock.acquire()
reader, writer = os.pipe()
for action in (spin, lambda: time.sleep(60), lock.acquire, lambda: os.read(reader, 1)):
    interrupted(action)

signal.signal(signal.SIGALRM, lambda number, frame: os.write(writer, b"from the handler"))
signal.setitimer(signal.ITIMER_REAL, 0.01)
print(os.read(reader, 100))

seen = []
signal.signal(signal.SIGUSR1, lambda number, frame: seen.append(threading.current_thread().name))
threading.Thread(target=signal.raise_signal, args=[signal.SIGUSR1]).start()
while not seen:
    pass
print(seen)
