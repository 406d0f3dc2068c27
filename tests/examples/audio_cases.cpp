// Runs the programs of examples/audio on files, and compares their sound with each effect's formula.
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

bool runs(const std::string& program, const std::string& arguments) {
    // NOLINTNEXTLINE(cert-env33-c, concurrency-mt-unsafe): the example is a program.
    return std::system(("\"" + program + "\" " + arguments).c_str()) == 0;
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

std::vector<double> read_sound(const char* path) {
    SF_INFO info{};
    SNDFILE* const file = sf_open(path, SFM_READ, &info);
    REQUIRE((info.frames == frames && info.channels == 2 && info.samplerate == 48'000));
    std::vector<double> samples(std::size_t{2} * frames);
    sf_readf_double(file, samples.data(), frames);
    sf_close(file);
    return samples;
}

TEST_CASE("the amplifier sounds like the circuit that it was trained on") {
    std::vector<double> circuit = write_tones("clean.wav");
    for (int i = 0; i < 2 * frames; ++i)
        circuit[i] = (std::tanh(8 * circuit[i]) + 3 * (i < 2 ? 0 : circuit[i - 2])) / 4;
    REQUIRE(runs(AMPLIFIER, "clean.wav loud.wav"));
    const std::vector<double> result = read_sound("loud.wav");
    int wrong = 0;
    for (int i = 0; i < 2 * frames; ++i) wrong += std::abs(result[i] - circuit[i]) < 0.05 ? 0 : 1;
    CHECK(wrong == 0);
}

TEST_CASE("each channel is clipped, filtered and echoed on its own") {
    std::vector<double> driven = write_tones("tones.wav");
    for (int i = 0; i < 2 * frames; ++i) driven[i] = (std::tanh(8 * driven[i]) + (i < 2 ? 0 : driven[i - 2])) / 2;
    REQUIRE(runs(AUDIO_EFFECT, "tones.wav tones.wav"));

    const std::vector<double> result = read_sound("tones.wav");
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
    CHECK_FALSE(runs(AUDIO_EFFECT, "words.wav kept.wav"));
    CHECK(std::filesystem::file_size("kept.wav") == 4);
}

}  // namespace
