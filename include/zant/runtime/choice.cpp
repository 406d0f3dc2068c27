// Chooses, once, the instruction set for each kernel and loop.
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "../dispatch/names.hpp"
#include "../graph/literal.hpp"
#include "../simd/processor.hpp"

// The instruction sets beyond the baseline, each better than the one before: EACH(avx2) EACH(avx512).
#ifndef ZANT_LEVELS
#define ZANT_LEVELS(EACH)
#endif

namespace zant::dispatch {

namespace levels {
Level baseline;
#define ZANT_DECLARE(level) Level level;
ZANT_LEVELS(ZANT_DECLARE)
}  // namespace levels

namespace {

struct Candidate {
    const char* name;
    bool runs;
    Level* code;
};

std::unordered_map<std::string, Function>& functions() {
    static std::unordered_map<std::string, Function> chosen;
    return chosen;
}

std::string key_of(Name name) { return detail::portable_name(name.types, name.target); }

/// A better instruction set replaces what it has; one that adds only integer or bfloat16 instructions leaves the rest.
const char* choose() {
#define ZANT_CANDIDATE(level) {#level, detail::runs_##level(), levels::level},
    const Candidate candidates[]{{"baseline", true, levels::baseline}, ZANT_LEVELS(ZANT_CANDIDATE)};
    const char* const variable = std::getenv("ZANT_INSTRUCTION_SET");
    const std::string_view wanted = variable != nullptr ? variable : "";
    const char* best = nullptr;
    std::string available;
    for (const Candidate& candidate : candidates) {
        if (!candidate.runs) continue;
        candidate.code([](Name name, Function function) { functions()[key_of(name)] = function; });
        if (candidate.name == wanted) return candidate.name;
        available += detail::text(best != nullptr ? ", " : "", candidate.name);
        best = candidate.name;
    }
    if (!wanted.empty())
        detail::fail("ZANT_INSTRUCTION_SET is ", detail::in_quotes(wanted), ", but this processor has ", available);
    return best;
}

}  // namespace

const char* instruction_set() {
    static const char* const name = choose();
    return name;
}

Function find(Name name) {
    // Spelling a key takes longer than planning a step, so each name's text is looked up once.
    static std::mutex mutex;
    static std::map<std::pair<const char*, std::size_t>, Function> asked;
    const std::lock_guard lock{mutex};
    Function& function = asked[{name.types.data(), name.types.size()}];
    if (function != nullptr) return function;
    instruction_set();
    const auto found = functions().find(key_of(name));
    if (found == functions().end()) detail::fail("this build of zant has no code for ", key_of(name));
    return function = found->second;
}

}  // namespace zant::dispatch
