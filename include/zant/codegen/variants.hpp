// Gathers a model's plans for all its sizes, as they are made, into variants: groups of plans that run the same code on
// the same storages, and differ only in numbers.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "../memory/storage.hpp"
#include "size_functions.hpp"
#include "steps_header.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The constants of all plans, each once.
class SharedWeights {
public:
    ZANT_COLD Index offset_of(const Tensor& constant) {
        if (const auto known = by_address_.find(constant.data()); known != by_address_.end()) return known->second;
        const std::span<const std::byte> bytes = constant.bytes();
        const Index offset = round_up(std::ssize(block_.bytes), weight_alignment(std::ssize(bytes)));
        const auto [found, is_new] =
            by_bytes_.try_emplace({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, offset);
        if (is_new) {
            block_.bytes.resize(offset);
            block_.bytes.insert(block_.bytes.end(), bytes.begin(), bytes.end());
        }
        // A short one that equals another is cheaper to compare again than to hold.
        constexpr Index short_bytes = 256;
        if (is_new || std::ssize(bytes) > short_bytes) {
            held_.push_back(constant);
            held_bytes_ += std::ssize(bytes);
            if (!bytes.empty()) by_address_.emplace(constant.data(), found->second);
        }
        return found->second;
    }

    [[nodiscard]] const WeightBlock& block() const { return block_; }
    [[nodiscard]] Index held_bytes() const { return held_bytes_; }

private:
    WeightBlock block_;
    /// What the keys point into.
    std::vector<Tensor> held_;
    Index held_bytes_ = 0;
    std::unordered_map<const void*, Index> by_address_;
    std::unordered_map<std::string_view, Index> by_bytes_;
};

/// A `StepCode` as text.
struct SpelledCode {
    std::string name;
    std::string type;
    std::string members;
    std::string header;
    bool converts = false;
};

struct Variant {
    /// For each step, its position in `Variants::codes`.
    std::vector<Index> codes;
    /// Where each record ends in a row: that of the shapes, and then three for each step.
    Numbers record_ends;
    /// The columns that name one of `storages`.
    std::vector<Index> storage_columns;
    /// Those of the arena, each at its largest.
    std::vector<Storage> storages;
    Index scratch_bytes = 0;
    /// For each size, its value in each plan.
    std::vector<Numbers> sizes{};
    DistinctColumns columns{};
};

/// An input or an output at its largest.
struct PortBounds {
    ElementType type = ElementType::float32;
    Index rank = -1;
    Index elements = 0;
};

class Variants {
public:
    /// Plans come in ascending order of their combinations. `is_given` has an entry for each input.
    ZANT_COLD void add(const Plan& plan, const std::vector<char>& is_given, Index combination,
                       const std::vector<Index>& sizes) {
        Variant own;
        Numbers row;
        list_ports(plan, is_given, row);
        own.record_ends.push_back(std::ssize(row));
        const std::vector<Index> renumbered = keep_storages(plan, own);
        for (const auto& step : plan.steps) list_step(plan, *step, renumbered, own, row);

        const auto [found, is_new] = by_structure_.try_emplace(structure_of(own, row), std::ssize(all_));
        if (is_new) check_count(plan, own);
        if (is_new) all_.push_back(own);
        Variant& variant = all_[found->second];
        for (std::size_t i = 0; i < own.storages.size(); ++i)
            variant.storages[i].bytes = greater(variant.storages[i].bytes, own.storages[i].bytes);
        variant.scratch_bytes = greater(variant.scratch_bytes, own.scratch_bytes);
        variant.columns.add_row(row);
        variant.sizes.resize(sizes.size());
        extend_runs(combination, found->second, std::ssize(variant.sizes[0]));
        for (std::size_t i = 0; i < sizes.size(); ++i) variant.sizes[i].push_back(sizes[i]);
    }

    [[nodiscard]] const std::vector<Variant>& all() const { return all_; }
    [[nodiscard]] const std::vector<SizeRun>& runs() const { return runs_; }
    [[nodiscard]] const std::vector<SpelledCode>& codes() const { return codes_; }
    /// The inputs, and then the outputs.
    [[nodiscard]] const std::vector<PortBounds>& ports() const { return ports_; }
    [[nodiscard]] const WeightBlock& weights() const { return weights_.block(); }

private:
    /// Each takes a few kilobytes of generated code.
    static constexpr Index most_variants = 2048;
    /// The constants of all sizes may take so many times those of one size, and so many bytes more.
    static constexpr Index most_packings = 4;
    static constexpr Index spare_bytes = Index{16} << 20;

    static std::string label_of(const Plan& plan, const PlannedStep& step) {
        return step.sources.empty() ? "an output" : plan.label(step.sources.back());
    }

    ZANT_COLD void list_ports(const Plan& plan, const std::vector<char>& is_given, Numbers& row) {
        const std::size_t inputs = plan.inputs.size();
        ports_.resize(inputs + plan.outputs.size());
        for (std::size_t i = 0; i < ports_.size(); ++i) {
            const TensorType& tensor = i < inputs ? plan.inputs[i] : plan.outputs[i - inputs];
            // An input that takes its default counts as empty, since its pointer is null.
            append_numbers(row, i < inputs && is_given[i] == 0 ? Shape{0} : tensor.shape);
            PortBounds& port = ports_[i];
            if (port.rank >= 0 && port.type != tensor.type)
                fail("output ", i - inputs, " is ", port.type, " for some sizes and ", tensor.type, " for others");
            port = {tensor.type, greater(port.rank, tensor.shape.size()),
                    greater(port.elements, tensor.shape.product())};
        }
        Index bytes = 0;
        for (const Tensor& constant : plan.constants) bytes += std::ssize(constant.bytes());
        most_constant_bytes_ = greater(most_constant_bytes_, bytes);
    }

    /// Keeps the storages that take room in the arena. Returns the new number of each.
    ZANT_COLD static std::vector<Index> keep_storages(const Plan& plan, Variant& own) {
        std::vector<Index> renumbered;
        renumbered.reserve(plan.storages.size());
        for (const Storage& storage : plan.storages) {
            renumbered.push_back(std::ssize(own.storages));
            if (storage.space != Address::Space::arena || storage.first < 0) continue;
            Storage& kept = own.storages.emplace_back(storage);
            for (Index& operand : std::span{kept.replaceable}.first(kept.replaceable_count))
                operand = renumbered[operand];
        }
        return renumbered;
    }

    ZANT_COLD void list_step(const Plan& plan, const PlannedStep& step, const std::vector<Index>& renumbered,
                             Variant& own, Numbers& row) {
        own.codes.push_back(code_of(step));
        // Generated code runs a tail as one loop.
        const Needs needs = step.kernel_type->needs(step.kernel.data(), step.grid, lesser(step.tail.rest.size(), 1), 0);
        own.scratch_bytes = greater(own.scratch_bytes, needs.scratch_bytes());

        step.kernel_type->append_numbers(row, step.kernel.data());
        own.record_ends.push_back(std::ssize(row));
        append_numbers(row, step.grid);
        own.record_ends.push_back(std::ssize(row));
        row.push_back(std::ssize(step.tensors));
        for (Address address : step.tensors) {
            if (address.space == Address::Space::constant)
                address = in_weights(weights_.offset_of(plan.constants[address.index]) + address.offset);
            if (address.space == Address::Space::arena) {
                address.index = renumbered[address.index];
                own.storage_columns.push_back(std::ssize(row) + 1);
            }
            for (const Index number : {static_cast<Index>(address.space), address.index, address.offset})
                row.push_back(number);
        }
        own.record_ends.push_back(std::ssize(row));
        if (weights_.held_bytes() > most_packings * most_constant_bytes_ + spare_bytes) {
            fail(label_of(plan, step), ": it reads a constant that changes with the sizes, and storing one for each ",
                 "takes more than ", weights_.held_bytes(), " bytes; lower a maximum, or fix a size");
        }
    }

    ZANT_COLD Index code_of(const PlannedStep& step) {
        const auto add_instance = [&](const Instance& instance) {
            key_.push_back(reinterpret_cast<std::intptr_t>(instance.op));
            for (std::size_t i = 0; i < instance.op->attribute_count; ++i) append_numbers(key_, instance.attributes[i]);
        };
        const Tail& tail = step.tail;
        key_ = {reinterpret_cast<std::intptr_t>(step.kernel_type), step.grid.converts() ? 1 : 0, tail.activation};
        if (tail.activation > 0) add_instance(tail.in_registers);
        for (Index i = 0; i < tail.rest.size(); ++i) {
            add_instance(tail.rest.instances[i]);
            for (const Operand& operand : std::span{tail.rest.links[i].operands}.first(tail.rest.links[i].arity)) {
                append_numbers(key_, operand.kind);
                append_numbers(key_, operand.index);
                append_numbers(key_, operand.value);
            }
        }
        const auto [found, is_new] = code_positions_.try_emplace(key_, std::ssize(codes_));
        if (is_new) {
            codes_.push_back(
                {step.name(), step_type_text(step), operators_text(tail), header_of(step), step.grid.converts()});
        }
        return found->second;
    }

    /// What the plans of a variant have in common.
    ZANT_COLD static Numbers structure_of(const Variant& own, const Numbers& row) {
        Numbers key{std::ssize(own.codes), std::ssize(own.storage_columns)};
        for (const Index code : own.codes) key.push_back(code);
        key.insert(key.end(), own.record_ends.begin(), own.record_ends.end());
        for (const Index column : own.storage_columns) {
            key.push_back(column);
            key.push_back(row[column]);
        }
        for (const Storage& storage : own.storages) {
            for (const Index number : {storage.first, storage.last, storage.replaceable_count}) key.push_back(number);
            for (Index i = 0; i < storage.replaceable_count; ++i) key.push_back(storage.replaceable[i]);
        }
        return key;
    }

    ZANT_COLD void check_count(const Plan& plan, const Variant& own) const {
        if (std::ssize(all_) < most_variants) return;
        const std::vector<Index>& last = all_.back().codes;
        const Index step =
            std::mismatch(own.codes.begin(), own.codes.end(), last.begin(), last.end()).first - own.codes.begin();
        fail(step < std::ssize(plan.steps) ? label_of(plan, *plan.steps[step]) + ": " : "",
             "the steps change with the sizes in more than ", most_variants, " ways; lower a maximum, or fix a size");
    }

    void extend_runs(Index combination, Index variant, Index position) {
        const auto narrow = [](Index number) { return static_cast<std::int32_t>(number); };
        if (runs_.empty() || runs_.back().variant != variant || runs_.back().first + runs_.back().count != combination)
            runs_.push_back({narrow(combination), 0, narrow(variant), narrow(position)});
        ++runs_.back().count;
    }

    std::vector<Variant> all_;
    std::map<Numbers, Index> by_structure_;
    std::vector<SizeRun> runs_;
    std::vector<SpelledCode> codes_;
    std::map<Numbers, Index> code_positions_;
    Numbers key_;
    std::vector<PortBounds> ports_;
    SharedWeights weights_;
    /// Of one plan.
    Index most_constant_bytes_ = 0;
};

}  // namespace zant::inline ZANT_TARGET::detail
