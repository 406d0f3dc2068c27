// What surrounds a YOLO network: a picture becomes its input, and its output becomes boxes.
#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

#include "picture.hpp"

/// In the picture's pixels.
struct Detection {
    float left, top, right, bottom;
    float score;
    int category;
};

/// The intersection over the union.
inline float overlap(const Detection& a, const Detection& b) {
    const auto area = [](const Detection& box) { return (box.right - box.left) * (box.bottom - box.top); };
    const float shared = std::max(0.0F, std::min(a.right, b.right) - std::max(a.left, b.left)) *
                         std::max(0.0F, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
    return shared / (area(a) + area(b) - shared);
}

/// The best of each cluster of boxes of one category, best first.
inline std::vector<Detection> without_duplicates(std::vector<Detection> candidates) {
    std::ranges::sort(candidates, std::greater{}, &Detection::score);
    std::vector<Detection> kept;
    for (const Detection& box : candidates) {
        const auto hides = [&](const Detection& other) {
            return other.category == box.category && overlap(other, box) > 0.45F;
        };
        if (std::ranges::none_of(kept, hides)) kept.push_back(box);
    }
    return kept;
}

class Yolo {
public:
    /// The input is 1 x 3 x `height` x `width`. The output's 1 x `rows` x `columns` tell the families apart.
    Yolo(int height, int width, int rows, int columns) : height_{height}, width_{width} {
        for (const int stride : {8, 16, 32}) {
            for (int y = 0; y < height / stride; ++y) {
                for (int x = 0; x < width / stride; ++x)
                    cells_.push_back({static_cast<float>(x), static_cast<float>(y), static_cast<float>(stride)});
            }
        }
        const auto cells = static_cast<int>(cells_.size());
        family_ = rows == cells ? Family::x : rows == 3 * cells ? Family::v5 : Family::v8;
        boxes_ = family_ == Family::v8 ? columns : rows;
        fields_ = family_ == Family::v8 ? rows : columns;
        if (categories() < 1 || (family_ == Family::v8 && columns != cells))
            throw std::runtime_error{"the model's output is not that of YOLOX, YOLOv5 or YOLOv8"};
    }

    [[nodiscard]] int categories() const { return fields_ - (family_ == Family::v8 ? 4 : 5); }

    /// The picture in the top left corner, with its proportions kept, on the grey of the networks' training.
    [[nodiscard]] std::vector<float> input(const Picture& picture) const {
        const float zoom = zoom_of(picture);
        std::vector<float> planes;
        for (int channel = 0; channel < 3; ++channel) {
            for (int row = 0; row < height_; ++row) {
                for (int column = 0; column < width_; ++column) {
                    const float x = (static_cast<float>(column) + 0.5F) * zoom;
                    const float y = (static_cast<float>(row) + 0.5F) * zoom;
                    const bool is_inside =
                        x < static_cast<float>(picture.width) && y < static_cast<float>(picture.height);
                    const int source = family_ == Family::x ? 2 - channel : channel;
                    const float value = is_inside ? picture.bilinear(x - 0.5F, y - 0.5F, source) : 114;
                    planes.push_back(family_ == Family::x ? value : value / 255);
                }
            }
        }
        return planes;
    }

    [[nodiscard]] std::vector<Detection> detections(std::span<const float> output, const Picture& picture,
                                                    float least_score) const {
        const float zoom = zoom_of(picture);
        const auto within = [&](float position, int size) {
            return std::clamp(position * zoom, 0.0F, static_cast<float>(size));
        };
        std::vector<Detection> found;
        for (int box = 0; box < boxes_; ++box) {
            const auto field = [&](int i) {
                return output[family_ == Family::v8 ? i * boxes_ + box : box * fields_ + i];
            };
            const int first = fields_ - categories();
            int best = first;
            for (int i = first; i < fields_; ++i) best = field(i) > field(best) ? i : best;
            const float score = field(best) * (family_ == Family::v8 ? 1 : field(4));
            float centre[2];
            float size[2];
            for (const int axis : {0, 1}) {
                // YOLOX leaves its boxes relative to their cells.
                const bool is_raw = family_ == Family::x;
                centre[axis] = is_raw ? (field(axis) + cells_[box][axis]) * cells_[box][2] : field(axis);
                size[axis] = is_raw ? std::exp(field(2 + axis)) * cells_[box][2] : field(2 + axis);
            }
            const Detection next{within(centre[0] - size[0] / 2, picture.width),
                                 within(centre[1] - size[1] / 2, picture.height),
                                 within(centre[0] + size[0] / 2, picture.width),
                                 within(centre[1] + size[1] / 2, picture.height),
                                 score,
                                 best - first};
            if (score >= least_score && next.left < next.right && next.top < next.bottom) found.push_back(next);
        }
        return without_duplicates(std::move(found));
    }

private:
    /// YOLOX takes BGR from 0 to 255, and the others RGB from 0 to 1.
    enum class Family : std::uint8_t { x, v5, v8 };

    /// The picture's pixels for each of the input's.
    [[nodiscard]] float zoom_of(const Picture& picture) const {
        return std::max(static_cast<float>(picture.width) / static_cast<float>(width_),
                        static_cast<float>(picture.height) / static_cast<float>(height_));
    }

    int height_;
    int width_;
    /// The column, row and stride of each cell of the three grids.
    std::vector<std::array<float, 3>> cells_;
    Family family_;
    int boxes_;
    int fields_;
};
