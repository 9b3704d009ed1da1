# Cycles are still found soon after a long stretch that made none.
import weakref


class Node:
    pass


kept = []
for _ in range(10):
    kept.extend([] for _ in range(7000))
    node = Node()
    node.itself = node
    watcher = weakref.ref(node)
    del node
    made = 0
    while watcher() is not None and made < 30_000:
        kept.append([])
        made += 1
    print(watcher())
