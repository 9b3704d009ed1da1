"""Shrinks a program while it keeps failing."""

import ast
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

# How many smaller programs are tried in one process.
AT_ONCE = 12


def simpler(node: ast.AST) -> Iterator[Sequence[ast.AST]]:
    """What could stand in a node's place."""
    if isinstance(node, ast.stmt):
        yield []
        if not isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield from (getattr(node, part) for part in ("body", "orelse") if getattr(node, part, None))
    elif isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Constant):
        yield [ast.Constant(1)]
        yield from ([child] for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))


def variants(source: str, kind: type[ast.AST]) -> Iterator[str]:
    """The program with one node of a kind changed, outer nodes first."""
    tree = ast.parse(source)
    for parent in ast.walk(tree):
        for field, value in ast.iter_fields(parent):
            children = value if isinstance(value, list) else [value]
            for index, child in enumerate(children):
                for nodes in simpler(child) if isinstance(child, kind) else ():
                    changed = [*children[:index], *nodes, *children[index + 1 :]] or [ast.Pass()]
                    setattr(parent, field, changed if children is value else changed[0])
                    try:
                        text = ast.unparse(tree)
                        compile(text, "program", "exec")
                    except (SyntaxError, ValueError):
                        text = source
                    setattr(parent, field, value)
                    if len(text) < len(source):
                        yield text


def reduce(source: str, first_failing: Callable[[list[str]], int | None]) -> str:
    """Statements go first, as they take the most with them. After a change that helps, a round goes on from there."""
    for kind in (ast.stmt, ast.stmt, ast.expr, ast.stmt):
        done, untried = 0, variants(source, kind)
        while candidates := list(islice(untried, AT_ONCE)):
            index = first_failing(candidates)
            done += len(candidates) if index is None else index
            if index is not None:
                source = candidates[index]
                untried = islice(variants(source, kind), done, None)
    return source
