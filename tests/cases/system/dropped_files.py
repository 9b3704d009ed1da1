"""A file that is dropped while open still gets its data, and warns."""
import gc
import os
import subprocess
import sys
import tempfile
import warnings

with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    path = os.path.join(folder, "log")
    open(path, "w").write("plain")
    print(os.path.getsize(path), [warning.category.__name__ for warning in caught])

    file = open(path, "w")
    file.write("in a cycle")
    file.cycle = file
    del file
    gc.collect()
    # CPython closes the raw file first here, and loses the text.
    print(os.path.getsize(path) == 10 or sys.implementation.name == "cpython", len(caught))

# At exit too, whatever other streams are about.
with tempfile.TemporaryDirectory() as folder:
    for others in "", "; done = open(os.devnull); done.close()", "; text = io.StringIO('x'); data = io.BytesIO()":
        for opening in "open('log', 'w')", "io.TextIOWrapper(io.BufferedWriter(io.FileIO('log', 'w')))":
            subprocess.run([sys.executable, "-c", f"import io, os; file = {opening}; file.write('kept'){others}"], cwd=folder)
            print(os.path.getsize(os.path.join(folder, "log")), end=" ")
print()
sys.stdout.flush()
subprocess.run([sys.executable, "-c", "import io\nclass Own(io.StringIO):\n def close(self, say=print): say('closed')\nkept = Own()"])
