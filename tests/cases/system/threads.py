"""Threads take turns, have their own locals, and hand work over through locks."""
import sys
import threading

sys.setswitchinterval(0.0005)
lock, local, total = threading.Lock(), threading.local(), 0
local.name = "main"


def work():
    global total
    assert not hasattr(local, "name")
    local.name = threading.current_thread().name
    for _ in range(2000):
        with lock:
            total += 1


workers = [threading.Thread(target=work) for _ in range(4)]
for worker in workers:
    worker.start()
for worker in workers:
    worker.join()
print(total, local.name, [worker.is_alive() for worker in workers])

# A loop that never blocks still lets another thread run.
done = []
threading.Timer(0.01, done.append, [True]).start()
while not done:
    pass

with lock:
    print(lock.acquire(timeout=0.01), lock.acquire(blocking=False))


class Noisy:
    def __del__(self):
        print("released before join returns")


worker = threading.Thread(target=lambda: setattr(local, "value", Noisy()))
worker.start()
worker.join()
threading.Thread(target=threading.Event().wait, daemon=True).start()
threading.Timer(0.01, print, ["awaited at exit"]).start()
