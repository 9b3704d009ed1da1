"""With no recursion limit to speak of, the error still comes, and its traceback is printed at once."""

import subprocess, sys

child = subprocess.run([sys.executable, "-c", "import sys; sys.setrecursionlimit(1 << 30)\ndef f(): f()\nf()"], capture_output=True, text=True)
print(child.returncode, *child.stderr.splitlines()[-2:], sep="\n")
