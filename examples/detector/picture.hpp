// An RGB picture that can be read, sampled, drawn on and written.
#pragma once

#include <stb/stb_easy_font.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

using Colour = std::array<std::uint8_t, 3>;

struct Picture {
    int width = 0;
    int height = 0;
    std::vector<Colour> pixels;

    /// PNG, JPEG, BMP and whatever else stb reads.
    static Picture read(const std::string& path) {
        Picture picture;
        const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> bytes{
            stbi_load(path.c_str(), &picture.width, &picture.height, nullptr, 3), stbi_image_free};
        if (!bytes) throw std::runtime_error{path + ": cannot read the picture: " + stbi_failure_reason()};
        if (picture.width == 0 || picture.height == 0) throw std::runtime_error{path + ": the picture is empty"};
        const auto* first = reinterpret_cast<const Colour*>(bytes.get());
        picture.pixels.assign(first, first + picture.width * picture.height);
        return picture;
    }

    /// By way of a temporary file, so that a failure leaves the old one.
    void write_png(const std::string& path) const {
        if (!path.ends_with(".png")) throw std::runtime_error{path + ": the name must end in .png"};
        const std::string temporary = path + ".part";
        std::ofstream file{temporary, std::ios::binary};
        const auto append = [](void* stream, void* bytes, int count) {
            static_cast<std::ofstream*>(stream)->write(static_cast<const char*>(bytes), count);
        };
        const bool is_encoded = stbi_write_png_to_func(append, &file, width, height, 3, pixels.data(), 0) != 0;
        file.close();
        std::error_code error;
        if (is_encoded && file) std::filesystem::rename(temporary, path, error);
        if (is_encoded && file && !error) return;
        std::filesystem::remove(temporary, error);
        throw std::runtime_error{path + ": cannot write the file"};
    }

    /// A channel between the pixels' centres, which are at whole numbers.
    [[nodiscard]] float bilinear(float x, float y, int channel) const {
        x = std::clamp(x, 0.0F, static_cast<float>(width - 1));
        y = std::clamp(y, 0.0F, static_cast<float>(height - 1));
        const int left = static_cast<int>(x);
        const int top = static_cast<int>(y);
        const auto along = [&](int row) {
            const float a = pixels[row * width + left][channel];
            const float b = pixels[row * width + std::min(left + 1, width - 1)][channel];
            return a + (b - a) * (x - static_cast<float>(left));
        };
        return along(top) + (along(std::min(top + 1, height - 1)) - along(top)) * (y - static_cast<float>(top));
    }

    void fill(int left, int top, int right, int bottom, Colour colour) {
        for (int y = std::max(top, 0); y < std::min(bottom, height); ++y) {
            for (int x = std::max(left, 0); x < std::min(right, width); ++x) pixels[y * width + x] = colour;
        }
    }

    /// A frame, with an ASCII caption in its top left corner.
    void draw_box(int left, int top, int right, int bottom, std::string caption, Colour colour) {
        const int pen = 1 + std::min(width, height) / 400;
        fill(left, top, right, top + pen, colour);
        fill(left, bottom - pen, right, bottom, colour);
        fill(left, top, left + pen, bottom, colour);
        fill(right - pen, top, right, bottom, colour);
        fill(left, top, left + pen * (stb_easy_font_width(caption.data()) + 4), top + pen * 13, colour);

        // The font gives each stroke as the four corners of a rectangle.
        struct Corner {
            float x, y, z, colour;
        };
        std::vector<std::array<Corner, 4>> strokes(16 * caption.size());
        strokes.resize(stb_easy_font_print(2, 2, caption.data(), nullptr, strokes.data(),
                                           static_cast<int>(strokes.size() * sizeof strokes[0])));
        const auto scaled = [&](float position) { return pen * static_cast<int>(position); };
        for (const auto& [first, second, third, fourth] : strokes)
            fill(left + scaled(first.x), top + scaled(first.y), left + scaled(third.x), top + scaled(third.y), {});
    }
};
