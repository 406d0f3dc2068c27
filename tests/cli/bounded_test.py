"""zant compile --max: what it takes, and what it declines. tests/codegen runs the code."""

import itertools
import re

from program import ProgramTest, model_of


class BoundedTest(ProgramTest):
    def compile(self, name, *flags, status=0):
        return self.zant("compile", name, "-o", "code", *flags, status=status)

    def written(self, suffix):
        return (self.folder / f"code/net.{suffix}").read_text()

    def relu(self, shape):
        return self.save(model_of(f"g (float[{shape}] x) => (float y) {{ y = Relu(x) }}"))

    def test_sizes_come_in_the_order_of_the_flags(self):
        self.compile(self.relu("batch, length, width"), "--max", "width=3", "--shape", "length=5", "--max", "batch=2")
        header = self.written("h")
        self.assertIn('// "width"\n#define NET_SIZE_0_MAX 3', header)
        self.assertIn("NET_OUTPUT_0_MAX_SIZE 30", header)
        self.assertIn("net_predict(void* arena, size_t size_0, size_t size_1, const float* input_0,", header)

    def test_an_open_batch_is_one(self):
        self.compile(self.relu("batch, length"), "--max", "length=7")
        self.assertIn("NET_INPUT_0_MAX_SIZE 7", self.written("h"))

    def test_a_mask_and_a_length_are_not_stored_for_each_size(self):
        graph = """g (float[length, length] x) => (float y) {
            shape = Shape(x)
            length = Gather(shape, zero)
            columns = Range(zero, length, one)
            rows = Reshape(columns, upright)
            is_past = Less(columns, rows)
            divisor = Cast<to = 1>(length)
            masked = Where(is_past, x, divisor)
            y = Div(masked, divisor)
        }"""
        self.compile(self.save(model_of(graph, zero=0, one=1, upright=[-1, 1])), "--max", "length=100")
        self.assertLess(len(self.written("cpp")), 20_000)
        self.assertLess(len(re.findall(r"constexpr Step<", self.written("hpp"))), 8)

    def test_a_plan_can_depend_on_what_is_left_to_steps(self):
        graph = """g (float[length] x) => (float y) {
            shape = Shape(x)
            length = Gather(shape, zero)
            positions = Range(zero, length, one)
            sum = ReduceSum(positions)
            y = ConstantOfShape(sum)
        }"""
        self.compile(self.save(model_of(graph, zero=0, one=1)), "--max", "length=10")
        self.assertIn("NET_OUTPUT_0_MAX_SIZE 45", self.written("h"))

    def test_only_the_invalid_combinations_are_left_out(self):
        graph = """g (float[past] a, float[length] b, float[total] mask) => (float y) {
            keys = Concat<axis = 0>(a, b)
            y = Add(keys, mask)
        }"""
        self.compile(self.save(model_of(graph)), "--max=past=9", "--max=length=9", "--max=total=9")
        listed = re.search(r"SizeRun runs[^;]*", self.written("hpp"))[0]
        runs = [(int(first), int(count)) for first, count in re.findall(r"\{(\d+), (\d+),", listed)]
        sizes = enumerate(itertools.product(range(10), repeat=3))
        valid = [i for i, (past, length, total) in sizes if past + length in (1, total) or total == 1]
        self.assertEqual([first + i for first, count in runs for i in range(count)], valid)

    def test_mistakes_are_named(self):
        name = self.relu("batch, length, width")
        for flags, cause in [
            ("--max=size=3", 'is no size; .* its named sizes are "batch", "length", "width"'),
            ("--max=length", "must be the name of a size, =, and a whole number"),
            ("--max=length=-1", "a whole number"),
            ("--max=length=3", "with --shape width=N\n"),
            ("--max=length=3 --max=length=4 --max=width=2", "given twice"),
            ("--max=length=3 --shape=length=2 --max=width=2", '"length" has a maximum, but is also fixed at 2'),
            ("--max=length=999 --max=width=999", "combinations of sizes.* lower a maximum, or fix a size"),
            ("--max=length=1000 --shape=width=1000 --max-memory=1", '"length" = 1000: .*Limits::memory_bytes'),
        ]:
            self.assertRegex(self.compile(name, *flags.split(), status=2), cause)

    def test_a_graph_is_declined_with_its_node(self):
        for body, cause in [
            ("shape = Cast<to = 7>(x)  y = Reshape(x, shape)", '"y".*depends on the data'),
            ("y = RandomUniformLike(x)", '"y".*random numbers'),
            ("y = MatMul(x, weights)", 'takes no sizes within these maxima; with "length" = 4: node "y"'),
        ]:
            name = self.save(model_of(f"g (float[length] x) => (float y) {{ {body} }}", weights=(9, 2)))
            self.assertRegex(self.compile(name, "--max", "length=4", status=2), cause)
