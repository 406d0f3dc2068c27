// A `Model` of a signal that arrives in blocks: LSTM, GRU and causal convolutions with state. See docs/realtime.md.
#pragma once

#include "model.hpp"                      // IWYU pragma: export
#include "model/stream/stream_model.hpp"  // IWYU pragma: export
#include "recurrent.hpp"                  // IWYU pragma: export
