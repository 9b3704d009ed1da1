# A removed bound method, there on only some paths, refers to an object that another path has to make.
import sys
logged = []
log, show, watch, explain = logged.append, lambda value: len(value), lambda value: value, print
class Noisy:
    def __init__(self, a):
        self.a = a
    def __del__(self):
        log(self.a)
class A:
    K = 3
    def __init__(self, a, x=0.5):
        self.a = a
        self.x = x
        self.link = None
    def f0(self, i, b=-1):
        a = (-1)
        o = self
        xs = [0, (0), 1]
        if (not (i == 6)):
            log(set((5) for a in xs))
            log(i)
        return o.a + (sum((noisy.a for noisy in [Noisy(1), Noisy(2)])))
    def f1(self, i, b=3):
        a = (-4)
        o = self
        p = A(3)
        s = 'bc'
        v = None
        for v, _ in zip({0: (('é')), 1: s}.values(), {0: None, 1: None}.values()):
            v = p.f0
            log(b)
            if ((i % 3 == 0) and (i % 3 == 0)):
                continue
            log(v(i) if callable(v) else 0)
            if (a < b):
                b = a
        return o.a + (2)
class B(A):
    def f1(self, i, b=-4):
        a = (0)
        o = self
        if i == 7:
            a = a
            a += a
        return o.a + i
    def __del__(self):
        log(('del', self.a, sys._getframe(1).f_lineno))
    K = 0
class C(B):
    def f1(self, i, b=2):
        a = (-4)
        u = (7, -4)
        return super().f1(i, (sum(a + a for a in u))) + a
    def __init__(self, a, x=1.5):
        super().__init__(a + 1, x)
def main(rounds):
    b = -1
    o = A(5)
    s = 'é'
    v = None
    for i in range(rounds):
        try:
            v = o.f1
            log(show(list((i if (i & 1) else s) for b in (range(i % 4)))))
            log(v(i) if callable(v) else 0)
            log(A.f0((watch(o)), i, b=((watch(o)).f0(i))))
            log(o.f1(i, ((watch(o)).K)))
        except Exception as error:
            explain(error)
    log(show([b, o, s, v]))
main(16)
print(logged[-20:], len(logged))
