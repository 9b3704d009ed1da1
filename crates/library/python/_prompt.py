"""The interactive prompt: the library's line editor at a terminal, and a plain one elsewhere."""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any


def from_library(name: str) -> Any:
    """Imports a module without letting files beside the program, such as a `code.py`, stand in for what it needs."""
    path, sys.path = sys.path, [sys._stdlib_dir]  # type: ignore[attr-defined]
    try:
        __import__(name)
        return sys.modules[name]
    finally:
        sys.path = path


def setting(name: str) -> str | None:
    return None if sys.flags.ignore_environment else from_library("os").environ.get(name)


def reporting(action: Callable[[], object], complaint: str = "") -> None:
    """Runs `action`, and shows what it raises without this module's frames."""
    try:
        action()
    except SystemExit:
        raise
    except BaseException as error:
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_globals is globals():
            traceback = traceback.tb_next
        uncaught = error.with_traceback(traceback)
    else:
        return
    if complaint:
        print(complaint, file=sys.stderr)
    sys._report_uncaught(uncaught)  # type: ignore[attr-defined]


class Plain:
    """Reads a statement a line at a time."""

    def __init__(self) -> None:
        self.compiler = from_library("codeop").CommandCompiler()
        self.linecache = from_library("linecache")
        self.at_terminal = all(map(from_library("os").isatty, (0, 1)))
        self.input = input
        self.statements = 0
        self.has_ended = False

    def read_line(self, prompt: str) -> str:
        try:
            text = str(getattr(sys, prompt))
        except Exception:
            text = ""
        if self.at_terminal:
            return self.input(text)
        sys.stderr.write(text)
        sys.stderr.flush()
        if not (line := sys.__stdin__ and sys.__stdin__.readline()):
            raise EOFError
        if not line.endswith("\n"):
            sys.stderr.write("\n")
        return line.removesuffix("\n")

    def compile(self, source: str, is_last: bool) -> CodeType | None:
        name = f"<stdin-{self.statements}>"
        try:
            if is_last:
                code = self.compiler.compiler(source + "\n", name, "single", incomplete_input=False)
            else:
                code = self.compiler(source, name, "single")
        except SyntaxError as error:
            if not is_last:  # A finished statement gets the better message.
                return self.compile(source, True)
            error.filename = "<stdin>"
            raise error.with_traceback(None) from None
        if code:
            self.linecache._register_code(code, source + "\n", "<stdin>")
        return code  # type: ignore[no-any-return]

    def read_statement(self) -> CodeType | None:
        lines: list[str] = []
        while True:
            try:
                lines.append(self.read_line("ps2" if lines else "ps1"))
            except UnicodeError:
                raise
            except (EOFError, OSError, ValueError):  # The input has ended, or has been closed.
                sys.stderr.write("\n")
                self.has_ended = not lines
                return self.compile("\n".join(lines), True) if lines else None
            except KeyboardInterrupt:
                sys.stderr.write("\n")
                raise
            if code := self.compile("\n".join(lines), False):
                return code

    def step(self) -> None:
        if code := self.read_statement():
            self.statements += 1
            exec(code, vars(sys.modules["__main__"]))


def plain() -> None:
    vars(sys).setdefault("ps1", ">>> ")
    vars(sys).setdefault("ps2", "... ")
    prompt = Plain()
    while not prompt.has_ended:
        reporting(prompt.step)
        for stream in sys.stderr, sys.stdout:
            try:
                stream.flush()
            except Exception:
                pass  # The program may have closed or replaced it.


def run_startup_file(path: str) -> None:
    sys.audit("cpython.run_startup", path)
    with open(path, "rb") as file:
        source = file.read()
    names = vars(sys.modules["__main__"])
    names["__file__"] = path
    try:
        exec(compile(source, path, "exec"), names)
    finally:
        names.pop("__file__", None)


def run(is_whole_session: bool) -> None:
    """Gives a prompt. One that follows no program has a banner."""
    at_terminal = from_library("os").isatty(0)
    has_editor = at_terminal and not setting("PYTHON_BASIC_REPL")
    if at_terminal and not sys.flags.isolated:
        from_library("rlcompleter")
    if is_whole_session and not sys.flags.quiet:
        print(f"Python {sys.version} on {sys.platform}", file=sys.stderr)
        if not sys.flags.no_site:
            print('Type "help", "copyright", "credits" or "license" for more information.', file=sys.stderr)
    if (is_whole_session or has_editor) and (path := setting("PYTHONSTARTUP")):
        reporting(lambda: run_startup_file(path))
    if hook := getattr(sys, "__interactivehook__", None):
        sys.audit("cpython.run_interactivehook", hook)
        reporting(hook, "Failed calling sys.__interactivehook__")
    sys.audit("cpython.run_stdin")
    if has_editor:
        from_library("_pyrepl.main").interactive_console(sys.modules["__main__"])
    else:
        plain()
