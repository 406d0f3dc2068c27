"""zant compile --stream. tests/codegen runs the code that it writes."""

from program import ProgramTest, model_of


class StreamTest(ProgramTest):
    def compile(self, *flags, pads="2, 0", shape="1, 3, time", status=0):
        graph = f"g (float[{shape}] x) => (float[1, 4, time] y) {{ y = Conv<pads = [{pads}]>(x, w) }}"
        name = self.save(model_of(graph, w=(4, 3, 3)))
        return self.zant("compile", name, "-o", "code", "--stream", *flags, status=status)

    def header(self):
        return (self.folder / "code/net.h").read_text()

    def test_the_header_has_the_channels(self):
        self.assertIn("for the state", self.compile())
        for line in ("NET_INPUT_0_CHANNELS 3", "NET_OUTPUT_0_CHANNELS 4", "NET_LATENCY 0", "int net_process("):
            self.assertIn(line, self.header())

    def test_a_look_ahead_needs_a_latency(self):
        self.assertRegex(self.compile(pads="1, 1", status=2), '"y".*looks ahead.*--latency')
        self.assertFalse((self.folder / "code").exists())
        self.compile("--latency", pads="1, 1")
        self.assertIn("NET_LATENCY 1", self.header())

    def test_other_open_sizes_are_given_or_time_is_named(self):
        shape = "batch, 3, time"
        self.assertIn("which is time", self.compile(shape=shape, status=2))
        self.compile("--time", "time", shape=shape)
        self.assertIn("NET_INPUT_0_CHANNELS 3", self.header())
        self.compile("--shape", "batch=2", shape=shape)
        self.assertIn("NET_INPUT_0_CHANNELS 6", self.header())

    def test_options_that_do_not_apply_are_declined(self):
        self.assertIn("maxima", self.compile("--max", "time=9", status=2))
        self.assertIn("target", self.compile("--target", "cortex-m4", status=2))
        self.assertIn("precision", self.compile("--precision", "bf16", status=2))
