"""Strings, in ASCII and beyond, and formatting."""

from operations import MIXED, Inputs, Operations


def on_text(kind: str, texts: list[str], word_lists: list[list[str]]) -> Operations:
    twins = [(text, text[:-1] + text[-1]) for text in texts]
    encoded = [text.encode() for text in texts]
    known = set(texts)
    table = str.maketrans("aeo", "431")
    return {
        f"{kind} split": lambda: [t.split() for t in texts],
        f"{kind} split on separator": lambda: [t.split(" ") for t in texts],
        f"{kind} rsplit": lambda: [t.rsplit(" ", 1) for t in texts],
        f"{kind} partition": lambda: [t.partition(" ") for t in texts],
        f"{kind} splitlines": lambda: [t.splitlines() for t in texts],
        f"{kind} join": lambda: [", ".join(words) for words in word_lists],
        f"{kind} replace": lambda: [t.replace("a", "<a>") for t in texts],
        f"{kind} replace a character": lambda: [t.replace(" ", "_") for t in texts],
        f"{kind} find": lambda: [t.find("zqx") for t in texts],
        f"{kind} rfind": lambda: [t.rfind("#") for t in texts],
        f"{kind} count": lambda: [t.count("e") for t in texts],
        f"{kind} contains": lambda: ["st" in t for t in texts],
        f"{kind} startswith": lambda: [t.startswith(("a", "st")) for t in texts],
        f"{kind} endswith": lambda: [t.endswith("e") for t in texts],
        f"{kind} strip": lambda: [t.strip() for t in texts],
        f"{kind} strip characters": lambda: [t.strip("aeiou") for t in texts],
        f"{kind} removeprefix": lambda: [t.removeprefix("a") for t in texts],
        f"{kind} upper": lambda: [t.upper() for t in texts],
        f"{kind} lower": lambda: [t.lower() for t in texts],
        f"{kind} title": lambda: [t.title() for t in texts],
        f"{kind} casefold": lambda: [t.casefold() for t in texts],
        f"{kind} islower": lambda: [t.islower() for t in texts],
        f"{kind} isidentifier": lambda: [w.isidentifier() for w in word_lists[0]],
        f"{kind} isalpha": lambda: [w.isalpha() for w in word_lists[0]],
        f"{kind} center": lambda: [t.center(len(t) + 10) for t in texts],
        f"{kind} translate": lambda: [t.translate(table) for t in texts],
        f"{kind} index": lambda: [t[len(t) // 2] for t in texts],
        f"{kind} slice": lambda: [t[2:-2] for t in texts],
        f"{kind} reverse": lambda: [t[::-1] for t in texts],
        f"{kind} iterate": lambda: [sum(1 for c in t if c == "e") for t in texts],
        f"{kind} list": lambda: [list(t) for t in texts],
        f"{kind} concatenate": lambda: [a + b for a, b in twins],
        f"{kind} repeat": lambda: [t * 3 for t in texts],
        f"{kind} equal": lambda: [a == b for a, b in twins],
        f"{kind} order": lambda: [a < b for a, b in twins],
        f"{kind} hash": lambda: [t + "!" in known for t in texts],
        f"{kind} repr": lambda: [repr(t) for t in texts],
        f"{kind} encode": lambda: [t.encode() for t in texts],
        f"{kind} decode": lambda: [data.decode() for data in encoded],
        f"{kind} encode UTF-16": lambda: [t.encode("utf-16") for t in texts],
        f"{kind} sort": lambda: [sorted(words) for words in word_lists],
    }


def append_each(words: list[str]) -> str:
    text = ""
    for word in words:
        text += word
    return text


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, floats, word_lists = inputs.scalars(), inputs.floats(), inputs.word_lists()
    pairs = list(zip(inputs.words(inputs.count), numbers))
    template, old_template = "{} has {:d}", "%s has %d"
    return {
        **on_text("ASCII", inputs.sentences(), word_lists),
        **on_text("non-ASCII", inputs.sentences(MIXED), inputs.word_lists(MIXED)),
        "str +=": lambda: [append_each(words) for words in word_lists],
        "f-string": lambda: [f"{word} has {n}" for word, n in pairs],
        "f-string with specs": lambda: [f"{word:>10} {n:08,d}" for word, n in pairs],
        "f-string of a float": lambda: [f"{x:.2f}" for x in floats],
        "f-string with repr": lambda: [f"{word!r}" for word, _ in pairs],
        "str.format": lambda: [template.format(word, n) for word, n in pairs],
        "percent format": lambda: [old_template % pair for pair in pairs],
        "format as hex": lambda: [format(n, "x") for n in numbers],
        "chr and ord": lambda: [ord(chr(n % 5000)) for n in numbers],
    }
