#include "tools/cli/manual.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace chanwatch::manual {
namespace {

std::string roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n", "\n\\&"}});
}

std::string roff_of(const Command& command) {
  std::string text = fmt::format(".SS {}\n{}.\n", command.name, roff(command.description));
  for (const Option& option : command.options) {
    const std::string names = fmt::format("{}", fmt::join(option.names, ", "));
    text += option.is_positional() ? fmt::format(".TP\n\\fI{}\\fR\n", absl::AsciiStrToUpper(names))
                                   : fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n", roff(names), roff(option.value));
    text += roff(option.description) + ".\n";
  }
  return text + fmt::format(".PP\nExamples:\n.RS\n.nf\n{}\n.fi\n.RE\n", roff(command.examples));
}

bool takes_path(const Option& option) {
  return option.value == "FILE" || option.value == "BINARY" || option.value == "PKG" || option.value == "DIR" ||
         option.value == "PATH";
}

std::string bash_case(const Command& command) {
  std::string values;
  std::vector<std::string> names;
  for (const Option& option : command.options) {
    if (option.is_positional()) {
      values += option.choices.empty()
                    ? ""
                    : fmt::format("        {}) choices='{}' files= ;;\n", command.name, fmt::join(option.choices, " "));
      continue;
    }
    names.insert(names.end(), option.names.begin(), option.names.end());
    if (!option.value.empty()) {
      values += fmt::format(
          "        {}) {} ;;\n", fmt::join(option.names, " | "),
          takes_path(option) ? "return" : fmt::format("choices='{}' files=", fmt::join(option.choices, " ")));
    }
  }
  return fmt::format(
      "    {})\n      case $previous in\n{}        *) [[ $word == -* ]] && choices='{}' files= ;;\n      esac\n      "
      ";;\n",
      command.name, values, fmt::join(names, " "));
}

std::string zsh_text(const std::string& text) {
  return absl::StrReplaceAll(text, {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}, {"`", ""}});
}

std::string zsh_case(const Command& command) {
  std::string text = fmt::format("    {}) _arguments -S", command.name);
  std::string rest = command.name == "run" ? "'*::program:_normal'" : "";
  for (const Option& option : command.options) {
    const std::string action = !option.choices.empty() ? fmt::format("({})", fmt::join(option.choices, " "))
                               : takes_path(option)    ? "_files"
                                                       : " ";
    if (option.is_positional() && !option.choices.empty()) {
      text += fmt::format(" \\\n      ':{}:{}'", option.names.front(), action);
      continue;
    }
    if (option.is_positional()) {
      rest = option.names.front() == "pid" ? "'*:process:_pids'" : "'*:input:_files'";
      continue;
    }
    for (const std::string& name : option.names) {
      text += fmt::format(" \\\n      '*{}[{}]{}'", name, zsh_text(option.description),
                          option.value.empty() ? "" : fmt::format(":{}:{}", zsh_text(option.value), action));
    }
  }
  return text + " " + rest + " ;;\n";
}

}  // namespace

std::string man_page(const std::vector<Command>& commands, const std::string& version, const std::string& description) {
  std::string text = fmt::format(R"(.TH CHANWATCH 1 "" "chanwatch {}" "User Commands"
.SH NAME
chanwatch \- prove goroutine deadlocks and channel faults in running Go programs
.SH SYNOPSIS
\fBchanwatch\fR \fICOMMAND\fR [\fIOPTIONS\fR]
.SH DESCRIPTION
{}
It watches linux/amd64 programs from outside, through eBPF uprobes and their memory.
With their source, or a model of it, it proves more.
.SH COMMANDS
)",
                                 version, roff(description));
  for (const Command& command : commands) {
    text += roff_of(command);
  }
  return text + R"(.SH EXIT STATUS
0 if nothing was found, 1 on findings, 2 if it could not do the job, and 3 if the result is inconclusive.
\fBrun\fR instead gives 66 on findings, 125 if it could not do the job, and otherwise the program's own status.
.SH ENVIRONMENT
.TP
.B CHANWATCH_CACHE
Where the analysed packages and the results of \fBcheck\fR are kept, in place of \fI~/.cache/chanwatch\fR.
.TP
.B NO_COLOR
Turns colour off.
.SH SEE ALSO
The manual, which is installed in \fIshare/doc/chanwatch\fR.
)";
}

std::string bash_completion(const std::vector<Command>& commands) {
  std::string cases;
  std::vector<std::string> names{"--help", "--version"};
  for (const Command& command : commands) {
    cases += bash_case(command);
    names.push_back(command.name);
  }
  return fmt::format(R"sh(_chanwatch() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} command='' choices='' files=yes
  ((COMP_CWORD > 1)) && command=${{COMP_WORDS[1]}}
  COMPREPLY=()
  case $command in
    '') choices='{}' files= ;;
{}  esac
  [[ -n $files ]] && return
  compopt +o default 2>/dev/null
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F _chanwatch chanwatch
)sh",
                     fmt::join(names, " "), cases);
}

std::string zsh_completion(const std::vector<Command>& commands) {
  std::string cases;
  std::string names;
  for (const Command& command : commands) {
    cases += zsh_case(command);
    names += fmt::format("    '{}:{}'\n", command.name, zsh_text(command.description));
  }
  return fmt::format(R"sh(#compdef chanwatch

if ((CURRENT == 2)); then
  local -a subcommands=(
{}  )
  _describe command subcommands
else
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
fi
)sh",
                     names, cases);
}

}  // namespace chanwatch::manual
