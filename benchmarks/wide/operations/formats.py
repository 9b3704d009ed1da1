"""Patterns, and the modules that read and write data."""

import csv
import json
import marshal
import pickle
import re
import sqlite3
import unicodedata
from dataclasses import dataclass
from io import StringIO
from urllib.parse import quote
from xml.etree import ElementTree

from operations import MIXED, Inputs, Operations


@dataclass
class Entry:
    number: int
    word: str


def as_csv(rows: list[dict[str, object]]) -> str:
    file = StringIO()
    csv.writer(file).writerows(row.values() for row in rows)
    return file.getvalue()


def stored(database: sqlite3.Connection, entries: list[Entry]) -> list[object]:
    database.executemany("insert into entries values (?, ?)", [(entry.number, entry.word) for entry in entries])
    rows = database.execute("select * from entries").fetchall()
    database.rollback()
    return rows


def operations(size: int) -> Operations:
    inputs = Inputs(size)
    texts, foreign, records = inputs.sentences(), inputs.sentences(MIXED), inputs.records()
    entries = [[Entry(*pair) for pair in enumerate(inputs.words(size // 4))] for _ in inputs.batch]
    documents, tables = [json.dumps(rows) for rows in records], [as_csv(rows).splitlines() for rows in records]
    pickles, pickled_entries = [pickle.dumps(rows) for rows in records], [pickle.dumps(row) for row in entries]
    marshalled = [marshal.dumps(rows) for rows in records]
    pages = ["<list>" + "".join(f'<item n="{e.number}">{e.word}</item>' for e in row) + "</list>" for row in entries]
    trees = [ElementTree.fromstring(page) for page in pages]
    word, pair, rare = re.compile(r"\w+"), re.compile(r"(?P<first>\w+) (\w+)"), re.compile(r"[xq]{3}|\d+")
    database = sqlite3.connect(":memory:")
    database.execute("create table entries (number, word)")
    return {
        "re.match": lambda: [match.group("first") for t in texts if (match := pair.match(t))],
        "re.search": lambda: [bool(rare.search(t)) for t in texts],
        "re.findall": lambda: [word.findall(t) for t in texts],
        "re.findall beyond ASCII": lambda: [word.findall(t) for t in foreign],
        "re.finditer": lambda: [[match.span() for match in pair.finditer(t)] for t in texts],
        "re.sub": lambda: [pair.sub(r"\2 \1", t) for t in texts],
        "re.sub with a function": lambda: [word.sub(lambda match: match[0][0], t) for t in texts],
        "re.split": lambda: [re.split(r"\s+", t) for t in texts],
        "json.dumps": lambda: [json.dumps(rows) for rows in records],
        "json.dumps indented": lambda: [json.dumps(rows, indent=2, sort_keys=True) for rows in records],
        "json.dumps beyond ASCII": lambda: [json.dumps(t) for t in foreign],
        "json.loads": lambda: [json.loads(document) for document in documents],
        "pickle.dumps": lambda: [pickle.dumps(rows) for rows in records],
        "pickle.loads": lambda: [pickle.loads(data) for data in pickles],
        "pickle.dumps of instances": lambda: [pickle.dumps(row) for row in entries],
        "pickle.loads of instances": lambda: [pickle.loads(data) for data in pickled_entries],
        "marshal.loads": lambda: [marshal.loads(data) for data in marshalled],
        "csv write": lambda: [as_csv(rows) for rows in records],
        "csv read": lambda: [list(csv.reader(lines)) for lines in tables],
        "XML parse": lambda: [len(ElementTree.fromstring(page)) for page in pages],
        "XML find": lambda: [[item.get("n") for item in tree.findall("item")] for tree in trees],
        "XML write": lambda: [ElementTree.tostring(tree) for tree in trees],
        "sqlite3 insert and select": lambda: [stored(database, row) for row in entries],
        "unicodedata.normalize": lambda: [unicodedata.normalize("NFD", t) for t in foreign],
        "unicodedata.category": lambda: [[unicodedata.category(c) for c in t] for t in foreign[:10]],
        "urllib.parse.quote": lambda: [quote(t) for t in foreign],
    }
