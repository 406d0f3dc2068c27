// The graph rewrites, which depend on values and shapes, in the order in which they run. Each takes time linear in the
// size of the graph.
//
// A rewrite replaces nodes in place and may add constants. It adds no nodes, because the list must stay in an order
// that can run.
#pragma once

#include "rewrites/affine.hpp"
#include "rewrites/byte_images.hpp"
#include "rewrites/normalization.hpp"
#include "rewrites/padding.hpp"
#include "rewrites/rejoin.hpp"
#include "rewrites/tables.hpp"
#include "rewrites/transformers.hpp"
#include "rewrites/transposes.hpp"
#include "rewrites/unread_borders.hpp"

namespace zant::inline ZANT_TARGET::detail {

ZANT_NOINLINE inline void rewrite_graph(Builder& builder) {
    builder.set_source(-1);
    builder.graph().prune();
    for (const auto rewrite :
         {cancel_transposes, fold_normalizations, fold_padding, fuse_transformers, fold_affine, drop_unread_borders,
          fold_frames, fold_requantization, tabulate, fold_tables, rejoin_splits}) {
        rewrite(builder);
        builder.graph().prune();
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
