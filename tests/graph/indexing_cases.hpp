// The gathers and scatters, and the operators that fill or rearrange a tensor.
#pragma once

#include <algorithm>

#include "single_node.hpp"

namespace zant::test::single {

using detail::concatenated;
using detail::part;

inline Index index_at(const Tensor& indices, const Dims& place, Index size) {
    return (static_cast<Index>(at(indices, place)) + size) % size;
}

inline Tensor gathered(const Tensor& data, const Tensor& indices, Index axis) {
    const Shape& from = data.shape();
    const Index end = axis + indices.shape().size();
    const Shape shape =
        concatenated(concatenated(part(from, 0, axis), indices.shape()), part(from, axis + 1, from.size()));
    return tabulate(data.type(), shape, [&](const Dims& place) {
        const Dims head = concatenated(part(place, 0, axis), {index_at(indices, part(place, axis, end), from[axis])});
        return at(data, concatenated(head, part(place, end, place.size())));
    });
}

/// The place in `shape` that a tuple of `indices` and the rest of `place` name.
inline Dims tuple_place(const Tensor& indices, const Dims& place, const Shape& shape, Index batch = 0) {
    const Index rank = indices.shape().size() - 1;
    Dims result = part(place, 0, batch);
    for (Index k = 0; k < indices.shape().back(); ++k) {
        result.push_back(index_at(indices, concatenated(part(place, 0, rank), {k}), shape[batch + k]));
    }
    return concatenated(result, part(place, rank, place.size()));
}

/// `target` says where each update goes.
inline Tensor scattered(const Tensor& data, const Tensor& updates, const std::string& reduction,
                        const std::function<Dims(Dims)>& target) {
    return tabulate(data.type(), data.shape(), [&](const Dims& place) {
        double value = at(data, place);
        for (Index i = 0; i < updates.size(); ++i) {
            if (target(place_of(i, updates.shape())) != place) continue;
            const double update = at(updates, i);
            if (reduction == "none") value = update;
            if (reduction == "add") value += update;
            if (reduction == "mul") value *= update;
            if (reduction == "max") value = std::max(value, update);
            if (reduction == "min") value = std::min(value, update);
        }
        return value;
    });
}

TEST_CASE("Gather takes any axis, type and layout") {
    for (const ElementType type : {float32, boolean, int16, int64}) {
        const Tensor data = scrambled(type, {3, 19, 4, 5});
        for (Index axis = 0; axis < 4; ++axis) {
            for (const Shape& shape : {Shape{}, Shape{7}, Shape{2, 3}, Shape{0}}) {
                const Tensor indices = scrambled(axis % 2 == 0 ? int64 : int32, shape, -3, 2);
                OneNode{"Gather", {data, indices}, {{"axis", axis - 4}}}.gives(gathered(data, indices, axis));
            }
        }
    }
}

TEST_CASE("Gather takes many slices of any length") {
    const Tensor indices = scrambled(int64, {260}, -7, 6);
    for (const Index length : {1, 2, 3, 4, 7, 8, 15, 16, 32, 33}) {
        const Tensor data = scrambled(uint8, {7, length}, 0, 255);
        OneNode{"Gather", {data, indices}}.gives(gathered(data, indices, 0));
    }
}

TEST_CASE("Gather at evenly spaced constants is a view") {
    const Tensor data = scrambled(float32, {2, 9, 3});
    const std::vector<std::string> one_copy{"Copy"};
    for (const Tensor& indices : {scalar<std::int64_t>(-1), list({1, 4, -2}), list({7, 5, 3, 1}).reshaped({2, 2}),
                                  list({2, 2}), list({1, 2, 3, 2, 3, 4}).reshaped({2, 3})}) {
        const OneNode node{"Gather", {data, indices}, {{"axis", 1}}};
        node.gives(gathered(data, indices, 1));
        CHECK(node.steps() == one_copy);
    }
    for (const Tensor& indices : {list({0, 1, 3}), list({1, 2, 3, 2, 3, 5}).reshaped({2, 3})}) {
        OneNode{"Gather", {data, indices}, {{"axis", 1}}}.gives(gathered(data, indices, 1));
    }
}

TEST_CASE("GatherElements and GatherND") {
    for (const ElementType type : {float32, int8}) {
        const Tensor data = scrambled(type, {3, 4, 5, 6});
        const Tensor indices = scrambled(int64, {2, 4, 9, 3}, -5, 4);
        OneNode{"GatherElements", {data, indices}, {{"axis", 2}}}.gives(
            tabulate(type, indices.shape(), [&](Dims place) {
                place[2] = index_at(indices, place, 5);
                return at(data, place);
            }));
        const Tensor diagonal =
            tabulate(int64, {3, 2, 1, 4}, [](const Dims& p) { return static_cast<double>(4 - p[3]); });
        OneNode{"GatherElements", {data, diagonal}, {{"axis", 2}}}.gives(tabulate(
            type, diagonal.shape(), [&](const Dims& p) { return at(data, Dims{p[0], p[1], 4 - p[3], p[3]}); }));
        for (const Index batch : {0, 1}) {
            for (const Index length : {1, 2, 3}) {
                const Tensor tuples = scrambled(int64, {3, 7, length}, -3, 2);
                const Shape shape = concatenated({3, 7}, part(data.shape(), batch + length, 4));
                OneNode{"GatherND", {data, tuples}, {{"batch_dims", batch}}}.gives(tabulate(
                    type, shape,
                    [&](const Dims& place) { return at(data, tuple_place(tuples, place, data.shape(), batch)); }));
            }
        }
    }
}

TEST_CASE("the scatters apply repeated indices in order") {
    for (const ElementType type : {float32, int16, int64}) {
        const Tensor data = scrambled(type, {3, 4, 5});
        for (const std::string reduction : {"none", "add", "mul", "max", "min"}) {
            const Tensor indices = scrambled(int32, {2, 6, 5}, -4, 3);
            const Tensor updates = scrambled(type, indices.shape(), -2, 3);
            OneNode{"ScatterElements", {data, indices, updates}, {{"axis", 1}, {"reduction", reduction}}}.gives(
                scattered(data, updates, reduction,
                          [&](const Dims& p) { return Dims{p[0], index_at(indices, p, 4), p[2]}; }));
            const Tensor tuples = scrambled(int64, {2, 6, 2}, -3, 2);
            OneNode{"ScatterND", {data, tuples, updates}, {{"reduction", reduction}}}.gives(scattered(
                data, updates, reduction, [&](const Dims& p) { return tuple_place(tuples, p, data.shape()); }));
        }
    }
}

TEST_CASE("ScatterND into a constant box is copies, and into its look-alikes is not") {
    const Tensor data = scrambled(float32, {3, 5, 4});
    const auto scatters = [&](const Integers& given) {
        const Tensor tuples = list(given).reshaped({given.size() / 2, 2});
        const Tensor updates = scrambled(float32, {given.size() / 2, 4}, 10, 99);
        const OneNode node{"ScatterND", {data, tuples, updates}};
        node.gives(
            scattered(data, updates, "none", [&](const Dims& p) { return tuple_place(tuples, p, data.shape()); }));
        const std::vector<std::string> steps = node.steps();
        return std::find(steps.begin(), steps.end(), "ScatterND") != steps.end();
    };
    CHECK_FALSE(scatters({1, 2}));
    CHECK_FALSE(scatters({1, 2, 1, 3, 2, 2, -1, -2}));
    CHECK_FALSE(scatters({}));
    CHECK(scatters({1, 2, 2, 2, 1, 3, 2, 3}));
    CHECK(scatters({0, 0, 0, 0, 0, 2}));
    CHECK(scatters({2, 3, 0, 1}));
}

TEST_CASE("indices out of range and shapes that do not fit are declined") {
    const Tensor data = scrambled(float32, {3, 4});
    const Tensor row = scrambled(float32, {1, 4});
    const std::string too_far = "the index 3 is out of range for an axis of size 3";
    OneNode{"Gather", {data, list({0, 3})}}.is_declined(too_far);
    OneNode{"Gather", {data, list({INT64_MIN})}}.is_declined("the index -9223372036854775808");
    OneNode{"Gather", {data, scrambled(int32, {50'000}, 3, 3)}}.is_declined(too_far);
    OneNode{"Gather", {data, list({0, -5})}, {{"axis", 1}}}.is_declined("the index -5");
    OneNode{"Gather", {Tensor{float32, {0, 4}}, list({0})}}.is_declined("0");
    OneNode{"Gather", {data, reals({0})}}.is_declined("must be int64 or int32");
    OneNode{"GatherElements", {data, scrambled(int64, {1, 4}, 3, 3)}}.is_declined(too_far);
    OneNode{"GatherElements", {data, scrambled(int64, {1, 5}, 0, 0)}}.is_declined("do not fit");
    OneNode{"GatherND", {data, list({3, 0})}}.is_declined(too_far);
    OneNode{"GatherND", {data, list({0, 0, 0})}}.is_declined("do not fit");
    OneNode{"GatherND", {data, list({0})}, {{"batch_dims", 1}}}.is_declined("batch_dims");
    OneNode{"ScatterND", {data, list({3}).reshaped({1, 1}), row}}.is_declined(too_far);
    OneNode{"ScatterND", {data, list({0}), row}}.is_declined("the updates are 1x4");
    OneNode{"ScatterElements", {data, scrambled(int64, {1, 4}, 3, 3), row}}.is_declined(too_far);
    OneNode{"ScatterElements", {data, scrambled(int64, {1, 4}, 0, 0), row}, {{"reduction", "or"}}}.is_declined(
        "\"or\"");
}

TEST_CASE("Tile, DepthToSpace and Trilu on any layout") {
    const Tensor x = scrambled(int16, {2, 8, 1, 3});
    OneNode{"Tile", {x, list({2, 1, 3, 2})}}.gives(
        tabulate(int16, {4, 8, 3, 6}, [&](const Dims& p) { return at(x, Dims{p[0] % 2, p[1], 0, p[3] % 3}); }));
    OneNode{"Tile", {x, list({1, 0, 2, 1})}}.gives(Tensor{int16, {2, 0, 2, 3}});
    const Tensor spread = tabulate(int16, {2, 2, 2, 6}, [&](const Dims& p) {
        return at(x, Dims{p[0], (p[2] * 2 + p[3] % 2) * 2 + p[1], 0, p[3] / 2});
    });
    OneNode{"DepthToSpace", {x}, {{"blocksize", 2}}}.gives(spread);
    OneNode{"SpaceToDepth", {spread}, {{"blocksize", 2}}}.gives(x);
    const Tensor matrices = scrambled(float32, {2, 5, 7});
    OneNode{"Trilu", {matrices, scalar<std::int64_t>(-1)}, {{"upper", 0}}}.gives(
        tabulate(float32, matrices.shape(), [&](const Dims& p) { return p[2] < p[1] ? at(matrices, p) : 0; }));
    const Tensor large = scrambled(float32, {230, 290});
    CHECK(difference(OneNode{"Trilu", {large}}.run(Feed::row_major)[0],
                     tabulate(float32, large.shape(), [&](const Dims& p) { return p[1] < p[0] ? 0 : at(large, p); })) ==
          "");
    OneNode{"Trilu", {Tensor{float32, {0, 3}}}}.gives(Tensor{float32, {0, 3}});
    OneNode{"Trilu", {matrices, scalar<std::int64_t>(INT64_MIN)}}.gives(matrices);
}

TEST_CASE("OneHot and Range at their edges") {
    const std::vector<Tensor> inputs{list({-1, 2, 0}), scalar(2.9F), list({5, 7})};
    OneNode{"OneHot", inputs}.gives(list({5, 7, 5, 5, 7, 5}).reshaped({3, 2}));
    OneNode{"OneHot", inputs, {{"axis", 0}}, 9}.gives(list({5, 5, 7, 5, 5, 5}).reshaped({2, 3}));
    OneNode{"Range", {list({INT64_MIN}), list({INT64_MAX}), list({INT64_MAX})}}.gives(
        list({INT64_MIN, -1, INT64_MAX - 1}));
    OneNode{"Range", {list({3}), list({5}), list({-1})}}.gives(list({}));
    OneNode{"Range", {scalar(1.0F), scalar(0.0F), scalar(-0.75F)}}.gives(reals({1, 0.25F}));
}

TEST_CASE("sizes that make no tensor are declined") {
    const Tensor x = scrambled(float32, {1, 3, 2, 2});
    OneNode{"Range", {list({0}), list({1}), list({0})}}.is_declined("in steps of 0");
    OneNode{"Range", {scalar(0.0F), scalar(1.0F), scalar(0.0F)}}.is_declined("in steps of 0");
    OneNode{"Range", {list({INT64_MIN}), list({INT64_MAX}), list({1})}}.is_declined("too large");
    OneNode{"Range", {list({0}), list({1LL << 40}), list({1})}}.is_declined("Limits::memory_bytes");
    OneNode{"ConstantOfShape", {list({2, -1})}}.is_declined("negative size");
    OneNode{"ConstantOfShape", {list({1LL << 40, 1LL << 40})}}.is_declined("too large");
    OneNode{"Tile", {x, list({1, 1, 1, INT64_MAX})}}.is_declined("cannot repeat");
    OneNode{"Tile", {x, list({1, 1})}}.is_declined("repeats has 2 entries");
    OneNode{"DepthToSpace", {x}, {{"blocksize", 2}}}.is_declined("do not fill blocks");
    OneNode{"SpaceToDepth", {x}, {{"blocksize", 0}}}.is_declined("blocksize 0");
    OneNode{"OneHot", {x, list({-2}), list({0, 1})}}.is_declined("depth -2");
    OneNode{"EyeLike", {x}}.is_declined("must be a matrix");
}

}  // namespace zant::test::single
