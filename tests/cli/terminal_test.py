"""What a person at a terminal sees: help, the version and progress."""

import contextlib
import os
import pty
import re
import shlex
import subprocess

from program import ProgramTest, model_of


class TerminalTest(ProgramTest):
    def on_terminal(self, *arguments, term="xterm"):
        """All that the program wrote, and the lines that remain on the screen."""
        try:
            ours, theirs = pty.openpty()
        except OSError:
            self.skipTest("this system has no terminals, as in a chroot without /dev/pts")
        command = [os.environ["ZANT"], *arguments]
        written = b""
        with subprocess.Popen(command, cwd=self.folder, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": term}):
            os.close(theirs)
            with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
                while chunk := terminal.read(4096):
                    written += chunk
        screen = []
        for line in written.decode().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            screen.append(shown.rstrip())
        return written.decode(), screen

    def test_progress_shows_on_a_terminal_and_leaves_no_trace(self):
        name = self.save(model_of("g (float[4] x) => (float y) { y = Relu(x) }"))
        written, screen = self.on_terminal("bench", name, "--seconds", "0.3")
        self.assertRegex(written, r"\r\[[#-]{20}\] Timing calls")
        self.assertRegex("\n".join(screen), r"^median .* calls\n$")
        written, screen = self.on_terminal("plan", "missing.onnx")
        self.assertIn("Reading missing.onnx", written)
        self.assertRegex("\n".join(screen), r"^zant: missing.onnx: .*\n$")
        self.assertNotIn("Reading", self.on_terminal("plan", name, term="dumb")[0])
        self.assertNotIn("Reading", self.zant("plan", "missing.onnx", status=2))

    def test_every_example_in_the_help_is_a_valid_command_line(self):
        commands = re.findall(r"^  (\w+)  ", self.zant("--help").split("Subcommands:")[1], re.MULTILINE)
        self.assertIn("export", commands)
        for command in commands:
            examples = re.findall(r"^  zant ([^|\n]*)", self.zant(command, "--help"), re.MULTILINE)
            self.assertTrue(examples, command)
            for example in examples:
                self.assertRegex(self.zant(*shlex.split(example), status=2), "cannot open|not a folder")

    def test_the_version_names_the_instruction_set(self):
        self.assertRegex(self.zant("--version"), r"^zant \d+\.\d+\.\d+ for (avx|sse|neon|scalar)")
