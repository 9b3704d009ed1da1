"""What every run needs beyond importlib: importing from the embedded library, and a quick stand-in for `site`.

The library's files lie under `sys._stdlib_dir`, which is not on disk, though `os` and `open` can read it.
"""

import _frozen_importlib as bootstrap
import _frozen_importlib_external as external
import posix
import sys

import _library

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.machinery import ModuleSpec
    from types import CodeType, ModuleType
    from typing import Any

site_was_skipped = False


class LibraryLoader(external.SourceFileLoader):
    """Loads one embedded module."""

    def get_code(self, fullname: str) -> CodeType:
        return _library.code(self.path)

    def get_data(self, path: str) -> bytes:
        return _library.read(path)


class LibraryFinder:
    """Finds the modules in one folder of the embedded library."""

    def __init__(self, path: str) -> None:
        if not _library.is_folder(path):
            raise ImportError("not a folder of the embedded library", path=path)
        self.path = path.rstrip("/")

    def __repr__(self) -> str:
        return f"LibraryFinder({self.path!r})"

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        stem = f"{self.path}/{fullname.rpartition('.')[2]}"
        is_package = not _library.is_file(origin := f"{stem}.py")
        if is_package and not _library.is_file(origin := f"{stem}/__init__.py"):
            return None
        loader: Any = LibraryLoader(fullname, origin)
        spec = bootstrap.ModuleSpec(fullname, loader, origin=origin)
        spec.has_location = True
        spec.cached = origin + "c"
        if is_package:
            spec.submodule_search_locations = [stem]
        return spec

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        for name in _library.list(self.path):
            if _library.is_file(f"{self.path}/{name}/__init__.py"):
                yield prefix + name, True
            elif name.endswith(".py") and name != "__init__.py":
                yield prefix + name.removesuffix(".py"), False


def zip_hook(path: str) -> Any:
    """Leaves `zipimport` unimported until some path leads into a file."""
    existing = path
    while existing and not posix.access(existing, posix.F_OK):
        existing = existing.rpartition("/")[0]
    if not external._path_isfile(existing):  # type: ignore[attr-defined]
        raise ImportError("not a Zip file", path=path)
    from zipimport import zipimporter

    return zipimporter(path)


def stand_in_for_site() -> None:
    """Does all that `site` would when there are no packages, environment or customisation to find."""
    global site_was_skipped
    site_was_skipped = True
    names = sys.modules["builtins"].__dict__
    import _sitebuiltins as made

    for name in "quit", "exit":
        names[name] = made.Quitter(name, "Ctrl-D (i.e. EOF)")
    names["copyright"] = made._Printer("copyright", sys.copyright)
    names["credits"] = made._Printer("credits", "Thanks to everyone who has made Python. See www.python.org.")
    library = [sys._stdlib_dir]  # type: ignore[attr-defined]
    names["license"] = made._Printer("license", "See https://www.python.org/psf/license/", ["LICENSE.txt"], library)
    names["help"] = made._Helper()
    if not sys.flags.isolated:
        sys.__interactivehook__ = lambda: __import__("site").register_readline()


def offer_bundled_pip() -> None:
    """Lets `-m pip` run the copy that `ensurepip` holds, where none is installed."""
    if external.PathFinder.find_spec("pip") is None:
        folder = f"{sys._stdlib_dir}/ensurepip/_bundled"  # type: ignore[attr-defined]
        sys.path += [f"{folder}/{wheel}" for wheel in _library.list(folder)]


sys.path_hooks[:0] = LibraryFinder, zip_hook
# Debuggers step over the import system by this name.
__name__ = "importlib._startup"
