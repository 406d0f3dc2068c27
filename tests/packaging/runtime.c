// The C interface of zant::runtime. Takes fashion.onnx, a model of z = x - y on three floats, and amplifier.onnx.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zant/runtime.h>

#include "ankle_boot.h"

static void check(int holds, int line) {
    if (holds) return;
    fprintf(stderr, "runtime.c:%d fails; the last error is \"%s\"\n", line, zant_error());
    exit(1);
}

#define CHECK(condition) check(!!(condition), __LINE__)
#define DECLINES(call, cause) CHECK((call) == NULL && strstr(zant_error(), cause) != NULL)

static void describes_and_runs(const char* path) {
    zant_session* first = zant_load(path, &(zant_options){.threads = 2});
    CHECK(first);
    zant_session* session = zant_share(first);
    zant_free(first);

    size_t count = 0;
    const zant_tensor* declared = zant_inputs(session, &count);
    CHECK(count == 1 && strcmp(declared->name, "image") == 0 && declared->type == ZANT_FLOAT32);
    CHECK(declared->rank == 4 && declared->shape[3] == 28 && declared->data == NULL);
    CHECK(zant_outputs(session, &count)->shape[1] == 10 && count == 1);

    float pixels[28 * 28];
    draw_ankle_boot(pixels);
    const zant_tensor image = {ZANT_FLOAT32, 4, (const int64_t[]){1, 1, 28, 28}, pixels, NULL};
    const zant_tensor* logits = zant_run(session, &image, 1);
    CHECK(logits && logits->rank == 2 && logits->shape[0] == 1 && is_ankle_boot(logits->data));

    const size_t bytes = 10 * sizeof(float);
    for (int32_t precision = ZANT_PRECISION_FLOAT32; precision <= ZANT_PRECISION_EMULATED_BF16; ++precision) {
        zant_session* other = zant_with_precision(session, precision);
        const zant_tensor* result = zant_run(other, &image, 1);
        CHECK(result && is_ankle_boot(result->data));
        // What ZANT_PRECISION_BF16 gives depends on the processor.
        if (precision != ZANT_PRECISION_BF16)
            CHECK((memcmp(result->data, logits->data, bytes) == 0) == (precision == ZANT_PRECISION_FLOAT32));
        zant_free(other);
    }
    DECLINES(zant_with_precision(session, 3), "the precision is 3");
    zant_free(session);
}

static void takes_outputs_back(zant_session* session) {
    const int64_t three[] = {3};
    zant_tensor inputs[] = {{ZANT_FLOAT32, 1, three, (const float[]){10, 20, 30}, NULL},
                            {ZANT_FLOAT32, 1, three, (const float[]){1, 2, 3}, NULL}};
    for (int run = 1; run <= 5; ++run) {
        const zant_tensor* outputs = zant_run(session, inputs, 2);
        CHECK(outputs && ((const float*)outputs->data)[2] == 30 - 3 * run);
        inputs[0] = outputs[0];
        // A failed run leaves the last outputs as they are.
        DECLINES(zant_run(session, inputs, 1), "input \"y\" is missing");
    }
}

static void takes_kept_outputs_back(const zant_session* model) {
    zant_session* session = zant_share(model);
    DECLINES(zant_keep(session, 1), "there is no output 1");
    DECLINES(zant_reserve(session, (const char*[]){"n"}, (const int64_t[]){4}, 1), "no input has a size named \"n\"");
    CHECK(zant_reserve(session, NULL, NULL, 0) && zant_keep(session, 0));
    const zant_tensor values = {ZANT_FLOAT32, 1, (const int64_t[]){3}, (const float[]){1, 2, 3}, NULL};
    zant_tensor inputs[] = {values, values};
    const zant_tensor first = inputs[0] = *zant_run(session, inputs, 2);
    CHECK(zant_run(session, inputs, 2));
    inputs[1] = first;
    DECLINES(zant_run(session, inputs, 2), "is a kept output, but not as the last run returned it");
    zant_free(session);
}

static void declines_bad_inputs(zant_session* session) {
    const float values[4] = {0};
    const zant_tensor good = {ZANT_FLOAT32, 1, (const int64_t[]){3}, values, NULL};
    const struct {
        zant_tensor tensor;
        const char* cause;
    } cases[] = {
        {{77, 1, good.shape, values, NULL}, "input \"y\": the type must be 1 (float32), but it is 77"},
        {{ZANT_FLOAT32, -1, good.shape, values, NULL}, "the rank is -1"},
        {{ZANT_FLOAT32, 99, good.shape, values, NULL}, "the rank is 99"},
        {{ZANT_FLOAT32, 1, NULL, values, NULL}, "the shape is null"},
        {{ZANT_FLOAT32, 1, good.shape, NULL, NULL}, "null pointer"},
        {{ZANT_FLOAT32, 1, (const int64_t[]){-1}, values, NULL}, "negative"},
        {{ZANT_FLOAT32, 1, (const int64_t[]){4}, values, NULL}, "must be 3, but it is 4"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; ++i) {
        const zant_tensor inputs[] = {good, cases[i].tensor};
        DECLINES(zant_run(session, inputs, 2), cases[i].cause);
    }
    const zant_tensor too_many[] = {good, good, good};
    DECLINES(zant_run(session, too_many, 3), "3 are given");
    DECLINES(zant_run(session, NULL, 2), "inputs is null");
    DECLINES(zant_run(NULL, too_many, 2), "the session is null");
    DECLINES(zant_inputs(session, NULL), "count is null");
}

static void declines_bad_loads(const char* path) {
    DECLINES(zant_load("missing.onnx", NULL), "missing.onnx: cannot open");
    DECLINES(zant_load(NULL, NULL), "the path is null");
    DECLINES(zant_load_bytes("no model", 8, NULL), "ONNX");
    DECLINES(zant_load(path, &(zant_options){.threads = -1}), "threads is -1");
    DECLINES(zant_load(path, &(zant_options){.memory_bytes = -1}), "memory_bytes cannot be -1");
    DECLINES(zant_load(path, &(zant_options){.memory_bytes = 16}), "memory_bytes is 16");
    zant_free(NULL);
}

static void streams(const char* path, const zant_session* fixed) {
    enum { frames = 200 };
    float x[frames];
    float whole[frames];
    float cut[frames];
    for (int i = 0; i < frames; ++i) x[i] = 0.0625F;
    zant_session* session = zant_load(path, NULL);
    DECLINES(zant_open_stream(fixed, NULL, 0), "no open size");
    DECLINES(zant_open_stream(session, "length", 0), "no open size is named \"length\"");
    zant_stream* stream = zant_open_stream(session, NULL, 0);
    zant_free(session);
    const zant_stream_info* info = zant_describe_stream(stream);
    CHECK(info && info->frame_multiple == 1 && info->latency == 0 && info->input_count == 1 && info->output_count == 1);
    CHECK(info->outputs->channels == 1 && info->outputs->frames == 1 && strcmp(info->inputs->name, "clean") == 0);

    CHECK(zant_process(stream, frames, (const float*[]){x}, (float*[]){whole}));
    // The circuit that it was trained on settles at tanh(8 x), which is 0.46.
    CHECK(whole[0] < 0.2F && whole[frames - 1] > 0.41F && whole[frames - 1] < 0.51F);
    CHECK(zant_process(zant_reset_stream(stream), 7, (const float*[]){x}, (float*[]){cut}));
    zant_stream* copy = zant_copy_stream(stream);
    zant_free_stream(stream);
    CHECK(zant_process(copy, frames - 7, (const float*[]){x + 7}, (float*[]){cut + 7}));
    CHECK(memcmp(whole, cut, sizeof whole) == 0);
    DECLINES(zant_process(copy, 1, (const float*[]){NULL}, (float*[]){cut}), "an input is null");
    DECLINES(zant_process(NULL, 1, NULL, NULL), "the stream is null");
    zant_free_stream(copy);
}

static zant_session* load_from_memory(const char* path) {
    char bytes[4096];
    FILE* file = fopen(path, "rb");
    CHECK(file);
    const size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    return zant_load_bytes(bytes, size, NULL);
}

int main(int argc, char** argv) {
    CHECK(argc == 4);
    describes_and_runs(argv[1]);
    declines_bad_loads(argv[1]);
    zant_session* difference = load_from_memory(argv[2]);
    CHECK(difference);
    takes_outputs_back(difference);
    takes_kept_outputs_back(difference);
    declines_bad_inputs(difference);
    streams(argv[3], difference);
    zant_free(difference);
    printf("zant %s for %s\n", zant_version(), zant_instruction_set());
    return 0;
}
