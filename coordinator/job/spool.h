// Runs that could not be stored where they belong. Each is a database of its own in a folder, until the next
// run takes it there.
#pragma once

#include <filesystem>
#include <set>

#include "coordinator/job/update_log.h"
#include "coordinator/record/fleet_record.h"

namespace fleetpeak::coordinator {

/// Says where the run now is, or why it is nowhere.
std::string keep_in_spool(const std::filesystem::path& folder, const SiteFiles& files, const UpdateLog& log,
                          const pb::Report& report);

/// The oldest first.
std::set<std::filesystem::path> spooled_runs(const std::filesystem::path& folder);

/// Hands one over, and then deletes it. `deliver` gets its updates in batches. `before_run` is a run that
/// began after it was kept, if that is known.
void hand_over(const std::filesystem::path& path, const std::string& before_run,
               const std::function<void(const StoredRun&, std::vector<pb::Update>)>& deliver,
               const std::function<void(const StoredRun&, const pb::JudgeRequest&)>& judge);

/// Where runs wait that a local database could not take.
inline std::string kept_folder(const std::string& database) { return database + ".kept"; }

/// Does what has become due in a local record, and takes in these kept runs, until it is time to stop.
void catch_up_locally(FleetRecord& record, const std::set<std::filesystem::path>& kept,
                      const std::string& before_run, Clock::time_point enough);

}  // namespace fleetpeak::coordinator
