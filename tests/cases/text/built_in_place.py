# Strings are measured from their parts. Each result must also know its length, and whether it is ASCII.
import json, random, unicodedata

generator = random.Random(1)
totals = {}

def note(name, text):
    assert len(text) == len(list(text)) and text.isascii() == all(c < "\x80" for c in text), name
    assert [text[index] for index in range(len(text))] == list(text), name
    totals[name] = (totals.get(name, 0) * 31 + int.from_bytes(text.encode("utf-8", "surrogatepass"))) % 1_000_000_007

for letters in ("ab 'Z", "a" * 60 + "é", "aΣß中\u0301\u0323😀\n\u2028 ", "a\ud800\udc00"):
    for size in (0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 64, 65, 129, 400, 401, 700):
        text = "".join(generator.choices(letters, k=size))
        note("slice", text[1:-1] + text[size // 2 :] + text[:3])
        note("strip", text.strip("aé "))
        note("reverse", text[::-1] + text[-2:0:-1])
        note("repeat", text * 0 + text * 3)
        note("join", text[:2].join([text, "", "x"]) + "".join([]) + text.join(["", ""]))
        note("lines", "|".join(text.splitlines()))
        note("case", text.lower() + text.upper() + text.casefold() + text.title() + text.swapcase())
        note("replace", text.replace("a", "b").replace("b", "éé"))
        note("translate", text.translate({97: "b", 98: None, 32: "<>", 90: 0x4E2D, 233: "e"}))
        note("repr", repr(text))
        note("format", "{}{{{}}}{!r:.9}".format(text, size, text) + "%s%d%%%s" % (text, size, size))
        note("json", json.dumps({text: text}) + str(json.loads(json.dumps([{text: 1}] * 2, ensure_ascii=False))))
        note("normal", "".join(unicodedata.normalize(form, text) for form in ("NFC", "NFD", "NFKC", "NFKD")))
        for encoding in ("utf-16", "utf-16-be", "utf-32-le", "utf-32-be"):
            note("wide", text.encode(encoding, "surrogatepass").hex())

for power in range(0, 170):
    for number in (10**power - 1, -(10**power), 2 ** (power * 4)):
        assert int(str(number)) == number
        note("number", f"{number} {number:x} {number:#b} {number:,}")

print(*totals.items(), sep="\n")
