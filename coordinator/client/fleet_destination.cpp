#include "coordinator/client/fleet_destination.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "common/input.h"
#include "coordinator/job/database_destination.h"
#include "coordinator/judge/judge.h"

namespace fleetpeak::coordinator {
namespace {

namespace fs = std::filesystem;

// Far below what the coordinator stores or judges in a second on two cores.
constexpr double slowest_bytes_per_second = 2e6;
constexpr double shortest_answer_seconds = 0.5;

}  // namespace

FleetDestination::FleetDestination(FleetClient remote, Settings settings, const Standards& standards)
    : remote_(std::move(remote)), settings_(std::move(settings)), standards_(standards) {}

FleetClient::Patience FleetDestination::patience(double retry_seconds, std::size_t bytes) const {
  const double left = seconds_until(settings_.deadline);
  const double answer = settings_.wait_seconds + static_cast<double>(bytes) / slowest_bytes_per_second;
  return {std::min(retry_seconds, left), std::max(shortest_answer_seconds, std::min(answer, left))};
}

void FleetDestination::send(const pb::Run& run, std::vector<pb::Update> updates, double retry_seconds) const {
  auto next = updates.begin();
  do {
    pb::Delivery delivery;
    *delivery.mutable_run() = run;
    std::size_t bytes = 0;
    for (; next != updates.end() && bytes < usual_message_bytes; ++next) {
      bytes += next->ByteSizeLong();
      *delivery.add_updates() = std::move(*next);
    }
    remote_.deliver(delivery, patience(retry_seconds, bytes));
  } while (next != updates.end());
}

void FleetDestination::begin_run(const pb::Run& run) {
  run_ = run;
  try {
    // The measuring does not wait for a coordinator that is away: there is time for that afterwards.
    pb::Delivery opening;
    *opening.mutable_run() = run;
    remote_.deliver(opening, {0, std::min(patience(0, 0).answer_seconds, settings_.wait_seconds / 2)});
  } catch (const Unreachable&) {
    behind_ = true;
  }
}

void FleetDestination::write(std::vector<pb::Update> updates) {
  try {
    if (!behind_) send(run_, std::move(updates), 0);
  } catch (const std::runtime_error&) {
    behind_ = true;
  }
}

std::optional<pb::ReportPart> FleetDestination::ask_verdict(const pb::Report& report, bool may_repeat) {
  commit();
  const std::lock_guard lock(writing);
  // Once it has been waited for in vain, it gets one more try and no more waiting.
  const double retry_seconds = trouble_.empty() ? settings_.wait_seconds : 0;
  if (!trouble_.empty()) settings_.wait_seconds = std::min(settings_.wait_seconds, 1.0);
  try {
    if (behind_)
      for_each_update(report, [&](pb::Update update) { send(run_, {std::move(update)}, retry_seconds); });
    behind_ = false;
    // The older runs first, so that this one can clear their failures and not be overtaken by them.
    deliver_spool();
    pb::JudgeRequest request;
    *request.mutable_run() = report.run();
    request.set_may_repeat(may_repeat);
    request.set_unfinished(may_repeat && has_kind(report.run().tests(), TestKind::exchange));
    return remote_.judge(request, patience(retry_seconds, report.ByteSizeLong()));
  } catch (const std::runtime_error& error) {
    trouble_ = error.what();
    return std::nullopt;
  }
}

Repeats FleetDestination::find_suspects(pb::Report& report) {
  take_news();
  verdict_.reset();
  std::optional<pb::ReportPart> answer = ask_verdict(report, true);
  if (!answer) {
    judge(report, standards_);
    return repeats_of(report);
  }
  Repeats repeats;
  for (const pb::ReportPart::Repeat& repeat : answer->repeats())
    repeats[repeat.uuid()] = {repeat.tests().begin(), repeat.tests().end()};
  if (answer->has_report()) verdict_ = std::move(*answer->mutable_report());
  return repeats;
}

pb::Report FleetDestination::conclude(pb::Report report) {
  if (verdict_ && !take_news() && report.run().complete()) return *std::move(verdict_);
  std::optional<pb::ReportPart> answer = ask_verdict(report, false);
  return answer ? std::move(*answer->mutable_report()) : keep_for_later(std::move(report));
}

pb::Report FleetDestination::keep_for_later(pb::Report report) {
  const fs::path kept = settings_.spool / (run_.id() + ".db");
  // Under another name until it is whole, since nodes may share the folder.
  const fs::path partial = kept.string() + ".part";
  DatabaseDestination database(partial, 0, settings_.files, standards_);
  database.begin_run(run_);
  for_each_update(report, [&](pb::Update update) {
    database.enqueue(std::move(update));
    database.commit();
  });
  report = database.conclude(std::move(report));
  std::error_code error;
  database.is_storing() ? fs::rename(partial, kept, error) : void(fs::remove(partial, error));
  spdlog::warn("{}. This verdict is local, without the fleet's peers and history{}", trouble_,
               fs::exists(kept, error)
                   ? fmt::format("; the run is kept in {} for the next run to deliver", kept.string())
                   : "");
  return report;
}

void FleetDestination::deliver_spool() const {
  std::set<fs::path> kept;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(settings_.spool, error)) {
    if (entry.path().extension() == ".db") kept.insert(entry.path());
  }
  // A long backlog goes over several runs, rather than make one of them late.
  const Clock::time_point enough =
      in_seconds(std::min(settings_.wait_seconds, seconds_until(settings_.deadline) / 2));
  for (auto path = kept.begin(); path != kept.end() && Clock::now() < enough; ++path) {
    try {
      Store store(*path, Store::Mode::existing);
      const pb::Report report = store.load(store.find_run("")).report;
      pb::Run opening = report.run();
      opening.set_complete(false);
      for_each_update(report, [&](pb::Update update) { send(opening, {std::move(update)}, 0); });
      pb::JudgeRequest request;
      *request.mutable_run() = report.run();
      // By the file's time, which is when the run ended and is finer than the run's own.
      request.set_age_seconds(std::max(
          0.0, std::chrono::duration<double>(fs::file_time_type::clock::now() - fs::last_write_time(*path))
                   .count()));
      remote_.judge(request, patience(0, report.ByteSizeLong()));
      fs::remove(*path, error);
      spdlog::info("delivered run {}, which had been kept", report.run().id());
    } catch (const Unreachable&) {
      return;
    } catch (const std::runtime_error& refusal) {
      // Unless another node has just delivered it.
      if (fs::exists(*path, error)) spdlog::warn("{} stays undelivered: {}", path->string(), refusal.what());
    }
  }
}

}  // namespace fleetpeak::coordinator
