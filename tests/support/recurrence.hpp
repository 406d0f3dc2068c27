// ONNX's RNN, GRU and LSTM as plain loops in double precision.
#pragma once

#include <zant/ops/recurrent_op.hpp>

#include "array.hpp"

namespace zant::test::fused::reference {

/// Y, from a state of zeros. The shape of `r` tells the kind of cell.
Array recur(const Array& x, const Array& w, const Array& r, const Array& b, const RecurrentAttributes& attributes);

}  // namespace zant::test::fused::reference
