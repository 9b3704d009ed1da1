"""`+=` grows a string in place: copying would move a terabyte here. A string that has another owner never changes."""


def grow(piece):
    text = ""
    for _ in range(200_000):
        text += piece
    return len(text)


def keep_some():
    text, kept = "", []
    for n in range(60_000):
        before = text if n % 20_000 == 1 else None
        text += "ab"
        if before is not None:
            kept.append(before)
    return [len(item) for item in kept], len(text)


def widen():
    text = ""
    for n in range(60_000):
        text = text + ("a" if n < 59_998 else "é𝄞"[n & 1])
    return len(text), ascii(text[-3:])


print(grow("0123456789" * 5), keep_some(), widen())
