"""The ways to name a program, and how one ends."""

import base64
import signal
import subprocess
import sys
import zipapp

from support import CommandTest


class Programs(CommandTest):
    def test_a_script_with_an_interpreter_line(self):
        script = self.write("tool", f"#!{sys.executable} -O\nimport sys; print(sys.argv[1:], __debug__)")
        script.chmod(0o755)
        self.assertEqual(self.command(script, "-V"), "['-V'] False\n")

    def test_a_zip_application(self):
        self.write("app/__main__.py", "import pkgutil, parts.words; print(pkgutil.get_data('parts', 'data'))")
        self.write("app/parts/__init__.py", "")
        self.write("app/parts/words.py", "print(__name__)")
        self.write("app/parts/data", "inside")
        zipapp.create_archive(self.folder / "app", interpreter=sys.executable, compressed=True)
        self.assertEqual(self.command("./app.pyz"), "parts.words\nb'inside'\n")

    def test_a_file_of_the_library(self):
        self.assertEqual(self.python(base64.__file__, input="hi"), "aGk=\n")

    def test_a_finaliser_that_outlasts_its_globals_is_quiet(self):
        program = """
            import os, sys
            class Cycle:
                def __del__(self): os.getpid()
            cycle = Cycle()
            cycle.itself, sys.kept = cycle, sys.modules[__name__]
            del Cycle
        """
        self.assertEqual(self.python(self.write("app.py", program)), "")

    def test_a_closed_pipe(self):
        for program, status, ending in [
            ("while True: print('x')", 120, "BrokenPipeError: [Errno 32] Broken pipe\n"),
            ("print('x')", 120, "BrokenPipeError: [Errno 32] Broken pipe\n"),
            ("import signal; signal.signal(signal.SIGPIPE, signal.SIG_DFL); print('x')", -signal.SIGPIPE, ""),
        ]:
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            command = [sys.executable, "-c", f"import sys; sys.stdin.read()\n{program}"]
            with self.subTest(program), subprocess.Popen(command, env=self.environment, text=True, **pipes) as child:
                child.stdout.close()
                child.stdin.close()
                self.assertEndsWith(child.stderr.read(), ending)
                self.assertEqual(child.wait(), status)

    def test_the_prompt_ends_when_its_input_is_closed(self):
        self.assertIn("42", self.python("-i", "-q", input="import os\n6 * 7\nos.close(0)\n"))

    def test_a_c_locale_becomes_utf_8(self):
        show = "import locale, os; print(locale.getencoding(), os.getenv('LC_CTYPE'))"
        self.assertEqual(self.python("-c", show, LC_ALL=""), "UTF-8 C.UTF-8\n")
        self.assertEqual(self.python("-c", show, LC_ALL="", PYTHONCOERCECLOCALE="0"), "ANSI_X3.4-1968 None\n")


class Imports(CommandTest):
    def test_a_cache_with_one_wrong_byte_is_rebuilt(self):
        self.write("cached.py", "print('right')")
        for make_cache in ["-c", "import cached"], ["-m", "compileall", "."]:
            self.python(*make_cache)
            [cache] = self.folder.glob("__pycache__/*")
            cache.write_bytes(cache.read_bytes().replace(b"right", b"might"))
            self.assertEqual(self.python("-c", "import cached"), "right\n")
            self.assertNotIn(b"might", cache.read_bytes())
            cache.unlink()

    def test_a_cache_that_cannot_be_written_does_no_harm(self):
        self.write("cached.py", "print('ran')")
        self.write("__pycache__", "not a folder")
        self.assertEqual(self.python("-c", "import cached"), "ran\n")

    def test_a_c_extension_is_refused_plainly(self):
        self.write("package/__init__.py", "")
        for name in "fast.abi3.so", "package/fast.cpython-314-x86_64-linux-gnu.so":
            self.write(name, "")
        for program in "import fast", "import package.fast", "from package import fast":
            error = self.python("-c", program, status=1).splitlines()[-1]
            self.assertRegex(error, r"^ModuleNotFoundError: .*fast.*\.so is a C extension, which Keelback cannot load$")

    def test_pure_code_beside_a_c_extension_is_used(self):
        self.write("both.cpython-314-x86_64-linux-gnu.so", "")
        self.write("both.py", "print('pure')")
        self.assertEqual(self.python("-c", "import both"), "pure\n")
