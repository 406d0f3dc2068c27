// Classifies Fashion-MNIST's test images with a small Conv + SiLU network, fused and unfused.
#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>
#include <zant/onnx.hpp>

namespace {

constexpr std::size_t image_count = 10'000;
constexpr std::size_t pixels = std::size_t{28} * 28;

/// The `size` bytes that follow the header of a gzipped IDX file.
std::vector<unsigned char> read_idx(const std::string& path, unsigned header, std::size_t size) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rb"), gzclose};
    std::vector<unsigned char> bytes(size);
    if (!file || gzseek(file.get(), header, SEEK_SET) < 0 ||
        gzread(file.get(), bytes.data(), static_cast<unsigned>(size)) != std::ssize(bytes)) {
        throw zant::Error{path + ": cannot read Fashion-MNIST's test set from it"};
    }
    return bytes;
}

class Classifier {
public:
    Classifier(const char* model, bool fuse) : session_{zant::load_onnx(model, {.fuse = fuse})} {}

    void classify(const unsigned char* image, unsigned char label) {
        std::transform(image, image + pixels, inputs_[0].values<float>().begin(),
                       [](unsigned char pixel) { return static_cast<float>(pixel) / 255; });
        const auto start = std::chrono::steady_clock::now();
        session_.run(inputs_, outputs_);
        microseconds_.push_back(
            std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
        const std::span<float> logits = outputs_[0].values<float>();
        right_ += std::max_element(logits.begin(), logits.end()) - logits.begin() == label ? 1 : 0;
    }

    [[nodiscard]] double accuracy() const { return 100.0 * right_ / image_count; }

    [[nodiscard]] double median_microseconds() {
        std::sort(microseconds_.begin(), microseconds_.end());
        return microseconds_[microseconds_.size() / 2];
    }

private:
    zant::Session session_;
    std::vector<zant::Tensor> inputs_{zant::Tensor{zant::ElementType::float32, {1, 1, 28, 28}}};
    std::vector<zant::Tensor> outputs_;
    std::vector<double> microseconds_;
    int right_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 3) throw zant::Error{"usage: fashion_demo MODEL DATASET_FOLDER"};
    const std::string folder = argv[2];
    const std::vector<unsigned char> images = read_idx(folder + "/t10k-images-idx3-ubyte.gz", 16, image_count * pixels);
    const std::vector<unsigned char> labels = read_idx(folder + "/t10k-labels-idx1-ubyte.gz", 8, image_count);
    Classifier fused{argv[1], true};
    Classifier unfused{argv[1], false};
    // They take turns, so that both see the same machine.
    constexpr std::size_t turn = 100;
    for (std::size_t first = 0; first < image_count; first += turn) {
        for (Classifier* classifier : {&fused, &unfused}) {
            for (std::size_t i = first; i < first + turn; ++i) classifier->classify(&images[i * pixels], labels[i]);
        }
    }
    std::printf("%s on %zu test images of Fashion-MNIST\n", argv[1], image_count);
    std::printf("  fused    accuracy %.2f%%   %.1f us per image\n", fused.accuracy(), fused.median_microseconds());
    std::printf("  unfused  accuracy %.2f%%   %.1f us per image\n", unfused.accuracy(), unfused.median_microseconds());
    return std::min(fused.accuracy(), unfused.accuracy()) >= 89 ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
