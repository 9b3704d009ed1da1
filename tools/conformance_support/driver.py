"""Runs one module of CPython's test suite and logs each test as it starts and ends.

usage: INTERPRETER driver.py MODULE LOG [--oracle]

Tracebacks go to standard error.
Tests that LOG already names are left out, so a run that crashed resumes after the test that ended it.
--oracle makes CPython behave as any other implementation would: it skips the CPython-only tests.
"""

import os
import sys
import unittest
from types import ModuleType

TYPE_CHECKING = False  # the driver imports no more than unittest does
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, TextIO

C_TEST_HELPERS = """_testcapi _testinternalcapi _testlimitedcapi _testbuffer _testclinic _testclinic_limited
_testsinglephase _testmultiphase _testimportmultiple _ctypes_test xxsubtype xxlimited""".split()
NOT_EXPECTED_ELSEWHERE = "_interpreters _interpchannels _interpqueues _tracemalloc _ctypes _tkinter _curses".split()

# These suites import a C helper at the top, though only a few of their tests call it.
NEEDS_PLACEHOLDER = {
    "class": "_testinternalcapi",
    "bytes": "_testlimitedcapi",
    "import": "_testmultiphase",
    "importlib": "_testmultiphase",
    "pkgutil": "_testmultiphase",
    "pyclbr": "_testmultiphase",
}


def placeholder(name: str) -> ModuleType:
    """A module with just enough in it to be imported; a test that uses it cannot pass, so it does not count."""
    module = ModuleType(name)
    vars(module).update(has_inline_values=None)
    return module


def forbid_imports(names: set[str]) -> None:
    absent: dict[str, Any] = dict.fromkeys(names)
    sys.modules.update(absent)


def pose_as_another_implementation(support: "Any", module: str) -> None:
    forbid_imports(set(NOT_EXPECTED_ELSEWHERE) - {"_" + module})
    support.check_impl_detail = lambda **guards: support._parse_guards(guards)[1]


def leaves(suite: unittest.TestSuite) -> "Iterator[unittest.TestCase]":
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from leaves(test)
        else:
            yield test


class Log(unittest.TestResult):
    def __init__(self, file: "TextIO") -> None:
        super().__init__()
        self.file = file
        self.pid = os.getpid()
        self.last: tuple[str, str] | None = None

    def note(self, outcome: str, test: unittest.TestCase, error: object = None) -> None:
        if os.getpid() == self.pid:  # a forked child of a test must stay silent
            report = self._exc_info_to_string(error, test) if error else ""  # type: ignore[attr-defined]
            if report:
                print(test.id(), report, sep="\n", file=sys.__stderr__)
            reason = report.strip().rpartition("\n")[2][:200]
            self.file.write(f"{outcome}\t{test.id()}\t{reason!a}\n")
            self.file.flush()
        if outcome != "skip" or not hasattr(test, "test_case"):  # a skipped subtest says nothing of its test
            self.last = outcome, test.id()

    def startTest(self, test: unittest.TestCase) -> None:
        self.note("crash", test)  # stands unless a later line replaces it

    def stopTest(self, test: unittest.TestCase) -> None:
        if self.last == ("crash", test.id()):  # it ended, but only its subtests were reported
            self.note("skip", test)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.note("pass", test)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.note("skip", test)

    def addFailure(self, test: unittest.TestCase, err: object) -> None:
        self.note("fail", test, err)

    addError = addExpectedFailure = addFailure

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: object) -> None:
        if err:
            self.note("fail", test, err)


def main() -> None:
    module, log = sys.argv[1:3]
    forbid_imports(set(C_TEST_HELPERS))
    from test import support

    support.use_resources = {}  # no network, no huge allocations
    support.verbose = 0
    if "--oracle" in sys.argv:
        pose_as_another_implementation(support, module)
    if helper := NEEDS_PLACEHOLDER.get(module):
        sys.modules[helper] = placeholder(helper)
    del sys.argv[1:]
    with open(log, "a+", encoding="utf-8") as file:
        file.seek(0)
        seen = {line.split("\t")[1] for line in file}
        tests = leaves(unittest.defaultTestLoader.loadTestsFromName("test.test_" + module))
        unittest.TestSuite(test for test in tests if test.id() not in seen).run(Log(file))
        file.write("end\t\t\n")


if __name__ == "__main__":
    main()
