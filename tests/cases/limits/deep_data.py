"""Data and recursion far deeper than the native stack end in a result or an exception. Several of these crash CPython."""

import ast, collections, functools, itertools, json, marshal, operator, pickle, sys, threading, types


def nest(wrap, value=1):
    for _ in range(8000):
        value = wrap(value)
    return value


def on_itself(name, use):
    kind = type("Kind", (), {})
    setattr(kind, name, kind())
    use(kind())


def chain_of_finalisers():
    class Node:
        def __del__(self):
            self.next = None

    def link(following):
        node = Node()
        node.next = following
        return node

    nest(link)


def sorts_itself(_=None):
    sorted([1, 2], key=sorts_itself)


def compiles_itself():
    eval("[[[compiles_itself()]]]")


tuples, lists, dicts = (lambda x: (x,)), (lambda x: [x]), (lambda x: {1: x})
code = (lambda: 0).__code__
CHECKS = {
    "hash": lambda: hash(nest(tuples)),
    "hash of slices": lambda: hash(nest(slice)),
    "hash of code": lambda: hash(nest(lambda x: code.replace(co_consts=(x,)))),
    "hash of aliases": lambda: hash(nest(lambda x: list[x], int)),
    "compare": lambda: nest(tuples) < nest(tuples),
    "compare dicts": lambda: nest(dicts) == nest(dicts),
    "compare cells": lambda: nest(types.CellType) == nest(types.CellType),
    "repr": lambda: repr(nest(lists)),
    "repr of deques": lambda: repr(nest(lambda x: collections.deque([x]))),
    "str of exceptions": lambda: str(nest(ValueError)),
    "split": lambda: nest(lambda x: ExceptionGroup("", [x]), ValueError()).split(KeyError),
    "isinstance": lambda: isinstance(1, nest(tuples)),
    "json out": lambda: json.dumps(nest(lists)),
    "json in": lambda: json.loads("[" * 100_000),
    "marshal out": lambda: marshal.dumps(nest(lists)),
    "marshal in": lambda: marshal.loads(b")\x01" * 100_000),
    "pickle": lambda: pickle.dumps(nest(lists)),
    "constant": lambda: compile(ast.Expression(ast.Constant(nest(tuples), lineno=1, col_offset=0)), "", "eval"),
    "map": lambda: next(nest(lambda x: map(abs, x), [1])),
    "zip": lambda: next(nest(zip, [1])),
    "chain": lambda: next(nest(itertools.chain, [1])),
    "partial": lambda: nest(lambda x: functools.partial(operator.call, x), int)(),
    "__call__": lambda: on_itself("__call__", operator.call),
    "sort": sorts_itself,
    "eval": compiles_itself,
    "methods": lambda: nest(lambda x: types.MethodType(x, 1), lambda *arguments: len(arguments))(),
    "finalisers": chain_of_finalisers,
    "free": lambda: nest(lambda x: [{1: (x,)}]) and "freed",
}


def run():
    for name, check in CHECKS.items():
        try:
            print(name, check())
        except Exception as error:
            print(name, type(error).__name__)


sys.setrecursionlimit(10**9)
sys.unraisablehook = lambda report: None
threading.stack_size(384 << 10)
thread = threading.Thread(target=run)
thread.start()
thread.join()
