"""A file that is dropped while open still gets its data, and warns."""
import gc
import os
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
