# The quick ways to search, replace, format and pack, beside the plain meaning of each.
import collections
import json
import random
import struct

generator = random.Random(5)
wrong = 0
for _ in range(4000):
    text = "".join(generator.choices("ab\0`é", k=generator.choice((3, 9, 17, 70, 190, 200))))
    part = "".join(generator.choices("ab\0`é", k=generator.randrange(1, 5)))
    wrong += text.find(part) != next((at for at in range(len(text)) if text.startswith(part, at)), -1)
    count = generator.randrange(-1, 40)
    wrong += text.replace(part, "<>", count) != "<>".join(text.split(part, count))
print(wrong)


class Shy(str):
    def __str__(self):
        return "hidden"


for template in ("%s", "(%s)", "%d%%", "%%%s", "é%s", "%d", "<%r>", "%5s", "%", "%s%", "%s %s", "none", "-" * 500 + "%s"):
    for argument in ("", "x", "жы", "\ud800", Shy("a"), 7, -1234, True, (1,)):
        try:
            filled = template % argument
            print(ascii(filled[-8:]), len(filled), end=" ")
        except (TypeError, ValueError) as error:
            print(type(error).__name__, end=" ")
    print()

print([str(n) for n in (-1, 0, 9, 10, 1023, 1024)], all(int(str(n)) == n for n in range(-5, 1100)))
grown = str(500)
grown += "!"
print(grown, str(500))

for code in ("<B", ">H", "<i", "!q", "=Q", "b", "xB", "Bx", "0sB"):
    for number in (0, 1, -2, 258, 2**63):
        try:
            print(struct.pack(code, number).hex(), end=" ")
        except struct.error:
            print("refused", end=" ")
    print()

print([len("a".encode(name)) for name in ("UTF_16", "utf-16", "Utf32", "LATIN_1", "iso8859_1", "US-ASCII")])

ring = collections.deque("abcd", maxlen=4)
ring.extend("éf")
walker = iter(ring)
print(next(walker), "-".join(ring), list(ring), tuple(ring), sorted(ring), list(walker))


class Backwards(collections.deque):
    def __iter__(self):
        return reversed(self)


print("".join(Backwards("abc")), list(Backwards("abc")), b"".join(collections.deque([b"a", b"b"])))
try:
    "".join(collections.deque(["a", 1]))
except TypeError as error:
    print(error)

texts = ["abcdefghi"[:n] + tail for n in range(9) for tail in ("", '"', "\0", "\x7f", "é")]
print(json.dumps(texts), ascii(json.dumps(texts, ensure_ascii=False)), json.loads(json.dumps(texts)) == texts)
keys = {f"{'k' * 8}{n}{'k' * 8}": n for n in range(20)}
print(json.loads(json.dumps([keys, keys])) == [keys, keys])
