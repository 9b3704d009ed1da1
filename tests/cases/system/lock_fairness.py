import os
import threading
import time
import warnings


def is_fair(lock):
    """A thread that takes the lock again as soon as it has let go must not keep the others out."""
    done = threading.Event()

    def hog():
        while not done.is_set():
            with lock:
                time.sleep(0.01)

    thread = threading.Thread(target=hog)
    thread.start()
    try:
        for _ in range(20):
            time.sleep(0.002)
            if not lock.acquire(timeout=3):
                return False
            lock.release()
        return True
    finally:
        done.set()
        thread.join()


print(is_fair(threading.Lock()), is_fair(threading.RLock()))

# Waiters that give up leave neither two holders nor a sleeper that nobody wakes.
lock, holders, rounds = threading.Lock(), [], []


def contend(timeout):
    for count in range(2000):
        while not lock.acquire(timeout=timeout):
            pass
        holders.append(timeout)
        if count % 50 == 0:
            time.sleep(0.0002)
        rounds.append(holders == [timeout])
        holders.pop()
        lock.release()


threads = [threading.Thread(target=contend, args=[timeout]) for timeout in (-1, -1, -1, 0.0001, 0.001)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(len(rounds), all(rounds), lock.locked())

# A waiter that a fork has left behind is not given the lock.
warnings.simplefilter("ignore", DeprecationWarning)
lock.acquire()
waiter = threading.Thread(target=lock.acquire)
waiter.start()
time.sleep(0.05)
if (child := os.fork()) == 0:
    lock.release()
    os._exit(0 if lock.acquire(blocking=False) else 1)
lock.release()
waiter.join()
print(os.waitpid(child, 0)[1], lock.locked())
