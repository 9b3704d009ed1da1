"""Text and bytes of every length around the sizes at which their storage or scanning changes."""

import json
import random
import zlib

chance = random.Random(1)
LETTERS = ["ab ", "aé ", "aé中 \xa0\u2003", "aж中😀\ud800 \x85", "한글\ud7a3ё\u3000", "a'\"\\\n\x7f\0é"]
LENGTHS = [*range(20), 31, 32, 33, 63, 64, 65, 127, 128, 129, 399, 400, 401, 700]


def digest(name, operation):
    results = [operation(text) for text in texts]
    print(name, zlib.crc32(ascii(results).encode()))


def sized(text):
    return text, len(text), text.isascii()


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except UnicodeError as error:
        return str(error)


texts = ["".join(chance.choices(letters, k=length)) for letters in LETTERS for length in LENGTHS]
digest("index", lambda t: [t[i] for i in chance.sample(range(len(t)), len(t))])
digest("slice", lambda t: [sized(t[i:j]) for i in (0, 1, 7, -9, 40) for j in (None, 2, 9, -1, 70)])
digest("reverse", lambda t: [sized(t[::-1]), sized(t[-2:1:-1])])
digest("list", lambda t: [list(t), [c for c in t]])
digest("split", lambda t: [sized(part) for part in t.split() + t.split("a")])
digest("find", lambda t: [(t.find(c), t.rfind(c)) for c in "a\0中é"])
digest("pad", lambda t: [sized(t.center(len(t) + n, fill)) for n in (0, 1, 2, 13) for fill in " é😀"])
digest("repeat", lambda t: [sized(t * n) for n in (0, 1, 2, 5, 9)])
digest("replace", lambda t: sized(t.replace(" ", "_")))
digest("case", lambda t: [t.upper(), t.lower(), t.title(), t.casefold()])
digest("translate", lambda t: [t.translate({97: "x"}), t.translate({97: None, 32: "中"})])
digest("repr", repr)
digest("json", lambda t: [json.dumps({t: [t]}), json.dumps(t, ensure_ascii=False), json.loads(json.dumps({t: t}))])
for codec in "utf-8", "utf-16", "utf-16-be", "utf-32", "utf-32-be":
    digest(codec, lambda t: [attempt(t.encode, codec), t.encode(codec, "replace").decode(codec)])

texts = [text.encode(errors="replace") for text in texts]
digest("bytes", lambda b: [b[1:-1], b + b, b"--".join(b.split()), bytes(bytearray(b)), memoryview(b)[2:].tobytes()])
digest("zlib", lambda b: [zlib.decompress(zlib.compress(b, level, bits), bits) for level, bits in [(1, 15), (9, -9)] * 2])

texts = [10**power + step for power in range(160) for step in (-1, 0, chance.randrange(10**power))]
digest("ints", lambda n: [str(n), str(-n), int(str(n)) == n, n >> 37, -n >> 100, n * -12345, json.loads(str(-n))])

texts = ["".join(chance.choices(letters, k=length)) for letters in ["ab", "aaab ", "аб ", "a\tb\u2003"] for length in LENGTHS]
NEEDLES = ["a", "aa", "ab", "aba", "б", "аб", "a" * 9]
digest("occurrences", lambda t: [(t.count(s), t.find(s), t.rfind(s), t.split(s), t.replace(s, "<>")) for s in NEEDLES])
digest("limits", lambda t: [(t.split(None, n), t.split("a", n), t.replace("aa", "", n)) for n in (0, 1, 3, 70)])
digest("steps", lambda t: [t[::2], t[-2::-3], list(reversed(t)), [t.rfind(c, 0, i) for i in (150, 9, 699) for c in "б\t"]])

texts = [1.5, 2.5, 0.125, 9.995, 999999.5, 1e22, 5e-324, 0.00009999995, *(chance.random() * 10.0**e for e in range(-20, 21))]
digest("floats", lambda x: [format(x, f".{digits}{kind}") for digits in range(19) for kind in "eg"])
