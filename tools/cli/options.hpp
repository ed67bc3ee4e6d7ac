#pragma once

#include "session/commands.hpp"
#include "session/offline/protocol.hpp"
#include "tools/cli/config.hpp"

namespace CLI {
class App;
}

// The groups of options that commands share.
namespace chanwatch {

// The options in it exist for tests. They are accepted, but no help, man page or completion shows them.
inline constexpr const char* hidden_group = "";

void add_duration(CLI::App& command, const std::string& name, std::chrono::nanoseconds& value,
                  const std::string& description);
void add_size(CLI::App& command, const std::string& name, std::size_t& value, const std::string& description,
              std::size_t least = 1 << 20);

void add_finding_options(CLI::App& command, WatchOptions& options);
void add_gate_options(CLI::App& command, GateOptions& options, bool with_baseline);
void add_verdict_options(CLI::App& command, WatchOptions& options);  // Those two, the model and the documents.
void add_limit_options(CLI::App& command, WatchOptions& options);
void add_process_options(CLI::App& command, WatchOptions& options);  // Those two, and --record.
void add_live_options(CLI::App& command, WatchOptions& options);
void add_selector_options(CLI::App& command, Selector& selector);
void add_replay_options(CLI::App& replay, ReplayOptions& options);
void add_monitored_protocol(CLI::App& command, WatchOptions& options);
void add_protocol_options(CLI::App& protocol, ProtocolOptions& options);
void add_check_options(CLI::App& check, CheckOptions& options);

// Sets the options of `command` that its command line has left alone. Throws Error, with the line.
void apply_config(CLI::App& app, CLI::App& command, const Config& config);

}  // namespace chanwatch
