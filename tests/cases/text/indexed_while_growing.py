text, model = "é" * 500, ["é"] * 500
for step in range(300):
    more = ("€", "ab", "😀" * 33, "x" * 64)[step % 4]
    text += more
    model += more
    assert [text[at] for at in (-1, step * 7, len(text) // 2)] == [model[at] for at in (-1, step * 7, len(text) // 2)]
print(len(text), all(text[at] == model[at] for at in reversed(range(len(text)))), text.find("😀", 5000))
