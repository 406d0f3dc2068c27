// An input of examples/fashion/fashion.onnx, and its result.
#pragma once

#include "../../examples/microcontroller/images.h"

static void draw_ankle_boot(float pixels[28 * 28]) {
    for (int i = 0; i < 28 * 28; ++i) pixels[i] = images[0].pixels[i] / 255.0F;
}

// ONNX's reference evaluator gives 15.05.
static int is_ankle_boot(const float logits[10]) { return logits[9] > 15.04F && logits[9] < 15.06F; }
