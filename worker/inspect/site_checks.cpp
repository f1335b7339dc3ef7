#include "worker/inspect/site_checks.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/interrupt.h"
#include "common/programs.h"
#include "worker/node/files.h"

namespace fleetpeak::worker {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_checks = 64;
constexpr std::size_t longest_text = 300;

// What editors and package managers leave behind.
bool is_leftover(const std::string& name) {
  constexpr std::array endings{"~",       ".bak",     ".orig",     ".disabled",
                               ".rpmnew", ".rpmsave", ".dpkg-old", ".dpkg-dist"};
  return name.starts_with('.') ||
         std::ranges::any_of(endings, [&](const char* ending) { return name.ends_with(ending); });
}

// The timer and Slurm's hooks run as root.
bool is_open_to_all(const fs::path& path) {
  std::error_code ignored;
  return (fs::status(path, ignored).permissions() & fs::perms::others_write) != fs::perms::none;
}

/// Empty if it may run.
std::string why_not_run(const fs::path& program, std::size_t accepted) {
  if (access(program.c_str(), X_OK) != 0) return "it is not executable";
  if (is_open_to_all(program) || is_open_to_all(program.parent_path()))
    return "any user may write to it or its folder";
  return accepted < most_checks ? "" : fmt::format("the limit is {} checks", most_checks);
}

/// Nagios puts figures after a bar.
std::string first_words(const std::string& output) {
  const std::string_view text = trimmed(output);
  return one_line(text.substr(0, std::min(text.find_first_of("\n|"), longest_text)));
}

}  // namespace

void run_site_checks(const CheckOptions& options, pb::Inspection& inspection) {
  const fs::path folder = fs::absolute(options.folder.empty() ? usual_checks_folder : options.folder);
  std::error_code error;
  if (const fs::directory_iterator trial(folder, error); error) {
    if (!options.folder.empty() || error != std::errc::no_such_file_or_directory)
      add_unread(inspection, "the site's checks", one_line(folder.string() + ": " + error.message()));
    return;
  }
  std::vector<std::vector<std::string>> commands;
  std::size_t refused = 0;
  for (const fs::path& program : entries_of(folder)) {
    if (is_leftover(program.filename()) || fs::is_directory(program, error)) continue;
    if (const std::string why = why_not_run(program, commands.size()); why.empty()) {
      commands.push_back({program});
    } else if (++refused <= most_checks) {
      add_unread(inspection, "the check " + one_line(program.filename().string()), why);
    }
  }
  auto command = commands.begin();
  for (const ProgramResult& result : run_programs(commands, options.seconds, "", OnInterrupt::kill)) {
    const std::string name = one_line(fs::path(command++->front()).filename().string());
    const bool exited = result.ending && result.ending->signal == 0;
    if (!exited && interrupt_signal() != 0) {
      add_unread(inspection, "the check " + name, "the run was interrupted");
      continue;
    }
    pb::SiteCheck& check = *inspection.add_checks();
    check.set_name(name);
    if (exited) {
      check.set_status(result.ending->status);
      check.set_text(first_words(result.output));
    } else {
      check.set_text(result.ending ? "it " + result.ending->text() : result.trouble);
    }
  }
}

}  // namespace fleetpeak::worker
