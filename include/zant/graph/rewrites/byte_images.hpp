// Where a model casts a uint8 image to floats and normalizes it with constants, its first convolution reads the bytes
// and does both while it packs its input.
#pragma once

#include <cmath>
#include <vector>

#include "../../lowering/lower_frame.hpp"
#include "affine.hpp"

namespace zant::inline ZANT_TARGET::detail {

/// Inputs: the bytes, the weights, and an optional bias.
using FrameConvNode = AnchorNode<FrameAnchor>;

/// Follows a convolution's input back through views and constant arithmetic to a Cast of uint8.
class FrameMatcher {
public:
    FrameMatcher(Graph& graph, Index channels) : graph_{&graph}, channels_{channels} {
        for (float& scale : values_.scales) scale = 1;
    }

    ZANT_COLD void fuse(Node& conv) {
        // More nodes than any exporter's preprocessing has.
        constexpr std::size_t longest = 12;
        ValueIds path{conv.inputs[0]};
        while ((*graph_)[path.back()].type == ElementType::float32) {
            const ValueId id = path.back();
            if (path.size() > longest || (*graph_)[id].producer < 0 || !graph_->is_private(id)) return;
            path.push_back(step_back(graph_->node_of(id)));
            if (path.back() == no_value) return;
        }
        if ((*graph_)[path.back()].type != ElementType::uint8) return;

        // The views stay, and now pass the bytes on.
        ValueId bytes = path.back();
        for (auto id = path.rbegin() + 1; id != path.rend(); ++id) {
            Node& node = graph_->node_of(*id);
            if (node.as<ViewNode>() == nullptr) {
                conv.sources.insert(conv.sources.end(), node.sources.begin(), node.sources.end());
                continue;
            }
            node.inputs[0] = std::exchange(bytes, *id);
            graph_->values[*id].type = ElementType::uint8;
        }
        conv.primitive =
            Builder::make_primitive(FrameConvNode{{conv.as<ConvNode>()->geometry, values_}, "FrameConv2D"});
        conv.inputs[0] = bytes;
    }

private:
    /// Takes the node's arithmetic into `values_` and returns its input, or returns `no_value` if it cannot be taken
    /// in.
    ZANT_COLD ValueId step_back(const Node& node) {
        if (const auto* map = node.as<TypedMapNode>())
            return map->operation == Operation::identity ? node.inputs[0] : no_value;
        if (const auto* view = node.as<ViewNode>()) {
            axis_ = view->kind == ViewNode::Kind::transpose && axis_ >= 0 ? view->permutation[axis_] : -1;
            return node.inputs[0];
        }
        const auto* op = node.as<ElementwiseNode>();
        if (op == nullptr || !(op->is<Add>() || op->is<Sub>() || op->is<Mul>() || op->is<Div>())) return no_value;
        const Index side = op->instance.op->link.commutes && (*graph_)[node.inputs[0]].constant ? 1 : 0;
        const Tensor& constant = (*graph_)[node.inputs[1 - side]].constant;
        const Shape& shape = (*graph_)[node.output()].shape;
        const Index own_axis = axis_ - (shape.size() - constant.shape().size());
        const bool by_channel =
            axis_ >= 0 && own_axis >= 0 && constant.size() == channels_ && constant.shape()[own_axis] == channels_;
        if ((constant.size() != 1 && !by_channel) || (*graph_)[node.inputs[side]].shape != shape) return no_value;
        for (Index channel = 0; channel < channels_; ++channel) {
            const float term = constant.values<float>()[by_channel ? channel : 0];
            float& scale = values_.scales[channel];
            if (op->is<Mul>() || op->is<Div>()) {
                scale = op->is<Mul>() ? scale * term : scale / term;
            } else {
                values_.shifts[channel] += scale * (op->is<Add>() ? term : -term);
            }
            const bool is_moderate = std::abs(scale) < largest_folded_constant &&
                                     std::abs(values_.shifts[channel]) < largest_folded_constant;
            if (!is_moderate) return no_value;
        }
        return node.inputs[side];
    }

    Graph* graph_;
    Index channels_;
    /// The axis of the channels in the value that is being visited, or -1 beyond a view that may mix them.
    Index axis_ = 1;
    PixelValues values_;
};

ZANT_COLD inline void fold_frames(Builder& builder) {
    for (Node& node : builder.graph().nodes) {
        const auto* conv = node.as<ConvNode>();
        if (conv == nullptr || !builder.options().fuse || conv->geometry.transposed || conv->geometry.groups > 1)
            continue;
        if (builder.graph()[node.output()].must_be_exact) continue;
        const Shape image = builder.shape(node.inputs[0]);
        if (image.size() == 4 && image[1] <= most_frame_channels) FrameMatcher{builder.graph(), image[1]}.fuse(node);
    }
}

}  // namespace zant::inline ZANT_TARGET::detail
