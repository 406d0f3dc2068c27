// One line on standard error that says what the program is busy with. Only a terminal gets it.
#pragma once

#include <string>

namespace cli {

/// Replaces the line.
void show_progress(const std::string& activity);
/// The same with a bar, for `done` from 0 to 1. It is drawn at most ten times a second.
void show_progress(const std::string& activity, double done);
/// Call this before printing anything.
void clear_progress();

}  // namespace cli
