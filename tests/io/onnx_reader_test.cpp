#include <doctest/doctest.h>

#include <filesystem>
#include <string>
#include <vector>
#include <zant/io/onnx_reader.hpp>

#include "../support/source_invariants.hpp"
#include "helpers.hpp"

namespace zant::test::io {
namespace {

using namespace std::string_literals;
using detail::SourceGraph;
using detail::text;
using Names = std::vector<std::string>;
using Ints = std::vector<std::int64_t>;
using Floats = std::vector<float>;

/// Also fails for the tensors that could not be read, as a model that needs them does.
SourceGraph read_all(const std::vector<std::byte>& bytes, const std::optional<std::filesystem::path>& folder,
                     const Limits& limits = {}) {
    SourceGraph graph = detail::read_onnx(bytes, folder, limits);
    for (const auto& initializer : graph.initializers) initializer.check();
    for (const auto& node : graph.nodes) {
        for (const auto& attribute : node.attributes) attribute.check();
    }
    return graph;
}

SourceGraph read(const std::vector<std::byte>& bytes, const Limits& limits = {}) {
    SourceGraph graph = read_all(bytes, std::nullopt, limits);
    CHECK(is_well_formed(graph));
    return graph;
}

SourceGraph read(const OnnxBuilder& model, const Limits& limits = {}) { return read(model.bytes(), limits); }

/// A model with the input "x" and the output "y", but no nodes yet.
OnnxBuilder x_to_y() { return OnnxBuilder{}.input("x", {2}).output("y"); }
OnnxBuilder relu() { return x_to_y().node("Relu", {"x"}, {"y"}); }

/// The nodes as "y=Add(a,b) ...".
std::string listing(const SourceGraph& graph) {
    const auto list = [](const Names& names) {
        std::string result;
        for (const std::string& name : names) result += name + ",";
        return result.substr(0, result.size() - 1);
    };
    std::string result;
    for (const auto& node : graph.nodes)
        result += text(result.empty() ? "" : " ", list(node.outputs), "=", node.op_type, "(", list(node.inputs), ")");
    return result;
}

TEST_CASE("onnx: ports keep their types, sizes and symbols") {
    const SourceGraph graph = read(OnnxBuilder{}
                                       .input("x", {"batch", 3, 0, -7, ""}, ElementType::uint8)
                                       .input("scalar", {})
                                       .input("any_rank", ElementType::boolean)
                                       .input("sized", Shape{4, 5})
                                       .node("Shape", {"x"}, {"y"})
                                       .output("y", {5}, ElementType::int64)
                                       .output("x"));
    CHECK(graph.inputs[0].type == ElementType::uint8);
    CHECK(graph.inputs[0].shape == Shape{-1, 3, 0, -1, -1});
    CHECK(graph.inputs[0].symbols == Names{"batch", "", "", "", ""});
    CHECK(graph.inputs[1].shape == Shape{});
    CHECK(graph.inputs[2].type == ElementType::boolean);
    CHECK_FALSE(graph.inputs[2].shape.has_value());
    CHECK(graph.inputs[3].shape == Shape{4, 5});
    CHECK(graph.outputs[0].type == ElementType::int64);
    CHECK_FALSE(graph.outputs[1].shape.has_value());
}

TEST_CASE("onnx: ports of other types are declined") {
    CHECK_DECLINES(read(relu().input("h", {1}, ElementType{16})), "input \"h\": the element type bfloat16 is not");
    CHECK_DECLINES(read(relu().output("x", ElementType{11})), "output \"x\": the element type float64 is not");
    CHECK_DECLINES(read(relu().input("u", ElementType{12})), "uint32 is not supported");
    CHECK_DECLINES(read(relu().input("s", ElementType{8})), "string is not supported");
    CHECK_DECLINES(read(relu().input("n", ElementType{99})), "number 99 is not supported");
    CHECK_DECLINES(read(relu().input("untyped")), "no element type is declared");
    const std::string sequence = wire::bytes(1, "list") + wire::bytes(2, wire::bytes(4, ""));
    CHECK_DECLINES(read(relu().graph_fields(wire::bytes(11, sequence))), "input \"list\": sequences are not");
    const std::string tensor_type = wire::integer(1, 1) + wire::bytes(2, wire::strings(1, Names(max_rank + 1)));
    const std::string deep = wire::bytes(1, "deep") + wire::bytes(2, wire::bytes(1, tensor_type));
    CHECK_DECLINES(read(relu().graph_fields(wire::bytes(11, deep))), "ZANT_MAX_RANK");
}

TEST_CASE("onnx: an initializer listed as an input is its default, and is converted like any weight") {
    const std::string half = wire::tensor_header(10, {1}) + wire::bytes(9, raw<std::uint16_t>({0x3E00}));
    const SourceGraph graph = read(relu().input("w", {1}, ElementType{10}).initializer("w", half));
    CHECK_FALSE(graph.inputs[0].has_default);
    CHECK(graph.inputs[1].has_default);
    CHECK(graph.inputs[1].type == ElementType::float32);
    CHECK(elements<float>(graph.initializers[0].tensor) == Floats{1.5F});
}

TEST_CASE("onnx: errors in tensors say whose they are") {
    const std::string wide = wire::tensor_header(13, {}) + wire::integer(11, 1);
    CHECK_DECLINES(read(relu().initializer("w\n", wide)), "initializer \"w\\x0A\": the element type uint64");
    CHECK_DECLINES(
        read(relu().node("Constant", {}, {"c"}, {{"value", 4, wire::bytes(5, wire::tensor_header(1, {3}))}})),
        "attribute \"value\": the shape 3 needs 3 elements");
    CHECK_DECLINES(read(relu().initializer("w", make_tensor<float>({2}, {1, 2})), {.memory_bytes = 7}),
                   "needs 8 bytes, but Limits::memory_bytes is 7");
}

TEST_CASE("onnx: attributes of every kind") {
    const SourceGraph graph = read(x_to_y().node("Op", {"x"}, {"y"},
                                                 {{"int", -3},
                                                  {"float", 0.5},
                                                  {"string", "edge"},
                                                  {"ints", {0, Index{1} << 30}},
                                                  {"floats", {1.0, 2.5F}},
                                                  {"strings", {"a", "b"}},
                                                  {"tensor", make_tensor<std::int8_t>({2}, {-1, 1})},
                                                  {"packed", 7, wire::bytes(8, "\x01\x80\x01")},
                                                  {"omitted", 2, ""},
                                                  {"padded", 1, wire::real(2, 4) + wire::integer(3, 0)},
                                                  {"untyped", 0, wire::integer(3, 9)},
                                                  {"shape", Shape{4, 5}},
                                                  {"one", {0}},
                                                  {"none", Ints{}}}));
    const auto& attributes = graph.nodes[0].attributes;
    REQUIRE(attributes.size() == 14);
    CHECK(attributes[0].name == "int");
    CHECK(attributes[0].ints == Ints{-3});
    CHECK(attributes[1].floats == Floats{0.5F});
    CHECK(attributes[2].strings == Names{"edge"});
    CHECK(attributes[3].ints == Ints{0, 1 << 30});
    CHECK(attributes[4].floats == Floats{1, 2.5F});
    CHECK(attributes[5].strings == Names{"a", "b"});
    CHECK(elements<std::int8_t>(attributes[6].tensor) == std::vector<std::int8_t>{-1, 1});
    CHECK(attributes[7].ints == Ints{1, 128});
    CHECK(attributes[8].ints == Ints{0});
    CHECK(attributes[9].floats == Floats{4});
    CHECK(attributes[9].ints.empty());
    CHECK(attributes[10].ints == Ints{9});
    CHECK(attributes[11].ints == Ints{4, 5});
    CHECK(attributes[12].ints == Ints{0});
    CHECK(attributes[13].ints.empty());
}

TEST_CASE("onnx: nodes get a name, a normal domain and their domain's opset") {
    const SourceGraph graph = read(x_to_y()
                                       .opset(13, "ai.onnx")
                                       .opset(2, "vendor")
                                       .node("Clip", {"x", "", "x"}, {"a", ""})
                                       .in_domain("ai.onnx")
                                       .node("Gelu", {"a"}, {"b", ""})
                                       .in_domain("vendor")
                                       .named("act")
                                       .node("Odd", {"b"}, {"y"})
                                       .in_domain("unimported"));
    CHECK(listing(graph) == "a,=Clip(x,,x) b,=Gelu(a) y=Odd(b)");
    CHECK(graph.nodes[0].name == "Clip_0");
    CHECK(graph.nodes[0].domain.empty());
    CHECK(graph.nodes[0].opset == 13);
    CHECK(graph.nodes[1].name == "act");
    CHECK(graph.nodes[1].domain == "vendor");
    CHECK(graph.nodes[1].opset == 2);
    CHECK(graph.nodes[2].opset == 0);
    CHECK(read(to_bytes(wire::integer(1, 2) + wire::bytes(7, relu().graph()))).nodes[0].opset == 1);
}

TEST_CASE("onnx: sorting moves only the nodes that it must") {
    CHECK(listing(read(x_to_y().node("A", {"x"}, {"a"}).node("B", {"x"}, {"b"}).node("Y", {"b", "a"}, {"y"}))) ==
          "a=A(x) b=B(x) y=Y(b,a)");
    CHECK(listing(read(x_to_y()
                           .node("A", {"x"}, {"a"})
                           .node("Y", {"b"}, {"y"})
                           .node("C", {"x"}, {"c"})
                           .node("B", {"a"}, {"b"}))) == "a=A(x) b=B(a) y=Y(b) c=C(x)");
}

TEST_CASE("onnx: a long chain in reverse needs no deep stack") {
    constexpr int length = 50'000;
    OnnxBuilder model = OnnxBuilder{}.input("0", {1}).output(text(length));
    for (int i = length; i > 0; --i) model.node("Relu", {text(i - 1)}, {text(i)});
    const SourceGraph graph = read(model);
    CHECK(graph.nodes.front().inputs == Names{"0"});
    CHECK(graph.nodes.back().name == "Relu_0");
}

TEST_CASE("onnx: broken wiring is named") {
    CHECK_DECLINES(read(x_to_y().node("Add", {"x", "a"}, {"y"}).node("Relu", {"y"}, {"a"})),
                   "cycle: node \"Relu_1\" (Relu) reads from node \"Add_0\" (Add)");
    CHECK_DECLINES(read(x_to_y().node("Relu", {"y"}, {"y"})), "reads its own output");
    CHECK_DECLINES(read(x_to_y().node("Relu", {"ghost"}, {"y"})), "node \"Relu_0\" (Relu) reads \"ghost\", which no");
    CHECK_DECLINES(read(x_to_y()), "defines the output \"y\"");
    CHECK_DECLINES(read(relu().node("Abs", {"x"}, {"y"})), "\"y\" is defined twice: by node \"Relu_0\" (Relu) and by");
    CHECK_DECLINES(read(relu().input("x", {2})), "\"x\" is defined twice: by an input and by an input");
    const Tensor one = make_tensor<float>({}, {1});
    CHECK_DECLINES(read(relu().initializer("w", one).initializer("w", one)), "\"w\" is defined twice");
    CHECK_DECLINES(read(relu().initializer("", one)), "an initializer has no name");
    CHECK_DECLINES(read(relu().node("", {}, {})), "node 1 has no operator");
    CHECK_DECLINES(read(OnnxBuilder{}.input("x", {1})), "no outputs");
}

TEST_CASE("onnx: subgraphs capture outer names, and their node waits for them") {
    const OnnxBuilder inner = OnnxBuilder{}.node("Add", {"late", "mid"}, {"sum"}).output("sum").output("x");
    const OnnxBuilder outer = OnnxBuilder{}
                                  .input("i")
                                  .node("If", {"i"}, {"r"}, {{"then_branch", inner}})
                                  .node("Neg", {"late"}, {"mid"})
                                  .output("r");
    OnnxBuilder model = x_to_y().node("Loop", {}, {"y"}, {{"body", outer}});
    CHECK_DECLINES(read(model), "(Loop) reads \"late\"");

    const SourceGraph graph = read(model.node("Abs", {"x"}, {"late"}));
    CHECK(listing(graph) == "late=Abs(x) y=Loop()");
    const SourceGraph& body = *graph.nodes[1].attributes[0].graph;
    CHECK(listing(body) == "mid=Neg(late) r=If(i)");
    CHECK(body.captures == Names{"late", "x"});
    CHECK(body.nodes[1].attributes[0].graph->captures == Names{"late", "mid", "x"});

    CHECK(read(model, {.nesting = 2, .nodes = 5}).nodes.size() == 2);
    CHECK_DECLINES(read(model, {.nesting = 1}), "Limits::nesting, 1");
    CHECK_DECLINES(read(model, {.nodes = 4}), "Limits::nodes, 4");
}

/// A function body from "in" to "out", without nodes yet.
OnnxBuilder in_to_out() { return OnnxBuilder{}.input("in").output("out"); }

TEST_CASE("onnx: each call of a function gets its own names and the function's opset") {
    const OnnxBuilder silu = in_to_out().opset(13).node("Sigmoid", {"in"}, {"x"}).node("Mul", {"in", "x"}, {"out"});
    const SourceGraph graph =
        read(x_to_y().function("Silu", silu).call("Silu", {"x"}, {"a"}).named("first").call("Silu", {"a"}, {"y"}));
    CHECK(listing(graph) == "x@call_1=Sigmoid(x) a=Mul(x,x@call_1) x@call_2=Sigmoid(a) y=Mul(a,x@call_2)");
    CHECK(graph.nodes[0].name == "first/Sigmoid_0");
    CHECK(graph.nodes[3].name == "Silu_1/Mul_1");
    CHECK(graph.nodes[0].opset == 13);

    CHECK(listing(read(x_to_y().function("Silu", silu).node("Abs", {"x"}, {"x@call_1"}).call("Silu", {"x"}, {"y"}))) ==
          "x@call_1=Abs(x) x@call__1=Sigmoid(x) y=Mul(x,x@call__1)");
}

TEST_CASE("onnx: attribute references pass through calls and fall back on defaults") {
    const OnnxBuilder leaf = in_to_out().node(
        "Selu", {"in"}, {"out"}, {OnnxAttribute::reference("alpha", "a"), OnnxAttribute::reference("gamma", "g")});
    const OnnxBuilder wrapper = in_to_out().call("Leaf", {"in"}, {"out"}, {OnnxAttribute::reference("a", "slope")});
    const SourceGraph graph = read(x_to_y()
                                       .function("Wrapper", wrapper)
                                       .function("Leaf", leaf, {{"a", 0.25}})
                                       .call("Wrapper", {"x"}, {"given"}, {{"slope", 2.0}})
                                       .call("Wrapper", {"x"}, {"y"}));
    REQUIRE(graph.nodes[0].attributes.size() == 1);
    CHECK(graph.nodes[0].attributes[0].name == "alpha");
    CHECK(graph.nodes[0].attributes[0].floats == Floats{2});
    CHECK(graph.nodes[1].attributes[0].floats == Floats{0.25F});
    CHECK(graph.nodes[1].opset == OnnxBuilder::default_opset);
}

TEST_CASE("onnx: calls may leave out inputs and outputs, return an input, and choose an overload") {
    const OnnxBuilder body = in_to_out()
                                 .input("low")
                                 .output("in")
                                 .output("unused")
                                 .node("Clip", {"in", "low"}, {"out"})
                                 .node("Neg", {"out"}, {"unused"});
    OnnxBuilder model = x_to_y().function("F", body).function("F", in_to_out().node("Abs", {"in"}, {"out"}), {}, "v2");
    model.call("F", {"x"}, {"a", "copy"}).call("F", {"copy"}, {"y"}).node_fields(wire::bytes(8, "v2"));
    CHECK(listing(read(model)) == "a=Clip(x,) unused@call_1=Neg(a) copy=Identity(x) y=Abs(copy)");
}

TEST_CASE("onnx: functions and subgraphs nest in each other") {
    const OnnxBuilder negate = in_to_out().node("Neg", {"in"}, {"out"}, {OnnxAttribute::reference("k", "k")});
    const OnnxBuilder branch =
        OnnxBuilder{}.call("Negate", {"in"}, {"t"}, {OnnxAttribute::reference("k", "outer_k")}).output("t");
    const OnnxBuilder hiding = OnnxBuilder{}.input("in").output("in");
    const OnnxBuilder choose = in_to_out().node(
        "If", {"in"}, {"out"}, {{"own", branch}, OnnxAttribute::reference("passed", "graph"), {"hiding", hiding}});
    const OnnxBuilder passed = OnnxBuilder{}.node("Abs", {"in"}, {"p"}).output("p");
    const SourceGraph graph = read(x_to_y()
                                       .input("in", {1})
                                       .function("Negate", negate)
                                       .function("Choose", choose)
                                       .call("Choose", {"x"}, {"y"}, {{"outer_k", 7}, {"graph", passed}}));
    const auto& attributes = graph.nodes[0].attributes;
    CHECK(listing(*attributes[0].graph) == "t@call_1=Neg(x)");
    CHECK(attributes[0].graph->nodes[0].attributes[0].ints == Ints{7});
    CHECK(listing(*attributes[1].graph) == "p=Abs(in)");
    CHECK(attributes[1].graph->captures == Names{"in"});
    CHECK(attributes[2].graph->inputs[0].name == "in@call_1");
}

TEST_CASE("onnx: broken functions are named") {
    const OnnxBuilder body = in_to_out().node("Abs", {"in"}, {"out"});
    const OnnxBuilder calling = x_to_y().call("F", {"x"}, {"y"});
    const auto with = [&](const OnnxBuilder& function) { return OnnxBuilder{calling}.function("F", function); };
    const OnnxBuilder recursive = in_to_out().call("F", {"in"}, {"out"});
    CHECK_DECLINES(read(with(recursive)), "the function \"F\" calls itself");
    CHECK_DECLINES(read(with(in_to_out().node("If", {}, {"out"}, {{"branch", recursive}}))), "Limits::nesting");
    CHECK_DECLINES(read(with(body).function("F", body)), "the function \"F\" is defined twice");
    CHECK_DECLINES(read(with(in_to_out().input("in"))), "two inputs named \"in\"");
    CHECK_DECLINES(read(with(in_to_out().node("Abs", {"x"}, {"out"}))), "reads \"x@call_1\"");
    CHECK_DECLINES(read(with(body).call("F", {"x", "x"}, {"z"})), "has 2 inputs, but its function has 1");
    CHECK_DECLINES(read(with(body).call("F", {"x"}, {"v", "w"})), "has 2 outputs, but its function has 1");
    CHECK_DECLINES(read(relu().node("Elu", {"x"}, {"z"}, {OnnxAttribute::reference("alpha", "a")})),
                   "outside any function refers to \"a\"");
}

TEST_CASE("onnx: functions that multiply are refused") {
    const auto doubling = [](int levels) {
        OnnxBuilder model = x_to_y().function("0", in_to_out().node("Abs", {"in"}, {"out"}));
        for (int i = 1; i <= levels; ++i)
            model.function(text(i), in_to_out().call(text(i - 1), {"in"}, {"t"}).call(text(i - 1), {"t"}, {"out"}));
        return model.call(text(levels), {"x"}, {"y"});
    };
    CHECK(read(doubling(5), {.nodes = 32}).nodes.size() == 32);
    CHECK_DECLINES(read(doubling(5), {.nodes = 31}), "Limits::nodes");
    CHECK_DECLINES(read(doubling(5), {.memory_bytes = 1000}), "inlining the functions takes more than");
    CHECK_DECLINES(read(doubling(60)), "Limits::nodes");
    CHECK_DECLINES(read(doubling(100)), "Limits::nesting");
}

std::string external_tensor(const Shape& shape, const std::string& location, const std::string& offset = "0",
                            const std::string& length = "0", int data_type = 1) {
    const auto entry = [](const char* key, const std::string& value) {
        return wire::bytes(13, wire::bytes(1, key) + wire::bytes(2, value));
    };
    return wire::tensor_header(data_type, shape) + entry("location", location) + entry("offset", offset) +
           entry("length", length) + wire::integer(14, 1);
}

TEST_CASE("onnx: external data") {
    const TemporaryFolder root;
    const std::filesystem::path folder = root / "model";
    std::filesystem::create_directory(folder);
    detail::write_file(folder / "w.bin", to_bytes(raw<float>({1, 2, 3, 4})));
    detail::write_file(root / "outside.bin", to_bytes(raw<float>({5, 6})));
    const auto load = [&](const std::string& tensor) {
        return read_all(relu().initializer("w", tensor).bytes(), folder).initializers[0].tensor;
    };

    SUBCASE("is read at its offset") {
        CHECK(elements<float>(load(external_tensor({2}, "w.bin", "4", "8"))) == Floats{2, 3});
        CHECK(elements<float>(load(external_tensor({1}, "./sub/../w.bin", "12"))) == Floats{4});
        CHECK(load(external_tensor({0}, "w.bin", "16")).shape() == Shape{0});
    }
    SUBCASE("is read across chunks") {
        std::vector<double> stored(20'000);
        for (std::size_t i = 0; i < stored.size(); ++i) stored[i] = static_cast<double>(i);
        detail::write_file(folder / "big.bin", to_bytes(raw(stored)));
        const Tensor loaded = load(external_tensor({stored.size()}, "big.bin", "0", "0", 11));
        CHECK(detail::as_chars(loaded.bytes()) == raw(stored));
    }
    SUBCASE("is found when both files are links, as in a download cache") {
        detail::write_file(root / "blob", relu().initializer("w", external_tensor({2}, "link.bin")).bytes());
        std::filesystem::create_symlink("../blob", folder / "model.onnx");
        std::filesystem::create_symlink("../outside.bin", folder / "link.bin");
        CHECK(elements<float>(detail::read_onnx_file(folder / "model.onnx", {}).initializers[0].tensor) ==
              Floats{5, 6});
    }
    SUBCASE("stays inside the folder") {
        for (const std::string& location :
             {"../outside.bin"s, "a/../../outside.bin"s, (root / "outside.bin").string(), "w.bin\0x"s}) {
            CHECK_DECLINES(load(external_tensor({2}, location)), "must be inside the model's folder");
        }
        CHECK_DECLINES(read(relu().initializer("w", external_tensor({2}, "w.bin"))), "load the model from its path");
    }
    SUBCASE("must exist and fit") {
        CHECK_DECLINES(load(external_tensor({2}, "gone.bin")), "\"w\": external data \"gone.bin\": cannot open");
        CHECK_DECLINES(load(external_tensor({2}, "")), "no location");
        CHECK_DECLINES(load(external_tensor({2}, ".")), "directory");
        CHECK_DECLINES(load(external_tensor({2}, "w.bin", "12")), "8 bytes at offset 12, but the file has only 16");
        CHECK_DECLINES(load(external_tensor({2}, "w.bin", "0", "12")), "length is 12 bytes, but the shape 2 needs 8");
        for (const char* const offset : {"-4", "4x", "", "99999999999999999999"}) {
            CHECK_DECLINES(load(external_tensor({2}, "w.bin", offset)), "is not a number of bytes");
        }
        detail::write_file(folder / "w.bin", to_bytes("version https://git-lfs.github.com/spec/v1\n"));
        CHECK_DECLINES(load(external_tensor({2}, "w.bin")), "Git LFS pointer");
    }
    SUBCASE("may overlap within the limit") {
        OnnxBuilder model = relu();
        for (const char* const name : {"a", "b", "c"}) model.initializer(name, external_tensor({4}, "w.bin"));
        CHECK(read_all(model.bytes(), folder, {.memory_bytes = 32}).initializers.size() == 3);
        CHECK_DECLINES(read_all(model.bytes(), folder, {.memory_bytes = 31}), "overlapping tensors");
    }
}

TEST_CASE("onnx: other kinds of file are named") {
    CHECK_DECLINES(read(to_bytes("")), "the file is empty");
    CHECK_DECLINES(read(to_bytes("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")), "Git LFS pointer");
    CHECK_DECLINES(read(to_bytes("\x1C\0\0\0TFL3\0\0"s)), "TFLite");
    CHECK_DECLINES(read(to_bytes("PK\x03\x04\0\0"s)), "PyTorch checkpoint");
    CHECK_DECLINES(read(to_bytes("\x80\x02\x8A\x0A")), "pickle");
    CHECK_DECLINES(read(to_bytes("\x40\0\0\0\0\0\0\0{\"w\":"s)), "safetensors");
    CHECK_DECLINES(read(to_bytes("\n\n<!DOCTYPE html><html>")), "an HTML page");
    CHECK_DECLINES(read(to_bytes("some notes")), "not in ONNX's format");
    CHECK_DECLINES(read(to_bytes(wire::integer(7, 1))), "a field has the wrong type");

    // The producer's name lands where TFLite has its signature.
    const std::string model{detail::as_chars(relu().bytes())};
    CHECK(listing(read(to_bytes(wire::integer(1, 8) + wire::bytes(2, "TFL3") + model))) == "y=Relu(x)");
}

TEST_CASE("onnx: errors from a file begin with its path") {
    const TemporaryFolder folder;
    const std::string path = (folder / "m.onnx").string();
    CHECK_DECLINES(detail::read_onnx_file(path, {}), path + ": cannot open the file: No such file");
    CHECK_DECLINES(detail::read_onnx_file(folder.path(), {}), folder.path().string() + ": this is a directory");
    detail::write_file(path, x_to_y().bytes());
    CHECK_DECLINES(detail::read_onnx_file(path, {}), path + ": no input, initializer or node defines");
}

OnnxBuilder with_subgraph_and_weights() {
    return x_to_y()
        .initializer("w", make_tensor<float>({2}, {1, 2}))
        .initializer("i", wire::tensor_header(7, {2}) + wire::bytes(7, "\x01\x02"))
        .node("If", {"x"}, {"y"},
              {{"then_branch", OnnxBuilder{}.node("Add", {"w", "i"}, {"t"}).output("t")}, {"f", 0.5}});
}

TEST_CASE("onnx: every truncation is declined") {
    const std::vector<std::byte> whole = with_subgraph_and_weights().bytes();
    CHECK(read(whole).nodes.size() == 1);
    for (auto end = whole.begin() + 1; end != whole.end(); ++end) {
        CAPTURE(end - whole.begin());
        CHECK_DECLINES(read(std::vector<std::byte>(whole.begin(), end)), "truncated");
    }
}

TEST_CASE("onnx: changed bytes give a well-formed graph or an error") {
    const OnnxBuilder body = in_to_out().node("Elu", {"in"}, {"out"}, {OnnxAttribute::reference("alpha", "a")});
    const auto whole = with_subgraph_and_weights().function("F", body, {{"a", 1.0}}).call("F", {"y"}, {"z"}).bytes();
    std::mt19937 random{1};
    constexpr int rounds = 5000;
    int declined = 0;
    for (int round = 0; round < rounds; ++round) {
        CAPTURE(round);
        try {
            read(mutated(whole, random));
        } catch (const Error&) {
            ++declined;
        }
    }
    CHECK(declined > rounds / 2);
    CHECK(declined < rounds);
}

}  // namespace
}  // namespace zant::test::io
