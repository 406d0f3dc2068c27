// LSTM, GRU and RNN, for `Fuse` and `Model`. A header of their own, so that other chains compile no slower.
#pragma once

#include "ops/recurrent_op.hpp"  // IWYU pragma: export
