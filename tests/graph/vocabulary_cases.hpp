// A user's own operator and rule, in the walker.
#pragma once

#include "net_operators.hpp"

namespace shop {

/// y = x / (softness + |x|).
struct Squash {
    static constexpr std::string_view onnx_name = "Squash";
    static constexpr std::string_view onnx_domain = "shop";
    static constexpr std::string_view attribute_names[]{"softness"};
    float softness = 1;

    template <zant::simd::Batch B>
    B operator()(B x) const {
        return x / (softness + abs(x));
    }
};

struct Distance {
    template <zant::simd::Batch B>
    B operator()(B a, B b) const {
        return abs(a - b);
    }
};

/// Has the name of an operator of zant's, and another formula.
struct Tan {
    static constexpr std::string_view onnx_name = "Tan";

    template <zant::simd::Batch B>
    B operator()(B x) const {
        return x + 1;
    }
};

using Vocabulary = zant::Extend<zant::Standard, Squash, Tan, zant::Rule<zant::When<zant::Sub, zant::Abs>, Distance>>;

}  // namespace shop

namespace zant::test::nets {

TEST_CASE("a user's operator wins over zant's own of that name, and generated code names the right one") {
    const auto bytes = OnnxBuilder{}.input("x", {1}).node("Tan", {"x"}, {"y"}).output("y").bytes();
    const OnnxModel own = load_onnx<shop::Vocabulary>(bytes);
    CHECK(Session{own}.run({make_tensor<float>({1}, {2})})[0].values<float>()[0] == 3);
    CHECK(detail::generate_cpp(own, {}).files[0].contents.find("On<::shop::Tan,") != std::string::npos);
    const std::string standard = detail::generate_cpp(load_onnx(bytes), {}).files[0].contents;
    CHECK(standard.find("On<onnx_ops::Tan,") != std::string::npos);
    CHECK(standard.find("<zant/ops/onnx_ops.hpp>") != std::string::npos);
}

TEST_CASE("a user's operator and rule join an anchor's step") {
    Random random{1};
    const Array x = random.array({5, 7});
    const Array w = random.array({7, 7});
    const auto model = [&](const char* attribute) {
        OnnxBuilder builder;
        builder.opset(1, "shop").input("x", x.shape).initializer("w", to_tensor(w)).output("y");
        builder.node("MatMul", {"x", "w"}, {"a"}).node("Sub", {"a", "x"}, {"b"}).node("Abs", {"b"}, {"c"});
        return builder.node("Squash", {"c"}, {"y"}, {{attribute, 2.5}}).in_domain("shop").bytes();
    };
    const OnnxModel loaded = load_onnx<shop::Vocabulary>(model("softness"));
    const Array distance = fused::map([](double v) { return std::abs(v); }, reference::matmul(x, w) - x);
    CHECK(mismatch(Session{loaded}.run({to_tensor(x)})[0], distance / (distance + fused::scalar(2.5))) == "");
    const auto planned = plan_of(loaded, {to_tensor(x)});
    REQUIRE(planned->plan.steps.size() == 1);
    CHECK(planned->plan.steps[0]->rewritten() == "MatMul, Distance, Squash");
    check_error([&] { load_onnx(model("softness")); }, "\"shop.Squash\": 1 node");
    check_error([&] { load_onnx<shop::Vocabulary>(model("hardness")).prepare({x.shape}); },
                "\"hardness\" is not supported");
}

}  // namespace zant::test::nets
