// Ends the program on Ctrl-C and the like without leaving temporary files. cmake/compiler.cpp uses this too.
#pragma once

#include <csignal>
#include <zant/io/file.hpp>

namespace cli {

/// Ends the program as the signal would have, so that a shell or make sees the cause. Does nothing if none has come.
inline void end_if_signalled() {
    if (const int number = zant::detail::write_interruption.signal; number != 0) {
        std::signal(number, SIG_DFL);
        std::raise(number);
    }
}

/// While files are being written, a signal makes the write fail and clean up; call `end_if_signalled` afterwards. At
/// any other time it ends the program at once.
inline void handle_signals() {
    const auto handler = [](int number) {
        zant::detail::write_interruption.signal = number;
        if (zant::detail::write_interruption.staged_files == 0) end_if_signalled();
    };
#if defined(_WIN32)
    const int ending[]{SIGINT, SIGTERM};
#else
    const int ending[]{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU};
    // A closed pipe or a full quota is then an error of the write.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
#endif
    for (const int number : ending) {
        // What the parent ignores, as nohup does, stays ignored.
        if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
    }
}

}  // namespace cli
