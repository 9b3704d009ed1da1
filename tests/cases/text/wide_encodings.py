"""Long text is encoded several bytes at a time, so each kind of character is tried at each place."""

import random
import zlib

random.seed(16)
digest = 0
for letters in ["aé", "aéÿ\x80", "aж中\u07ff\u0800\ud7ff\ue000\uffff", "中文", "abcdefgж中😀"]:
    for length in [*range(70), 255, 256, 257, 1000]:
        text = "".join(random.choices(letters, k=length))
        for encoding in ["utf-16", "utf-16-be", "utf-32-le", "utf-32-be"]:
            encoded = text.encode(encoding)
            assert encoded.decode(encoding) == text
            digest = zlib.crc32(encoded, digest)
        digest = zlib.crc32(text.encode("latin-1", "replace"), digest)
print(digest)

for place in [*range(40), *range(245, 270)]:
    text = ("aж中" * 100)[:place] + "\udc80" + "é" * 50
    try:
        text.encode("utf-16")
    except UnicodeEncodeError as error:
        print(error.start, end=" ")
    assert text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass") == text
print()
