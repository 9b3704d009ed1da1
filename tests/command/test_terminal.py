"""The prompt, and `input()`, in a real pseudo-terminal."""

from support import CommandTest

UP, LEFT, HOME, INTERRUPT, END_OF_INPUT = "\x1bOA", "\x1bOD", "\x01", "\x03", "\x04"


class Prompt(CommandTest):
    def prompt(self, *arguments, **variables):
        return self.terminal(*arguments, **variables).expect(">>> ")

    def test_editing(self):
        terminal = self.prompt().type(f"11 * 3x\x7f{LEFT}10{HOME}1\r").expect("11433\r")
        self.assertEqual(terminal.expect(">>> ").type(END_OF_INPUT).status(), 0)

    def test_a_block_is_indented(self):
        self.prompt().type("def f(x):\rreturn x * 111\r\r").type("f(9)\r").expect("999")

    def test_history_outlasts_the_session(self):
        terminal = self.prompt().type("6 * 7\r").expect("42\r").expect(">>> ")
        self.assertEqual(terminal.type(f"{UP}0\r").expect("420\r").expect(">>> ").type("exit\r").status(), 0)
        self.prompt().type(f"{UP}0\r").expect("4200\r")

    def test_completion(self):
        terminal = self.prompt().type("import zipa\t\r").type("abracadabra = 'x' * 3\r")
        terminal.type("abrac\t.upp\t + zipapp.__name__\r").expect("'XXXzipapp'")

    def test_colour(self):
        for variables, is_coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
            terminal = self.prompt(**variables).type("not 1 / 0\r").expect("division by zero")
            self.assertEqual(b"\x1b[1;34mnot" in terminal.everything, is_coloured)
            self.assertEqual(b"\x1b[1;35mZeroDivisionError" in terminal.everything, is_coloured)

    def test_ctrl_c_stops_a_hot_loop(self):
        loop = "for n in range(10**15): _ = n == 10**5 and print('spin' + 'ning')\r\r"
        terminal = self.prompt().type(loop).expect("spinning").type(INTERRUPT).expect("KeyboardInterrupt")
        terminal.expect(">>> ").type("n >= 10**5\r").expect("True")

    def test_after_a_program(self):
        self.write("app.py", "answer = 42\nraise SystemExit(3)")
        self.assertEqual(self.prompt("-i", "app.py").type("exit(answer)\r").status(), 42)

    def test_a_program_can_ask_for_it(self):
        self.prompt("-c", "import os; os.environ['PYTHONINSPECT'] = 'yes'")

    def test_a_startup_file(self):
        self.prompt(PYTHONSTARTUP=self.write("first.py", "answer = 42")).type("answer\r").expect("42")

    def test_files_nearby_do_not_replace_the_library(self):
        for name in "code", "keyword", "token":
            self.write(f"{name}.py", "raise SystemExit('a nearby file ran')")
        self.prompt().type("6 * 7\r").expect("42")

    def test_the_plain_prompt(self):
        for variables in {"PYTHON_BASIC_REPL": "1"}, {"TERM": "dumb"}:
            terminal = self.prompt(**variables).type("if True:\r").expect("... ").type("  6 * 7\r").expect("... ")
            self.assertEqual(terminal.type("\r").expect("42").expect(">>> ").type("exit(5)\r").status(), 5)

    def test_asyncios_prompt(self):
        self.prompt("-m", "asyncio").type("await asyncio.sleep(0, 6 * 7)\r").expect("42")


class Input(CommandTest):
    def test_readline_gives_editing_history_and_completion(self):
        program = """
            import readline
            readline.parse_and_bind("tab: complete")
            readline.set_completer(lambda text, n: [text + "bour", None][n])
            print([input(f"{n}? ") for n in range(2)], readline.get_current_history_length())
        """
        terminal = self.terminal(self.write("ask.py", program)).expect("0? ").type("har\t\r").expect("1? ")
        terminal.type(f"{UP}{HOME}a \r").expect("['harbour', 'a harbour'] 2")

    def test_a_program_can_list_the_matches(self):
        program = """
            import readline
            readline.parse_and_bind("tab: complete")
            readline.set_completer(lambda text, n: ["port", "post", None][n])
            readline.set_completion_display_matches_hook(lambda *details: print(details))
            print(input("? ").upper())
        """
        terminal = self.terminal(self.write("ask.py", program)).expect("? ").type("po\t\t")
        terminal.expect("('po', ['port', 'post'], 4)").type("em\r").expect("POEM")

    def test_the_debugger_completes_names(self):
        terminal = self.terminal(self.write("app.py", "abracadabra = 6 * 7\nbreakpoint()\nprint('done')"))
        terminal.expect("(Pdb) ").type("p abrac\t\r").expect("42").expect("(Pdb) ").type("c\r").expect("done")
