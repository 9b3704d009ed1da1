"""Line editing, history and completion for `input()`, with GNU Readline's interface.

The editor is the one behind the interactive prompt, and loads when a line is first read from a terminal. Its keys are
Emacs's, Tab completes, and they cannot be rebound.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Completer = Callable[[str, int], str | None]
    Hook = Callable[[], object]
    Path = str | bytes | os.PathLike[str]

backend = "readline"
# The release of GNU Readline whose interface this is.
_READLINE_VERSION = _READLINE_RUNTIME_VERSION = 0x0800


class _State:
    history: list[str] = []
    history_limit = -1
    adds_history = True
    completer: Completer | None = None
    delimiters = " \t\n`~!@#$%^&*()-=+[{]}\\|;:'\",<>/?"
    hooks: dict[str, Hook | None] = {"startup": None, "pre_input": None}
    display_matches: Callable[[str, list[str], int], object] | None = None
    editor: Any = None
    # What `insert_text` has been given outside any editing.
    loose_text = ""
    is_editing = False


def _make_editor() -> Any:
    completer = _State.completer  # This import brings in `rlcompleter`, which sets its own.
    from _pyrepl import readline, unix_console  # type: ignore[import-not-found]

    _State.completer = completer
    console = unix_console.UnixConsole(0, 1, encoding=sys.stdin.encoding)
    editor = readline.ReadlineAlikeReader(console=console, config=readline.ReadlineConfig())
    # The line is not Python.
    editor.can_colorize = False
    editor.get_module_completions = lambda: None
    find_matches = editor.get_completions
    editor.get_completions = lambda word: _unless_displayed(word, find_matches(word))
    return editor


def _unless_displayed(word: str, matches: list[str]) -> list[str]:
    """Hands the program the matches that would be listed, if it has asked to show them itself."""
    if not _State.display_matches or len(matches) < 2 or os.path.commonprefix(matches) != word:
        return matches
    _State.editor.console.restore()
    try:
        _State.display_matches(word, matches, max(map(len, matches)))
    finally:
        sys.stdout.flush()
        _State.editor.console.prepare()
        _State.editor.dirty = True
    return []


def _run_hooks() -> None:
    for hook in _State.hooks.values():
        try:
            hook and hook()
        except Exception:
            pass  # As in GNU Readline, which has nobody to tell.


def _edit_line(prompt: object = "") -> str | None:
    """What `input()` gives, or None if the standard streams are no terminal that can be edited in."""
    try:
        if (sys.stdin.fileno(), sys.stdout.fileno()) != (0, 1) or not (os.isatty(0) and os.isatty(1)):
            return None
        editor = _State.editor = _State.editor or _make_editor()
    except Exception:
        return None
    sys.stdout.flush()
    editor.ps1, editor.history = str(prompt), _State.history.copy()
    editor.config.readline_completer, editor.config.completer_delims = _State.completer, frozenset(_State.delimiters)
    _State.is_editing = True
    try:
        line: str = editor.readline(startup_hook=_run_hooks)
    finally:
        _State.is_editing = False
    if _State.adds_history and line and [line] != _State.history[-1:]:
        _State.history.append(line)
    return line


def _function(function: Any, name: str) -> Any:
    if function is not None and not callable(function):
        raise TypeError(f"set_{name}(func): argument not callable")
    return function


def _open_history(path: Path | None, mode: str) -> Any:
    path = os.path.expanduser("~/.history") if path is None else path
    flags = {"r": os.O_RDONLY, "w": os.O_WRONLY | os.O_CREAT | os.O_TRUNC, "a": os.O_WRONLY | os.O_APPEND}[mode]
    return open(os.open(path, flags, 0o600), mode, encoding="utf-8", errors="surrogateescape", newline="\n")


def _last(lines: list[str], count: int) -> list[str]:
    return lines if count < 0 else lines[max(len(lines) - count, 0) :]


def _write_lines(path: Path | None, mode: str, lines: list[str]) -> None:
    with _open_history(path, mode) as file:
        file.writelines(line + "\n" for line in lines)


def _read_lines(path: Path | None) -> list[str]:
    with _open_history(path, "r") as file:
        return [line.removesuffix("\n") for line in file if line != "\n"]


def _check_position(position: int) -> None:
    if position < 0:
        raise ValueError("History index cannot be negative")
    if position >= len(_State.history):
        raise ValueError(f"No history item at position {position}")


def parse_and_bind(string: str, /) -> None:
    """Accept a line of an init file. It has no effect, since the keys are fixed."""


def read_init_file(filename: Path | None = None, /) -> None:
    """Check that an init file can be read. It has no effect, since the keys are fixed."""
    open(os.path.expanduser("~/.inputrc") if filename is None else filename, "rb").close()


def get_line_buffer() -> str:
    """The line that is being edited."""
    return _State.editor.get_unicode() if _State.is_editing else _State.loose_text


def insert_text(string: str, /) -> None:
    """Put text at the cursor."""
    if _State.is_editing:
        _State.editor.insert(string)
    else:
        _State.loose_text += string


def redisplay() -> None:
    """Show the line as it is now."""
    if _State.is_editing:
        _State.editor.refresh()


def read_history_file(filename: Path | None = None, /) -> None:
    """Add a file's lines to the history. The usual file is ~/.history."""
    _State.history += _read_lines(filename)


def write_history_file(filename: Path | None = None, /) -> None:
    """Replace a file's lines with the history."""
    _write_lines(filename, "w", _last(_State.history, _State.history_limit))


def append_history_file(nelements: int, filename: Path | None = None, /) -> None:
    """Add the last lines of the history to a file, which must exist."""
    if nelements < 0:
        raise ValueError("nelements must be positive")
    _write_lines(filename, "a", _last(_State.history, nelements))
    if _State.history_limit >= 0:
        _write_lines(filename, "w", _last(_read_lines(filename), _State.history_limit))


def get_history_length() -> int:
    """The most lines that a history file keeps; negative for no limit."""
    return _State.history_limit


def set_history_length(length: int, /) -> None:
    """Set the most lines that a history file keeps."""
    _State.history_limit = length


def get_current_history_length() -> int:
    """How many lines the history has."""
    return len(_State.history)


def get_history_item(index: int, /) -> str | None:
    """A line of the history, counting from 1; or None."""
    return _State.history[index - 1] if 1 <= index <= len(_State.history) else None


def remove_history_item(pos: int, /) -> None:
    """Remove a line from the history, counting from 0."""
    _check_position(pos)
    del _State.history[pos]


def replace_history_item(pos: int, line: str, /) -> None:
    """Replace a line of the history, counting from 0."""
    _check_position(pos)
    _State.history[pos] = line


def add_history(string: str, /) -> None:
    """Add a line to the history."""
    _State.history.append(string)


def clear_history() -> None:
    """Empty the history."""
    _State.history.clear()


def set_auto_history(enabled: bool, /) -> None:
    """Choose whether the lines that `input()` reads join the history."""
    _State.adds_history = bool(enabled)


def set_startup_hook(function: Hook | None = None, /) -> None:
    """Have a function called before each line is edited."""
    _State.hooks["startup"] = _function(function, "startup_hook")


def set_pre_input_hook(function: Hook | None = None, /) -> None:
    """Have a function called before each line is edited, after the start-up hook."""
    _State.hooks["pre_input"] = _function(function, "pre_input_hook")


def set_completion_display_matches_hook(function: Callable[[str, list[str], int], object] | None = None, /) -> None:
    """Have `function(word, matches, longest_length)` show the completions when there are several."""
    _State.display_matches = _function(function, "completion_display_matches_hook")


def set_completer(function: Completer | None = None, /) -> None:
    """Have `function(text, n)` give the nth completion of a word, or None when there are no more."""
    _State.completer = _function(function, "completer")


def get_completer() -> Completer | None:
    """The function that completes words."""
    return _State.completer


def set_completer_delims(string: str, /) -> None:
    """Set the characters that separate words."""
    _State.delimiters = string


def get_completer_delims() -> str:
    """The characters that separate words."""
    return _State.delimiters


def get_completion_type() -> int:
    """The key that asks for completion, which is Tab."""
    return ord("\t")


def get_begidx() -> int:
    """Where the word that is being completed begins."""
    return get_endidx() - len(_State.editor.get_stem()) if _State.is_editing else 0


def get_endidx() -> int:
    """Where the word that is being completed ends."""
    return _State.editor.pos if _State.is_editing else 0
