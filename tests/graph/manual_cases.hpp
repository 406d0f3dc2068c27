// The manual's table of operators is the one that the code gives.
#pragma once

#include <map>
#include <zant/recurrent.hpp>
#include <zant/resize.hpp>

#include "net.hpp"

namespace zant::test::nets {

/// The types that the walker does not find through the vocabulary.
using OtherTypes =
    List<Conv1D, Conv2D, Conv3D, ConvTranspose, Gemm, MatMul, MaxPool, AveragePool, GlobalAveragePool, GlobalMaxPool,
         Softmax, LogSoftmax, BatchNormalization, LayerNormalization, RMSNormalization, InstanceNormalization,
         ReduceSum, ReduceMean, ReduceMax, ReduceMin, ReduceProd, ReduceSumSquare, ReduceL2, ArgMax, ArgMin, Resize,
         Upsample, LSTM, GRU, RNN, Mod, Sum, Mean, Where, Equal, Greater, GreaterOrEqual, Less, LessOrEqual, Not, And,
         Or, QuantizeLinear, DequantizeLinear, onnx_ops::IsInf, onnx_ops::IsNaN, onnx_ops::Xor>;

template <class... Ops>
void enter_types(std::map<std::string, std::string>& types, List<Ops...> /*operators*/) {
    using Spellings = std::array<std::string_view, 3>;
    for (const auto& [name, label, type] :
         {Spellings{detail::onnx_name_of<Ops>(), detail::label_of<Ops>(), detail::qualified_name<Ops>()}...}) {
        const bool is_nested = type.find("onnx_ops::") != std::string_view::npos;
        std::string& cell = types[std::string{name.empty() ? label : name}];
        cell += detail::text(cell.empty() ? "`" : ", `", is_nested ? "onnx_ops::" : "", label, "`");
    }
}

inline std::string operator_table() {
    std::map<std::string, std::string> types;
    enter_types(types, detail::StandardOperators{});
    enter_types(types, OtherTypes{});
    for (const auto family : detail::operator_families) {
        for (const detail::OperatorEntry& entry : family) types.try_emplace(std::string{entry.name});
    }
    std::string table = "| ONNX operator | Type for `Fuse` and `Model` |\n|---|---|\n";
    for (const auto& [name, type] : types) table += detail::text("| ", name, " | ", type, " |\n");
    return table;
}

TEST_CASE("the manual lists the operators that the code has") {
    const std::filesystem::path page = std::filesystem::path{__FILE__}.parent_path() / "../../docs/operators.md";
    const std::vector<std::byte> manual = detail::read_file(page);
    CHECK_MESSAGE(detail::as_chars(manual).ends_with("\n\n" + operator_table()), "docs/operators.md should end with\n",
                  operator_table());
}

}  // namespace zant::test::nets
