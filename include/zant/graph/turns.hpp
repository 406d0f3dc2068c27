// What a Loop or a Scan does between the turns of its body.
//
// A tensor is only written while nothing else refers to it. So a body may pass any input on as any output, and once the
// shapes stay the same, a few tensors take turns and nothing is allocated.
#pragma once

#include <cstring>
#include <vector>

#include "import.hpp"
#include "output_memory.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Gives `tensor` this type and shape, in its own memory if that is large enough and not shared.
ZANT_NOINLINE inline void refit(Tensor& tensor, ElementType type, const Shape& shape) {
    const Index bytes = checked_bytes(type, shape);
    const Index room = tensor && !TensorAccess::is_shared(tensor) ? TensorAccess::memory(tensor)->capacity() : -1;
    if (room < bytes) tensor = Tensor{ElementType::uint8, {grown_size(room, bytes)}};
    TensorAccess::retype(tensor, type, shape);
}

/// The tensors for a result of which earlier ones may still be in use.
class Recycler {
public:
    ZANT_NOINLINE const Tensor& take(ElementType type, const Shape& shape) {
        // More than these are in use only if a sequence keeps them all.
        constexpr std::size_t most = 8;
        std::size_t free = 0;
        while (free < tensors_.size() && TensorAccess::is_shared(tensors_[free])) ++free;
        if (free == most) --free;
        if (free == tensors_.size()) tensors_.emplace_back();
        refit(tensors_[free], type, shape);
        return tensors_[free];
    }

private:
    std::vector<Tensor> tensors_;
};

class Turns {
public:
    /// What the call is made with.
    Bundle operands;
    /// The body's. Before the first turn, `outputs` has the initial carried values.
    Bundle inputs;
    Bundle outputs;

    ZANT_COLD void begin(const SubgraphCall& call, Index memory_bytes) {
        call_ = &call;
        room_ = memory_bytes;
        turn_ = 0;
        lead_ = call.kind == SubgraphCall::Kind::loop ? 1 : 0;
        outputs.clear();
        for (Index i = 0; i < call.carried; ++i) outputs.add(operands, lead_ + i);
        count_ = lead_ > 0 ? load_as<std::int64_t>(operands.tensors[0].bytes().data())
                           : operands.tensors_of(call.carried)[0].shape()[static_cast<Index>(call.scanned[0].axis)];
        slices_.resize(lead_ + call.scanned.size());
        results_.resize(call.carried + call.stacked.size());
        for (Gathered& result : results_) {
            result.is_growing = false;
            result.count = 0;
        }
        for (const Index position : call.growing) results_[position].is_growing = true;
    }

    [[nodiscard]] std::int64_t turn() const { return turn_; }

    [[nodiscard]] bool goes_on() const {
        if (turn_ >= count_ || !call_->obeys_condition) return turn_ < count_;
        if (outputs.forms[0].is_sequence || outputs.tensors[0].type() != ElementType::boolean ||
            outputs.tensors[0].size() != 1)
            fail("the body's first output, the condition, must be one bool");
        return outputs.tensors[0].bytes()[0] != std::byte{0};
    }

    /// Makes the `inputs` of the next turn.
    ZANT_NOINLINE void prepare() {
        inputs.clear();
        if (lead_ > 0) {
            inputs.add(slices_[0].take(ElementType::int64, {}));
            store_as(inputs.tensors[0].bytes().data(), 0, turn_);
        }
        for (Index i = 0; i < call_->carried; ++i) {
            if (results_[i].is_growing) {
                inputs.open(true, Precision::full);
            } else {
                inputs.add(outputs, i);
            }
        }
        outputs.clear();
        Index position = lead_ + call_->carried;
        for (std::size_t i = 0; i < call_->scanned.size(); ++i) add_slice(position++, call_->scanned[i], slices_[i]);
        while (position < std::ssize(operands.forms)) inputs.add(operands, position++);
    }

    /// Keeps what the turn's `outputs` add to the results.
    ZANT_NOINLINE void keep() {
        for (Index i = 0; i < std::ssize(results_); ++i) {
            Gathered& result = results_[i];
            if (i < call_->carried && !result.is_growing) continue;
            if (outputs.forms[i].is_sequence != result.is_growing) fail("a scan output cannot be a sequence");
            for (const Tensor& tensor : outputs.tensors_of(i)) {
                result.precision = outputs.forms[i].precision;
                result.is_growing ? append(result, tensor) : stack(result, tensor);
            }
        }
        ++turn_;
    }

    /// Without a turn, this says what the body's output `position` would have been.
    void assume(Index position, const TensorType& row, Precision precision) {
        results_[position].row = row;
        results_[position].precision = precision;
    }

    /// Adds a value to `results` for each of the node's outputs. With no turn, `prepare` may have been called.
    ZANT_COLD void finish(Bundle& results) {
        for (Index i = lead_; i < lead_ + std::ssize(call_->node->outputs); ++i) {
            Gathered& result = results_[i];
            if (i >= call_->carried) {
                results.add(stacked(result, call_->stacked[i - call_->carried]), result.precision);
            } else if (turn_ > 0 && !result.is_growing) {
                results.add(outputs, i);
            } else {
                results.add(operands, lead_ + i);
                if (result.count > 0) results.forms.back().precision = result.precision;
                for (Index k = 0; k < result.count; ++k) results.extend(result.elements[k]);
            }
        }
        operands.clear();
        inputs.clear();
        outputs.clear();
    }

private:
    /// What the turns have given for one of the body's outputs.
    struct Gathered {
        Precision precision = Precision::full;
        /// Of a growing sequence: the first `count` are its new elements.
        bool is_growing = false;
        Index count = 0;
        std::vector<Tensor> elements;
        /// Of a scan output: a row for each turn.
        TensorType row{};
        Buffer rows;
        Recycler whole;
    };

    ZANT_NOINLINE static void copy_lines(std::byte* to, Index to_step, const std::byte* from, Index from_step,
                                         Index lines, Index bytes) {
        for (Index i = 0; bytes > 0 && i < lines; ++i) std::memcpy(to + i * to_step, from + i * from_step, bytes);
    }

    void add_slice(Index position, const ScanAxis& along, Recycler& memory) {
        const Tensor& whole = operands.tensors_of(position)[0];
        const Shape& shape = whole.shape();
        const auto axis = static_cast<Index>(along.axis);
        const Shape inner = part(shape, axis + 1, shape.size());
        const Tensor& piece = memory.take(whole.type(), concatenated(part(shape, 0, axis), inner));
        const Index bytes = inner.product() * size_of(whole.type());
        const auto at = static_cast<Index>(along.is_reversed ? count_ - 1 - turn_ : turn_);
        if (whole.size() == 0) {
            std::memset(piece.data(), 0, piece.bytes().size());
        } else {
            copy_lines(piece.bytes().data(), bytes, whole.bytes().data() + at * bytes, shape[axis] * bytes,
                       shape.product(0, axis), bytes);
        }
        inputs.add(piece, operands.forms[position].precision);
    }

    void spend(Index bytes) {
        if (bytes > room_) fail("the results of its turns take more than Limits::memory_bytes");
        room_ -= bytes;
    }

    void append(Gathered& result, const Tensor& tensor) {
        const Index bytes = std::ssize(tensor.bytes());
        spend(bytes + Index{sizeof(Tensor) + sizeof(TensorMemory)});
        if (result.count == std::ssize(result.elements)) result.elements.emplace_back();
        Tensor& element = result.elements[result.count++];
        refit(element, tensor.type(), tensor.shape());
        copy_lines(element.bytes().data(), 0, tensor.bytes().data(), 0, 1, bytes);
    }

    void stack(Gathered& result, const Tensor& tensor) {
        if (turn_ == 0) result.row = {tensor.type(), tensor.shape()};
        if (tensor.type() != result.row.type || tensor.shape() != result.row.shape) {
            fail("a scan output must keep its type and shape, but changes from ", result.row.type, " ",
                 result.row.shape, " to ", tensor.type(), " ", tensor.shape());
        }
        const Index bytes = std::ssize(tensor.bytes());
        spend(bytes);
        const Index used = static_cast<Index>(turn_) * bytes;
        if (used + bytes > result.rows.size()) {
            Buffer larger{used + greater(bytes, lesser(used, room_))};
            copy_lines(larger.data(), 0, result.rows.data(), 0, 1, used);
            result.rows = std::move(larger);
        }
        copy_lines(result.rows.data() + used, 0, tensor.bytes().data(), 0, 1, bytes);
    }

    ZANT_COLD const Tensor& stacked(Gathered& result, const ScanAxis& along) const {
        const Shape& row = result.row.shape;
        const auto turns = static_cast<Index>(turn_);
        const Index axis = checked_axis(along.axis, concatenated({turns}, row));
        const Shape inner = part(row, axis, row.size());
        const Tensor& whole =
            result.whole.take(result.row.type, concatenated(concatenated(part(row, 0, axis), {turns}), inner));
        const Index lines = row.product(0, axis);
        const Index bytes = inner.product() * size_of(whole.type());
        for (Index i = 0; i < turns && whole.size() > 0; ++i) {
            copy_lines(whole.bytes().data() + (along.is_reversed ? turns - 1 - i : i) * bytes, turns * bytes,
                       result.rows.data() + i * lines * bytes, bytes, lines, bytes);
        }
        return whole;
    }

    const SubgraphCall* call_ = nullptr;
    /// How many operands precede the carried ones. A Loop's condition also precedes the node's results.
    Index lead_ = 0;
    std::int64_t turn_ = 0;
    std::int64_t count_ = 0;
    /// How many more bytes the results may take.
    Index room_ = 0;
    /// For a Loop's counter, or for each scanned input.
    std::vector<Recycler> slices_;
    std::vector<Gathered> results_;
};

}  // namespace zant::inline ZANT_TARGET::detail
