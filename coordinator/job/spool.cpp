#include "coordinator/job/spool.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "coordinator/runs/queries.h"

namespace fleetpeak::coordinator {

std::string keep_in_spool(const std::filesystem::path& folder, const SiteFiles& files, const UpdateLog& log,
                          const pb::Report& report) {
  const std::filesystem::path kept = folder / (report.run().id() + ".db");
  // Under another name until it is whole, since nodes may share the folder.
  const std::filesystem::path partial = kept.string() + ".part";
  try {
    Store store(partial, Store::Mode::create, 0);
    store.atomically([&] {
      store.begin_run(report.run(), files);
      log.replay([&](const std::vector<pb::Update>& updates) { store.append(report.run().id(), updates); });
      keep_verdicts(store, report);
    });
    std::filesystem::rename(partial, kept);
    return fmt::format("This run is kept in {} for the next run to deliver", kept.string());
  } catch (const std::runtime_error& error) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    return fmt::format("This run is not being stored: {}", error.what());
  }
}

std::set<std::filesystem::path> spooled_runs(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> kept;
  std::error_code error;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".db") kept.insert(entry.path());
  }
  return kept;
}

void hand_over(const std::filesystem::path& path, const std::string& before_run,
               const std::function<void(const StoredRun&, std::vector<pb::Update>)>& deliver,
               const std::function<void(const StoredRun&, const pb::JudgeRequest&)>& judge) {
  // By the file's time, which is finer than the run's own, and before opening an older version changes it.
  const std::chrono::duration<double> age =
      std::filesystem::file_time_type::clock::now() - std::filesystem::last_write_time(path);
  Store store(path, Store::Mode::read);
  StoredRun stored = store.load(store.find_run(""));
  pb::JudgeRequest request;
  *request.mutable_run() = stored.run;
  // Never 0, which is a run that has just ended.
  request.set_age_seconds(std::max(1e-3, age.count()));
  request.set_before_run(before_run);
  stored.run.set_complete(false);
  std::vector<pb::Update> batch;
  std::size_t bytes = 0;
  store.read_updates(stored.run.id(), [&](pb::Update update) {
    bytes += batch.emplace_back(std::move(update)).ByteSizeLong();
    if (bytes < usual_message_bytes) return;
    deliver(stored, std::exchange(batch, {}));
    bytes = 0;
  });
  deliver(stored, std::move(batch));
  judge(stored, request);
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
  spdlog::info("delivered run {}, which had been kept", stored.run.id());
}

void catch_up_locally(FleetRecord& record, const std::set<std::filesystem::path>& kept,
                      const std::string& before_run, Clock::time_point enough) {
  while (Clock::now() < enough && record.catch_up()) {
  }
  for (const std::filesystem::path& path : kept) {
    if (Clock::now() >= enough) return;
    try {
      hand_over(
          path, before_run,
          [&](const StoredRun& run, const std::vector<pb::Update>& updates) {
            record.deliver(run.run, run.files, updates);
          },
          [&](const StoredRun& run, const pb::JudgeRequest& request) {
            record.judge_run(request, standards_from(run.files));
          });
    } catch (const std::runtime_error& error) {
      // Unless another run has just delivered it.
      if (std::error_code gone; std::filesystem::exists(path, gone))
        spdlog::warn("{} stays undelivered: {}", path.string(), error.what());
    }
  }
}

}  // namespace fleetpeak::coordinator
