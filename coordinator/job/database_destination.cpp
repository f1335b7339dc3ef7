#include "coordinator/job/database_destination.h"

#include <spdlog/spdlog.h>

#include "coordinator/judge/judge.h"
#include "coordinator/suggest/suggest.h"

namespace fleetpeak::coordinator {
namespace {

void report_failure(const std::exception& error) {
  spdlog::error("{}. This run is not being stored; its verdict follows all the same.", error.what());
}

}  // namespace

DatabaseDestination::DatabaseDestination(const std::string& path, double wait_seconds, SiteFiles files,
                                         const Standards& standards)
    : files_(std::move(files)), standards_(standards) {
  try {
    store_.emplace(path, Store::Mode::create, wait_seconds);
  } catch (const StoreError& error) {
    report_failure(error);
  }
}

void DatabaseDestination::try_store(const std::function<void(Store&)>& use) {
  try {
    if (store_) use(*store_);
  } catch (const std::exception& error) {
    report_failure(error);
    store_.reset();
  }
}

void DatabaseDestination::begin_run(const pb::Run& run) {
  run_id_ = run.id();
  try_store([&](Store& store) { store.begin_run(run, files_); });
}

void DatabaseDestination::write(std::vector<pb::Update> updates) {
  try_store([&](Store& store) { store.append(run_id_, updates); });
}

void DatabaseDestination::judge_if_changed(pb::Report& report) {
  if (!take_news() && report.run().complete()) return;
  const std::lock_guard lock(writing);
  try_store([&](Store& store) { store.attach_history(report, standards_); });
  judge(report, standards_);
}

Repeats DatabaseDestination::find_suspects(pb::Report& report) {
  judge_if_changed(report);
  return repeats_of(report);
}

pb::Report DatabaseDestination::conclude(pb::Report report) {
  commit();
  judge_if_changed(report);
  report.set_suggestion(suggest(report, standards_));
  const std::lock_guard lock(writing);
  try_store([&](Store& store) { store.end_run(report); });
  return report;
}

}  // namespace fleetpeak::coordinator
