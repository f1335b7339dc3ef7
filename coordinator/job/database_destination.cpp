#include "coordinator/job/database_destination.h"

#include <spdlog/spdlog.h>

#include <utility>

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

const pb::Report& DatabaseDestination::judge_if_changed(const pb::Run& run) {
  commit();
  const std::lock_guard lock(writing);
  if (!take_news() && report_ && run.complete()) {
    report_->mutable_run()->set_seconds(run.seconds());
    return *report_;
  }
  // First, since there may not be room for two of a large fleet.
  report_.reset();
  pb::Report measured = log.measurements(run);
  try_store([&](Store& store) { read_past(store, measured, standards_, past_); });
  return report_.emplace(assess(std::move(measured), standards_, past_));
}

Repeats DatabaseDestination::find_suspects(const pb::Run& run) { return repeats_of(judge_if_changed(run)); }

pb::Report DatabaseDestination::conclude(const pb::Run& run) {
  const pb::Report& report = judge_if_changed(run);
  const std::lock_guard lock(writing);
  try_store([&](Store& store) { keep_verdicts(store, report); });
  return *std::exchange(report_, std::nullopt);
}

}  // namespace fleetpeak::coordinator
