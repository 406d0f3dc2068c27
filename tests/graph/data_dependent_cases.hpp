// Graphs whose sizes, or whose branches, depend on the data. One session sees changing data.
#pragma once

#include "single_node.hpp"

namespace zant::test::single {

TEST_CASE("TopK takes a k that is computed from the data") {
    OnnxBuilder builder;
    builder.input("x", {"n"}).initializer("zero", scalar(0.0F)).output("doubled").output("count");
    builder.node("Greater", {"x", "zero"}, {"positive"}).node("Cast", {"positive"}, {"ones"}, {{"to", 7}});
    builder.node("ReduceSum", {"ones"}, {"count"}).node("TopK", {"x", "count"}, {"best", "where"});
    builder.node("Add", {"best", "best"}, {"doubled"});
    Session session{load_onnx(builder.bytes())};
    std::vector<Tensor> outputs;
    const auto check = [&](const Tensor& x, const Tensor& wanted) {
        session.run(std::span{&x, 1}, outputs);
        CHECK(difference(outputs[0], wanted) == "");
        CHECK(difference(outputs[1], list({wanted.size()})) == "");
    };
    check(reals({1, -2, 3}), reals({6, 2}));
    check(reals({5, -2, 4}), reals({10, 8}));
    check(reals({-1, -2, -3}), reals({}));
    check(reals({1, 2, 3, 4}), reals({8, 6, 4, 2}));
    check(reals({1, -2, 3}), reals({6, 2}));
}

TEST_CASE("what follows NonMaxSuppression sees each run's boxes") {
    OnnxBuilder builder;
    builder.input("boxes", {1, 3, 4}).input("logits", {1, 1, 3}).output("kept");
    builder.initializer("most", list({9}))
        .initializer("half", scalar(0.5F))
        .initializer("two", scalar<std::int64_t>(2));
    builder.node("Sigmoid", {"logits"}, {"scores"});
    builder.node("NonMaxSuppression", {"boxes", "scores", "most", "half", "half"}, {"selected"});
    builder.node("Gather", {"selected", "two"}, {"positions"}, {{"axis", 1}});
    builder.node("Gather", {"logits", "positions"}, {"kept"}, {{"axis", 2}});
    Session session{load_onnx(builder.bytes())};
    const Tensor overlapping = reals({0, 0, 4, 4, 0, 1, 4, 4, 8, 8, 9, 9}).reshaped({1, 3, 4});
    const Tensor apart = reals({0, 0, 4, 4, 5, 5, 6, 6, 8, 8, 9, 9}).reshaped({1, 3, 4});
    const auto check = [&](const Tensor& boxes, const Tensor& logits, const Tensor& wanted) {
        const Tensor kept = session.run({boxes, logits.reshaped({1, 1, 3})})[0];
        CHECK(difference(kept, wanted.reshaped({1, 1, wanted.size()})) == "");
    };
    check(overlapping, reals({1, 2, 3}), reals({3, 2}));
    check(overlapping, reals({4, 2, -3}), reals({4}));
    check(apart, reals({4, 2, -3}), reals({4, 2}));
    check(apart, reals({-1, NAN, -3}), reals({}));
    OneNode{"NonMaxSuppression", {apart, reals({1, 2, 3})}}.is_declined("batch x classes x boxes");
}

TEST_CASE("If follows a computed condition, and a size computed inside its branch") {
    OnnxBuilder head;
    head.initializer("first", list({0})).node("Cast", {"total"}, {"end"}, {{"to", 7}});
    head.node("Slice", {"x", "first", "end"}, {"result"}).output("result");
    OnnxBuilder negated;
    negated.node("Neg", {"x"}, {"result"}).output("result");
    OnnxBuilder builder;
    builder.input("x", {3}).initializer("zero", scalar(0.0F)).output("y");
    builder.node("ReduceSum", {"x"}, {"total"}).node("Greater", {"total", "zero"}, {"positive"});
    builder.node("If", {"positive"}, {"y"}, {{"then_branch", head}, {"else_branch", negated}});
    Session session{load_onnx(builder.bytes())};
    CHECK(difference(session.run({reals({4, -1, -1})})[0], reals({4, -1})) == "");
    CHECK(difference(session.run({reals({1, -5, 2})})[0], reals({-1, 5, -2})) == "");
    CHECK(difference(session.run({reals({3, -1, -1})})[0], reals({3})) == "");
}

TEST_CASE("If on a shape is decided while planning, and ignores the other branch") {
    OnnxBuilder squeezed;
    squeezed.initializer("axes", list({0})).node("Squeeze", {"x", "axes"}, {"result"}).output("result");
    OnnxBuilder same;
    same.node("Identity", {"x"}, {"result"}).output("result");
    OnnxBuilder builder;
    builder.input("x", {"n"}).initializer("one", list({1})).output("y");
    builder.node("Size", {"x"}, {"size"}).node("Equal", {"size", "one"}, {"single"});
    builder.node("If", {"single"}, {"y"}, {{"then_branch", squeezed}, {"else_branch", same}});
    const OnnxModel model = load_onnx(builder.bytes());
    CHECK(detail::Introspection::specialize(model, {{true, {1}, {}}})->rest == nullptr);
    Session session{model};
    CHECK(difference(session.run({reals({7})})[0], scalar(7.0F)) == "");
    CHECK(difference(session.run({reals({7, 8})})[0], reals({7, 8})) == "");
    OneNode{"If", {scalar(true)}, {{"then_branch", 1}}}.is_declined("must be a graph");
}

}  // namespace zant::test::single
