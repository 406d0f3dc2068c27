// A model's plans, and a session's memory, threads and errors.
#pragma once

#include <atomic>
#include <thread>

#include "allocations.hpp"
#include "net_operators.hpp"

namespace zant::test::nets {

/// y = softmax(relu(x w) w), for any number of rows.
struct RowsModel {
    static constexpr Index width = 24;

    Array weights = Random{7}.weights({width, width}, width);

    [[nodiscard]] OnnxModel load(const LoadOptions& options = {}) const {
        OnnxBuilder builder;
        builder.input("x", {"rows", width}).initializer("w", to_tensor(weights)).output("y");
        builder.node("MatMul", {"x", "w"}, {"a"}).node("Relu", {"a"}, {"b"});
        builder.node("MatMul", {"b", "w"}, {"c"}).node("Softmax", {"c"}, {"y"});
        return load_onnx(builder.bytes(), options);
    }

    static Array rows(Index count) { return Random{static_cast<std::uint64_t>(count)}.array({count, width}); }

    [[nodiscard]] Array operator()(const Array& x) const {
        return reference::softmax(reference::matmul(fused::relu(reference::matmul(x, weights)), weights), 1);
    }

    static auto plan(const OnnxModel& model, Index count) { return plan_of(model, {to_tensor(rows(count))}); }
};

TEST_CASE("a session follows changing shapes, whatever the cache holds") {
    const RowsModel net;
    for (const Index cached : {0, 2, 16}) {
        Session session{net.load({.cached_plans = cached})};
        std::vector<Tensor> outputs;
        for (const Index count : {3, 100, 3, 0, 1, 50, 100}) {
            const Tensor inputs[]{to_tensor(RowsModel::rows(count))};
            session.run(inputs, outputs);
            CHECK(mismatch(outputs[0], net(RowsModel::rows(count))) == "");
        }
    }
}

TEST_CASE("the cache drops the plan that was unused for longest") {
    const OnnxModel model = RowsModel{}.load({.cached_plans = 2});
    const std::weak_ptr<const detail::Specialization> one = RowsModel::plan(model, 1);
    const std::weak_ptr<const detail::Specialization> two = RowsModel::plan(model, 2);
    CHECK(RowsModel::plan(model, 1) == one.lock());
    model.prepare({{3, RowsModel::width}});
    CHECK(!one.expired());
    CHECK(two.expired());
}

TEST_CASE("prepare does the planning that a first run would") {
    const auto first_run = [](bool prepares) {
        const OnnxModel model = RowsModel{}.load();
        const Tensor x = to_tensor(RowsModel::rows(5));
        if (prepares) model.prepare({x.shape()});
        const std::size_t before = allocations();
        Session{model}.run({x});
        return allocations() - before;
    };
    CHECK(4 * first_run(true) <= first_run(false));
    check_error([] { RowsModel{}.load().prepare({{5, 5}}); }, "must be [rows]x24, but it is 5x5");
}

TEST_CASE("plans and steps share equal packed weights") {
    const OnnxModel model = RowsModel{}.load();
    const auto few = RowsModel::plan(model, 2);
    const auto many = RowsModel::plan(model, 90);
    REQUIRE(few->plan.constants.size() == 1);
    CHECK(few->plan.constants[0].data() == many->plan.constants[0].data());
}

TEST_CASE("many threads run one model, each with its own session") {
    const RowsModel net;
    const OnnxModel model = net.load({.cached_plans = 2});
    std::atomic<int> wrong = 0;
    std::vector<std::thread> threads(6);
    for (Index t = 0; t < std::ssize(threads); ++t) {
        threads[t] = std::thread{[&, t] {
            Session session{model};
            for (Index run = 0; run < 30; ++run) {
                const Array x = RowsModel::rows(1 + (t + run) % 5);
                wrong += mismatch(session.run({to_tensor(x)})[0], net(x)).empty() ? 0 : 1;
            }
        }};
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(wrong == 0);
}

/// Large enough that each kind of step is worth several threads.
inline Expr busy_model(Net& net) {
    const Expr image = pad(net.input(Shape{1, 8, 62, 62}), {0, 0, 1, 1}, {0, 0, 1, 1}, {}, "reflect");
    const Expr c = relu(conv(image, net.constant(Shape{16, 8, 1, 1})));
    const Expr large =
        net.node("Resize", {pool("MaxPool", c, 1), {}, net.list({1, 1, 2, 2})}, c.value, {{"mode", "linear"}});
    const Expr rows = reshape(softmax(large + c, 1), {16, 64, 64});
    return net.node("GRU", {rows, net.constant(Shape{2, 60, 64}), net.constant(Shape{2, 60, 20})}, Array{},
                    {{"direction", "bidirectional"}});
}

TEST_CASE("a caller's executor gives the bits that one thread does") {
    Net net;
    const OnnxModel model = load_onnx(net.bytes({busy_model(net)}));
    Index forks = 0;
    const auto on_threads = [](void* pool, Index workers, Executor::Work work, const void* job) {
        ++*static_cast<Index*>(pool);
        std::vector<std::thread> threads(workers);
        for (Index worker = 0; worker < workers; ++worker) threads[worker] = std::thread{work, job, worker};
        for (std::thread& thread : threads) thread.join();
    };
    const Tensor alone = Session{model}.run(net.inputs())[0];
    CHECK(same_bits(Session{model, {3, on_threads, &forks}}.run(net.inputs())[0], alone));
    CHECK(forks >= 5);
    check_error([&] { const Session session{model, {.threads = 0}}; }, "threads is 0");
}

TEST_CASE("a steady run allocates nothing") {
    Net net;
    const OnnxModel model = load_onnx(net.bytes({busy_model(net)}));
    for (const Index threads : {1, 3}) {
        Session session{model, {.threads = threads}};
        std::vector<Tensor> outputs = session.run(net.inputs());
        const std::size_t before = allocations();
        session.run(net.inputs(), outputs);
        const std::size_t after = allocations();
        CHECK(after == before);
    }
}

TEST_CASE("planning a long chain takes memory in proportion to its length") {
    using Link = void (*)(OnnxBuilder&, const std::string& from, const std::string& to);
    const Link quantized = [](OnnxBuilder& model, const std::string& from, const std::string& to) {
        model.node("Neg", {from}, {to + "n"}).node("QuantizeLinear", {to + "n", "half"}, {to + "q"});
        model.node("DequantizeLinear", {to + "q", "half"}, {to});
    };
    const Link scaled = [](OnnxBuilder& model, const std::string& from, const std::string& to) {
        model.node(from == "0" ? "MatMul" : "Mul", {from, from == "0" ? "w" : "half"}, {to});
    };
    for (const Link link : {quantized, scaled}) {
        const auto bytes_for = [&](Index length) {
            OnnxBuilder builder;
            builder.input("0", {2, 2}).initializer("half", make_tensor<float>({}, {0.5F}));
            builder.initializer("w", to_tensor(Array{{2, 2}})).output(detail::text(length));
            for (Index i = 0; i < length; ++i) link(builder, detail::text(i), detail::text(i + 1));
            const OnnxModel model = load_onnx(builder.bytes());
            const std::size_t before = allocated_bytes();
            model.prepare({{2, 2}});
            return allocated_bytes() - before;
        };
        CHECK(bytes_for(2048) <= 10 * bytes_for(256));
    }
}

struct CountedLess {
    static inline Index calls = 0;
    bool operator()(const std::byte* a, const std::byte* b) const {
        ++calls;
        return std::less<>{}(a, b);
    }
};

TEST_CASE("an output is not compared with every input") {
    constexpr Index count = 4096;
    std::vector<float> memory(2 * count);
    std::vector<Tensor> inputs(count);
    for (Index i = 0; i < count; ++i) inputs[i] = Tensor::borrow(&memory[i * 1237 % count * 2], {1});
    // This one covers the inputs that begin inside it, and the gaps between them.
    inputs.push_back(Tensor::borrow(&memory[10], {9}));
    detail::MemoryRanges<CountedLess> ranges;
    ranges.assign(inputs);
    Index wrong = 0;
    for (Index i = 0; i < 2 * count; ++i)
        wrong += ranges.overlaps(Tensor::borrow(&memory[i], {1})) == (i % 2 == 0 || (i > 10 && i < 19)) ? 0 : 1;
    CHECK(wrong == 0);
    CHECK(CountedLess::calls < 100 * count);
}

TEST_CASE("inputs and outputs may be the caller's memory, at any alignment") {
    const RowsModel net;
    Session session{net.load()};
    const Array x = RowsModel::rows(3);
    std::vector<float> memory(2 * x.size() + 3, -1);
    float* const from = memory.data() + 1;
    float* const to = from + x.size() + 1;
    std::ranges::copy(to_tensor(x).values<float>(), from);
    const Tensor inputs[]{Tensor::borrow(static_cast<const float*>(from), x.shape)};
    std::vector<Tensor> outputs{Tensor::borrow(to, x.shape)};
    session.run(inputs, outputs);
    CHECK(outputs[0].data() == to);
    CHECK(mismatch(outputs[0], net(x)) == "");
    CHECK((memory.front() == -1 && to[-1] == -1 && memory.back() == -1));
    outputs = {Tensor::borrow(to, {2, RowsModel::width})};
    check_error([&] { session.run(inputs, outputs); }, "output 0 is float32 3x24, but its memory is float32 2x24");
    outputs = {Tensor::borrow(from + 5, x.shape)};
    check_error([&] { session.run(inputs, outputs); }, "overlaps an input");
}

TEST_CASE("an output may be fed back as the next input") {
    const RowsModel net;
    Session session{net.load()};
    Array state = RowsModel::rows(4);
    std::vector<Tensor> outputs{to_tensor(state)};
    for (int run = 0; run < 3; ++run) {
        const std::vector<Tensor> inputs = outputs;
        session.run(inputs, outputs);
        CHECK(mismatch(inputs[0], state) == "");
        state = net(state);
        CHECK(mismatch(outputs[0], state) == "");
    }
    check_error([&] { session.run(outputs, outputs); }, "must be different lists");
}

TEST_CASE("a wrong input says what was expected, and leaves the session usable") {
    Session session{
        load_onnx(OnnxBuilder{}.input("image", {"N", 3, 8, 6}).node("Relu", {"image"}, {"y"}).output("y").bytes())};
    const auto zeros = [](const Shape& shape) { return to_tensor(Array{shape}); };
    const Tensor good = zeros({2, 3, 8, 6});
    const auto declines = [&](const std::vector<Tensor>& inputs, const std::string& cause) {
        CHECK(same_bits(session.run({good})[0], good));
        check_error([&] { session.run(inputs); }, cause);
    };
    declines({zeros({1, 3, 9, 9})}, "input \"image\" must be [N]x3x8x6, but it is 1x3x9x9.");
    declines({zeros({3, 8, 6})}, "lacks the batch axis");
    declines({zeros({1, 8, 6, 3})}, "looks like NHWC");
    declines({zeros({8, 6, 3})}, "transpose it and add the batch axis");
    declines({Tensor{ElementType::uint8, good.shape()}}, "must be float32, but it is uint8");
    declines({}, "input \"image\" is missing");
    declines({good, good}, "has 1 inputs, but 2 are given");
}

TEST_CASE("all unsupported operators are listed at once") {
    OnnxBuilder builder;
    builder.input("x", {2}).output("c").opset(1, "shop");
    builder.node("Det", {"x"}, {"a"})
        .named("first")
        .node("Det", {"a"}, {"b"})
        .node("Relu", {"b"}, {"c"})
        .in_domain("shop");
    check_error([&] { load_onnx(builder.bytes()); }, "\"Det\": 2 nodes, first \"first\"\n  \"shop.Relu\": 1 node");
}

TEST_CASE("limits decline a model before it allocates, and can be raised") {
    const RowsModel net;
    const OnnxModel tight = net.load({.limits = {.memory_bytes = 40'000}});
    tight.prepare({{10, RowsModel::width}});
    check_error([&] { tight.prepare({{1000, RowsModel::width}}); },
                "would take 96000 bytes, past Limits::memory_bytes");
    check_error([&] { tight.prepare({{400, RowsModel::width}}); }, "needs an arena of");
    check_error([&] { static_cast<void>(net.load({.limits = {.nodes = 3}})); }, "Limits::nodes");
    const Shape huge{Index{1} << 26, RowsModel::width};
    check_error([&] { net.load().prepare({huge}); }, "Limits::memory_bytes");
    net.load({.limits = {.memory_bytes = Index{1} << 40}}).prepare({huge});
}

}  // namespace zant::test::nets
