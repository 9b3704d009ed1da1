"""Codecs and normal forms on text where the unusual characters come thick and fast."""

import codecs
import random
import unicodedata
import zlib

chance = random.Random(3)
LENGTHS = [*range(12), 47, 48, 49, 127, 128, 129, 511, 512, 513, 1500]
POLICIES = ["strict", "ignore", "replace", "surrogateescape", "backslashreplace"]


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except UnicodeError as error:
        return str(error)


def show(name, results):
    print(name, zlib.crc32(ascii(results).encode()))


PIECES = [b"abcdefgh", b"a", b"\0", b"\xe9", b"\x81", b"\xd8", b"\xdc", b"\xe4\xb8", b"\xed\xa0", *(c.encode() for c in "é中😀")]
blobs = [b"".join(chance.choices(PIECES, k=length)) for length in LENGTHS]
ALPHABETS = ["abcdefghijklmnopé", "aéÿ", "aéж€", "aé中\ud7a3\udc81😀"]
texts = ["".join(chance.choices(letters, k=length)) for letters in ALPHABETS for length in LENGTHS]
for codec in "utf-8", "ascii", "latin-1", "cp1252", "cp1251", "utf-16-le", "utf-32-be":
    show(f"decode {codec}", [attempt(blob.decode, codec, policy) for blob in blobs for policy in POLICIES])
    show(f"encode {codec}", [attempt(text.encode, codec, policy) for text in texts for policy in POLICIES])
show("unfinished", [codecs.utf_8_decode(blob, policy, False) for blob in blobs for policy in POLICIES[1:]])

# This takes minutes if each fault costs a look at all the rest.
print(len(((b"\xe9" + b"a" * 600) * 20_000).decode(errors="replace")), len(("\ud800é" * 200_000).encode("utf-16", "replace")))

MARKED = "aeé\u0301\u0323\u0327ﬁ½Å\u212b한\u1112\u1161\u11ab\u0f73\u0344\u0b47\u0b3e\ud800\U0002f868\U0001d15e"
texts = ["".join(chance.choices(MARKED, k=length)) for length in [*range(9)] * 60]
for form in "NFC", "NFD", "NFKC", "NFKD":
    show(form, [(unicodedata.normalize(form, text), unicodedata.is_normalized(form, text)) for text in texts])
    show(f"{form} 3.2", [unicodedata.ucd_3_2_0.normalize(form, text) for text in texts])
