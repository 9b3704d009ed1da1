"""Files, the operating system, logging, dates and times."""

import io
import logging
import os
import select
import socket
import time
from datetime import UTC, date, datetime, timedelta
from pathlib import PurePosixPath
from tempfile import TemporaryDirectory
from uuid import UUID
from zoneinfo import ZoneInfo

from operations import Inputs, Operations


def written(path: str, words: list[str]) -> int:
    with open(path, "r+", encoding="utf-8") as file:
        return sum([file.write(word) for word in words])


def lines_of(path: str, mode: str) -> list[object]:
    with open(path, mode) as file:
        return list(file)


def printed(words: list[str]) -> str:
    file = io.StringIO()
    for word in words:
        print(word, 1, file=file)
    return file.getvalue()


def in_pieces(data: bytes) -> list[bytes]:
    file = io.BytesIO(data)
    return [file.read(4) for _ in range(len(data) // 4)]


def logged(words: list[str], level: int) -> str:
    file, logger = io.StringIO(), logging.Logger("wide", logging.INFO)
    logger.addHandler(logging.StreamHandler(file))
    for word in words:
        logger.log(level, "saw %s", word)
    return file.getvalue()


def echoed(ends: tuple[socket.socket, socket.socket], data: bytes) -> bytes:
    ends[0].sendall(data)
    select.select(ends[1:], [], [])
    return ends[1].recv(len(data))


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    numbers, word_lists, blobs = inputs.scalars(), inputs.word_lists(), [t.encode() for t in inputs.sentences()]
    folder, ends = TemporaryDirectory(), socket.socketpair()
    paths = [f"{folder.name}/{index}" for index in range(4)]
    for path, words in zip(paths, word_lists):
        with open(path, "w", encoding="utf-8") as file:
            print(*words, sep="\n", file=file)
    scratch = f"{folder.name}/scratch"
    open(scratch, "x").close()
    moments = [datetime.fromtimestamp(n * 2000, UTC) for n in numbers]
    stamps, day, paris = [m.isoformat() for m in moments], timedelta(days=1), ZoneInfo("Europe/Paris")
    local = [m.astimezone(paris) for m in moments]
    return {
        "file write": lambda: [written(scratch, words) for words in word_lists[:4]],
        "file read text lines": lambda: [lines_of(path, "r") for path in paths],
        "file read binary lines": lambda: [lines_of(path, "rb") for path in paths],
        "print to StringIO": lambda: [printed(words) for words in word_lists],
        "BytesIO.read": lambda: [in_pieces(blob) for blob in blobs],
        "os.stat": lambda: [os.stat(path).st_size for path in paths],
        "os.listdir": lambda: sorted(os.listdir(folder.name)),
        "os.environ.get": lambda: [os.environ.get(word) for word in word_lists[0]],
        "os.path.join": lambda: [os.path.normpath(os.path.join("/a", word, "..", "b")) for word in word_lists[0]],
        "pathlib": lambda: [(PurePosixPath("/a") / word).with_suffix(".py").name for word in word_lists[0]],
        "socket send and receive": lambda: [echoed(ends, blob) for blob in blobs],
        "logging": lambda: logged(word_lists[0], logging.INFO),
        "logging below the level": lambda: logged(word_lists[0], logging.DEBUG),
        "time.monotonic": lambda: [time.monotonic() > -n for n in numbers],
        "time.gmtime": lambda: [time.gmtime(n).tm_yday for n in numbers],
        "datetime": lambda: [datetime(2020, 1 + n % 12, 1 + n % 28, n % 24) for n in numbers],
        "datetime add": lambda: [m + day for m in moments],
        "datetime subtract": lambda: [(m - moments[0]).total_seconds() for m in moments],
        "datetime compare": lambda: [m < moments[0] for m in moments],
        "datetime.replace": lambda: [m.replace(hour=0) for m in moments],
        "datetime.isoformat": lambda: [m.isoformat() for m in moments],
        "datetime.fromisoformat": lambda: [datetime.fromisoformat(stamp) for stamp in stamps],
        "datetime.strftime": lambda: [m.strftime("%Y-%m-%d %H:%M") for m in moments],
        "datetime.fromtimestamp": lambda: [datetime.fromtimestamp(n, UTC) for n in numbers],
        "date.weekday": lambda: [date.fromordinal(n).weekday() for n in numbers],
        "timedelta": lambda: [timedelta(seconds=n) for n in numbers],
        "ZoneInfo astimezone": lambda: [m.astimezone(paris) for m in moments],
        "ZoneInfo timestamp": lambda: [m.timestamp() for m in local],
        "UUID to text": lambda: [str(UUID(int=n)) for n in numbers],
    }
