"""A tokeniser, a recursive-descent parser and a tree-walking evaluator for a small language."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

SOURCE = """
def gcd(a, b) = if b == 0 then a else gcd(b, a % b);
def collatz(n) = if n == 1 then 0 else 1 + collatz(if n % 2 == 0 then n / 2 else 3 * n + 1);
def fib(n) = if n < 2 then n else fib(n - 1) + fib(n - 2);
def polynomial(x) = let square = x * x in (3 * square * x - 2 * square + 7 * x - 11) % 1009;
gcd(SEED * 7919, 104729 - SEED) + collatz(SEED % 50 + 1) * -fib(SEED % 5 + 3) + polynomial(SEED)
"""

KEYWORDS = {"def", "if", "then", "else", "let", "in"}
OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "==": operator.eq,
}


class Token(NamedTuple):
    kind: str
    text: str


def tokenise(source: str) -> Iterator[Token]:
    position = 0
    while position < len(source):
        character, start = source[position], position
        position += 1
        if character.isspace():
            continue
        if character.isalnum():
            while position < len(source) and source[position].isalnum():
                position += 1
            word = source[start:position]
            yield Token("number" if word.isdigit() else word if word in KEYWORDS else "name", word)
        elif source.startswith("==", start):
            position += 1
            yield Token("==", "==")
        else:
            yield Token(character, character)
    yield Token("end", "")


class Scope:
    def __init__(self, values: dict[str, int], parent: Scope | None = None) -> None:
        self.values = values
        self.parent = parent

    def look_up(self, name: str) -> int:
        if name in self.values:
            return self.values[name]
        if self.parent is None:
            raise NameError(name)
        return self.parent.look_up(name)


class Node:
    def evaluate(self, scope: Scope) -> int:
        raise NotImplementedError


class Number(Node):
    def __init__(self, value: int) -> None:
        self.value = value

    def evaluate(self, scope: Scope) -> int:
        return self.value


class Variable(Node):
    def __init__(self, name: str) -> None:
        self.name = name

    def evaluate(self, scope: Scope) -> int:
        return scope.look_up(self.name)


class Binary(Node):
    def __init__(self, symbol: str, left: Node, right: Node) -> None:
        self.symbol = symbol
        self.left = left
        self.right = right

    def evaluate(self, scope: Scope) -> int:
        return OPERATORS[self.symbol](self.left.evaluate(scope), self.right.evaluate(scope))


class Conditional(Node):
    def __init__(self, test: Node, then: Node, otherwise: Node) -> None:
        self.test = test
        self.then = then
        self.otherwise = otherwise

    def evaluate(self, scope: Scope) -> int:
        branch = self.then if self.test.evaluate(scope) else self.otherwise
        return branch.evaluate(scope)


class Let(Node):
    def __init__(self, name: str, value: Node, body: Node) -> None:
        self.name = name
        self.value = value
        self.body = body

    def evaluate(self, scope: Scope) -> int:
        return self.body.evaluate(Scope({self.name: self.value.evaluate(scope)}, scope))


class Function:
    body: Node

    def __init__(self, parameters: list[str]) -> None:
        self.parameters = parameters


class Call(Node):
    def __init__(self, function: Function, arguments: list[Node]) -> None:
        self.function = function
        self.arguments = arguments

    def evaluate(self, scope: Scope) -> int:
        values = [argument.evaluate(scope) for argument in self.arguments]
        return self.function.body.evaluate(Scope(dict(zip(self.function.parameters, values))))


class Parser:
    def __init__(self, source: str) -> None:
        self.tokens = tokenise(source)
        self.current = next(self.tokens)
        self.functions: dict[str, Function] = {}

    def advance(self) -> str:
        text = self.current.text
        self.current = next(self.tokens)
        return text

    def accept(self, kind: str) -> bool:
        if self.current.kind != kind:
            return False
        self.advance()
        return True

    def expect(self, kind: str) -> str:
        if self.current.kind != kind:
            raise SyntaxError(f"expected {kind}, found {self.current.text!r}")
        return self.advance()

    def program(self) -> Node:
        while self.accept("def"):
            name = self.expect("name")
            self.expect("(")
            parameters = [self.expect("name")]
            while self.accept(","):
                parameters.append(self.expect("name"))
            self.expect(")")
            self.expect("=")
            function = self.functions[name] = Function(parameters)
            function.body = self.expression()
            self.expect(";")
        return self.expression()

    def expression(self) -> Node:
        if self.accept("if"):
            test = self.expression()
            self.expect("then")
            then = self.expression()
            self.expect("else")
            return Conditional(test, then, self.expression())
        if self.accept("let"):
            name = self.expect("name")
            self.expect("=")
            value = self.expression()
            self.expect("in")
            return Let(name, value, self.expression())
        return self.chain(self.sum, "<", "==")

    def chain(self, operand: Callable[[], Node], *symbols: str) -> Node:
        node = operand()
        while self.current.kind in symbols:
            node = Binary(self.advance(), node, operand())
        return node

    def sum(self) -> Node:
        return self.chain(self.product, "+", "-")

    def product(self) -> Node:
        return self.chain(self.atom, "*", "/", "%")

    def atom(self) -> Node:
        if self.accept("-"):
            return Binary("-", Number(0), self.atom())
        if self.accept("("):
            node = self.expression()
            self.expect(")")
            return node
        if self.current.kind == "number":
            return Number(int(self.advance()))
        name = self.expect("name")
        if not self.accept("("):
            return Variable(name)
        arguments = [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(")")
        return Call(self.functions[name], arguments)


def main(loops: int) -> int:
    checksum = 0
    for seed in range(1, 100 * loops):
        tree = Parser(SOURCE.replace("SEED", str(seed))).program()
        checksum = (checksum * 31 + tree.evaluate(Scope({}))) % 1_000_000_007
    return checksum


if __name__ == "__main__":
    print("race: finished", main(int(sys.argv[1].removeprefix("loops="))))
