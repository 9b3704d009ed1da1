"""Text files: encodings, line endings, and positions that survive them."""
import io
import os
import tempfile

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "sample.txt")
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "latin-1"):
        with open(path, "w", encoding=encoding, newline="\r\n") as file:
            file.write("één\ntwee\n")
        with open(path, "a", encoding=encoding) as file:
            file.write("drie")
        with open(path, encoding=encoding) as file:
            file._CHUNK_SIZE = 3
            places = []
            while character := (place := file.tell(), file.read(1))[1]:
                places.append((place, character))
            for place, character in reversed(places):
                file.seek(place)
                assert file.read(1) == character
            print(encoding, os.path.getsize(path), ascii("".join(c for _, c in places)))

    with open(path, "wb") as file:
        file.write(b"a\rb\r\nc\nd\xff")
    for newline in (None, "", "\n", "\r", "\r\n"):
        with open(path, encoding="utf-8", errors="replace", newline=newline) as file:
            print(repr(newline), ascii(list(file)), repr(file.newlines))

    with open(path, "r+b", buffering=4) as file:
        print(file.read(2), file.write(b"XY"), file.read(2), file.tell(), file.seek(0), file.read())

    for arguments in [(folder,), (path + "?",), (path, "rw"), (path, "x"), (path, "r", 0), (path, "rb", -1, "ascii")]:
        try:
            open(*arguments)
        except (OSError, ValueError) as error:
            print(type(error).__name__, getattr(error, "strerror", error))

text = io.StringIO("añb€c")
print(text.seek(1), text.write("€€"), ascii(text.read(1)), text.seek(7), text.write("!"), ascii(text.getvalue()))
data = io.BytesIO(b"abc")
with data.getbuffer() as view:
    view[0] = 65
    try:
        data.write(b"defg")
    except BufferError as error:
        print(error)
print(data.seek(5), data.write(b"z"), data.getvalue())
