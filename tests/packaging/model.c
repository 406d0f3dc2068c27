// Runs a model that zant_add_model compiled.
#include "ankle_boot.h"
#include "fashion.h"

int main(void) {
    static _Alignas(64) char arena[FASHION_ARENA_BYTES];
    float pixels[FASHION_INPUT_0_SIZE];
    float logits[FASHION_OUTPUT_0_SIZE];
    draw_ankle_boot(pixels);
    return fashion_predict(arena, pixels, logits) == 0 && is_ankle_boot(logits) ? 0 : 1;
}
