// Says how near in meaning each line of the input is to a query. Every line runs at its own length.
#include <zant/runtime.h>

#include <cmath>
#include <cstdio>
#include <iostream>
#include <numeric>
#include <span>

#include "wordpiece.hpp"

namespace {

template <class T>
T* checked(T* result) {
    if (result == nullptr) throw std::runtime_error{zant_error()};
    return result;
}

/// The mean of the tokens' vectors, scaled to length 1.
std::vector<float> embed(zant_session* session, const std::vector<std::int64_t>& tokens) {
    const std::int64_t shape[]{1, std::ssize(tokens)};
    const std::vector<std::int64_t> ones(tokens.size(), 1);
    const std::vector<std::int64_t> zeros(tokens.size(), 0);
    std::size_t count = 0;
    const zant_tensor* const ports = zant_inputs(session, &count);
    std::vector<zant_tensor> inputs;
    for (const zant_tensor& port : std::span{ports, count}) {
        const std::string name = port.name;
        if (name != "input_ids" && name != "attention_mask" && name != "token_type_ids")
            throw std::runtime_error{"the model has the input " + name + ", which no BERT model has"};
        const auto& values = name == "input_ids" ? tokens : (name == "attention_mask" ? ones : zeros);
        inputs.push_back({ZANT_INT64, 2, shape, values.data(), nullptr});
    }
    const zant_tensor& hidden = *checked(zant_run(session, inputs.data(), inputs.size()));
    if (hidden.type != ZANT_FLOAT32 || hidden.rank != 3 || hidden.shape[0] != 1 || hidden.shape[1] != shape[1])
        throw std::runtime_error{"the model's first output must be float32, 1 x tokens x width"};

    std::vector<float> sum(hidden.shape[2]);
    for (std::size_t i = 0; i < tokens.size() * sum.size(); ++i)
        sum[i % sum.size()] += static_cast<const float*>(hidden.data)[i];
    const float length = std::sqrt(std::inner_product(sum.begin(), sum.end(), sum.begin(), 1e-24F));
    for (float& value : sum) value /= length;
    return sum;
}

}  // namespace

int main(int argc, char** argv) try {
    // As many as all-MiniLM-L6-v2 is meant to read.
    constexpr std::size_t most_tokens = 256;
    if (argc != 4) throw std::runtime_error{"usage: sentences MODEL.onnx vocab.txt QUERY < LINES"};
    const std::unique_ptr<zant_session, void (*)(zant_session*)> session{checked(zant_load(argv[1], nullptr)),
                                                                         zant_free};
    const WordPiece tokenizer{argv[2]};
    const std::vector<float> query = embed(session.get(), tokenizer.encode(argv[3], most_tokens));
    for (std::string line; read_line(std::cin, line);) {
        const std::vector<float> own = embed(session.get(), tokenizer.encode(line, most_tokens));
        std::printf("%6.3f  %s\n", std::inner_product(own.begin(), own.end(), query.begin(), 0.0), line.c_str());
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "sentences: %s\n", error.what());
    return 2;
}
