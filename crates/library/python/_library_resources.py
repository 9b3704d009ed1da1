"""The embedded library's files, as `importlib.resources` wants to see them."""

import io
from collections.abc import Iterator
from importlib.resources.abc import Traversable, TraversableResources
from os import PathLike
from posixpath import basename, join, normpath
from typing import Any

import _library


class Entry(Traversable):
    def __init__(self, path: str) -> None:
        self.path = path

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return basename(self.path)

    def is_dir(self) -> bool:
        return bool(_library.list(self.path))

    def is_file(self) -> bool:
        return _library.is_file(self.path)

    def iterdir(self) -> Iterator[Traversable]:
        return map(self.joinpath, _library.list(self.path))

    def joinpath(self, *descendants: str | PathLike[str]) -> Traversable:
        return Entry(normpath(join(self.path, *descendants)))

    def read_bytes(self) -> bytes:
        return _library.read(self.path)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding, errors).read()

    def open(self, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if mode not in ("r", "rb"):
            raise ValueError(f"Invalid mode value {mode!r}, only 'r' and 'rb' are supported")
        stream = io.BytesIO(self.read_bytes())
        return stream if mode == "rb" else io.TextIOWrapper(stream, *args, **kwargs)


class Resources(TraversableResources):
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def files(self) -> Traversable:
        return Entry(self.folder)
