# The order of finalisers, and the identity of floats, where compiled code has removed what holds them.
log = []
class Noisy:
    def __init__(self, name): self.name = name
    def __del__(self): log.append(self.name)
def steps(argument):
    yield 0
    return Noisy("result")
def main():
    seen = set()
    for i in range(30):
        list(steps(Noisy("local")))
        seen.add(tuple(log)); log.clear()
        for _ in steps(Noisy("local")): pass
        seen.add(tuple(log)); log.clear()
    print(sorted(seen))
main()

log = []
class A:
    def __iter__(self): return iter([1, 1])
    def __del__(self): log.append("del")
def take(a, b): log.append("taken")
def main():
    seen = []
    for i in range(24):
        take(*A())
        seen.append("".join(word[0] for word in log))
        log.clear()
    print(*seen)
main()

log = []
def main(rounds):
    x = 1e+308
    y = 1.5
    for i in range(rounds):
        if i: log.append(x is y)
        x, y = (y, y)
        x = y = x * x
main(16)
print(log)

