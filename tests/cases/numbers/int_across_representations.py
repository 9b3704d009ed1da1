"""Arithmetic agrees with itself on both sides of 63, 64 and 128 bits."""
import operator

edges = [0, 1, 7] + [2**bits + offset for bits in (31, 53, 62, 63, 64, 126, 127, 128, 200) for offset in (-1, 0, 1)]
edges += [-number for number in edges if number]


def checksum(results):
    total = 0
    for result in results:
        total = (total * 31 + hash(result)) % 1_000_000_007
    return total


for name in "add sub mul floordiv mod truediv and_ or_ xor lt eq".split():
    function = getattr(operator, name)
    print(name, checksum(function(a, b) for a in edges for b in edges if b))
for name in "lshift", "rshift", "pow":
    function = getattr(operator, name)
    print(name, checksum(function(a, count) for a in edges for count in (0, 1, 2, 63, 64, 65, 127, 128)))
for function in operator.neg, abs, operator.invert, float, int.bit_length, int.bit_count:
    print(function.__name__, checksum(map(function, edges)))
print("divmod", checksum(divmod(a, b) for a in edges for b in edges if b))
print("round", checksum(round(a, digits) for a in edges for digits in (1, -1, -18, -70)))
print("pow with a modulus", checksum(pow(a, 65537, m) for a in edges for m in edges if m))
print(all(int(str(a)) == int(hex(a), 0) == int.from_bytes(a.to_bytes(26, signed=True), signed=True) == a for a in edges))
print([a for a in edges if a == float(a) and hash(a) != hash(float(a))])
