// Calls the model "image" from C. Its first output holds the logarithms of probabilities.
#include <math.h>

#include "net.h"

static _Alignas(64) char arena[NET_ARENA_BYTES];
static float x[NET_INPUT_0_SIZE];
static float y[NET_OUTPUT_0_SIZE];
static float pooled[NET_OUTPUT_1_SIZE];

int main(void) {
    const int shape[NET_OUTPUT_0_RANK] = NET_OUTPUT_0_SHAPE;
    if (net_predict(arena, x, y, pooled) != 0) return 1;
    double sum = 0;
    for (int i = 0; i < shape[1]; ++i) sum += exp(y[i]);
    return fabs(sum - 1) < 1e-5 ? 0 : 1;
}
