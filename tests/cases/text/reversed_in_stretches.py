import random

random.seed(7)
wrong = []
for length in range(300):
    for alphabet in ("aé中😀\ud800", "😀", "é", "aaaaaaa中"):
        characters = random.choices(alphabet, k=length)
        text = "".join(characters)
        for part in (slice(None, None, -1), slice(length // 2, 2, -1)):
            if text[part] != "".join(characters[part]) or len(text[part]) != len(characters[part]):
                wrong.append((text, part))
print(wrong, ascii(("aé中😀" * 30)[::-1][58:66]))
