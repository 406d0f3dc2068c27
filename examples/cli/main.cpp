// The zant program: its command line and its exit status.
#if !defined(_WIN32)
#include <poll.h>
#endif

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <new>

#include "commands.hpp"
#include "progress.hpp"
#include "signals.hpp"

namespace {

constexpr int declined = 2;

class CommandLine {
public:
    CommandLine() {
        app_.set_version_flag("--version", cli::version());
        app_.require_subcommand(1);
        app_.footer(examples({"zant plan net.onnx --explain", "zant run net.onnx -i image.npy -o out",
                              "zant bench net.onnx --profile", "zant check --help"}));

        CLI::App* run = add("run", "Run a model and write DIR/output_0.npy, ...", cli::run,
                            {"zant run net.onnx -i image.npy -o out",
                             "zant run net.onnx -i audio=frame.npy -i state=zeros.npy -o out"});
        add_model(run);
        add_inputs(run);
        run->add_option("-o,--output", request_.output, "The folder for the outputs")->type_name("DIR")->required();
        add_execution(run);
        add_target(run);

        CLI::App* plan = add("plan", "Show the steps that a model runs as", cli::plan,
                             {"zant plan net.onnx --shape images=1x3x416x416", "zant plan net.onnx --explain",
                              "zant plan net.onnx --dot | dot -Tsvg -o plan.svg"});
        add_model(plan);
        add_execution(plan);
        add_target(plan);
        plan->add_flag("--json", request_.json, "Print JSON");
        plan->add_flag("--explain", request_.explain, "Also say why each near-miss was not fused")
            ->excludes("--no-fuse");
        plan->add_flag("--dot", request_.dot, "Print the graph for Graphviz, with its chains boxed")
            ->excludes("--json", "--explain");

        CLI::App* bench =
            add("bench", "Time whole calls on random data", cli::bench,
                {"zant bench net.onnx --shape length=32 --seconds 5", "zant bench net.onnx --shape length=5..128",
                 "zant bench net.onnx --threads 2 --profile"});
        add_model(bench);
        add_execution(bench);
        bench->add_option("--seconds", request_.seconds, "How long to measure")
            ->check(CLI::Range(0.0, 86400.0))
            ->capture_default_str();
        bench->add_flag("--profile", request_.profile, "Also time each step, against the limits of this machine");
        bench->add_flag("--json", request_.json, "Print JSON");

        CLI::App* check =
            add("check", "Run cases in the layout of ONNX's backend tests, and compare", cli::check,
                {"zant check cases/", "zant check cases/detector --steps", "zant check net.onnx --steps -i image.npy"});
        check->add_option("FOLDER", request_.cases, "A case, or any folder above some; with --steps also one model")
            ->required();
        check->add_flag("--steps", request_.steps, "Also run unfused, and name the first step where the two part")
            ->excludes("--no-fuse");
        add_inputs(check);
        add_shapes(check);
        check->add_option("--rtol", request_.rtol, "Tolerance relative to each value")
            ->check(CLI::NonNegativeNumber)
            ->capture_default_str();
        check->add_option("--atol", request_.atol, "Absolute tolerance [1e-6 + rtol x the tensor's root mean square]")
            ->check(CLI::NonNegativeNumber);
        add_execution(check);
        add_target(check)->excludes("--steps");

        CLI::App* compile = add("compile", "Write a model as C++ with a C interface", cli::compile,
                                {"zant compile net.onnx -o generated --name net",
                                 "zant compile net.onnx -o generated --max batch=8 --max length=128",
                                 "zant compile net.tflite -o generated --target cortex-m4 --ram 32768",
                                 "zant compile amp.onnx -o generated --stream"});
        add_model(compile);
        compile->add_option("--max", request_.maxima, "A named size that each call gives, and its maximum")
            ->type_name("SIZE=N")
            ->allow_extra_args(false);
        add_precision(compile);
        CLI::Option* target = add_target(compile);
        compile
            ->add_option("--ram", request_.ram_bytes, "Take the fastest plan whose arena has at most this many bytes")
            ->type_name("BYTES")
            ->check(CLI::PositiveNumber)
            ->needs(target);
        CLI::Option* stream = compile->add_flag("--stream", request_.stream,
                                                "Make a causal model take its signal in blocks of any length");
        compile->add_option("--time", request_.time, "The open size that is time, if there are several")
            ->type_name("SIZE")
            ->needs(stream);
        compile->add_flag("--latency", request_.latency, "Wait for the frames that the model looks ahead")
            ->needs(stream);
        compile->add_option("-o,--output", request_.output, "The folder for NAME.hpp, NAME.h and NAME.cpp")
            ->type_name("DIR")
            ->required();
        compile->add_option("--name", request_.name, "Of the files, and the prefix of every symbol")
            ->capture_default_str();
        compile->add_option("--threads", request_.threads, "Has no effect: compiled models run on the calling thread");

        CLI::App* exporter = add("export", "Write a model as standard ONNX with each chain a local function",
                                 cli::export_onnx, {"zant export net.onnx -o fused.onnx"});
        add_model(exporter);
        exporter->add_option("-o,--output", request_.output, "The ONNX file to write")->type_name("FILE")->required();
    }

    int execute(int argc, char** argv) {
        try {
            app_.parse(argc, argv);
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? 0 : declined;
        }
        return command_(request_);
    }

private:
    using Command = int (*)(const cli::Request&);

    static std::string examples(std::initializer_list<const char*> lines) {
        std::string footer = "Examples:";
        for (const char* line : lines) footer += std::string{"\n  "} + line;
        return footer;
    }

    CLI::App* add(const char* name, const char* description, Command command,
                  std::initializer_list<const char*> lines) {
        CLI::App* parser = app_.add_subcommand(name, description);
        parser->footer(examples(lines));
        parser->callback([this, command] { command_ = command; });
        parser->add_flag("--no-fuse", request_.no_fuse, "Run every ONNX node as a step of its own");
        parser->add_flag("--no-winograd,--small", request_.no_winograd,
                         "Compute 3x3 convolutions directly: slower, smaller and more exact");
        parser->add_flag("--integer-io", request_.integer_io,
                         "Drop the QuantizeLinear behind inputs and the DequantizeLinear before outputs");
        parser
            ->add_option("--max-memory", request_.memory_mib,
                         "Decline a model that needs a larger tensor or arena, in MiB")
            ->check(CLI::Range(1, 1 << 24))
            ->capture_default_str();
        parser->add_option("--max-turns", request_.turns, "Stop a run whose Loop and Scan nodes take more turns in all")
            ->check(CLI::PositiveNumber)
            ->capture_default_str();
        return parser;
    }

    void add_model(CLI::App* parser) {
        parser->add_option("MODEL", request_.model, "An ONNX or TFLite file")->required();
        add_shapes(parser);
    }

    void add_inputs(CLI::App* parser) {
        parser->add_option("-i,--input", request_.inputs, "An input as .npy or TensorProto .pb, by position or by name")
            ->type_name("[NAME=]FILE");
    }

    void add_shapes(CLI::App* parser) {
        parser
            ->add_option("--shape", request_.shapes,
                         "An input's shape, as image=1x3x64x64, or a size by its name, as length=32")
            ->type_name("NAME=SIZES")
            ->allow_extra_args(false);
    }

    void add_precision(CLI::App* parser) {
        parser->add_option("--precision", request_.precision, "What convolutions and matrix products multiply")
            ->check(CLI::IsMember({"float32", "bf16", "emulated-bf16"}))
            ->capture_default_str();
    }

    CLI::Option* add_target(CLI::App* parser) {
        return parser
            ->add_option("--target", request_.target,
                         "Use the integer kernels of cortex-m0plus, cortex-m4, cortex-m7, cortex-m33 or cortex-m55")
            ->type_name("CORE");
    }

    void add_execution(CLI::App* parser) {
        add_precision(parser);
        parser->add_option("--threads", request_.threads, "The number of threads")
            ->check(CLI::Range(1, 1024))
            ->capture_default_str();
        parser->add_flag("--flush-denormals", request_.flush_denormals, "Treat denormal floats as zero");
    }

    CLI::App app_{"Runs ONNX and TFLite models on fused kernels.", "zant"};
    cli::Request request_;
    Command command_ = nullptr;
};

/// Whether standard output is a pipe whose reader has had enough, as `head` does. That is no error.
bool reader_has_left() {
#if defined(_WIN32)
    return false;
#else
    pollfd output{.fd = fileno(stdout), .events = POLLOUT, .revents = 0};
    return poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
#endif
}

/// Ends the command with `status`, and with a message if there is one.
int finish(int status, const char* message = nullptr) {
    cli::clear_progress();
    cli::end_if_signalled();
    if (message != nullptr) std::fprintf(stderr, "zant: %s\n", message);
    return status;
}

}  // namespace

int main(int argc, char** argv) try {
    cli::handle_signals();
    const int status = CommandLine{}.execute(argc, argv);
    cli::clear_progress();
    if ((std::fflush(stdout) == 0 && std::ferror(stdout) == 0) || reader_has_left()) return finish(status);
    return finish(declined, "cannot write to standard output");
} catch (const std::bad_alloc&) {
    return finish(declined, "out of memory");
} catch (const std::exception& error) {
    return finish(declined, error.what());
}
