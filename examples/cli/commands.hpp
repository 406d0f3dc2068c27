// What the command line asks for. The parser and the commands are separate units, since each is slow to compile.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace cli {

struct Request {
    std::string model;
    /// Each is `[NAME=]FILE`.
    std::vector<std::string> inputs;
    /// Each is `INPUT=1x3x224x224` or `SIZE=32`.
    std::vector<std::string> shapes;
    /// Each is `SIZE=128`.
    std::vector<std::string> maxima;
    std::vector<std::string> cases;
    std::string output;
    std::string name = "net";
    std::string precision = "float32";
    std::string target = "none";
    /// The name of a stream's size that is time.
    std::string time;
    std::ptrdiff_t ram_bytes = 0;
    std::ptrdiff_t threads = 1;
    std::ptrdiff_t memory_mib = 4096;
    std::ptrdiff_t turns = 1'000'000;
    double seconds = 1;
    double rtol = 1e-3;
    double atol = -1;
    bool no_fuse = false;
    bool no_winograd = false;
    bool integer_io = false;
    bool flush_denormals = false;
    bool json = false;
    bool profile = false;
    bool explain = false;
    bool dot = false;
    bool steps = false;
    bool stream = false;
    bool latency = false;
};

// Each returns the exit status, and throws what it declines.
int run(const Request& request);
int plan(const Request& request);
int bench(const Request& request);
int check(const Request& request);
int compile(const Request& request);
int export_onnx(const Request& request);

std::string version();

}  // namespace cli
