"""Writes the program of a seed, by filling in the rules of grammar.toml."""

import random
import re
import tomllib
from collections import defaultdict
from pathlib import Path
from typing import Any

GRAMMAR: dict[str, Any] = tomllib.loads(Path(__file__).with_name("grammar.toml").read_text(encoding="utf-8"))
VARIABLES: dict[str, str] = GRAMMAR.pop("variables")
LEAVES: dict[str, list[str]] = GRAMMAR.pop("leaves")
FEATURES = [name for name in GRAMMAR if name != "core"]

HOLE = re.compile(r"\$(?!locals|summary)([A-Za-z_]+)")
VARIABLE = re.compile(rf"(?<![\w.'])({'|'.join(VARIABLES)})(?![\w'])")
# A function's header, its `$locals`, and the rest of its body.
FUNCTION = re.compile(r"(def \w+\(([^\n]*)\):\n(?: *nonlocal \w+\n)?)( +)\$locals\n((?:\3.*\n)*)")
NEEDS_BRACKETS = {"int", "float", "bool", "str", "tuple", "list", "iterable", "object", "any", "int_literal"}
# How a statement uses an expression of each kind.
SINKS = {"statement": "{}", "iterable": "log(list({}))", "object": "o = {}", "any": "v = {}", "bool": "log(bool({}))"}


def indented(text: str, margin: str) -> str:
    """The first line is already in its place."""
    return text.replace("\n", "\n" + margin)


class Writer:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        features = self.random.sample(FEATURES, self.random.randint(1, 4))
        features += [needed for feature in features for needed in GRAMMAR[feature].get("needs", [])]
        if self.random.random() < 0.3:
            features.append("objects")
        self.features = list(dict.fromkeys(features))
        # For each kind, groups of rules. A group is chosen first, so that a large feature doesn't drown the others.
        self.rules: defaultdict[str, list[list[str]]] = defaultdict(list)
        for feature in ["core", *self.features]:
            self.learn(GRAMMAR[feature])
        self.functions: list[str] = []
        self.members: dict[str, list[str]] = {"A": [], "B": [], "C": []}
        self.in_loop = False

    def learn(self, rules: dict[str, Any]) -> None:
        for kind, group in rules.items():
            if kind not in ("needs", "definitions"):
                self.rules[kind].append(group)

    def make(self, kind: str, depth: int) -> str:
        choose, chance = self.random.choice, self.random.random
        if kind in ("block", "loop"):
            return self.block(depth, self.in_loop or kind == "loop")
        is_leaf = kind in LEAVES and (depth <= 0 or kind not in self.rules or kind != "statement" and chance() < 0.25)
        text = self.fill(choose(LEAVES[kind] if is_leaf else choose(self.rules[kind])), depth - 1)
        return f"({text})" if kind in NEEDS_BRACKETS and not text.isidentifier() else text

    def fill(self, rule: str, depth: int) -> str:
        def replace(hole: re.Match[str]) -> str:
            margin = rule[rule.rfind("\n", 0, hole.start()) + 1 : hole.start()]
            return indented(self.make(hole[1], depth), margin)

        return HOLE.sub(replace, rule) if "$" in rule else rule

    def block(self, depth: int, in_loop: bool) -> str:
        was_in_loop, self.in_loop = self.in_loop, in_loop
        statements = [self.make("statement", depth) for _ in range(self.random.choice([1, 1, 2]))]
        if in_loop and self.random.random() < 0.35:
            jump = self.random.choice(["break", "continue", "break", "return i"])
            statements.insert(self.random.randint(0, 1), self.fill(f"if $bool:\n    {jump}", 1))
        if "change" in self.rules and self.random.random() < 0.1:
            statements.append(self.fill("if $late:\n    $change", 1))
        self.in_loop = was_in_loop
        return "\n".join(statements)

    def define(self, definition: dict[str, Any], name: str) -> str:
        """Returns a statement that uses the definition."""
        texts = {key: text.replace("$name", name) for key, text in definition.items() if isinstance(text, str)}
        if "text" in texts:
            self.functions.append(self.fill(texts["text"], 2))
        else:
            self.members["A"].append(self.fill(texts["member"], 2))
            for subclass in self.random.sample("BC", self.random.randint(0, 2)):
                is_afresh = "override" not in texts or self.random.random() < 0.4
                self.members[subclass].append(self.fill(texts["member" if is_afresh else "override"], 1))
        uses = {
            kind: [rule.replace("$name", name) for rule in group]
            for kind, group in definition.items()
            if kind not in texts
        }
        self.learn(uses)
        kind = self.random.choice([kind for kind in uses if kind in LEAVES])
        return SINKS.get(kind, "log({})").format(self.random.choice(uses[kind]))

    def classes(self) -> str:
        self.members["A"][:0] = [self.fill("$layout\nK = $small\n$constructor", 1)]
        if "finaliser" in self.rules:
            self.members[self.random.choice("AAB")].append(self.make("finaliser", 1))
        bases = {"A": "object", "B": "A", "C": self.random.choice("AB")}
        for subclass in "BC":
            self.members[subclass].append(self.make("subclass", 1))
        bodies = {name: indented("\n".join(members), "    ") for name, members in self.members.items()}
        return "".join(f"class {name}({bases[name]}):\n    {body}\n" for name, body in bodies.items())

    def add_locals(self, function: re.Match[str]) -> str:
        header, parameters, margin, body = function.groups()
        used = sorted(set(VARIABLE.findall(body)))
        given = {*VARIABLE.findall(parameters), *re.findall(r"nonlocal (\w+)", header)}
        values = {**VARIABLES, "o": "self"} if "self" in parameters and "__init__" not in header else VARIABLES
        lines = [f"{margin}{name} = {self.fill(values[name], 1)}\n" for name in used if name not in given]
        return header + "".join(lines) + body.replace("$summary", f"log(show([{', '.join(used)}]))")

    def program(self) -> str:
        groups = [GRAMMAR[feature]["definitions"] for feature in self.features if "definitions" in GRAMMAR[feature]]
        count = self.random.choice([0, 1, 1, 2, 2, 3]) if groups else 0
        chosen = [self.random.choice(self.random.choice(groups)) for _ in range(count)]
        body = [self.define(definition, f"f{number}") for number, definition in enumerate(chosen)]
        body += ["$statement"] * self.random.randint(1, 3 if len(chosen) < 2 else 1)
        if "change" in self.rules and self.random.random() < (1 if "changes" in self.features else 0.5):
            body.append("if $late:\n    $change")
        self.random.shuffle(body)
        self.rules["body"] = [["\n".join(body)]]
        text = "\n".join([*self.functions, self.make("main", self.random.choice([4, 5, 5]))]) + "\n"
        text = FUNCTION.sub(self.add_locals, text)
        if any(self.members.values()) or re.search(r"\b[ABC]\b", text):
            text = FUNCTION.sub(self.add_locals, self.classes()) + text
        # What has no `i` of its own, such as a property, sees this one.
        return "i = 3\n" + text


def program(seed: int) -> str:
    return Writer(seed).program()


def heated(source: str) -> str:
    """The program with a long, calm start, which the default mode needs before it compiles anything."""
    calm = source.replace("in range(rounds)", "in [0, 1, 2, 3] * 700 + [*range(rounds)]")
    return calm.replace("repeat(main, 16)", "for _ in range(700):\n    repeat(main, 4)\nrepeat(main, 16)")
