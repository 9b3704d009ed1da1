"""The interactive prompt: the library's line editor at a terminal, and a plain one elsewhere."""

import code
import linecache
import os
import sys
from types import CodeType


class Console(code.InteractiveConsole):
    statements = 0

    def raw_input(self, prompt: object = "") -> str:
        if os.isatty(0) and os.isatty(1):
            return input(prompt)
        self.write(str(prompt))
        sys.stderr.flush()
        return input()

    def showsyntaxerror(self, filename: str | None = None, **details: str) -> None:
        super().showsyntaxerror("<stdin>", **details)

    def runcode(self, code: CodeType) -> None:
        linecache._register_code(code, "\n".join(self.buffer), "<stdin>")  # type: ignore[attr-defined]
        self.statements += 1
        self.filename = f"<stdin-{self.statements}>"
        super().runcode(code)
        sys.stdout.flush()


def plain() -> None:
    Console(vars(sys.modules["__main__"]), "<stdin-0>").interact(banner="", exitmsg="")


def run(banner: str) -> None:
    """Gives a prompt. One with a banner is the whole session, and so runs PYTHONSTARTUP."""
    settings = {} if sys.flags.ignore_environment else dict(os.environ)
    if banner:
        if not sys.flags.quiet:
            print(banner, file=sys.stderr)
        if path := settings.get("PYTHONSTARTUP"):
            try:
                with open(path, "rb") as file:
                    exec(compile(file.read(), path, "exec"), vars(sys.modules["__main__"]))
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)
    if hook := getattr(sys, "__interactivehook__", None):
        hook()
    if os.isatty(0) and not settings.get("PYTHON_BASIC_REPL"):
        __import__("_pyrepl.main").main.interactive_console(sys.modules["__main__"])
    else:
        plain()
