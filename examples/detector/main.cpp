// Finds the objects in a photo with a YOLO model, prints them, and draws their boxes.
#include <cstdio>
#include <cstdlib>
#include <zant/onnx.hpp>

#include "coco.hpp"
#include "yolo.hpp"

namespace {

constexpr Colour palette[]{{0, 255, 0}, {255, 128, 255}, {0, 255, 255}, {255, 255, 0}, {255, 160, 0}, {160, 160, 255}};

/// Symbolic sizes become those of the usual export.
zant::Shape input_shape(const zant::OnnxModel& model) {
    zant::Shape shape{1, 3, 640, 640};
    if (model.inputs().empty()) throw std::runtime_error{"the model takes no image"};
    const zant::Shape declared = model.inputs()[0].shape.value_or(shape);
    if (declared.size() != 4 || (declared[1] > 0 && declared[1] != 3))
        throw std::runtime_error{"the model's input must be an image of 1 x 3 x height x width"};
    for (const int axis : {2, 3}) shape[axis] = declared[axis] > 0 ? declared[axis] : shape[axis];
    return shape;
}

float parse_score(const char* spelled) {
    char* end = nullptr;
    const float score = std::strtof(spelled, &end);
    if (end != spelled && *end == '\0' && score >= 0 && score <= 1) return score;
    throw std::runtime_error{"the least score must be a number from 0 to 1"};
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc != 4 && argc != 5) throw std::runtime_error{"usage: detector MODEL.onnx PHOTO BOXES.png [LEAST_SCORE]"};
    const float least_score = argc == 5 ? parse_score(argv[4]) : 0.4F;
    Picture picture = Picture::read(argv[2]);
    const zant::OnnxModel model = zant::load_onnx(argv[1]);
    const zant::Shape shape = input_shape(model);
    model.prepare({shape});
    zant::Session session{model};

    // A run on a blank image gives the output's shape, which says what kind of input the model wants.
    const zant::Tensor image{zant::ElementType::float32, shape};
    std::ranges::fill(image.values<float>(), 0.0F);
    const zant::Shape result = session.run({image})[0].shape();
    if (result.size() != 3 || result[0] != 1) throw std::runtime_error{"the model's output is not a list of boxes"};
    const Yolo yolo{static_cast<int>(shape[2]), static_cast<int>(shape[3]), static_cast<int>(result[1]),
                    static_cast<int>(result[2])};

    std::ranges::copy(yolo.input(picture), image.values<float>().begin());
    const zant::Tensor output = session.run({image})[0];

    // The best comes last, and so is drawn on top.
    std::vector<Detection> detections = yolo.detections(output.values<float>(), picture, least_score);
    std::ranges::reverse(detections);
    for (const Detection& found : detections) {
        const std::string name =
            yolo.categories() == 80 ? coco_names[found.category] : "class " + std::to_string(found.category);
        char caption[64];
        std::snprintf(caption, sizeof caption, "%s %.2f", name.c_str(), static_cast<double>(found.score));
        const auto pixel = [](float position) { return static_cast<int>(std::lround(position)); };
        std::printf("%s from (%d, %d) to (%d, %d)\n", caption, pixel(found.left), pixel(found.top), pixel(found.right),
                    pixel(found.bottom));
        picture.draw_box(pixel(found.left), pixel(found.top), pixel(found.right), pixel(found.bottom), caption,
                         palette[found.category % std::ssize(palette)]);
    }
    picture.write_png(argv[3]);
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "detector: %s\n", error.what());
    return 2;
}
