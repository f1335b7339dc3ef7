#include "coordinator/client/inspections.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "catalog/planned.h"
#include "catalog/screen.h"
#include "common/hostlist.h"
#include "coordinator/judge/inspection/survey.h"
#include "coordinator/judge/judge.h"

namespace fleetpeak::coordinator {
namespace {

/// Empty where nothing is remembered. Nodes may share the folder.
std::string memory_file(const std::filesystem::path& spool, const pb::Report& report) {
  if (!loads_nothing(report.run().tests()) || report.nodes_size() != 1 ||
      !names_one_node(report.nodes(0).host()) || !has_inspections(report))
    return "";
  return fmt::format("{}.{}.{}", spool.string(), report.nodes(0).host(),
                     report.run().simulated() ? "simulated" : "last");
}

void add_findings_from(bool (*is_wanted)(const pb::Finding&), pb::Report local, pb::Report& report) {
  const auto are_alike = [](const pb::Node& a, const pb::Node& b) {
    return a.host() == b.host() && std::ranges::equal(a.gpus(), b.gpus(), {}, &pb::Gpu::uuid, &pb::Gpu::uuid);
  };
  if (!std::ranges::equal(local.nodes(), report.nodes(), are_alike)) return;
  const auto keep_wanted = [&](auto& owner) {
    erase_where(*owner.mutable_findings(), std::not_fn(is_wanted));
  };
  keep_wanted(local);
  for (pb::Node& node : *local.mutable_nodes()) {
    keep_wanted(node);
    for (pb::Gpu& gpu : *node.mutable_gpus()) keep_wanted(gpu);
  }
  add_graver_findings(local, " The coordinator does not know of this.", report);
}

}  // namespace

void remember_inspection(const std::filesystem::path& spool, const pb::Report& report) {
  const std::string file = memory_file(spool, report);
  if (file.empty()) return;
  const std::string draft = fmt::format("{}.{}", file, getpid());
  std::error_code ignored;
  std::filesystem::create_directories(spool.parent_path(), ignored);
  if (std::ofstream out(draft); survey_of(report.nodes(0)).to_keep.SerializeToOstream(&out) && out.flush())
    std::filesystem::rename(draft, file, ignored);
  std::filesystem::remove(draft, ignored);
}

Past remembered_past(const std::filesystem::path& spool, const pb::Report& measured) {
  Past past;
  std::ifstream in(memory_file(spool, measured));
  if (pb::LastInspection last; in && last.ParseFromIstream(&in)) {
    pb::Node& node = *past.context.add_nodes();
    node.set_host(measured.nodes(0).host());
    *node.mutable_last_inspection() = std::move(last);
  }
  return past;
}

bool has_inspections(const pb::Report& report) {
  return std::ranges::any_of(report.nodes(),
                             [](const pb::Node& node) { return !node.inspections().empty(); });
}

void add_inspection_findings(pb::Report local, pb::Report& report) {
  if (!has_inspections(local)) return;
  spdlog::warn("the coordinator is too old to judge inspections, and keeps no record of what they find");
  add_findings_from(is_from_inspection, std::move(local), report);
}

bool lacks_nccl_verdicts(const pb::Report& report) {
  return std::ranges::any_of(report.nodes(), [](const pb::Node& node) {
    return std::ranges::any_of(node.results(), [](const pb::Result& result) {
      return has_trials(result) && result.excluded().empty() &&
             result.compared_with() == pb::Result::REFERENCE_UNSPECIFIED;
    });
  });
}

void add_nccl_findings(pb::Report local, pb::Report& report) {
  spdlog::warn("the coordinator is too old to judge the tests on NCCL by more than their peers; upgrade it");
  add_findings_from(is_from_nccl, std::move(local), report);
}

void set_screens_apart(const pb::Run& run, pb::Update& update) {
  for (pb::Outcomes& outcomes : *update.mutable_outcomes()) {
    for (pb::Result& result : *outcomes.mutable_results()) {
      if (result.has_screening())
        result.set_kernel(
            fmt::format("{}{}{} {}", result.kernel(), after_screen_kernel, run.id(), outcomes.uuid()));
    }
  }
}

bool lacks_screen_verdicts(const pb::Report& report) {
  const auto has_unjudged_screen = [](const pb::Gpu& gpu) {
    const pb::Result* screen = find_result(gpu, screen_test());
    return screen != nullptr && screen->kernel().find(after_screen_kernel) != std::string::npos;
  };
  return std::ranges::any_of(report.nodes(), [&](const pb::Node& node) {
    return std::ranges::any_of(node.gpus(), has_unjudged_screen);
  });
}

void add_screen_findings(pb::Report local, pb::Report& report) {
  spdlog::warn("the coordinator is too old to judge screen by more than its SMs' answers; upgrade it");
  const auto is_from_screen = [](const pb::Finding& finding) {
    return std::ranges::any_of(finding.tests(), is_screen);
  };
  add_findings_from(is_from_screen, std::move(local), report);
}

}  // namespace fleetpeak::coordinator
