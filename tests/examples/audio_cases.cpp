// Runs examples/audio on files, and compares its sound with the effect's formula.
#include <doctest/doctest.h>
#include <sndfile.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace {

constexpr int frames = 20'011;

bool runs(const std::string& arguments) {
    // NOLINTNEXTLINE(cert-env33-c, concurrency-mt-unsafe): the example is a program.
    return std::system(("\"" AUDIO_EFFECT "\" " + arguments).c_str()) == 0;
}

std::vector<double> write_tones(const char* path) {
    std::vector<double> samples(std::size_t{2} * frames);
    for (int i = 0; i < 2 * frames; ++i) samples[i] = 0.25 * std::sin(i * (i % 2 == 0 ? 0.011 : 0.037));
    SF_INFO info{0, 48'000, 2, SF_FORMAT_WAV | SF_FORMAT_FLOAT, 0, 0};
    SNDFILE* const file = sf_open(path, SFM_WRITE, &info);
    REQUIRE(sf_writef_double(file, samples.data(), frames) == frames);
    sf_close(file);
    return samples;
}

TEST_CASE("each channel is clipped, filtered and echoed on its own") {
    std::vector<double> driven = write_tones("tones.wav");
    for (int i = 0; i < 2 * frames; ++i) driven[i] = (std::tanh(8 * driven[i]) + (i < 2 ? 0 : driven[i - 2])) / 2;
    REQUIRE(runs("tones.wav tones.wav"));

    SF_INFO info{};
    SNDFILE* const file = sf_open("tones.wav", SFM_READ, &info);
    REQUIRE((info.frames == frames && info.channels == 2 && info.samplerate == 48'000));
    std::vector<double> result(driven.size());
    sf_readf_double(file, result.data(), frames);
    sf_close(file);
    int wrong = 0;
    for (int i = 0; i < 2 * frames; ++i) {
        double expected = 0;
        for (int echo = 0; echo < 4 && i >= 12'000 * echo; ++echo) expected += driven[i - 12'000 * echo] / (2 << echo);
        wrong += std::abs(result[i] - expected) < 1e-5 ? 0 : 1;
    }
    CHECK(wrong == 0);
}

TEST_CASE("a file that holds no sound is declined, and the target stays") {
    std::ofstream{"words.wav"} << "no sound";
    std::ofstream{"kept.wav"} << "kept";
    CHECK_FALSE(runs("words.wav kept.wav"));
    CHECK(std::filesystem::file_size("kept.wav") == 4);
}

}  // namespace
