// The plans that a session has made ahead for a range of sizes. Finding one allocates nothing, where making one does.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>

#include "named_sizes.hpp"
#include "program.hpp"

namespace zant::inline ZANT_TARGET::detail {

class ReservedPlans {
public:
    /// By a hash of the inputs' shapes.
    using Plans = std::unordered_multimap<std::size_t, std::shared_ptr<const Specialization>>;

    /// Leaves out the combinations of sizes that the model rejects, as long as it accepts one.
    ZANT_COLD void add(Program& program, NamedSizes::Maxima maxima) {
        // A plan takes about a millisecond, and a kilobyte for each step.
        constexpr double most_plans = 1 << 14;
        const NamedSizes sizes{program.source().inputs, std::move(maxima)};
        if (sizes.count() > most_plans)
            fail("these maxima allow ", sizes.count(), " combinations of sizes, but at most ", most_plans,
                 " can be reserved");
        std::string cause;
        bool has_any = false;
        for (Index combination = 0; combination < static_cast<Index>(sizes.count()); ++combination) {
            const std::vector<InputFacts> inputs = sizes.inputs(sizes.sizes(combination));
            std::shared_ptr<const Specialization> planned = find(inputs);
            const bool is_new = !planned;
            try {
                if (is_new) planned = program.specialize(inputs);
            } catch (const Error& error) {
                cause = error.what();
                continue;
            }
            if (planned->rest) {
                fail(node_label(*planned->cut),
                     ": its plan depends on the data or it has a loop, so it cannot be reserved");
            }
            if (is_new) plans_.emplace(hash(inputs), std::move(planned));
            has_any = true;
        }
        if (!has_any) fail(cause);
    }

    [[nodiscard]] const Plans& all() const { return plans_; }

    [[nodiscard]] std::pair<Plans::const_iterator, Plans::const_iterator> candidates(
        std::span<const Tensor> inputs) const {
        std::size_t key = 0;
        for (const Tensor& input : inputs) mix(key, input.shape());
        return plans_.equal_range(key);
    }

private:
    static void mix(std::size_t& key, const Shape& shape) {
        for (const Index size : shape) key = key * 1'000'003 + static_cast<std::size_t>(size);
    }

    static std::size_t hash(const std::vector<InputFacts>& inputs) {
        std::size_t key = 0;
        for (const InputFacts& input : inputs) mix(key, input.shape);
        return key;
    }

    [[nodiscard]] ZANT_COLD std::shared_ptr<const Specialization> find(const std::vector<InputFacts>& inputs) const {
        for (auto [entry, end] = plans_.equal_range(hash(inputs)); entry != end; ++entry) {
            if (entry->second->serves(inputs)) return entry->second;
        }
        return nullptr;
    }

    Plans plans_;
};

}  // namespace zant::inline ZANT_TARGET::detail
