// The functions of <zant/runtime.h>. No exception leaves them.
#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "../onnx.hpp"
#include "../runtime.h"

namespace zant::inline ZANT_TARGET::detail {
namespace {

// Not a std::string, so that reporting needs no memory and a thread no destructor.
thread_local char last_error[4096];

template <class Function>
auto or_null(Function function) noexcept -> decltype(function()) {
    try {
        return function();
    } catch (const std::bad_alloc&) {
        std::snprintf(last_error, sizeof last_error, "out of memory");
    } catch (const std::exception& error) {
        std::snprintf(last_error, sizeof last_error, "%s", error.what());
    }
    return nullptr;
}

template <class T>
T* given(T* pointer, const char* name) {
    if (pointer == nullptr) fail(name, " is null");
    return pointer;
}

/// A graph's inputs or outputs as C sees them. The ports must outlive it.
class TensorList {
public:
    // One more than needed: null would mean failure, even for an empty list.
    explicit TensorList(const std::vector<Port>& ports) : tensors_(ports.size() + 1), shapes_(ports.size()) {
        for (std::size_t i = 0; i < ports.size(); ++i) {
            tensors_[i] = {static_cast<std::int32_t>(ports[i].type), -1, shapes_[i].data(), nullptr,
                           ports[i].name.c_str()};
            if (ports[i].shape) set(i, *ports[i].shape, nullptr);
        }
    }

    const zant_tensor* describe(std::size_t* count) const {
        *given(count, "count") = shapes_.size();
        return tensors_.data();
    }

    /// The outputs whose positions are in `kept` get a handle in the place of their data.
    const zant_tensor* refer_to(const std::vector<Tensor>& tensors, const std::vector<std::size_t>& kept) {
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            tensors_[i].type = static_cast<std::int32_t>(tensors[i].type());
            const bool is_kept = std::find(kept.begin(), kept.end(), i) != kept.end();
            set(i, tensors[i].shape(), is_kept ? TensorAccess::memory(tensors[i]) : tensors[i].data());
        }
        return tensors_.data();
    }

private:
    void set(std::size_t position, const Shape& shape, const void* data) {
        std::copy(shape.begin(), shape.end(), shapes_[position].begin());
        tensors_[position].rank = static_cast<std::int32_t>(shape.size());
        tensors_[position].data = data;
    }

    std::vector<zant_tensor> tensors_;
    std::vector<std::array<std::int64_t, max_rank>> shapes_;
};

Tensor borrowed(const zant_tensor& tensor, const Port& port) try {
    if (tensor.type != static_cast<std::int32_t>(port.type))
        fail("the type must be ", static_cast<int>(port.type), " (", port.type, "), but it is ", tensor.type);
    if (tensor.rank < 0 || tensor.rank > max_rank) fail("the rank is ", tensor.rank, ", but must be 0 to ", max_rank);
    Shape shape;
    for (Index axis = 0; axis < tensor.rank; ++axis) {
        const std::int64_t size = given(tensor.shape, "the shape")[axis];
        if (!std::in_range<Index>(size)) fail("the size ", size, " is too large to address");
        shape.push_back(static_cast<Index>(size));
    }
    if (port.type == ElementType::float16) return Tensor::borrow(static_cast<const Float16*>(tensor.data), shape);
    return visit_type(port.type,
                      [&]<class T>(T /*zero*/) { return Tensor::borrow(static_cast<const T*>(tensor.data), shape); });
} catch (const Error& error) {
    fail("input ", in_quotes(port.name), ": ", error.what());
}

class CSession {
public:
    CSession(OnnxModel model, const Executor& executor)
        : model_{std::move(model)}, executor_{executor}, session_{model_, executor} {}

    [[nodiscard]] CSession shared() const { return {model_, executor_}; }
    [[nodiscard]] CSession with_precision(std::int32_t precision) const {
        static_assert(static_cast<int>(LoadOptions::Precision::emulated_bf16) == ZANT_PRECISION_EMULATED_BF16);
        if (precision < ZANT_PRECISION_FLOAT32 || precision > ZANT_PRECISION_EMULATED_BF16)
            fail("the precision is ", precision, ", but must be one of ZANT_PRECISION_*");
        const Target target = running_target(static_cast<LoadOptions::Precision>(precision));
        return {Introspection::for_target(model_, target), executor_};
    }
    [[nodiscard]] const OnnxModel& model() const { return model_; }
    [[nodiscard]] const TensorList& inputs() const { return input_ports_; }
    [[nodiscard]] const TensorList& outputs() const { return output_ports_; }

    const zant_tensor* run(const zant_tensor* inputs, std::size_t count) {
        if (count > model_.inputs().size())
            fail("the model has ", model_.inputs().size(), " inputs, but ", count, " are given");
        inputs_.clear();
        for (std::size_t i = 0; i < count; ++i)
            inputs_.push_back(input(given(inputs, "inputs")[i], model_.inputs()[i]));
        // Two sets take turns, since the inputs may lie in the last results.
        Results& next = results_[1 - latest_];
        session_.run(inputs_, next.tensors);
        latest_ = 1 - latest_;
        return next.list.refer_to(next.tensors, kept_);
    }

    void keep(std::size_t output) {
        if (output >= model_.outputs().size())
            fail("the model has ", model_.outputs().size(), " outputs, so there is no output ", output);
        if (std::find(kept_.begin(), kept_.end(), output) == kept_.end()) kept_.push_back(output);
    }

    void reserve(const char* const* names, const std::int64_t* maxima, std::size_t count) {
        NamedSizes::Maxima sizes;
        for (std::size_t i = 0; i < count; ++i) {
            if (!std::in_range<Index>(given(maxima, "maxima")[i]))
                fail("the size ", maxima[i], " is too large to address");
            sizes.emplace_back(given(given(names, "names")[i], "a name"), static_cast<Index>(maxima[i]));
        }
        inputs_.reserve(model_.inputs().size());
        for (Results& results : results_) session_.reserve(sizes, results.tensors);
    }

private:
    /// The caller's memory, or a kept output.
    [[nodiscard]] Tensor input(const zant_tensor& tensor, const Port& port) const {
        Tensor described = borrowed(tensor, port);
        for (const Results& results : results_) {
            for (const std::size_t position : kept_) {
                if (position >= results.tensors.size()) continue;
                const Tensor& output = results.tensors[position];
                if (!output || tensor.data != TensorAccess::memory(output)) continue;
                if (&results != &results_[latest_] || output.type() != port.type || output.shape() != described.shape())
                    fail("input ", in_quotes(port.name), " is a kept output, but not as the last run returned it");
                return output;
            }
        }
        return described;
    }

    struct Results {
        TensorList list;
        std::vector<Tensor> tensors{};
    };

    OnnxModel model_;
    Executor executor_;
    Session session_;
    TensorList input_ports_{model_.inputs()};
    TensorList output_ports_{model_.outputs()};
    std::vector<Tensor> inputs_;
    Results results_[2]{{TensorList{model_.outputs()}}, {TensorList{model_.outputs()}}};
    int latest_ = 0;
    std::vector<std::size_t> kept_;
};

/// It points into itself, so it never moves.
struct CStream {
    explicit CStream(StreamSession given) : stream{std::move(given)} {
        for (const std::vector<StreamPort>* side : {&stream.inputs(), &stream.outputs()}) {
            for (const StreamPort& port : *side) ports.push_back({port.channels, port.frames, port.name.c_str()});
        }
        const std::size_t inputs = stream.inputs().size();
        info = {stream.frame_multiple(), stream.latency(),     inputs, ports.data(),
                stream.outputs().size(), ports.data() + inputs};
    }

    StreamSession stream;
    std::vector<zant_stream_port> ports;
    zant_stream_info info{};
};

// A zant_session and a zant_stream are never defined: they are the C names of these.
zant_stream* handle_of(CStream* stream) { return reinterpret_cast<zant_stream*>(stream); }

const CStream& stream_of(const zant_stream* handle) {
    return *reinterpret_cast<const CStream*>(given(handle, "the stream"));
}
CStream& stream_of(zant_stream* handle) { return *reinterpret_cast<CStream*>(given(handle, "the stream")); }

zant_session* handle_of(CSession* session) { return reinterpret_cast<zant_session*>(session); }

const CSession& session_of(const zant_session* handle) {
    return *reinterpret_cast<const CSession*>(given(handle, "the session"));
}

CSession& session_of(zant_session* handle) { return *reinterpret_cast<CSession*>(given(handle, "the session")); }

template <class Source>
zant_session* open_session(const Source& source, const zant_options* pointer) {
    const zant_options options = pointer != nullptr ? *pointer : zant_options{};
    if (options.memory_bytes < 0 || !std::in_range<Index>(options.memory_bytes))
        fail("memory_bytes cannot be ", options.memory_bytes);
    // A bad ZANT_INSTRUCTION_SET is then the error of loading, and not of some node.
    instruction_set();
    LoadOptions load{.winograd = options.no_winograd == 0};
    if (options.memory_bytes > 0) load.limits.memory_bytes = static_cast<Index>(options.memory_bytes);
    const Executor executor{.threads = options.threads == 0 ? 1 : options.threads,
                            .flush_denormals = options.flush_denormals != 0};
    return handle_of(new CSession{load_onnx(source, load), executor});
}

}  // namespace
}  // namespace zant::inline ZANT_TARGET::detail

using namespace zant::detail;

zant_session* zant_load(const char* path, const zant_options* options) {
    return or_null([&] {
        const std::string_view name = given(path, "the path");
        return open_session(std::filesystem::path{std::u8string{name.begin(), name.end()}}, options);
    });
}

zant_session* zant_load_bytes(const void* bytes, size_t size, const zant_options* options) {
    return or_null(
        [&] { return open_session(std::span{static_cast<const std::byte*>(given(bytes, "bytes")), size}, options); });
}

zant_session* zant_share(const zant_session* session) {
    return or_null([&] { return handle_of(new CSession{session_of(session).shared()}); });
}

zant_session* zant_with_precision(const zant_session* session, int32_t precision) {
    return or_null([&] { return handle_of(new CSession{session_of(session).with_precision(precision)}); });
}

void zant_free(zant_session* session) { delete reinterpret_cast<CSession*>(session); }

const zant_tensor* zant_inputs(const zant_session* session, size_t* count) {
    return or_null([&] { return session_of(session).inputs().describe(count); });
}

const zant_tensor* zant_outputs(const zant_session* session, size_t* count) {
    return or_null([&] { return session_of(session).outputs().describe(count); });
}

const zant_tensor* zant_run(zant_session* session, const zant_tensor* inputs, size_t count) {
    return or_null([&] { return session_of(session).run(inputs, count); });
}

zant_session* zant_keep(zant_session* session, size_t output) {
    return or_null([&] {
        session_of(session).keep(output);
        return session;
    });
}

zant_session* zant_reserve(zant_session* session, const char* const* names, const int64_t* maxima, size_t count) {
    return or_null([&] {
        session_of(session).reserve(names, maxima, count);
        return session;
    });
}

zant_stream* zant_open_stream(const zant_session* session, const char* time, int32_t latency) {
    return or_null([&] {
        const zant::StreamOptions options{time != nullptr ? time : "", latency != 0};
        return handle_of(new CStream{zant::StreamSession{session_of(session).model(), options}});
    });
}

zant_stream* zant_copy_stream(const zant_stream* stream) {
    return or_null([&] { return handle_of(new CStream{stream_of(stream).stream}); });
}

void zant_free_stream(zant_stream* stream) { delete reinterpret_cast<CStream*>(stream); }

const zant_stream_info* zant_describe_stream(const zant_stream* stream) {
    return or_null([&] { return &stream_of(stream).info; });
}

zant_stream* zant_process(zant_stream* stream, size_t frames, const float* const* inputs, float* const* outputs) {
    return or_null([&] {
        CStream& own = stream_of(stream);
        own.stream.process(static_cast<zant::Index>(frames), {given(inputs, "inputs"), own.info.input_count},
                           {given(outputs, "outputs"), own.info.output_count});
        return stream;
    });
}

zant_stream* zant_reset_stream(zant_stream* stream) {
    return or_null([&] {
        stream_of(stream).stream.reset();
        return stream;
    });
}

const char* zant_error() { return last_error; }
const char* zant_version() { return ZANT_VERSION; }
const char* zant_instruction_set() { return or_null(instruction_set); }
