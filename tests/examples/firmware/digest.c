// Prints a hash of what tests/codegen/odd_network.hpp makes of some noise, on a board or on a desktop.
#include "net.h"

#if defined(CLOCK_MHZ)
#include "board.h"
#else
#include <stdio.h>
static void print(const char* text) { fputs(text, stdout); }
static void print_number(size_t number) { printf("%zu", number); }
#endif

static _Alignas(64) unsigned char arena[NET_ARENA_BYTES];
static uint8_t image[NET_INPUT_0_SIZE];
static int8_t results[NET_OUTPUT_0_SIZE + NET_OUTPUT_1_SIZE + NET_OUTPUT_2_SIZE];

int main(void) {
    uint32_t noise = 1;
    for (size_t i = 0; i < sizeof image; ++i) image[i] = (uint8_t)((noise = noise * 1664525 + 1013904223) >> 24);
    int8_t* const logits = results + NET_OUTPUT_0_SIZE;
    if (net_predict(arena, image, results, logits, logits + NET_OUTPUT_1_SIZE) != 0) return 1;

    uint32_t hash = 0;
    bool seen[256] = {false};
    size_t values = 0;
    for (size_t i = 0; i < sizeof results; ++i) {
        const uint8_t byte = (uint8_t)results[i];
        hash = hash * 16777619 + byte;
        values += !seen[byte];
        seen[byte] = true;
    }
    print("digest ");
    print_number(hash);
    print("\n");
    // Saturated results would hide a fault.
    return values > 60 ? 0 : 1;
}
