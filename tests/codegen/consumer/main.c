#include <stdio.h>

#include "net.h"

int main(void) {
    static _Alignas(64) char arena[NET_ARENA_BYTES + 1];
    float y = 0;
    const int status = net_predict(arena, (const float[]){3, 4}, &y);
    printf("%g", y);
    return status;
}
