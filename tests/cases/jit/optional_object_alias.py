"""An object that only some paths have is made real through another variable, before those paths meet."""

class A(object):
    pass
    K = -1
    def __init__(self, a, x=0.5):
        self.a = a
        self.x = x
        self.link = None
class B(A):
    __slots__ = ()
class C(A):
    __slots__ = ()
def main(i):
    a = (1)
    b = 1
    o = B(-1)
    p = A(5)
    v = None
    x = 3.0
    xs = [5, (7), 1]
    for a in ((sum((range(i % 4)))) for b in (range(3)) if (i % 3 == 0)):
        for b in ((0) for b in xs if (i % 3 == 0)):
            if (a < b):
                a = a
                a = b
        o = p = (C(a=(-4)))
        if i == 4:
            o.__dict__ = dict(link=None, x=1.0, a=a)
    o = (B(a=(p.a)))
    if ((i % 3 == 0) and (a < b)):
        p = C((o.a))
        p.link = o
        o = p
        v = o.link
        log(v and v.a)
    else:
        for a in (a for b in xs if (i % 3 == 0)):
            if (i == 4):
                if ((3) == (7)):
                    break
                log(a)
            else:
                log(((3)))
                log(i)
    log(show([a, b, o, p, v, x, xs]))


def show(values):
    return [(type(value).__name__, value.a) if isinstance(value, A) else value for value in values]


log = print
for round in range(16):
    main(round)
