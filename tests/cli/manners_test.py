"""How the program behaves among other programs and files: signals, pipes, and outputs from earlier runs."""

import os
import signal
import subprocess
import time
import unittest
from pathlib import Path

import numpy as np
from program import ProgramTest, model_of


def model_with_outputs(count):
    outputs = ", ".join(f"float[4] y{i}" for i in range(count))
    return model_of(f"g (float[4] x) => ({outputs}) {{ {' '.join(f'y{i} = Neg(x)' for i in range(count))} }}")


class MannersTest(ProgramTest):
    def start(self, *arguments, **options):
        options = {"cwd": self.folder, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen([os.environ["ZANT"], *arguments], **options)

    def signal_while_writing(self, number, *arguments, action=signal.SIG_DFL):
        """Sends the signal while a temporary file is in `out`. Returns the exit status and standard error.

        The program is stopped at each look, so the file is still there when the signal arrives.
        """
        out = self.folder / "out"
        out.mkdir(exist_ok=True)
        for _attempt in range(20):
            for path in out.iterdir():
                path.unlink()
            with self.start(*arguments, preexec_fn=lambda: signal.signal(number, action)) as program:
                while True:
                    os.kill(program.pid, signal.SIGSTOP)
                    if (
                        os.waitid(os.P_PID, program.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code
                        != os.CLD_STOPPED
                    ):
                        break
                    is_writing = any(out.glob(".zant-*"))
                    if is_writing:
                        os.kill(program.pid, number)
                    os.kill(program.pid, signal.SIGCONT)
                    if is_writing:
                        errors = program.stderr.read()
                        return program.wait(), errors
                    time.sleep(0.0002)
        self.fail("the program was never seen writing")

    def test_a_signal_leaves_all_files_or_none_and_no_temporary(self):
        many = [self.save(model_with_outputs(300), "many.onnx"), *self.input_flags(np.ones(4, np.float32))]
        large = self.save(model_of("g (float[1, 1024] x) => (float y) { y = MatMul(x, w) }", w=(1024, 1024)))
        for number, arguments, files in [
            (signal.SIGINT, ["run", *many, "-o", "out"], 300),
            (signal.SIGHUP, ["run", *many, "-o", "out", "--threads", "2"], 300),
            (signal.SIGTERM, ["compile", large, "-o", "out"], 3),
            (signal.SIGINT, ["export", large, "-o", "out/fused.onnx"], 1),
        ]:
            with self.subTest(number=number, command=arguments[0]):
                self.assertEqual(self.signal_while_writing(number, *arguments), (-number, ""))
                self.assertEqual(list(self.folder.glob("out/.zant-*")), [])
                self.assertIn(len(list(self.folder.glob("out/*"))), (0, files))

    def test_a_signal_that_the_parent_ignores_stays_ignored(self):
        arguments = ["run", self.save(model_with_outputs(300)), *self.input_flags(np.ones(4, np.float32)), "-o", "out"]
        self.assertEqual(self.signal_while_writing(signal.SIGHUP, *arguments, action=signal.SIG_IGN), (0, ""))
        self.assertEqual(len(list(self.folder.glob("out/*"))), 300)

    def test_a_closed_pipe_is_no_error(self):
        for count in (1, 300):
            reader, writer = os.pipe()
            os.close(reader)
            with self.start("plan", self.save(model_with_outputs(count)), stdout=writer) as program:
                os.close(writer)
                self.assertEqual((program.stderr.read(), program.wait()), ("", 0))

    @unittest.skipUnless(Path("/dev/full").exists(), "this system has no /dev/full")
    def test_a_full_disk_is_an_error(self):
        with (
            Path("/dev/full").open("w") as full,
            self.start("plan", self.save(model_with_outputs(1)), stdout=full) as program,
        ):
            self.assertEqual((program.stderr.read(), program.wait()), ("zant: cannot write to standard output\n", 2))

    def test_outputs_of_an_earlier_model_are_named_and_kept(self):
        flags = [*self.input_flags(np.ones(4, np.float32)), "-o", "out"]

        def warning(count):
            with self.start("run", self.save(model_with_outputs(count)), *flags) as program:
                errors = program.stderr.read()
            self.assertEqual(program.returncode, 0)
            return errors

        self.assertEqual(warning(4), "")
        for name in ("output_07.npy", "output_9.npy.old", "notes_9.npy"):
            (self.folder / "out" / name).touch()
        self.assertEqual(warning(4), "")
        self.assertIn("out/output_3.npy is left from earlier; this model has 3 outputs", warning(3))
        (self.folder / "out/output_1.npy").unlink()
        self.assertIn("2 files from out/output_2.npy to output_3.npy are left", warning(1))
        self.assertEqual(np.load(self.folder / "out/output_3.npy").tolist(), [-1] * 4)
