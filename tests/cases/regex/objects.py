"""Patterns, matches, scanners and templates, on text beyond ASCII and on buffers."""
import re


def show(source):
    try:
        print(source, "->", repr(eval(source)))
    except Exception as error:
        print(source, "raises", type(error).__name__, error)


word = re.compile(r"(?P<head>\w)(\w+)?")
found = word.search("€€ élan ü", 1, 8)
for source in r"""
word; found; found.regs; found.pos, found.endpos; found["head"]; found.group(2, 0); found.groupdict(); found[3]
found.lastindex, found.lastgroup; found.expand(r"\2-\g<head>"); word.match("é").groups("none"); word.match(b"a")
word.findall("ab c"); word.split("ab c, d", 2); word.subn(r"\2\1", "élan über"); word.sub(lambda m: None, "a b")
word.sub(lambda m: 1, "a"); re.sub("x*", "-", "axb"); re.split(r"\b", "a b"); re.findall(b"[^a]", memoryview(b"a\xff"))
re.compile("a", re.I | re.S); re.compile("a+") == re.compile("a{1,}"); re.match("(?:a|b)*", "ab" * 50_000).span()
re.search("\ud800", "\U00010000\ud800").span(); re.search("[a-z]+@", "a" * 10_000)
""".replace("\n", ";").split(";"):
    if source:
        show(source.strip())

buffer = bytearray(b"aa")
matches = re.finditer(b"a", buffer)
show("buffer.extend(b'a' * 100)")
print([match.span() for match in matches])
show("buffer.extend(b'a' * 100)")
