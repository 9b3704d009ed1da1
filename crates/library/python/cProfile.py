"""Profiles a program with little overhead. The interface is that of `profile`, and `pstats` reads the results."""

import _lsprof
import marshal
import profile as _profile
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any, Self

    Label = tuple[str, int, str]
    Names = dict[str, Any]

__all__ = ["run", "runctx", "Profile"]


def label(code: CodeType | str) -> Label:
    """A function's file, line and name. A native has only a description."""
    return ("~", 0, code) if isinstance(code, str) else (code.co_filename, code.co_firstlineno, code.co_name)


def _add(totals: tuple[Any, ...], entry: Any) -> tuple[Any, ...]:
    """Adds an entry's calls, its calls that were not recursive, its own time and its whole time."""
    figures = entry.callcount, entry.callcount - entry.reccallcount, entry.inlinetime, entry.totaltime
    return tuple(map(sum, zip(totals, figures))) if totals else figures


class Profile(_lsprof.Profiler):
    """Profile(timer=None, timeunit=0.0, subcalls=True, builtins=True)

    Gathers figures between `enable` and `disable`, or for the length of a `with` block.
    """

    def snapshot_stats(self) -> None:
        """Put the figures so far in `stats`, in the form that `pstats` reads."""
        totals: dict[Label, tuple[Any, ...]] = {}
        callers: dict[Label, dict[Label, tuple[Any, ...]]] = {}
        for entry in self.getstats():
            function = label(entry.code)
            totals[function] = _add(totals.get(function, ()), entry)
            for call in entry.calls or ():
                by_caller = callers.setdefault(label(call.code), {})
                by_caller[function] = _add(by_caller.get(function, ()), call)
        self.stats = {
            function: (outermost_calls, calls, own, whole, callers.get(function, {}))
            for function, (calls, outermost_calls, own, whole) in totals.items()
        }

    def create_stats(self) -> None:
        """Stop gathering, and fill `stats`."""
        self.disable()
        self.snapshot_stats()

    def print_stats(self, sort: Any = -1) -> None:
        """Print the figures, in the order of one of `pstats`'s keys or a tuple of them."""
        import pstats

        keys = sort if isinstance(sort, tuple) else (sort,)
        pstats.Stats(self).strip_dirs().sort_stats(*keys).print_stats()

    def dump_stats(self, file: str) -> None:
        """Write the figures to a file."""
        self.create_stats()
        with open(file, "wb") as output:
            marshal.dump(self.stats, output)

    def run(self, cmd: str | CodeType) -> Self:
        """Profile code, run in `__main__`."""
        names = vars(sys.modules["__main__"])
        return self.runctx(cmd, names, names)

    def runctx(self, cmd: str | CodeType, globals: Names, locals: Names | None) -> Self:
        """Profile code, run with these variables."""
        self.runcall(exec, cmd, globals, locals)
        return self

    def runcall(self, func: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
        """Profile one call, and return its result."""
        self.enable()
        try:
            return func(*args, **kw)
        finally:
            self.disable()

    def __enter__(self) -> Self:
        self.enable()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.disable()


_runner = _profile._Utils(Profile)  # type: ignore[attr-defined]


def run(statement: str | CodeType, filename: str | None = None, sort: Any = -1) -> None:
    """Profile code in `__main__`, and print the figures or write them to a file."""
    _runner.run(statement, filename, sort)


def runctx(
    statement: str | CodeType, globals: Names, locals: Names | None, filename: str | None = None, sort: Any = -1
) -> None:
    """Like `run`, with these variables."""
    _runner.runctx(statement, globals, locals, filename, sort)


def _load_script(path: str) -> tuple[CodeType, Names]:
    """Compiles a script, and gives it a `__main__` of its own."""
    import io
    import os

    with io.open_code(path) as file:
        code = compile(file.read(), path, "exec")
    sys.path.insert(0, os.path.dirname(path))
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = path
    return code, vars(module)


def main() -> None:
    import optparse
    import os
    import pstats
    import runpy

    parser = optparse.OptionParser("cProfile [-o FILE] [-s ORDER] (SCRIPT | -m MODULE) [ARGUMENT ...]")
    parser.disable_interspersed_args()
    orders = sorted(pstats.Stats.sort_arg_dict_default)
    parser.add_option("-o", "--outfile", help="write the figures to this file, and print nothing")
    parser.add_option("-s", "--sort", choices=orders, default="cumulative", help=f"one of {', '.join(orders)}")
    parser.add_option("-m", dest="is_module", action="store_true", help="run a module")
    options, sys.argv[:] = parser.parse_args()
    if not sys.argv:
        parser.error("name a script or a module")
    # The program may change the working folder.
    output = options.outfile and os.path.abspath(options.outfile)
    try:
        if options.is_module:
            names = {"run": runpy.run_module, "name": sys.argv[0]}
            runctx("run(name, run_name='__main__', alter_sys=True)", names, None, output, options.sort)
        else:
            runctx(*_load_script(sys.argv[0]), None, output, options.sort)
    except BrokenPipeError as error:
        sys.stdout = None  # Nothing is left to flush to.
        sys.exit(error.errno)


if __name__ == "__main__":
    main()
