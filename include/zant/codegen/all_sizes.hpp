// Plans a model for every combination of its named sizes. The walker has no symbolic shapes, but a plan is cheap and
// the combinations are finite.
#pragma once

#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "../graph/named_sizes.hpp"
#include "size_screen.hpp"
#include "variants.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Declines a plan that generated code cannot follow.
ZANT_COLD inline void check_compilable(const Specialization& planned) {
    if (planned.rest) {
        const bool is_loop = is_one_of(planned.cut->op_type, {"Loop", "Scan"});
        fail(node_label(*planned.cut),
             is_loop ? ": generated code has no loops" : ": the size of its result depends on the data",
             ", so only the walker can run it");
    }
    for (const auto& step : planned.plan.steps) {
        if (step->kernel_type != &kernel_type_of<RandomKernel>) continue;
        fail(planned.plan.label(step->sources.back()), ": generated code keeps no state between calls, so it cannot ",
             "draw new random numbers; make them an input of the model");
    }
}

class AllSizes {
public:
    ZANT_COLD static Variants plan(const Program& model, const Target& target, const NamedSizes& sizes) {
        // At about a millisecond for each plan, these take minutes.
        constexpr Index most_combinations = Index{1} << 18;
        if (sizes.count() > most_combinations) {
            fail("these maxima allow ", sizes.count(), " combinations of sizes, but each is planned, and at most ",
                 most_combinations, " can be; lower a maximum, or fix a size with --shape");
        }
        AllSizes all{sizes};
        // A program remembers what it has folded, so the sample has one of its own.
        Program sampled{model.source(), model.catalog(), model.options(), target, model.store()};
        const VaryingTensors varying = all.sample(sampled);
        Program program{model.source(), model.catalog(), model.options(), target, model.store()};
        program.plan_for_all_sizes(varying);

        Variants variants;
        std::vector<char> is_given;
        for (const InputFacts& input : sizes.inputs(sizes.sizes(0))) is_given.push_back(input.is_given ? 1 : 0);
        SizeScreen screen{model, varying};
        for (Index combination = 0; combination < all.count_; ++combination) {
            if (all.rejects_most_ && screen.rejects(sizes.inputs(sizes.sizes(combination)))) continue;
            Graph graph;
            if (const auto planned = all.plan_one(program, combination, graph))
                variants.add(planned->plan, is_given, combination, sizes.sizes(combination));
        }
        if (variants.all().empty()) all.fail_for_all();
        return variants;
    }

private:
    explicit AllSizes(const NamedSizes& sizes) : sizes_{&sizes}, count_{static_cast<Index>(sizes.count())} {}

    /// Plans combinations that are spread evenly, from the largest on.
    ZANT_COLD VaryingTensors sample(Program& program) {
        constexpr Index wanted = 32;
        // Steps of the golden section spread best, and reach every combination if they share no factor with the count.
        auto stride = static_cast<Index>(0.618 * static_cast<double>(count_));
        while (std::gcd(stride, count_) != 1) ++stride;
        VaryingTensors varying;
        Index found = 0;
        Index tried = 0;
        for (Index next = count_ - 1; tried < count_ && found < wanted; ++tried, next = (next + stride) % count_) {
            Graph graph;
            if (!plan_one(program, next, graph)) continue;
            varying.observe(graph);
            ++found;
        }
        if (found == 0) fail_for_all();
        rejects_most_ = 2 * found < tried;
        return varying;
    }

    /// Null if the model rejects these sizes.
    ZANT_COLD std::shared_ptr<const Specialization> plan_one(Program& program, Index combination, Graph& graph) {
        std::shared_ptr<const Specialization> planned;
        try {
            planned = program.inspect(sizes_->inputs(sizes_->sizes(combination)), graph);
        } catch (const Error& error) {
            // That must not become a silent hole among the sizes.
            if (passes_limit(error)) fail("with ", spelled(combination), ": ", error.what());
            if (cause_.empty()) cause_ = text("with ", spelled(combination), ": ", error.what());
        }
        if (planned) check_compilable(*planned);
        const std::lock_guard lock{program.store()->mutex()};
        program.store()->sweep();
        return planned;
    }

    [[noreturn]] void fail_for_all() const { fail("the model takes no sizes within these maxima; ", cause_); }

    [[nodiscard]] ZANT_COLD std::string spelled(Index combination) const {
        std::string result;
        const std::vector<Index> sizes = sizes_->sizes(combination);
        for (std::size_t i = 0; i < sizes.size(); ++i)
            result += text(i > 0 ? ", " : "", in_quotes(sizes_->maxima()[i].first), " = ", sizes[i]);
        return result;
    }

    const NamedSizes* sizes_;
    Index count_;
    /// Whether the sample has shown that most combinations are invalid.
    bool rejects_most_ = false;
    /// Why the first combination that failed did so.
    std::string cause_;
};

}  // namespace zant::inline ZANT_TARGET::detail
