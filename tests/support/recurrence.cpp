#include "recurrence.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace zant::test::fused::reference {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// ONNX's formulas, for one direction.
struct PlainCell {
    const Array& w;
    const Array& r;
    const Array& b;
    Index direction;
    Index hidden = r.shape[2];
    std::vector<double> state = std::vector<double>(hidden);
    std::vector<double> memory = state;

    [[nodiscard]] double affine(const Array& matrix, Index gate, Index j, const std::vector<double>& x) const {
        const Index row = gate * hidden + j;
        double sum = b.at({direction, (&matrix == &r ? r.shape[1] : 0) + row});
        for (Index k = 0; k < matrix.shape[2]; ++k) sum += matrix.at({direction, row, k}) * x[k];
        return sum;
    }

    void advance(const std::vector<double>& x, const RecurrentAttributes& attributes) {
        const Index gates = r.shape[1] / hidden;
        const std::vector<double> before = state;
        const double clip = attributes.clip;
        const auto clipped = [&](double value) { return clip > 0 ? std::clamp(value, -clip, clip) : value; };
        const auto sum = [&](Index gate, Index j) {
            return clipped(affine(w, gate, j, x) + affine(r, gate, j, before));
        };
        std::vector<double> reset = before;
        for (Index j = 0; j < hidden && gates == 3; ++j) reset[j] *= logistic(sum(1, j));
        for (Index j = 0; j < hidden; ++j) {
            if (gates == 1) {
                state[j] = std::tanh(sum(0, j));
            } else if (gates == 3) {
                const double past = attributes.linear_before_reset ? logistic(sum(1, j)) * affine(r, 2, j, before)
                                                                   : affine(r, 2, j, reset);
                state[j] = std::lerp(std::tanh(clipped(affine(w, 2, j, x) + past)), before[j], logistic(sum(0, j)));
            } else {
                const double kept = attributes.input_forget ? 1 - logistic(sum(0, j)) : logistic(sum(2, j));
                memory[j] = kept * memory[j] + logistic(sum(0, j)) * std::tanh(sum(3, j));
                state[j] = logistic(sum(1, j)) * std::tanh(memory[j]);
            }
        }
    }
};

void run_sequence(PlainCell cell, const RecurrentAttributes& attributes, const Array& x, Index n, Array& y) {
    const bool batch_first = attributes.layout == 1;
    const Index steps = x.shape[attributes.layout];
    for (Index step = 0; step < steps; ++step) {
        const Index t = cell.direction == 1 || attributes.direction == Direction::reverse ? steps - 1 - step : step;
        std::vector<double> features(x.shape[2]);
        for (Index k = 0; k < x.shape[2]; ++k) features[k] = x.at(batch_first ? Dims{n, t, k} : Dims{t, n, k});
        cell.advance(features, attributes);
        for (Index j = 0; j < cell.hidden; ++j)
            y.at(batch_first ? Dims{n, t, cell.direction, j} : Dims{t, cell.direction, n, j}) = cell.state[j];
    }
}

}  // namespace

Array recur(const Array& x, const Array& w, const Array& r, const Array& b, const RecurrentAttributes& attributes) {
    const Index directions = r.shape[0];
    const Index hidden = r.shape[2];
    Array y{attributes.layout == 1 ? Shape{x.shape[0], x.shape[1], directions, hidden}
                                   : Shape{x.shape[0], directions, x.shape[1], hidden}};
    for (Index direction = 0; direction < directions; ++direction) {
        for (Index n = 0; n < x.shape[1 - attributes.layout]; ++n)
            run_sequence({w, r, b, direction}, attributes, x, n, y);
    }
    return y;
}

}  // namespace zant::test::fused::reference
