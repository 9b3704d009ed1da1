"""Runs programs one after another, in the interpreter under test, and prints each one's log on a line.

The arguments are files. A file holds one program, or several with a form feed between them.
"""

import builtins
import gc
import signal
import sys

import probes  # type: ignore[import-not-found]

# Processor time, after which the process is killed.
SECONDS_EACH = 2


def run(source: str) -> str:
    names = {name: value for name, value in vars(probes).items() if not name.startswith("__")}
    limit, saved = sys.getrecursionlimit(), (abs, min)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)
    try:
        code = compile(source, "program", "exec")
        sys.setrecursionlimit(probes.HEADROOM + 6)
        exec(code, names)
    except Exception as error:
        probes.log(("escaped", repr(error)))
    sys.settrace(None)
    sys.setprofile(None)
    sys.setrecursionlimit(limit)
    vars(builtins).update(abs=saved[0], min=saved[1])
    log = ascii(probes.LOG)
    for leftovers in (probes.WATCHED, probes.KEPT, names):
        leftovers.clear()
    gc.collect()
    probes.LOG.clear()
    return log


def main() -> None:
    sys.unraisablehook = lambda unraisable: probes.log(("unraisable", unraisable.exc_type))
    sys.set_int_max_str_digits(0)
    # When the collector runs depends on how much is allocated, which compiled code is free to lessen.
    gc.disable()
    gc.freeze()
    for path in sys.argv[1:]:
        with open(path, encoding="utf-8") as file:
            for source in file.read().split("\f"):
                print(run(source), flush=True)


if __name__ == "__main__":
    main()
