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

/// Keeps such a coordinator from misjudging `screen` and the sparse tests, by the marks of catalog/apart.h.
void set_newer_tests_apart(const pb::Run& run, const Standards& standards, pb::Update& update);
/// The report still has those marks, so its coordinator was too old to judge these tests.
bool has_unjudged_tests(const pb::Report& report);
void add_findings_of_unjudged_tests(pb::Report local, pb::Report& report);

}  // namespace fleetpeak::coordinator
