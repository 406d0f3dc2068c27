// Classifies three images of clothing on a Cortex-M, and says how much memory and work that takes.
#include "board.h"
#include "fashion.h"
#include "images.h"

static const char* const classes[FASHION_OUTPUT_0_SIZE] = {"T-shirt/top", "trouser", "pullover", "dress", "coat",
                                                           "sandal",      "shirt",   "sneaker",  "bag",   "ankle boot"};

static _Alignas(64) unsigned char arena[FASHION_ARENA_BYTES];
static size_t instructions;

#if defined(FASHION_INPUT_0_SCALE)
typedef int8_t Element;
// The input's scale is 1/255, so a pixel needs only the zero point.
static Element encoded(unsigned char pixel) { return (Element)(pixel + FASHION_INPUT_0_ZERO_POINT); }
static int score(Element y) { return y - FASHION_OUTPUT_0_ZERO_POINT; }
static const char unit[] = "/256";
#else
typedef float Element;
static Element encoded(unsigned char pixel) { return pixel / 255.0F; }
static int score(Element y) { return (int)(y * 100 + 0.5F); }
static const char unit[] = "/100";
#endif

static Element pixels[FASHION_INPUT_0_SIZE];

/// Returns whether the prediction is the image's label.
static bool classify(const struct Image* image) {
    for (size_t i = 0; i < FASHION_INPUT_0_SIZE; ++i) pixels[i] = encoded(image->pixels[i]);
    Element scores[FASHION_OUTPUT_0_SIZE];
    const size_t start = nanoseconds();
    if (fashion_predict(arena, pixels, scores) != 0) return false;
    instructions = nanoseconds() - start;

    size_t best = 0;
    for (size_t i = 1; i < FASHION_OUTPUT_0_SIZE; ++i) best = scores[i] > scores[best] ? i : best;
    print(classes[best]);
    print(" (score ");
    print_number((size_t)score(scores[best]));
    print(unit);
    print(best == image->label ? "): right\n" : "): wrong\n");
    return best == image->label;
}

static void report(const char* before, size_t bytes, const char* after) {
    print(before);
    print_number(bytes);
    print(after);
}

int main(void) {
    bool right = true;
    for (size_t i = 0; i < sizeof images / sizeof images[0]; ++i) right = classify(&images[i]) && right;

    report("flash: ", flash_bytes(), " bytes, ");
    report("of which code ", code_bytes(), "\n");
    report("RAM: ", variable_bytes() + stack_bytes(), " bytes, ");
    report("of which arena ", sizeof arena, " ");
    report("and stack ", stack_bytes(), "\n");
    report("instructions: ", instructions / 1000, " thousand\n");
    return right ? 0 : 1;
}
