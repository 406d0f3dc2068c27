// NonMaxSuppression. The size of its result depends on all its inputs, so it runs while the next plan is made.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "typed_map.hpp"

namespace zant::inline ZANT_TARGET::detail {

struct Corners {
    float low[2];
    float high[2];

    /// From two opposite corners, or from a centre and two sizes.
    static Corners of(const float* box, bool is_centered) {
        Corners corners{};
        for (int i = 0; i < 2; ++i) {
            corners.low[i] = is_centered ? box[i] - box[i + 2] / 2 : std::min(box[i], box[i + 2]);
            corners.high[i] = is_centered ? box[i] + box[i + 2] / 2 : std::max(box[i], box[i + 2]);
        }
        return corners;
    }

    [[nodiscard]] float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

    [[nodiscard]] float intersection_over_union(const Corners& other) const {
        float intersection = 1;
        for (int i = 0; i < 2; ++i) {
            const float length = std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]);
            if (length <= 0) return 0;
            intersection *= length;
        }
        return intersection / (area() + other.area() - intersection);
    }
};

struct Suppression {
    std::int64_t most_per_class = 0;
    float iou_threshold = 0;
    std::optional<float> score_threshold;
    bool is_centered = false;

    /// The boxes that one class keeps, the best first. One whose score is NaN is never kept.
    [[nodiscard]] Indices select(const float* boxes, const float* scores, Index count) const {
        Indices candidates;
        for (Index i = 0; i < count; ++i) {
            if (score_threshold ? scores[i] > *score_threshold : scores[i] == scores[i]) candidates.push_back(i);
        }
        const auto is_worse = [&](Index a, Index b) { return scores[a] != scores[b] ? scores[a] < scores[b] : a > b; };
        std::make_heap(candidates.begin(), candidates.end(), is_worse);
        Indices kept;
        for (; !candidates.empty() && std::ssize(kept) < most_per_class; candidates.pop_back()) {
            std::pop_heap(candidates.begin(), candidates.end(), is_worse);
            const Corners box = Corners::of(boxes + 4 * candidates.back(), is_centered);
            bool is_free = true;
            for (std::size_t i = 0; is_free && i < kept.size(); ++i) {
                is_free = !(box.intersection_over_union(Corners::of(boxes + 4 * kept[i], is_centered)) > iou_threshold);
            }
            if (is_free) kept.push_back(candidates.back());
        }
        return kept;
    }
};

ZANT_COLD inline Suppression read_suppression(const Import& in) {
    Suppression rule;
    const std::int64_t format = in.integer("center_point_box", 0);
    if (format != 0 && format != 1) fail("center_point_box is ", format, ", but must be 0 or 1");
    rule.is_centered = format == 1;
    if (in.has_input(2)) rule.most_per_class = known_integer(in, 2, ElementType::int64);
    if (in.has_input(3)) rule.iou_threshold = known_float(in, 3);
    if (in.has_input(4)) rule.score_threshold = known_float(in, 4);
    const bool is_fraction = rule.iou_threshold >= 0 && rule.iou_threshold <= 1;
    if (!is_fraction) fail("iou_threshold is ", rule.iou_threshold, ", but must be from 0 to 1");
    return rule;
}

ZANT_COLD inline void import_non_max_suppression(Import& in) {
    const Shape shape = in.shape(1);
    if (shape.size() != 3 || in.shape(0) != Shape{shape[0], shape[2], 4}) {
        fail("the boxes are ", in.shape(0), " and the scores ", shape,
             ", but they must be batch x boxes x 4 and batch x classes x boxes");
    }
    const Suppression rule = read_suppression(in);
    const Tensor boxes = in.scope.require_known(in.float_input(0));
    const Tensor scores = in.scope.require_known(in.float_input(1));
    const Index classes = shape[1];
    const Index count = shape[2];
    SmallVector<std::int64_t> selected;
    for (Index line = 0; line * count < scores.size(); ++line) {
        const Index image = line / classes;
        for (const Index box :
             rule.select(&boxes.values<float>()[image * count * 4], &scores.values<float>()[line * count], count)) {
            for (const std::int64_t index : {image, line % classes, box}) selected.push_back(index);
        }
    }
    in.output(in.builder.constant({selected.size() / 3, 3}, selected.data()));
}

inline constexpr OperatorEntry suppression_operators[]{
    {"NonMaxSuppression", import_non_max_suppression, 5},
};

}  // namespace zant::inline ZANT_TARGET::detail
