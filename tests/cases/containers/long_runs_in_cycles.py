import gc
import weakref


class Node:
    pass


def survives(make, keeps):
    node = Node()
    node.items = make(node)
    kept, link = node.items if keeps else None, weakref.ref(node)
    del node
    gc.collect()
    return link() is not None and "items" in vars(link())


for kind in list, tuple:
    for count in 1, 15, 16, 17, 64, 100:
        makers = (
            lambda node: kind([node] * count),
            lambda node: kind([*range(count), node, *[0.5] * count]),
            lambda node: kind([None] * count + [node, 1] * count),
        )
        print(kind.__name__, count, [survives(make, keeps) for make in makers for keeps in (False, True)])

print(len(gc.get_referents([Node] * 40)))
