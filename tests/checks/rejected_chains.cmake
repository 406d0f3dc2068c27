# A chain that makes no sense stops the compiler with one error, which is a sentence that names the cause.
cmake_minimum_required(VERSION 3.21)
set(compile ${CMAKE_COMMAND} -E env LC_ALL=C ${COMPILER} -std=c++20 -DZANT_NO_SIMD -I${INCLUDE_DIR})

file(WRITE chains.hpp [[
#include <zant/argmax.hpp>
#include <zant/fused.hpp>
using namespace zant;
View<const float> x;
View<float> y;
]])
execute_process(COMMAND ${compile} -x c++-header chains.hpp -o chains.hpp.gch COMMAND_ERROR_IS_FATAL ANY)

function(rejects statement sentence)
    file(WRITE chain.cpp "void use() { ${statement}; }\n")
    execute_process(COMMAND ${compile} -fsyntax-only -include chains.hpp chain.cpp ERROR_VARIABLE output)
    string(REPLACE ";" "," output "${output}")
    string(REGEX MATCHALL "error: [^\n]*" errors "${output}")
    list(LENGTH errors count)
    string(FIND "${errors}" "zant: ${sentence}" position)
    if(NOT count EQUAL 1 OR position EQUAL -1)
        list(JOIN errors "\n" errors)
        message(SEND_ERROR "${statement} should fail with only \"${sentence}\", but gives ${count} errors:\n${errors}")
    endif()
endfunction()

rejects("Fuse<>{}(x, y)" "a chain needs at least one operator")
rejects("Fuse<Relu, int>{}(x, y)" "an entry of the chain is no operator")
rejects("Unfused<Relu, int>{}(x, y)" "an entry of the chain is no operator")
rejects("Fuse<On<Add, Last>>{}(x, y)" "On<Op, ...> must name each operand of Op once")
rejects("Fuse<On<Add, Last, float>>{}(x, y)" "On<Op, ...> must name each operand of Op once")
rejects("Fuse<Conv2D, Relu, Softmax, On<Add, Last, Result<0>>>{}(x, y)" "of an earlier stage, only the last value")
rejects("Fuse<AttentionWith<Sub>>{}(x, x, x, x, y)" "AttentionWith takes a Mul or a Div, an Add, or both")
rejects("Fuse<Relu, On<Add, Last, Result<1>>>{}(x, y)" "Result<I> must name an operator that stands earlier")
rejects("Fuse<Relu, On<Neg, Arg<0>>>{}(x, y)" "the result of an operator in the chain is never used")
rejects("Fuse<Add, Add, Add, Add, Add, Add, Add>{}(x, x, x, x, x, x, x, x, y)" "a stage of a chain reads at most 7 tensors")
rejects("Fuse<On<Add, Last, Arg<2>>>{}(x, x, x, y)" "the chain skips a tensor of the call")
rejects("Fuse<ArgMax, Relu>{}(x, y)" "ArgMax and ArgMin give int64, and must stand alone")

rejects("Fuse<Clip, LeakyRelu>{LeakyRelu{}, Clip{}}" "a chain is constructed from objects of its own operators")
rejects("Fuse<Add, Relu>{}(x, y)" "too few tensors")
rejects("Fuse<Sigmoid, Mul>{}(x, x, y)" "too many tensors")
rejects("Fuse<Relu>{}(View<int>{}, y)" "this chain takes views of float")
rejects("Fuse<DequantizeLinear, Relu>{}(x, y)" "this chain takes views of float, but integers")
rejects("Fuse<Relu, QuantizeLinear>{}(x, y)" "this chain takes views of float, but integers")
rejects("Fuse<QuantizeLinear, Relu>{}(x, y)" "a QuantizeLinear's result, and no other, must be read by")
rejects("Fuse<Relu>{}(y, x)" "the last view is the output, and must not be const")

rejects("FuseWith<List<Rule<When<Sub, Abs>, Relu>>, Sub, Abs>{}(x, x, y)"
        "a rule's replacement must take as many operands as its pattern reads")
rejects("FuseWith<List<Rule<When<LeakyRelu>, Relu>>, LeakyRelu>{}(x, y)" "this rule would drop attributes")
rejects("FuseWith<List<Rule<When<Abs>, Neg>, Rule<When<Neg>, Abs>>, Abs>{}(x, y)"
        "the rules rewrite this chain in a circle")

file(REMOVE chains.hpp.gch)
