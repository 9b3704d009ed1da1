"""Under `ulimit -v`, a program that fills memory gets MemoryError, and can carry on."""

import subprocess, sys

PROGRAM = """
import binascii, marshal, threading

def fill(name, make):
    kept = []
    try:
        while True:
            kept.append(make())
    except MemoryError:
        kept.clear()
        print(name)

items, text = [0] * 2_000_000, "a" * 16_000_000
for _ in range(2):
    fill("objects", lambda: (0,) * 120 + (1,))
    fill("buffers", lambda: text[:5000])
for source in "items[:]", "tuple(items)", "sorted(items)", "text[1:]", "text.encode()", "text.removeprefix('a')", "'%16000000s.' % 1":
    fill(source, eval("lambda: " + source))
number = 1 << 128_000_000
for source in "-number", "text.encode('utf-16')", "marshal.dumps(text)", "binascii.a2b_base64(text)":
    fill(source, eval("lambda: " + source))

try:
    while True:
        threading.Thread(target=threading.Event().wait, daemon=True).start()
except RuntimeError as error:
    print(error)
"""

STUBBORN = """
kept = None
while True:
    try:
        kept = (kept,) * 120
    except MemoryError:
        pass
"""

for program in PROGRAM, STUBBORN:
    command = ["sh", "-c", 'ulimit -v 600000; exec "$@"', "sh", sys.executable, "-c", program]
    child = subprocess.run(command, capture_output=True, text=True)
    print(child.stdout, child.returncode, "MemoryError" in child.stderr, sep="")

for source in "[0] * 10**13", "'a' * 2**60", "1 << 2**62", "bytearray(2**60)", "list(range(2**59))", "'%*d' % (2**60, 1)":
    try:
        eval(source)
    except MemoryError:
        print(source)
