"""Objects that compiled code never allocated are there when they are wanted, each of them once."""

LAST = 80_000


class Node:
    def __init__(self, value, link=None):
        self.value, self.link = value, link

    def get(self):
        return self.value


def shared():
    for n in range(LAST + 1):
        node = alias = Node(n * 0.5)
        pair, method = (node, Node(n, node)), node.get
        if n == LAST:
            alias.value = "changed"
            return node is alias, pair[0] is pair[1].link is method.__self__, method(), vars(pair[1])["value"]


def cyclic():
    for n in range(LAST + 1):
        first = Node(n)
        first.link = Node(-n, first)
        if n == LAST:
            return first.link.link is first, first.link.value


def carried():
    node = before = Node(0)
    for n in range(LAST):
        before, node = node, Node(node.value + 2**46)
    return before.value, node.value, before is node


def closure():
    for n in range(LAST + 1):
        count = n

        def bump():
            nonlocal count
            count += 1

        bump()
        if n == LAST:
            list(map(lambda function: function(), [bump, bump]))
            return count, bump.__closure__[0].cell_contents


def iterators():
    for n in range(LAST + 1):
        rest, squares = enumerate(zip(range(3), (n, 5, 6))), (k * k for k in range(4))
        for first in rest:
            for square in squares:
                break
            break
        if n == LAST:
            return first, list(rest), square, list(squares)


def not_a_number():
    infinity, same, distinct = float("inf"), 0, 0
    for n in range(LAST):
        nan = infinity - infinity
        alias, other = nan, infinity - infinity
        same += [nan] == [alias]
        distinct += [nan] != [other]
    return same, distinct


def aliased_float():
    x = y = 1.0
    apart = 0
    for n in range(LAST):
        apart += x is not y
        x = y = x * 1.01
    return x, apart


for case in shared, cyclic, carried, closure, iterators, not_a_number, aliased_float:
    print(case.__name__, case())
