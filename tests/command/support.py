"""Runs the interpreter as a user would: in a folder of its own, from a shell or at a terminal."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import textwrap
import unittest
from pathlib import Path

PATIENCE = 240  # seconds


class CommandTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.environment = {"PATH": os.defpath, "HOME": str(self.folder), "LC_ALL": "C.UTF-8", "TERM": "xterm"}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def command(self, *arguments, status=0, input="", **variables):
        """Gives what a command wrote to either stream."""
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "input": input, "text": True}
        environment = self.environment | variables
        done = subprocess.run(arguments, cwd=self.folder, env=environment, timeout=PATIENCE, **streams)
        self.assertEqual(done.returncode, status, done.stdout)
        return done.stdout

    def python(self, *arguments, **options):
        return self.command(sys.executable, *arguments, **options)

    def terminal(self, *arguments, **variables):
        terminal = Terminal([sys.executable, *arguments], self.folder, self.environment | variables)
        self.addCleanup(terminal.close)
        return terminal


class Terminal:
    """A process with a pseudo-terminal for its controlling terminal."""

    def __init__(self, command, folder, environment):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
            os.chdir(folder)
            os.execve(command[0], command, environment)
        self.everything = self.unread = b""

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], f"stuck after {self.everything[-2000:]!r}"
        try:
            data = os.read(self.master, 65536)
        except OSError:
            data = b""
        self.everything += data
        self.unread += data
        return data

    def expect(self, text):
        """Waits until `text` appears, whatever its colours."""
        while text.encode() not in (plain := re.sub(rb"\x1b(\[[\d;?]*[A-Za-z@]|[=>])", b"", self.unread)):
            assert self.read(), f"ended without {text!r}, after {self.everything[-2000:]!r}"
        self.unread = plain.partition(text.encode())[2]
        return self

    def type(self, keys):
        os.write(self.master, keys.encode())
        return self

    def status(self):
        while self.read():
            pass
        pid, self.pid = self.pid, None
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def close(self):
        if self.pid:
            os.kill(self.pid, 9)
            os.waitpid(self.pid, 0)
        os.close(self.master)
