"""Rows survive every style of quoting, and bad CSV is reported."""
import csv
import io

rows = [["a", 'say "é"', "x,y", "two\nlines", "€ and ₭", "\\"], [1.5, None, ""], [""], []]
styles = [{"quoting": quoting, "escapechar": "\\"} for quoting in (0, 1, 2, 4, 5)]
styles += [{"delimiter": "€"}, {"doublequote": False, "escapechar": "^"}, {"quotechar": None, "escapechar": "^"}]
for style in styles:
    file = io.StringIO(newline="")
    try:
        csv.writer(file, **style).writerows(rows)
    except csv.Error as error:
        print(error)
    file.seek(0)
    print(repr(file.getvalue()), list(csv.reader(file, **style)))

for lines in ['"open'], ['"a"b'], ["a\rb"], [b"a"], ["x" * 200_000]:
    try:
        list(csv.reader(lines, strict=True))
    except csv.Error as error:
        print(error)
