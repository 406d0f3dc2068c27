#include <doctest/doctest.h>

#include <cstddef>
#include <cstring>
#include <vector>
#include <zant/fused.hpp>

#include "../support/trial.hpp"

namespace zant::test::fused {
namespace {

/// No operator of a chain is a plain copy, so this goes below `Fuse`.
void run_copy(const Layout& source, const void* from, const Layout& target, void* to, Index element_bytes) {
    using namespace detail;
    const Layout layouts[]{target, source};
    const Grid grid = make_grid(CopyKernel::traversal(target, source), layouts, 2);
    const CopyKernel kernel{{target.shape.product()}, element_bytes};
    const Needs needs = needs_of(kernel, grid, 0, 0);
    const Buffer scratch{needs.scratch_bytes()};
    void* const tensors[]{to, const_cast<void*>(from)};
    const Launch launch{
        .function = run_kernel<CopyKernel, NoActivation>, .kernel = &kernel, .grid = &grid, .needs = &needs};
    launch.run(tensors, scratch.data(), nullptr);
}

Shape random_copy_shape(Trial& trial) { return trial.shape(trial.between(0, 5), trial.is_large() ? 60'000 : 4000); }

TEST_CASE("a copy of floats between any two layouts") {
    run_trials(400, [](Trial& trial) {
        const Array x = trial.array(random_copy_shape(trial));
        const View<const float> source = trial.place("source", x);
        const GuardedTensor target{random_layout(trial, x.shape), trial.one_in(2)};
        trial.note("target strides", target.view().layout.strides);
        run_copy(source.layout, source.data, target.view().layout, target.view().data, sizeof(float));
        REQUIRE_MESSAGE(read(target.view()).values == x.values, trial.notes());
        REQUIRE_MESSAGE(target.has_intact_gaps(), trial.notes());
    });
}

void check_bits(Trial& trial, const Layout& source, const Layout& target, Index size) {
    const Shape& shape = target.shape;
    trial.note("element bytes", {size});
    trial.note("shape", shape);
    trial.note("source strides", source.strides);
    trial.note("target strides", target.strides);
    const detail::Extent in = detail::extent_of(source);
    const detail::Extent out = detail::extent_of(target);
    std::vector<std::byte> from((in.end - in.begin) * size);
    for (std::byte& byte : from) byte = static_cast<std::byte>(trial.between(0, 255));
    std::vector<std::byte> to((out.end - out.begin) * size);
    std::vector<std::byte> expected = to;
    const std::vector<Index> reads = offsets_of(source);
    const std::vector<Index> writes = offsets_of(target);
    for (std::size_t i = 0; i < reads.size(); ++i) {
        std::memcpy(&expected[(writes[i] - out.begin) * size], &from[(reads[i] - in.begin) * size], size);
    }
    run_copy(source, from.data() - in.begin * size, target, to.data() - out.begin * size, size);
    REQUIRE_MESSAGE(to == expected, trial.notes());
}

TEST_CASE("a copy keeps every bit of elements of any size") {
    run_trials(160, [](Trial& trial) {
        const Shape shape = random_copy_shape(trial);
        const Index size = trial.among({1, 2, 4, 8});
        const Layout source = random_layout(trial, shape);
        check_bits(trial, source, random_layout(trial, shape), size);
    });
}

TEST_CASE("a copy between planes and pixels, or that repeats each element") {
    run_trials(80, [](Trial& trial) {
        const Index pixels = trial.between(28, trial.is_large() ? 3000 : 100);
        const Shape shape{trial.between(1, 3), pixels, trial.between(2, 5)};
        const Index size = trial.among({1, 4});
        const Layout planes = detail::dense(shape, {0, 2, 1});
        check_bits(trial, planes, detail::dense(shape), size);
        check_bits(trial, detail::dense(shape), planes, size);
        check_bits(trial, {shape, {pixels, 1, 0}}, detail::dense(shape), size);
    });
}

}  // namespace
}  // namespace zant::test::fused
