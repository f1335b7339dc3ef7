// What a job does about its inspections and its newer tests where the coordinator cannot judge them.
#pragma once

#include <filesystem>

#include "coordinator/runs/assess.h"

namespace fleetpeak::coordinator {

/// Keeps beside the spool what the run of one node has counted, so that a local verdict need not count it
/// again. It is only a copy: without it, an event that was cleared fails until the coordinator is back.
void remember_inspection(const std::filesystem::path& spool, const pb::Report& report);
Past remembered_past(const std::filesystem::path& spool, const pb::Report& measured);

bool has_inspections(const pb::Report& report);
/// Adds to the report of a coordinator that is too old to know of inspections.
void add_inspection_findings(pb::Report local, pb::Report& report);

/// The run has results on NCCL, which its coordinator was too old to judge.
bool lacks_nccl_verdicts(const pb::Report& report);
void add_nccl_findings(pb::Report local, pb::Report& report);

/// Keeps such a coordinator from judging what a screen has counted as a speed.
void set_screens_apart(const pb::Run& run, pb::Update& update);
/// The run has screens, which its coordinator was too old to judge.
bool lacks_screen_verdicts(const pb::Report& report);
void add_screen_findings(pb::Report local, pb::Report& report);

}  // namespace fleetpeak::coordinator
