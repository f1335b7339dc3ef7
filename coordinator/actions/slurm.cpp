#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/hostlist.h"
#include "common/input.h"
#include "coordinator/actions/command.h"
#include "coordinator/actions/scheduler.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

struct SlurmNode {
  std::string name;
  bool drained = false;
  /// Down or failing, which Slurm's RESUME would also undo.
  bool out = false;
  std::string reason;

  bool is_ours() const { return reason.starts_with(our_mark); }
};

std::optional<SlurmNode> parse_slurm_node(const std::string& shown, const std::string& host) {
  const std::vector<std::string> lines = split(shown, '\n');
  const auto starts = [](const std::string& line) { return line.starts_with("NodeName="); };
  // A name can also be a node set's, which shows as other nodes.
  if (lines.empty() || std::ranges::count_if(lines, starts) != 1 ||
      split(lines[0], ' ')[0] != "NodeName=" + host)
    return std::nullopt;
  SlurmNode node{host};
  for (const std::string& line : lines) {
    if (line.starts_with("State=")) {
      const std::string state = split(line, ' ')[0];
      node.drained = state.find("DRAIN") != std::string::npos;
      node.out = state.starts_with("State=DOWN") || state.find("FAIL") != std::string::npos;
    }
    // Slurm adds " [user@time]".
    if (line.starts_with("Reason=") && node.reason.empty())
      node.reason = line.substr(0, line.rfind(" [")).substr(std::string_view("Reason=").size());
  }
  return node;
}

class Slurm final : public Scheduler {
 public:
  explicit Slurm(bool dry_run) : dry_run_(dry_run) {}

  const char* name() const override { return "slurm"; }

  Settled hold(const std::vector<std::string>& names, const std::string& reason, bool may_drain) override {
    if (!may_drain) return Settled::no;
    return with_node(names, [&](const SlurmNode& node) {
      if (!node.is_ours() && (node.drained || node.out || !node.reason.empty())) {
        spdlog::info("{} fails, and is left alone: Slurm has the reason '{}'", node.name,
                     printable(node.reason));
        return Settled::yes;
      }
      return node.drained && node.reason == reason ? Settled::yes
                                                   : update(node, {"State=DRAIN", "Reason=" + reason});
    });
  }

  Settled release(const std::vector<std::string>& names) override {
    return with_node(names, [&](const SlurmNode& node) {
      return !node.is_ours() ? Settled::yes : node.out ? Settled::later : update(node, {"State=RESUME"});
    });
  }

 private:
  static Settled with_node(const std::vector<std::string>& names,
                           const std::function<Settled(const SlurmNode&)>& act) {
    for (const std::string& host : names) {
      const CommandResult shown =
          names_one_node(host) ? run_command({"scontrol", "show", "node", host}) : CommandResult();
      if (const std::optional<SlurmNode> node = parse_slurm_node(shown.output, host)) return act(*node);
      if (!shown.failure.empty() && shown.output.find("not found") == std::string::npos) {
        spdlog::warn("{}: scontrol: {}", printable(host), printable(shown.failure));
        return Settled::no;
      }
    }
    spdlog::warn("{}: Slurm has no node of that name", printable(names.front()));
    return Settled::yes;
  }

  Settled update(const SlurmNode& node, const std::vector<std::string>& settings) const {
    std::vector<std::string> command{"scontrol", "update", "NodeName=" + node.name};
    command.insert(command.end(), settings.begin(), settings.end());
    const std::string failure = dry_run_ ? "" : run_command(command).failure;
    spdlog::info("{}{}{}", dry_run_ ? "dry run, would run: " : "", joined(command, " "),
                 failure.empty() ? "" : " failed: " + printable(failure));
    return failure.empty() ? Settled::yes : Settled::no;
  }

  bool dry_run_;
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm(bool dry_run) { return std::make_unique<Slurm>(dry_run); }

}  // namespace fleetpeak::coordinator
