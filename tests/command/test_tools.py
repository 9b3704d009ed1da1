"""The library's own commands."""

import pstats

from support import CommandTest

FIBONACCI = """
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)
    [].append(abs(fibonacci(10)))
"""


class Tools(CommandTest):
    def test_cprofile(self):
        self.write("app.py", FIBONACCI)
        report = self.python("-m", "cProfile", "-s", "calls", "app.py")
        self.assertRegex(report, r"177/1 .* app.py:1\(fibonacci\)")
        self.assertRegex(report, r" 1 .* \{method 'append' of 'list' objects\}")
        self.assertRegex(report, r" 1 .* \{built-in method builtins.abs\}")
        self.python("-m", "cProfile", "-o", "figures", "app.py")
        *counts, _, _, callers = pstats.Stats(str(self.folder / "figures")).stats["app.py", 1, "fibonacci"]
        self.assertEqual(counts, [1, 177])
        by_name = {name: figures[:2] for (_, _, name), figures in callers.items()}
        self.assertEqual(by_name, {"<module>": (1, 1), "fibonacci": (176, 2)})

    def test_pdb(self):
        self.write("app.py", FIBONACCI)
        session = self.python("-m", "pdb", "app.py", input="b fibonacci, n == 3\nc\nup\np n * 100\nwhere\nq\n")
        self.assertIn("400", session)
        self.assertEqual(session.count("app.py(2)fibonacci()"), 10)

    def test_pdb_steps_into_the_library(self):
        self.write("app.py", "import textwrap\nbreakpoint()\ntextwrap.indent('a', 'b')")
        self.assertIn("-> def indent(text, prefix", self.python("app.py", input="n\ns\nc\n"))

    def test_pydoc(self):
        self.assertIn("class TextWrapper", self.python("-m", "pydoc", "textwrap"))
        self.assertIn("append(self, object, /)", self.python("-m", "pydoc", "list"))
        self.assertIn('The "with" statement', self.python("-m", "pydoc", "with"))

    def test_timeit(self):
        self.assertRegex(self.python("-m", "timeit", "-n", "10", "sum(range(9))"), "10 loops, best of 5: ")

    def test_unittest(self):
        self.write("test_a.py", "import unittest\nclass A(unittest.TestCase):\n def test(self): self.assertIn(1, [])")
        self.assertEndsWith(self.python("-m", "unittest", status=1), "FAILED (failures=1)\n")
