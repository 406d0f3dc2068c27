// Masks, loops and sequences. The expected results come from plain loops.
#pragma once

#include "allocations.hpp"
#include "net.hpp"
#include "single_node.hpp"

namespace zant::test::single {

using nets::check_error;

/// The body of a Loop that begins with the inputs "i" and "go", and passes "go" on.
inline OnnxBuilder loop_body() {
    OnnxBuilder body;
    body.input("i").input("go").output("go");
    return body;
}

inline Tensor integer(std::int64_t value) { return scalar(value); }

/// The allocations of a run that follows two others.
inline std::size_t later_allocations(Session& session, const std::vector<Tensor>& inputs,
                                     std::vector<Tensor>& outputs) {
    for (int run = 0; run < 2; ++run) session.run(inputs, outputs);
    const std::size_t before = allocations();
    session.run(inputs, outputs);
    return allocations() - before;
}

TEST_CASE("NonZero gives the coordinates in row-major order") {
    for (const ElementType type : all_types) {
        for (const Shape& shape : {Shape{70}, Shape{3, 1, 5}, Shape{2, 0}, Shape{}}) {
            const Tensor x = scrambled(type, shape, type == boolean ? 0 : -1, 1);
            std::vector<Dims> places;
            for (Index i = 0; i < x.size(); ++i) {
                if (at(x, i) != 0) places.push_back(place_of(i, shape));
            }
            OneNode{"NonZero", {x}}.gives(tabulate(int64, {shape.size(), places.size()}, [&](Dims place) {
                return static_cast<double>(places[place[1]][place[0]]);
            }));
        }
    }
    OneNode{"NonZero", {reals({0.25F, -0.0F, 0, -3})}}.gives(list({0, 3}).reshaped({1, 2}));
}

TEST_CASE("Compress keeps the slices whose condition is true") {
    const Tensor x = reals({1, 2, 3, 4, 5, 6}).reshaped({2, 3});
    const Tensor mask = make_tensor<bool>({3}, {true, false, true});
    OneNode{"Compress", {x, mask}, {{"axis", -1}}}.gives(reals({1, 3, 4, 6}).reshaped({2, 2}));
    OneNode{"Compress", {x, mask}, {{"axis", 0}}}.gives(reals({1, 2, 3}).reshaped({1, 3}));
    OneNode{"Compress", {x, mask}}.gives(reals({1, 3}));
    OneNode{"Compress", {x, make_tensor<bool>({1}, {false})}, {{"axis", 1}}}.gives(reals({}).reshaped({2, 0}));
    OneNode{"Compress", {x, scalar(true)}}.is_declined("must be a list");
}

TEST_CASE("masks with the same count share their plans") {
    OnnxBuilder builder;
    builder.input("x", {4}).initializer("zero", scalar(0.0F)).output("y");
    builder.node("Greater", {"x", "zero"}, {"mask"}).node("Compress", {"x", "mask"}, {"y"});
    Session session{load_onnx(builder.bytes())};
    std::vector<Tensor> outputs;
    later_allocations(session, {reals({1, -2, 3, -4})}, outputs);
    const Tensor other = reals({-1, -2, 5, 6});
    const std::size_t before = allocations();
    session.run(std::span{&other, 1}, outputs);
    CHECK(allocations() == before);
    CHECK(difference(outputs[0], reals({5, 6})) == "");
}

TEST_CASE("constants that follow from a shape stay right across a cut") {
    OnnxBuilder builder;
    builder.input("x", {"n"}).initializer("one", integer(1)).output("y");
    builder.node("Size", {"x"}, {"size"}).node("Add", {"size", "one"}, {"more"});
    builder.node("NonZero", {"x"}, {"where"}).node("Add", {"where", "more"}, {"y"});
    Session session{load_onnx(builder.bytes())};
    const auto check = [&](const Tensor& x, const Integers& y) {
        CHECK(difference(session.run({x})[0], list(y).reshaped({1, y.size()})) == "");
    };
    check(reals({1, 0}), {3});
    check(reals({0, 0, 1}), {6});
    check(reals({1, 1}), {3, 4});
    check(reals({1, 0, 1}), {4, 6});
}

TEST_CASE("a Loop reads rows of an input, and allocates nothing once it has run") {
    const Tensor w = scrambled(float32, {3, 3}, -1, 1);
    OnnxBuilder body = loop_body();
    body.input("h").node("MatMul", {"h", "w"}, {"product"}).node("Gather", {"x", "i"}, {"row"});
    body.node("Add", {"product", "row"}, {"next"}).output("next").output("h", {3});
    OnnxBuilder builder;
    builder.input("x", {"n", 3}).input("turns", int64).initializer("w", w).initializer("start", reals({1, 0, 2}));
    builder.node("Loop", {"turns", "", "start"}, {"last", "all"}, {{"body", body}}).output("last").output("all");
    Session session{load_onnx(builder.bytes())};
    std::vector<Tensor> outputs;
    for (const Index turns : {7, 0, 1, 9}) {
        const Tensor x = scrambled(float32, {turns, 3});
        std::vector<float> h{1, 0, 2};
        std::vector<float> all;
        for (Index i = 0; i < turns; ++i) {
            all.insert(all.end(), h.begin(), h.end());
            for (Index n = 0; n < 3; ++n) {
                double sum = at(x, {i, n});
                for (Index k = 0; k < 3; ++k) sum += all[3 * i + k] * at(w, {k, n});
                h[n] = static_cast<float>(sum);
            }
        }
        const std::size_t allocated = later_allocations(session, {x, integer(turns)}, outputs);
        CHECK((allocated == 0 || turns == 0));
        CHECK(difference(outputs[0], reals(h)) == "");
        CHECK(difference(outputs[1], reals(all).reshaped({turns, 3})) == "");
    }
    check_error([&] { session.run({scrambled(float32, {2, 3}), integer(3)}); }, "the index 2 is out of range");
}

TEST_CASE("a Loop ends on its condition or at the limit, and its carried values may swap and grow") {
    OnnxBuilder body;
    body.input("i").input("go").input("a").input("b").input("seen");
    body.node("Add", {"a", "b"}, {"sum"}).node("Less", {"sum", "bound"}, {"more"});
    body.node("Concat", {"seen", "a"}, {"longer"}, {{"axis", 0}});
    body.output("more").output("b").output("sum").output("longer");
    OnnxBuilder builder;
    builder.input("bound", {1}).initializer("one", reals({1})).initializer("none", reals({}));
    builder.initializer("yes", scalar(true)).output("numbers");
    builder.node("Loop", {"", "yes", "one", "one", "none"}, {"", "", "numbers"}, {{"body", body}});
    Session session{load_onnx(builder.bytes(), {.limits = {.turns = 20}})};
    CHECK(difference(session.run({reals({30})})[0], reals({1, 1, 2, 3, 5, 8, 13})) == "");
    check_error([&] { session.run({reals({1e30F})}); }, "not ended after 20 turns");
    CHECK(difference(session.run({reals({4})})[0], reals({1, 1, 2})) == "");
    std::vector<Tensor> outputs;
    check_error([&] { session.reserve({}, outputs); }, "cannot be reserved");
}

TEST_CASE("a list that a Loop appends to under a condition is not planned for each length") {
    OnnxBuilder longer;
    longer.node("SequenceInsert", {"list", "row"}, {"result"}).output("result");
    OnnxBuilder same;
    same.output("list");
    OnnxBuilder body = loop_body();
    body.input("list").node("Gather", {"x", "i"}, {"row"}).node("Greater", {"row", "zero"}, {"positive"});
    body.node("If", {"positive"}, {"next"}, {{"then_branch", longer}, {"else_branch", same}}).output("next");
    OnnxBuilder builder;
    builder.input("x", {"n"}).initializer("zero", scalar(0.0F)).output("y");
    builder.node("Size", {"x"}, {"turns"}).node("SequenceConstruct", {"zero"}, {"start"});
    builder.node("Loop", {"turns", "", "start"}, {"kept"}, {{"body", body}});
    builder.node("ConcatFromSequence", {"kept"}, {"y"}, {{"axis", 0}, {"new_axis", 1}});
    Session session{load_onnx(builder.bytes())};
    const Tensor x = scrambled(float32, {100});
    std::vector<float> kept{0};
    for (const float value : x.values<float>()) {
        if (value > 0) kept.push_back(value);
    }
    std::vector<Tensor> outputs;
    CHECK(later_allocations(session, {x}, outputs) == 0);
    CHECK(difference(outputs[0], reals(kept)) == "");
}

TEST_CASE("a Loop may read and reorder the sequences that it carries and captures") {
    OnnxBuilder body = loop_body();
    body.input("list").initializer("front", integer(0)).node("SequenceAt", {"pieces", "i"}, {"piece"});
    body.node("SequenceInsert", {"list", "piece", "front"}, {"next"}).node("SequenceLength", {"next"}, {"length"});
    body.output("next").output("length");
    OnnxBuilder builder;
    builder.input("x", {5}).initializer("two", integer(2)).output("y").output("lengths");
    builder.node("SplitToSequence", {"x", "two"}, {"pieces"}).node("SequenceLength", {"pieces"}, {"turns"});
    builder.node("SequenceEmpty", {}, {"empty"});
    builder.node("Loop", {"turns", "", "empty"}, {"reversed", "lengths"}, {{"body", body}});
    builder.node("ConcatFromSequence", {"reversed"}, {"y"}, {{"axis", 0}});
    const std::vector<Tensor> outputs = Session{load_onnx(builder.bytes())}.run({reals({1, 2, 3, 4, 5})});
    CHECK(difference(outputs[0], reals({5, 3, 4, 1, 2})) == "");
    CHECK(difference(outputs[1], list({1, 2, 3})) == "");
}

TEST_CASE("sequences of known length take no step, and stay inside the graph") {
    OnnxBuilder builder;
    builder.input("x", {2, 3}).initializer("last", integer(-1)).initializer("far", integer(3));
    builder.node("SplitToSequence", {"x"}, {"columns"}, {{"axis", 1}, {"keepdims", 0}});
    const auto ending = [&](const std::string& op_type, const OnnxBuilder::Names& inputs) {
        return load_onnx(OnnxBuilder{builder}.node(op_type, inputs, {"y"}).output("y").bytes());
    };
    builder.node("SequenceErase", {"columns"}, {"two"}).node("SequenceAt", {"two", "last"}, {"middle"});
    const Tensor x = reals({1, 2, 3, 4, 5, 6}).reshaped({2, 3});
    const OnnxModel model = ending("Neg", {"middle"});
    CHECK(difference(Session{model}.run({x})[0], reals({-2, -5})) == "");
    CHECK(nets::plan_of(model, {x})->plan.steps.size() == 1);
    check_error([&] { Session{ending("Identity", {"two"})}.run({x}); }, "sequences are not supported as inputs or out");
    check_error([&] { Session{ending("Neg", {"two"})}.run({x}); }, "input 0 is a sequence");
    check_error([&] { Session{ending("SequenceLength", {"x"})}.run({x}); }, "must be a sequence");
    check_error([&] { Session{ending("SequenceAt", {"columns", "far"})}.run({x}); }, "position 3 is out of range");
}

TEST_CASE("Scan follows its axes and directions") {
    OnnxBuilder body;
    body.input("sum").input("column").node("Add", {"sum", "column"}, {"next"}).output("next").output("next");
    const Tensor x = reals({1, 2, 3, 4, 5, 6}).reshaped({2, 3});
    const auto scan = [&](const Tensor& scanned, int backwards, int output_axis) {
        return OneNode{"Scan",
                       {reals({10, 20}), scanned},
                       {{"body", body},
                        {"num_scan_inputs", 1},
                        {"scan_input_axes", Integers{-1}},
                        {"scan_input_directions", Integers{backwards}},
                        {"scan_output_axes", Integers{output_axis}},
                        {"scan_output_directions", Integers{backwards}}}};
    };
    scan(x, 0, 0).gives({reals({16, 35}), reals({11, 24, 13, 29, 16, 35}).reshaped({3, 2})});
    scan(x, 1, -1).gives({reals({16, 35}), reals({16, 15, 13, 35, 31, 26}).reshaped({2, 3})});
    scan(reals({}).reshaped({2, 0}), 0, 1).gives({reals({10, 20}), reals({}).reshaped({2, 0})});
    OneNode{"Scan", {x}, {{"body", body}, {"num_scan_inputs", 1}}}.is_declined("the body has 2 inputs, but needs 1");
}

TEST_CASE("loops nest, stand in branches, and follow one another without limit") {
    OnnxBuilder inner;
    inner.input("j").input("on").input("t").node("Add", {"t", "i"}, {"u"}).output("on").output("u");
    OnnxBuilder outer = loop_body();
    outer.input("s").node("Loop", {"i", "", "s"}, {"r"}, {{"body", inner}}).output("r");
    OnnxBuilder builder;
    builder.input("n", int64).input("loops", boolean).input("v0", int64).output("v100");
    for (int k = 0; k < 100; ++k) {
        const std::string before = detail::text("v", k);
        OnnxBuilder looping;
        looping.node("Loop", {"n", "", before}, {"result"}, {{"body", outer}}).output("result");
        builder.node("If", {"loops"}, {detail::text("w", k)},
                     {{"then_branch", looping}, {"else_branch", OnnxBuilder{}.output(before)}});
        builder.node("Identity", {detail::text("w", k)}, {detail::text("z", k)});
        builder.node("Add", {detail::text("z", k), "n"}, {detail::text("v", k + 1)});
    }
    Session session{load_onnx(builder.bytes())};
    // Each loop adds the squares below n.
    CHECK(difference(session.run({integer(4), scalar(true), integer(5)})[0], integer(5 + 100 * (1 + 4 + 9 + 4))) == "");
    CHECK(difference(session.run({integer(4), scalar(false), integer(5)})[0], integer(5 + 100 * 4)) == "");
}

TEST_CASE("each turn draws new random numbers") {
    OnnxBuilder body = loop_body();
    body.node("RandomUniform", {}, {"drawn"}, {{"shape", Integers{1}}, {"seed", 3.0}}).output("drawn");
    OnnxBuilder builder;
    builder.input("turns", int64).node("Loop", {"turns"}, {"all"}, {{"body", body}}).output("all");
    Session session{load_onnx(builder.bytes())};
    std::vector<double> seen;
    for (int run = 0; run < 2; ++run) {
        const Tensor all = session.run({integer(4)})[0];
        for (Index i = 0; i < all.size(); ++i) {
            CHECK(std::count(seen.begin(), seen.end(), at(all, i)) == 0);
            seen.push_back(at(all, i));
        }
    }
    CHECK(seen.size() == 8);
}

TEST_CASE("what the next turn rounds is computed exactly") {
    OnnxBuilder body = loop_body();
    body.input("a").input("b").node("Floor", {"a"}, {"whole"}).node("Neg", {"b"}, {"a2"}).node("Abs", {"b"}, {"b2"});
    body.node("Exp", {"b"}, {"free"}).output("a2").output("b2").output("whole").output("free");
    OnnxBuilder builder;
    builder.input("turns", int64).input("x", {1}).node("Sqrt", {"x"}, {"root"}).output("y");
    builder.node("Loop", {"turns", "", "x", "root"}, {"", "", "y", "z"}, {{"body", body}});
    const OnnxModel model = load_onnx(builder.bytes());
    const detail::SourceGraph& graph = detail::Introspection::program(model).source();
    CHECK(graph.nodes[0].must_be_exact);
    for (const detail::SourceNode& node : graph.nodes[1].attributes[0].graph->nodes)
        CHECK(node.must_be_exact == (node.op_type == "Neg" || node.op_type == "Abs"));
}

}  // namespace zant::test::single
