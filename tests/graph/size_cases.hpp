// One session over many sizes: its results, what it computes only once, and the memory that it keeps.
#pragma once

#include <atomic>
#include <thread>

#include "allocations.hpp"
#include "net_operators.hpp"

namespace zant::test::nets {

/// A seed gives one graph, whatever the shape of its input. Its values keep the form batch x channels x rows x columns.
class ResizableGraph {
public:
    ResizableGraph(std::uint64_t seed, Index batch, Index rows, Index columns) : net{seed} {
        // With 32 channels, a 3x3 layer's weights are large enough to leave memory.
        const Shape shape{batch, net.random.among({1, 3, 8, 32}), rows, columns};
        const Expr x = net.open_input(Random{static_cast<std::uint64_t>(shape.product())}.array(shape));
        values_.push_back(x);
        for (Index count = net.random.between(2, 7); count > 0; --count) values_.push_back(unary("Tanh", grow(pick())));
        outputs = {values_.back(), pick()};
    }

    Net net;
    std::vector<Expr> outputs;

private:
    Expr pick() {
        return values_[net.random.one_in(3) ? net.random.between(0, std::ssize(values_) - 1) : values_.size() - 1];
    }

    /// One size of `x`, as the graph computes it: a scalar.
    Expr size_of(const Expr& x, Index axis) {
        const Expr shape = net.node("Shape", {x}, Array{{4}});
        const Expr index = net.constant(fused::scalar(static_cast<double>(axis)), ElementType::int64);
        return net.node("Gather", {shape, index}, fused::scalar(static_cast<double>(x.shape()[axis])));
    }

    Expr as_floats(const Expr& x) { return net.node("Cast", {x}, x.value, {{"to", 1}}); }

    /// Adds the first rows of a table, as a position embedding does.
    Expr add_positions(const Expr& x) {
        const Expr table = net.constant(Shape{x.shape()[1], 64, 1});
        const Expr end = net.node("Unsqueeze", {size_of(x, 2), net.integers({0})}, Array{{1}});
        return x + net.node("Slice", {table, net.integers({0}), end, net.integers({1})},
                            sliced(table.value, 1, 0, x.shape()[2]));
    }

    /// Adds one element of a table, whose position is a size. The result's shape does not tell which it is.
    Expr add_chosen(const Expr& x) {
        const Expr table = net.constant(Shape{64});
        return x + net.node("Gather", {table, size_of(x, 3)}, fused::scalar(table.value.values[x.shape()[3]]));
    }

    Expr add_range(const Expr& x) {
        const auto integer = [&](double value) { return net.constant(fused::scalar(value), ElementType::int64); };
        const Array range = tabulated({x.shape()[3]}, [](Dims at) { return static_cast<double>(at[0]); });
        return x + as_floats(net.node("Range", {integer(0), size_of(x, 3), integer(1)}, range)) * 0.1;
    }

    Expr grow(const Expr& x) {
        const Index channels = x.shape()[1];
        const auto weights = [&](const Shape& shape) { return net.constant(net.random.weights(shape, 9 * channels)); };
        switch (net.random.between(0, 9)) {
            case 0: return add_positions(x);
            case 1: return add_chosen(x);
            case 2: return add_range(x);
            case 3: return conv(x, weights({channels, channels, 3, 3}), 1);
            case 4: return batch_norm(conv(x, weights({channels, channels, 3, 3}), 1, 2));
            case 5: return conv(x, weights({channels, 1, 3, 3}), 1, 1, channels);
            // The size is folded into the weights.
            case 6: return conv(x, weights({channels, channels, 1, 1})) / (as_floats(size_of(x, 2)) + 1);
            case 7: return transpose(matmul(transpose(x, {0, 2, 3, 1}), weights({channels, channels})), {0, 3, 2, 1});
            case 8: return softmax(x, net.random.between(1, 3));
            default: return x.shape()[1] > 8 ? x * x : concat({x, relu(x)}, 1);
        }
    }

    std::vector<Expr> values_;
};

TEST_CASE("random graphs follow a sequence of shapes in one session") {
    for (std::uint64_t seed = 0; seed < 40; ++seed) {
        Random random{seed + 1000};
        const ResizableGraph first{seed, 1, 1, 1};
        const std::vector<std::byte> file = first.net.bytes(first.outputs);
        Session session{load_onnx(file, {.cached_plans = random.among({0, 1, 16})})};
        std::vector<Tensor> outputs;
        for (int run = 0; run < 6; ++run) {
            const Dims sizes{1, 1, 2, 3, 9};
            const ResizableGraph graph{seed, random.among({0, 1, 1, 1, 2}), random.among(sizes), random.among(sizes)};
            INFO("seed ", seed, ", run ", run);
            REQUIRE(graph.net.bytes(graph.outputs) == file);
            session.run(graph.net.inputs(), outputs);
            for (std::size_t i = 0; i < outputs.size(); ++i) CHECK(mismatch(outputs[i], graph.outputs[i].value) == "");
        }
    }
}

TEST_CASE("threads that share a model may each meet new shapes") {
    // Large images take Winograd's algorithm, so one thread reads weights back while the others run.
    const auto build = [](Net& net, Index side) {
        const Expr x = net.open_input(Random{static_cast<std::uint64_t>(side)}.array({1, 32, side, side}));
        return relu(conv(x, net.constant(net.random.weights({32, 32, 3, 3}, 288)), 1));
    };
    std::vector<Net> nets(8);
    std::vector<Expr> wanted;
    wanted.reserve(nets.size());
    for (Net& net : nets) wanted.push_back(build(net, std::ssize(wanted) + 1));
    const OnnxModel model = load_onnx(nets[0].bytes({wanted[0]}), {.cached_plans = 1});
    model.prepare({{1, 32, 1, 1}});
    std::atomic<int> wrong = 0;
    std::vector<std::thread> threads(4);
    for (std::size_t t = 0; t < threads.size(); ++t) {
        threads[t] = std::thread{[&, t] {
            Session session{model};
            for (std::size_t run = 0; run < 24; ++run) {
                const std::size_t side = (run * (2 * t + 1)) % nets.size();
                wrong += mismatch(session.run(nets[side].inputs())[0], wanted[side].value).empty() ? 0 : 1;
            }
        }};
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(wrong == 0);
}

inline const detail::ConstantStore& store_of(const OnnxModel& model) {
    return *detail::Introspection::program(model).store();
}

inline bool is_in_memory(const OnnxModel& model, Index initializer) {
    const Tensor& tensor = detail::Introspection::program(model).source().initializers[initializer].tensor;
    return detail::TensorAccess::memory(tensor)->is_present();
}

TEST_CASE("a new shape neither folds nor packs weights, and memory does not grow with the shapes") {
    constexpr Index width = 256;
    const Array weights = Random{1}.weights({width, width}, width);
    OnnxBuilder builder;
    builder.input("x", {"rows", width}).initializer("w", to_tensor(weights)).initializer("v", to_tensor(weights));
    builder.initializer("two", make_tensor<float>({}, {2})).node("MatMul", {"x", "w"}, {"a"});
    builder.node("Transpose", {"v"}, {"t"}).node("MatMul", {"a", "t"}, {"b"}).node("Mul", {"b", "two"}, {"c"});
    builder.node("Shape", {"x"}, {"shape"}).node("Neg", {"shape"}, {"minus"}).output("c").output("minus");
    const OnnxModel model = load_onnx(builder.bytes(), {.cached_plans = 2});
    model.prepare({{1, width}});
    CHECK(!is_in_memory(model, 0));
    for (Index rows = 2; rows < 200; ++rows) {
        const std::size_t before = allocated_bytes();
        model.prepare({{rows, width}});
        REQUIRE(allocated_bytes() - before < width * width);
        REQUIRE(store_of(model).size() < 50);
    }
    const Array x = Random{2}.array({3, width});
    const Array wanted =
        reference::matmul(reference::matmul(x, weights), transposed(weights, {1, 0})) * fused::scalar(2);
    CHECK(mismatch(Session{model}.run({to_tensor(x)})[0], wanted) == "");
}

TEST_CASE("weights that have left memory are read back for another use") {
    const Array weights = Random{1}.weights({100, 117}, 100);
    const Array x = Random{2}.array({2, 100});
    OnnxBuilder builder;
    builder.input("x", {2, 100}).input("is_product", OnnxShape{}, ElementType::boolean).output("y");
    builder.initializer("w", to_tensor(weights));
    builder.node("If", {"is_product"}, {"y"},
                 {{"then_branch", OnnxBuilder{}.node("MatMul", {"x", "w"}, {"product"}).output("product")},
                  {"else_branch", OnnxBuilder{}.node("Identity", {"w"}, {"same"}).output("same")}});
    const OnnxModel model = load_onnx(builder.bytes());
    Session session{model};
    CHECK(mismatch(session.run({to_tensor(x), make_tensor<bool>({}, {true})})[0], reference::matmul(x, weights)) == "");
    CHECK(!is_in_memory(model, 0));
    CHECK(same_bits(session.run({to_tensor(x), make_tensor<bool>({}, {false})})[0], to_tensor(weights)));
}

TEST_CASE("weights after a size that depends on the data are packed once") {
    constexpr Index width = 256;
    OnnxBuilder builder;
    builder.input("boxes", {1, 2, 4}).input("scores", {1, 1, 2}).output("y");
    builder.initializer("w", to_tensor(Array{{3, width * width}, 1}))
        .initializer("most", make_tensor<std::int64_t>({}, {2}));
    builder.node("Relu", {"scores"}, {"positive"}).node("NonMaxSuppression", {"boxes", "positive", "most"}, {"kept"});
    builder.node("Cast", {"kept"}, {"rows"}, {{"to", 1}}).node("MatMul", {"rows", "w"}, {"product"});
    builder.node("ReduceMean", {"product"}, {"y"});
    Session session{load_onnx(builder.bytes())};
    const Tensor boxes = make_tensor<float>({1, 2, 4}, {0, 0, 2, 2, 0, 0, 2, 2});
    std::int64_t packed = 0;
    for (int run = 0; run < 4; ++run) {
        const std::size_t before = allocated_bytes();
        const Tensor scores = make_tensor<float>({1, 1, 2}, {1.5F, static_cast<float>(run)});
        CHECK(session.run({boxes, scores})[0].values<float>()[0] == (run < 2 ? 0 : 1));
        // The product takes a third of the weights' bytes, and its plan's arena as much again at most.
        packed += allocated_bytes() - before >= 3 * width * width * sizeof(float) ? 1 : 0;
    }
    CHECK(packed <= 1);
}

TEST_CASE("memory does not grow with the values that the plans after a cut depend on") {
    // Each turn has a plan of its own, since the Range needs the counter.
    OnnxBuilder body;
    body.input("i", OnnxShape{}, ElementType::int64).input("c", OnnxShape{}, ElementType::boolean).input("a", {1});
    body.node("Add", {"i", "one"}, {"end"}).node("Range", {"i", "end", "one"}, {"range"});
    body.node("Cast", {"range"}, {"f"}, {{"to", 1}}).node("Neg", {"f"}, {"minus"}).node("Sub", {"a", "minus"}, {"b"});
    body.node("Identity", {"c"}, {"goes_on"}).output("goes_on").output("b");
    OnnxBuilder builder;
    builder.input("turns", OnnxShape{}, ElementType::int64).input("x", {1}).output("y");
    builder.initializer("one", make_tensor<std::int64_t>({}, {1}));
    builder.node("Loop", {"turns", "", "x"}, {"y"}, {{"body", body}});
    const OnnxModel model = load_onnx(builder.bytes());
    const Tensor y = Session{model}.run({make_tensor<std::int64_t>({}, {600}), make_tensor<float>({1}, {0})})[0];
    CHECK(y.values<float>()[0] == 600 * 599 / 2);
    CHECK(store_of(model).size() < 600);
}

TEST_CASE("a long chain of large constants is computed without a deep recursion") {
    constexpr Index links = 101;
    const Array first = Random{1}.array({8192});
    OnnxBuilder builder;
    builder.initializer("c0", to_tensor(first)).output(detail::text("c", links));
    for (Index i = 0; i < links; ++i) builder.node("Neg", {detail::text("c", i)}, {detail::text("c", i + 1)});
    const OnnxModel model = load_onnx(builder.bytes());
    const auto planned = detail::Introspection::specialize(model, {});
    REQUIRE(planned->plan.constants.size() == 1);
    const detail::Filler* const filler = detail::TensorAccess::memory(planned->plan.constants[0])->filler();
    CHECK((filler == nullptr || filler->depth() < links / 2));
    CHECK(mismatch(Session{model}.run(std::vector<Tensor>{})[0], first * fused::scalar(-1)) == "");
}

/// present = past with `x` appended to each of two heads, and y = the sum of each head of present.
inline OnnxModel appending_model() {
    OnnxBuilder builder;
    builder.input("x", {2, "new", 8}).input("past", {2, "past", 8}).output("y").output("present");
    builder.node("Neg", {"x"}, {"key"}).node("Concat", {"past", "key"}, {"present"}, {{"axis", 1}});
    builder.initializer("axes", make_tensor<std::int64_t>({1}, {1})).node("ReduceSum", {"present", "axes"}, {"y"});
    return load_onnx(builder.bytes());
}

struct Cache {
    Tensor tensor = to_tensor(Array{{2, 0, 8}});
    Array wanted{{2, 0, 8}};

    /// Checks y, and leaves the new cache unread.
    [[nodiscard]] Cache appended(Session& session, Index count) const {
        const Array x = Random{static_cast<std::uint64_t>(wanted.size() + count)}.array({2, count, 8});
        Net net;
        const Expr present = concat({net.input(wanted), net.input(x) * -1}, 1);
        const std::vector<Tensor> outputs = session.run({to_tensor(x), tensor});
        CHECK(mismatch(outputs[0], sum(present, {1}).value) == "");
        return {outputs[1], present.value};
    }

    [[nodiscard]] bool is_unread() const { return !detail::TensorAccess::memory(tensor)->is_present(); }
};

TEST_CASE("a cache that comes back grows in place, and every version keeps its elements") {
    Session session{appending_model()};
    std::vector<Cache> versions(1);
    // The long pieces do not fit into the room that is left.
    for (const Index count : {3, 1, 1, 1, 2, 40, 1, 1, 30, 20, 1, 0, 1, 1, 1})
        versions.push_back(versions.back().appended(session, count));
    CHECK(versions[4].is_unread());
    CHECK(versions.back().is_unread());

    // A beam search goes on from an older version.
    Cache branch = versions[versions.size() - 2].appended(session, 2).appended(session, 1).appended(session, 1);
    CHECK(branch.is_unread());
    for (const Cache& version : versions) CHECK(mismatch(version.tensor, version.wanted) == "");

    branch.tensor.values<float>()[0] = 7;
    branch.wanted.values[0] = 7;
    branch = branch.appended(session, 1);
    CHECK(mismatch(branch.tensor, branch.wanted) == "");
    // A caller that reads every version gets plain tensors.
    CHECK(!branch.appended(session, 1).is_unread());
}

TEST_CASE("a plan that appends in place moves only the new part") {
    const Shape room{2, 2000, 8};
    const auto planned =
        detail::Introspection::specialize(appending_model(), {{true, {2, 1, 8}, {}}, {true, {2, 1000, 8}, {}, room}});
    REQUIRE(planned->plan.steps.size() == 2);
    CHECK(planned->plan.steps[0]->traffic == 2 * 16 * 4);
}

TEST_CASE("a session that has reserved allocates nothing for any size within the maxima") {
    Session session{appending_model()};
    std::vector<Tensor> outputs;
    session.reserve({{"new", 3}, {"past", 20}}, outputs);
    Random random{1};
    for (int run = 0; run < 40; ++run) {
        Net net;
        const Expr x = net.input(random.array({2, random.between(0, 3), 8}));
        const Expr present = concat({net.input(random.array({2, random.between(0, 20), 8})), x * -1}, 1);
        const std::size_t before = allocations();
        session.run(net.inputs(), outputs);
        const std::size_t after = allocations();
        CHECK(after == before);
        CHECK(mismatch(outputs[1], present.value) == "");
    }
    CHECK(Cache{}.appended(session, 50).tensor.shape() == Shape{2, 50, 8});
    check_error([&] { session.reserve({{"new", 3}}, outputs); }, "\"past\" is 2x[past]x8, but axis 1 has no maximum");
    check_error([&] { session.reserve({{"new", 3}, {"past", 1}, {"old", 1}}, outputs); },
                "no input has a size named \"old\"");
    check_error([&] { session.reserve({{"new", 1000}, {"past", 1000}}, outputs); }, "combinations");
}

TEST_CASE("a cache goes on growing after a reservation has failed halfway") {
    OnnxBuilder builder;
    builder.input("x", {1}).input("past", {"past"}).input("mask", {"mask"}).output("present").output("found");
    builder.node("Concat", {"past", "x"}, {"present"}, {{"axis", 0}}).node("NonZero", {"mask"}, {"found"});
    Session session{load_onnx(builder.bytes())};
    const Tensor empty{ElementType::float32, {0}};
    Tensor cache = empty;
    for (int run = 0; run < 6; ++run) {
        // Only an empty mask has a plan without a cut.
        std::vector<Tensor> outputs;
        if (run == 4) check_error([&] { session.reserve({{"past", 1}, {"mask", 1}}, outputs); }, "cannot be reserved");
        cache = session.run({make_tensor<float>({1}, {static_cast<float>(run)}), cache, empty})[0];
    }
    CHECK(same_bits(cache, make_tensor<float>({6}, {0, 1, 2, 3, 4, 5})));
}

}  // namespace zant::test::nets
