// The values that pass from one plan to the next.
#pragma once

#include <span>
#include <vector>

#include "data_types.hpp"
#include "small_vector.hpp"
#include "tensor.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// A tensor or a sequence, as a range of a list of tensors.
struct ValueForm {
    Index first = 0;
    Index count = 0;
    bool is_sequence = false;
    Precision precision = Precision::full;

    bool operator==(const ValueForm&) const = default;
};

/// A list of values, each a tensor or a sequence. It allocates only for more of them than it has held before.
struct Bundle {
    /// These are the inputs of the plan that reads the values.
    std::vector<Tensor> tensors;
    std::vector<ValueForm> forms;

    ZANT_NOINLINE void clear() {
        tensors.clear();
        forms.clear();
    }

    /// Adds a value without tensors, which `extend` then gives it.
    ZANT_NOINLINE void open(bool is_sequence, Precision precision) {
        forms.push_back({std::ssize(tensors), 0, is_sequence, precision});
    }

    ZANT_NOINLINE void extend(const Tensor& tensor) {
        tensors.push_back(tensor);
        ++forms.back().count;
    }

    void add(const Tensor& tensor, Precision precision = Precision::full) {
        open(false, precision);
        extend(tensor);
    }

    /// Adds a value of another bundle.
    ZANT_NOINLINE void add(const Bundle& other, Index position) {
        open(other.forms[position].is_sequence, other.forms[position].precision);
        for (const Tensor& tensor : other.tensors_of(position)) extend(tensor);
    }

    [[nodiscard]] std::span<const Tensor> tensors_of(Index position) const {
        return {tensors.data() + forms[position].first, static_cast<std::size_t>(forms[position].count)};
    }
};

/// Where the tensors of a bundle lie after a plan has run.
struct Handover {
    std::vector<ValueForm> forms;
    /// For each tensor, its position among the plan's inputs followed by its outputs. An input is passed on as it is.
    Indices origins;
    Index plan_inputs = 0;

    ZANT_NOINLINE void collect(const Tensor* inputs, const Tensor* outputs, Bundle& bundle) const {
        bundle.tensors.clear();
        bundle.forms = forms;
        for (const Index origin : origins)
            bundle.tensors.push_back(origin < plan_inputs ? inputs[origin] : outputs[origin - plan_inputs]);
    }
};

}  // namespace zant::inline ZANT_TARGET::detail
