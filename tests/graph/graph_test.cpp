// The walker's tests are one unit, because each unit that includes <zant/onnx.hpp> is slow to compile.
#include "data_dependent_cases.hpp"
#include "indexing_cases.hpp"
#include "reduction_cases.hpp"
#include "typed_cases.hpp"
