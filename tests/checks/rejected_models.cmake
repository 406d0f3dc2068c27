# A model that makes no sense stops the compiler with one error, whose diagnostic names the layer and the cause.
cmake_minimum_required(VERSION 3.21)
set(compile ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 -DZANT_NO_SIMD -I${INCLUDE_DIR})

file(WRITE models.hpp [[
#include <vector>
#include <zant/realtime.hpp>
using namespace zant;
using Image = Input<1, 3, 8, 8>;
using Stem = Layer<Conv2D, "stem", {.channels = 4, .kernel_shape = {3, 3}}>;

template <class Net>
void use(const typename Net::Weights& weights = {}, float* x = nullptr) {
    typename Net::Arena arena;
    Net::run(weights, arena, x, x + Net::arena_bytes + Net::output_shapes[0].product() + Net::steps.size());
}

using Tiny = Model<Input<1, 3>, Dense<"fc", 2>>;
Tiny::Weights weights;
Tiny::Arena arena;
float two[2], three[3], six[6];
]])
execute_process(COMMAND ${compile} -x c++-header models.hpp -o models.hpp.gch COMMAND_ERROR_IS_FATAL ANY)

function(rejects statement cause)
    file(WRITE model.cpp "void test() { ${statement}; }\n")
    execute_process(COMMAND ${compile} -fsyntax-only -include models.hpp model.cpp ERROR_VARIABLE output)
    string(REPLACE "\\" "" output "${output}")
    # Clang prints the cause in pieces.
    string(REGEX REPLACE " +\", \"" " " output "${output}")
    string(REGEX MATCHALL "error: " errors "${output}")
    list(LENGTH errors count)
    string(FIND "${output}" "${cause}" position)
    if(NOT count EQUAL 1 OR position EQUAL -1)
        message(SEND_ERROR "${statement} should fail with only '${cause}', but gives:\n${output}")
    endif()
endfunction()

function(rejects_layers layers cause)
    rejects("use<Model<${layers}>>()" "${cause}")
endfunction()

rejects_layers([[Relu]] "a model begins with the shape of its input")
rejects_layers([[Image, Relu, Image]] "the Input: the inputs come before all layers")
rejects_layers([[Image, Stem, int]] [[the int after "stem": it is neither a layer nor an operator]])
rejects_layers([[Image, Conv2D]] "the Conv2D: it needs its number of output channels")
rejects_layers([[Input<1, 3, 2, 2>, Scope<"block", Stem>]]
               [[layer "block.stem" (Conv2D): the window spans 3 along axis 2, but the input is 1x3x2x2]])
rejects_layers([[Image, Layer<Conv2D, "split", {.channels = 4, .group = 2}>]]
               [[layer "split" (Conv2D): group is 2, but there are 3 input and 4 output channels]])
rejects_layers([[Image, Layer<Gemm, "fc", {.channels = 4}>]]
               [[layer "fc" (Gemm): the input is 1x3x8x8, but must be a matrix. Is Flatten missing?]])
rejects_layers([[Image, Residual<Stem>]] [[the Residual after "stem": the shapes 1x4x6x6 and 1x3x8x8 do not broadcast]])
rejects_layers([[Image, Concat<1, Relu, Stem>]] "cannot join 1x3x8x8 and 1x4x6x6 along axis 1")
rejects_layers([[Image, Reshape<5, -1>]] "the Reshape: cannot reshape 1x3x8x8 to 5x-1")
rejects_layers([[Image, Transpose<0, 1, 1, 2>]] "the permutation must list each axis of 1x3x8x8 once")
rejects_layers([[Image, Relu, Add]] "the Add: it takes the model's next input, and there is none")
rejects_layers([[Image, On<Add, Last, From<"skip">>]] [[no Keep<"skip"> comes before it]])
rejects_layers([[Image, Relu, On<Add, Last, Result<1>>]] "Result<1> must name an earlier operator")
rejects_layers([[Image, Stem, From<"input_0">]] [[layer "stem" (Conv2D): its value is never used]])
rejects_layers([[Image, QuantizeLinear, Stem]] [[layer "stem" (Conv2D): it reads uint8. Is DequantizeLinear missing?]])
rejects_layers([[Image, DequantizeLinear]] "it reads floats, but needs a QuantizeLinear or an InputOf")
rejects_layers([[Image, QuantizeLinear]] "output 0 must be an array of uint8")
rejects_layers([[Image, QuantizeLinear, Layer<DequantizeLinear, "dq", {1, -3}>, Stem]] "is no value of uint8")

function(rejects_stream layers cause)
    rejects("Model<Stream<8, 2>, ${layers}>::State{}.reset()" "${cause}")
endfunction()

rejects_layers([[Input<8, 2>, CausalConv1D]] "it needs a model that begins with Stream")
rejects_stream([[Input<8, 2>, Add]] "if one input is a Stream, all must be")
rejects_stream([[Layer<Conv1D, "c", {.channels = 2}>]] "a stream has no kernel for it. Use CausalConv1D")
rejects_stream([[Layer<GRU, "g", {2, Direction::reverse}>]] [[layer "g" (GRU): a stream can only be read forward]])
rejects_stream([[Layer<Softmax, "s", {.axis = 0}>]] "in a stream it must work along axis 1")
rejects_stream([[Layer<Mul, "m", {.axis = 0}>]] "it learns 8x1, but in a stream all frames share their parameters")
rejects_stream([[Transpose<>]] "in a stream every value is frames x channels")

rejects([[Tiny::pack(six)]] "the model has 2 parameters, but 1 arrays are given")
rejects([[Tiny::pack(three, two)]] "fc.weight is 2x3, which is 6 floats, but its array has 3")
rejects([[Tiny::pack(six, std::array{1.0, 2.0})]] "fc.bias must be an array of float")
rejects([[Tiny::run(weights, arena, three, three)]] "output 0 is 1x2, which is 2 floats, but its array has 3")
rejects([[Tiny::run(weights, arena, three, std::as_const(two))]] "output 0 must not be const")
rejects([[Tiny::run(weights, arena, std::vector<float>(3), two)]] "run cannot check the size of input 0")

file(REMOVE models.hpp.gch)
