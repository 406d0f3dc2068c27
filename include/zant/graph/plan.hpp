// The prepared steps of a model for one set of input shapes, and the loop that runs them.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "../kernels/random.hpp"
#include "../lowering/target.hpp"
#include "../memory/storage.hpp"
#include "erased_kernel.hpp"
#include "source.hpp"
#include "tail.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A step's chain as the graph has it.
struct StepLabel {
    /// The name of its first node, unless that is elementwise.
    std::string anchor;
    SmallVector<const Operator*> operators{};
};

/// A step as the walker holds it. It points into itself, so it never moves.
struct PlannedStep {
    Launch launch;
    SmallVector<Address> tensors;
    Needs needs;
    Grid grid;
    Tail tail;

    /// The bytes of the kernel's struct.
    std::vector<std::max_align_t> kernel;
    const KernelType* kernel_type = nullptr;
    /// The bytes that it reads and writes.
    Index traffic = 0;

    StepLabel label;
    Indices sources;
    ElementType type = ElementType::float32;
    Layout result;
    /// The ONNX tensor that the result is; empty if it is a part of one, or lies inside a node.
    std::string tensor;

    /// The `Fuse` type that the graph's nodes spell: "Fuse<Conv2D, Sigmoid, Mul>", or the name of a single node.
    [[nodiscard]] ZANT_COLD std::string name() const {
        std::vector<std::string_view> names;
        names.reserve(label.operators.size());
        for (const Operator* op : label.operators) names.push_back(op->label);
        const std::string list = after_anchor(names);
        return names.size() + (label.anchor.empty() ? 0 : 1) > 1 ? "Fuse<" + list + ">" : list;
    }

    /// What runs, after the rules: "Conv2D, Silu". It is read off the types of the activation and of the tail's loops.
    [[nodiscard]] std::string rewritten() const { return after_anchor(tail.type_names); }

private:
    [[nodiscard]] ZANT_COLD std::string after_anchor(std::span<const std::string_view> names) const {
        std::string list = label.anchor;
        for (const std::string_view part : names) list += text(list.empty() ? "" : ", ", part);
        return list;
    }
};

struct TensorType {
    ElementType type;
    Shape shape;
};

/// An output that is an input with more elements at the end of one axis.
struct Append {
    Index input = -1;
    Index output = -1;
    Index axis = 0;
    /// Whether the steps write those elements into the input's buffer, and leave the output alone.
    bool is_in_place = false;
};

struct Plan {
    /// An ONNX node, for messages and listings.
    struct Source {
        std::string_view name;
        std::string_view op_type;
        /// Its outputs tell a node from the others, as its name need not.
        std::span<const std::string> outputs;
    };

    /// What its kernels are chosen for.
    Target target = portable_target;
    std::vector<std::unique_ptr<PlannedStep>> steps;
    std::vector<Tensor> constants;
    std::vector<TensorType> inputs;
    std::vector<TensorType> outputs;
    std::vector<Append> appends;
    std::vector<Source> sources;
    /// Only in a plan for `zant compile --max`, which cannot run: its addresses in the arena are relative to these.
    std::vector<Storage> storages;
    /// What the names in the plan point into.
    std::shared_ptr<const SourceGraph> file;
    /// The arena is the tensors, and then each thread's scratch.
    Index tensor_bytes = 0;
    Index scratch_bytes = 0;
    /// The most bytes of tensors that are alive at once.
    Index peak_bytes = 0;

    /// Whether an output is left in an input's buffer.
    [[nodiscard]] bool is_in_place(Index output) const {
        for (const Append& append : appends) {
            if (append.output == output) return append.is_in_place;
        }
        return false;
    }

    [[nodiscard]] Index arena_bytes(Index threads = 1) const { return tensor_bytes + scratch_bytes * threads; }

    [[nodiscard]] ZANT_COLD std::string label(Index source) const {
        SourceNode node;
        node.name = sources[source].name;
        node.op_type = sources[source].op_type;
        return node_label(node);
    }
};

/// A plan's addresses as pointers into one arena. Only those of inputs and outputs change from run to run.
class BoundPlan {
public:
    /// Allocates only for a plan with more tensors than any before.
    ZANT_NOINLINE void bind(const Plan& plan, std::byte* arena) {
        plan_ = &plan;
        scratch_ = arena + plan.tensor_bytes;
        pointers_.clear();
        ports_.clear();
        for (const auto& step : plan.steps) {
            for (const Address& address : step->tensors) {
                std::byte* base = nullptr;
                if (address.space == Address::Space::arena) base = arena + address.offset;
                if (address.space == Address::Space::constant)
                    base = plan.constants[address.index].bytes().data() + address.offset;
                if (address.space >= Address::Space::input) ports_.push_back({pointers_.size(), address});
                pointers_.push_back(base);
            }
        }
    }

    /// Calls `after_step(position)` after each step.
    template <class Observer>
    void run(const Tensor* inputs, const Tensor* outputs, const Executor& executor, Observer after_step) {
        for (const auto& [slot, address] : ports_) {
            const Tensor& tensor = (address.space == Address::Space::input ? inputs : outputs)[address.index];
            pointers_[slot] = static_cast<std::byte*>(tensor.data()) + address.offset;
        }
        void* const* tensors = pointers_.data();
        NumberedRun bad_index{{}, runs_++, entropy_};
        Index position = 0;
        for (const auto& step : plan_->steps) {
            step->launch.run(tensors, scratch_, &bad_index, executor);
            if (bad_index.found) report(*step, bad_index);
            tensors += step->tensors.size();
            after_step(position++);
        }
    }

    void run(const Tensor* inputs, const Tensor* outputs, const Executor& executor) {
        run(inputs, outputs, executor, [](Index /*position*/) {});
    }

    /// Sets the number of the next run, so that a random operator with a seed does not repeat its numbers.
    void count_from(std::uint64_t number) { runs_ = number; }
    /// Makes random operators without a seed reproducible too, so that two plans can be compared.
    void forgo_entropy() { entropy_ = 0; }

private:
    /// The time and an address, multiplied by odd numbers so that they reach the high bits too.
    [[nodiscard]] ZANT_COLD std::uint64_t new_entropy() const {
        const auto time = static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch().count());
        return (time * 0x9E3779B97F4A7C15U + reinterpret_cast<std::uintptr_t>(this)) * 0x9E3779B97F4A7C15U;
    }

    struct PortSlot {
        std::size_t slot;
        Address address;
    };

    [[noreturn]] ZANT_COLD void report(const PlannedStep& step, const BadIndex& bad) const {
        fail(step.sources.empty() ? "" : plan_->label(step.sources.back()) + ": ", "the index ", bad.index,
             " is out of range for an axis of size ", bad.size);
    }

    const Plan* plan_ = nullptr;
    std::byte* scratch_ = nullptr;
    std::vector<void*> pointers_;
    std::vector<PortSlot> ports_;
    std::uint64_t runs_ = 0;
    std::uint64_t entropy_ = new_entropy();
};

}  // namespace zant::inline ZANT_TARGET::detail
