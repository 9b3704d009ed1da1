# A variable whose object was removed on only some paths meets one that holds an object of another class.
logged = []
log = logged.append
class A:
    K = 100
    def __init__(self, a, x=2.0):
        self.link, self.x, self.a = None, x, a
class B(A):
    pass
class C(A):
    K = 1
f0 = {0: A(1), 1: B(2)}
f1 = A(1)
def f1_set(p):
    global f1
    f1 = p
    return p.a
def main(i):
    a = (3)
    b = 3
    o = C(0)
    p = B(-4)
    v = None
    if ((i & 1) or (i == 9)):
        for p in ((A(i)), p):
            if (not (a < b)):
                return i
            log(a)
    else:
        o = A(o.a + b, o.x * 0.5)
        for o in f0.values():
            log(i)
            a = a
    if i == 4:
        p.a = ((A(i)).x)
    o = f0.get(i % 3, (C(i)))
    log(f1_set((f0.get(i % 3, (f0[i & 1])))))
    log([a, b, o.a, p.a, v])
for i in range(40):
    main(i)
print(logged[-12:], len(logged))
