// The commands are headers of this one unit, so that the walker is compiled once.
#define ZANT_PORTABLE_BF16

#include "commands.hpp"

#include "bench.hpp"
#include "check.hpp"
#include "compile.hpp"
#include "export.hpp"
#include "plan.hpp"
#include "run.hpp"

namespace cli {

int run(const Request& request) { return run_command(request); }
int plan(const Request& request) { return plan_command(request); }
int bench(const Request& request) { return bench_command(request); }
int check(const Request& request) { return check_command(request); }
int compile(const Request& request) { return compile_command(request); }
int export_onnx(const Request& request) { return export_command(request); }

std::string version() { return text("zant ", ZANT_VERSION, " for ", zant::detail::instruction_set()); }

}  // namespace cli
