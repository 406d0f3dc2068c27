// The C interface of the compiled library, zant::runtime: loads ONNX models and runs them. See docs/runtime.md.
#ifndef ZANT_RUNTIME_H
#define ZANT_RUNTIME_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming, performance-enum-size): this is C.
#include <stddef.h>
#include <stdint.h>

#if !defined(ZANT_EXPORTS)
#define ZANT_API
#elif defined(_WIN32)
#define ZANT_API __declspec(dllexport)
#else
#define ZANT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// Element types, with the values of ONNX's TensorProto.DataType.
enum {
    ZANT_FLOAT32 = 1,
    ZANT_UINT8 = 2,
    ZANT_INT8 = 3,
    ZANT_UINT16 = 4,
    ZANT_INT16 = 5,
    ZANT_INT32 = 6,
    ZANT_INT64 = 7,
    ZANT_BOOL = 9,
    /// IEEE half precision, in 16 bits.
    ZANT_FLOAT16 = 10
};

/// What convolutions and products multiply. See docs/precision.md.
enum { ZANT_PRECISION_FLOAT32 = 0, ZANT_PRECISION_BF16 = 1, ZANT_PRECISION_EMULATED_BF16 = 2 };

/// Dense elements in ONNX's layout. In a description, `data` is null, and a rank or size that the file leaves open is
/// -1.
typedef struct zant_tensor {
    int32_t type;
    int32_t rank;
    const int64_t* shape;
    const void* data;
    /// Inputs go by position, so it may be null in those.
    const char* name;
} zant_tensor;

/// Zero is the default of every member, and so is a null pointer of the whole.
typedef struct zant_options {
    int32_t threads;
    int32_t flush_denormals;
    int32_t no_winograd;
    /// The most bytes of one tensor or arena; the default is 4 GiB.
    int64_t memory_bytes;
} zant_options;

/// A model and the memory to run it. One thread at a time may use it.
typedef struct zant_session zant_session;

// A function that fails returns null, and `zant_error` then gives the cause.

/// `path` is UTF-8.
ZANT_API zant_session* zant_load(const char* path, const zant_options* options);
/// The bytes are not needed afterwards.
ZANT_API zant_session* zant_load_bytes(const void* bytes, size_t size, const zant_options* options);
/// A session for another thread, which shares the weights. Either may be freed first.
ZANT_API zant_session* zant_share(const zant_session* session);
/// A new session of the same model and options, with one of ZANT_PRECISION_*. Either may be freed first.
ZANT_API zant_session* zant_with_precision(const zant_session* session, int32_t precision);
/// Null is allowed.
ZANT_API void zant_free(zant_session* session);

/// Descriptions, which last as long as the session. Inputs that have a default come last.
ZANT_API const zant_tensor* zant_inputs(const zant_session* session, size_t* count);
ZANT_API const zant_tensor* zant_outputs(const zant_session* session, size_t* count);

/// Returns the outputs. They last until the session's next run has ended, so they may be its inputs.
ZANT_API const zant_tensor* zant_run(zant_session* session, const zant_tensor* inputs, size_t count);

/// From now on this output's `data` is a handle that cannot be read, and only be given to the next run as an input. A
/// cache that the model appends to then grows in place. Returns the session.
ZANT_API zant_session* zant_keep(zant_session* session, size_t output);

/// Plans for all inputs whose named sizes are within these maxima, so that their runs allocate nothing. It ends the
/// last run's outputs. Returns the session.
ZANT_API zant_session* zant_reserve(zant_session* session, const char* const* names, const int64_t* maxima,
                                    size_t count);

/// A signal on its way through a causal model. One thread at a time may use it. See docs/realtime.md.
typedef struct zant_stream zant_stream;

typedef struct zant_stream_port {
    /// The floats of one frame.
    int64_t channels;
    /// Its frames for each `frame_multiple` that a call is given. With 0 it has no time, and each call takes one frame.
    int64_t frames;
    const char* name;
} zant_stream_port;

typedef struct zant_stream_info {
    int64_t frame_multiple;
    /// By how many frames of the input the outputs are late.
    int64_t latency;
    size_t input_count;
    const zant_stream_port* inputs;
    size_t output_count;
    const zant_stream_port* outputs;
} zant_stream_info;

/// `time` names the size that is time, and may be null if only one is open. With `latency`, the model may look a
/// bounded way ahead. The session may be freed first.
ZANT_API zant_stream* zant_open_stream(const zant_session* session, const char* time, int32_t latency);
/// Another signal, which shares the weights and continues from where this one is. Either may be freed first.
ZANT_API zant_stream* zant_copy_stream(const zant_stream* stream);
/// Null is allowed.
ZANT_API void zant_free_stream(zant_stream* stream);
/// It lasts as long as the stream.
ZANT_API const zant_stream_info* zant_describe_stream(const zant_stream* stream);

// These two allocate nothing and take no lock, unless they fail. They return the stream.

/// Takes the next frames, whose channels are interleaved.
ZANT_API zant_stream* zant_process(zant_stream* stream, size_t frames, const float* const* inputs,
                                   float* const* outputs);
/// Goes back to the start of a signal.
ZANT_API zant_stream* zant_reset_stream(zant_stream* stream);

/// The cause of this thread's last failure.
ZANT_API const char* zant_error(void);
ZANT_API const char* zant_version(void);
/// The one that was chosen for this processor, such as "avx2".
ZANT_API const char* zant_instruction_set(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, readability-identifier-naming, performance-enum-size)

#endif
