// Every ONNX operator that the walker knows.
#pragma once

#include <span>
#include <unordered_map>

#include "operators/along_axes.hpp"
#include "operators/arithmetic.hpp"
#include "operators/attention.hpp"
#include "operators/by_index.hpp"
#include "operators/cast.hpp"
#include "operators/channel_norms.hpp"
#include "operators/constants.hpp"
#include "operators/control.hpp"
#include "operators/conv.hpp"
#include "operators/cumulative_sum.hpp"
#include "operators/einsum.hpp"
#include "operators/elementwise.hpp"
#include "operators/fourier.hpp"
#include "operators/fused_layers.hpp"
#include "operators/gather.hpp"
#include "operators/generators.hpp"
#include "operators/logic.hpp"
#include "operators/loops.hpp"
#include "operators/matmul.hpp"
#include "operators/matmul_nbits.hpp"
#include "operators/normalization.hpp"
#include "operators/pad.hpp"
#include "operators/phase.hpp"
#include "operators/pool.hpp"
#include "operators/qlinear.hpp"
#include "operators/quantized.hpp"
#include "operators/random.hpp"
#include "operators/ranking.hpp"
#include "operators/rearrange.hpp"
#include "operators/recurrent.hpp"
#include "operators/reduce.hpp"
#include "operators/resample.hpp"
#include "operators/rotary.hpp"
#include "operators/sample.hpp"
#include "operators/scatter.hpp"
#include "operators/selection.hpp"
#include "operators/sequence.hpp"
#include "operators/signal_tables.hpp"
#include "operators/suppression.hpp"
#include "operators/views.hpp"
#include "quantized/dequantized.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// The opsets of the standard domain whose semantics are implemented.
inline constexpr std::int64_t oldest_opset = 7;
inline constexpr std::int64_t newest_opset = 27;

inline constexpr std::span<const OperatorEntry> operator_families[]{
    along_axes_operators,      //
    arithmetic_operators,      //
    attention_operators,       //
    by_index_operators,        //
    cast_operators,            //
    channel_norm_operators,    //
    constant_operators,        //
    control_operators,         //
    conv_operators,            //
    cumulative_sum_operators,  //
    einsum_operators,          //
    elementwise_operators,     //
    fourier_operators,         //
    fused_layer_operators,     //
    gather_operators,          //
    logic_operators,           //
    loop_operators,            //
    matmul_operators,          //
    matmul_nbits_operators,    //
    normalization_operators,   //
    pad_operators,             //
    generator_operators,       //
    phase_operators,           //
    pool_operators,            //
    qlinear_operators,         //
    quantized_operators,       //
    random_operators,          //
    ranking_operators,         //
    rearrange_operators,       //
    recurrent_operators,       //
    reduce_operators,          //
    resize_operators,          //
    rotary_operators,          //
    sample_operators,          //
    scatter_operators,         //
    selection_operators,       //
    sequence_operators,        //
    signal_table_operators,    //
    suppression_operators,     //
    view_operators,            //
};

ZANT_NOINLINE inline const OperatorEntry* find_operator(const SourceNode& node) {
    static const auto by_name = [] {
        std::unordered_multimap<std::string_view, const OperatorEntry*> entries;
        for (const std::span<const OperatorEntry> family : operator_families) {
            for (const OperatorEntry& entry : family) entries.emplace(entry.name, &entry);
        }
        return entries;
    }();
    for (auto [found, end] = by_name.equal_range(node.op_type); found != end; ++found) {
        if (found->second->domain == node.domain) return found->second;
    }
    return nullptr;
}

/// Translates one node. A standard operator with an entry above goes to that, since ONNX adds types and options to its
/// formula. Other operators, and a user's replacement for a standard one, come straight from the vocabulary.
ZANT_NOINLINE inline void translate(Import& in) {
    const Catalog::Named* named = in.builder.catalog().find(in.node.domain, in.node.op_type);
    const OperatorEntry* entry = find_operator(in.node);
    const bool is_users = named != nullptr && !named->defaults.op->link.op.starts_with("zant::");
    if (!is_users && import_double_function(in)) return;
    if (entry == nullptr || is_users) {
        import_from_vocabulary(in, *named);
        return;
    }
    if (entry->most_inputs >= 0 && std::ssize(in.inputs()) > entry->most_inputs) {
        fail("it has ", in.inputs().size(), " inputs, but takes at most ", entry->most_inputs);
    }
    if (!import_on_integers(in, *entry)) entry->translate(in);
}

}  // namespace zant::inline ZANT_TARGET::detail
