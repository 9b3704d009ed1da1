"""Each limit on source in docs/limits.md: just within it, and past it."""


def names(count, pattern="a{}"):
    return ", ".join(map(pattern.format, range(count)))


def nested(header, depth):
    return "".join(" " * level + header + "\n" for level in range(depth)) + " " * depth + "pass"


for name, make, allowed, refused in [
    ("brackets", lambda n: "[" * n + "]" * n, 200, 201),
    ("indentation", lambda n: nested("if a:", n), 99, 100),
    ("blocks", lambda n: nested("for b in ():", n), 20, 22),
    ("f-strings", lambda n: 'f"{' * n + "1" + '}"' * n, 149, 150),
    ("sum", lambda n: "a" + " + a" * n, 2000, 300_000),
    ("elif", lambda n: "if not a: pass\n" + "elif not a: pass\n" * n, 2000, 300_000),
    ("variables", lambda n: f"def f(): {names(n).replace(',', ' =')} = 1\nf()", 32_000, 32_767),
    ("targets", lambda n: f"{names(n)} = range({n})", 29_000, 31_000),
    ("captures", lambda n: f"match a:\n case [{names(n)}]: pass", 500, 5000),
]:
    exec(make(allowed), {"a": 1})
    try:
        exec(make(refused), {"a": 1})
    except Exception as error:
        print(name, type(error).__name__)
