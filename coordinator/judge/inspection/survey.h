// A node's inspections in one run, set against what the record has kept of the earlier ones.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/judge/inspection/counters.h"

namespace fleetpeak::coordinator {

struct CardSurvey {
  /// Before the load, and at the end of the run.
  pb::CardState before, now;
  Rise since_last, under_load;
};

struct PortSurvey {
  /// Of one that has vanished, only the name.
  pb::PortState now;
  bool vanished = false;
  /// The highest rate that it has had before; 0 where that is not known. Absent if it has never been up.
  std::optional<double> earlier_gbit_per_s;
  Rise rise;
  std::size_t flaps_in_a_day = 0;
};

struct EventSurvey {
  pb::LogEvent event;
  /// No earlier run has counted it.
  bool is_new = false;
};

struct Survey {
  /// By bus id: those of the run's cards.
  std::map<std::string, CardSurvey> cards;
  std::vector<PortSurvey> ports;
  /// Of this boot, with those that the log has lost since. Those of another job's cards are left out.
  std::vector<EventSurvey> events;
  /// The bus ids of those that were left out.
  std::set<std::string> of_other_jobs;
  const pb::HostState* host = &pb::HostState::default_instance();
  std::optional<double> uptime_seconds;
  /// What the record is to keep for the next run.
  pb::LastInspection to_keep;
};

Survey survey_of(const pb::Node& node);

}  // namespace fleetpeak::coordinator
