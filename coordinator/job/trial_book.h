// The records of one test on NCCL: the trials of the round that is on, and each node's result so far.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "proto/coordinator.pb.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

struct PlannedTrial {
  struct Member {
    const pb::Node* node;
    std::vector<unsigned> cards;
  };
  /// In the order of NCCL's ranks. A pair of one node's cards has one.
  std::vector<Member> members;
  std::string group;
  double seconds = 0;
  bool part = false, pair = false, survey = false, on_rail = false;

  unsigned ranks() const;
};

/// It neither waits nor locks.
class TrialBook {
 public:
  /// The report has the nodes that take part. Each has a result of the test, so far with only its group.
  TrialBook(pb::Report report, std::string test);
  TrialBook(const TrialBook&) = delete;
  TrialBook& operator=(const TrialBook&) = delete;

  const pb::Report& report() const { return report_; }
  /// Its own process or card has failed it.
  bool has_dropped_out(const pb::Node& node) const;
  /// A lane whose port is down is listed, and meets nobody.
  void add_lane(const pb::Node& node, const pb::NcclCard& card, bool on_rail);

  /// A trial's number is its place in the list.
  void open_round(std::vector<PlannedTrial> trials);
  unsigned round() const { return round_; }
  /// Ignores what comes twice, too late, or from no member.
  void take(pb::TrialPart part);
  pb::Introductions introduce(const pb::Introductions& told);
  bool awaits_records() const;
  /// A member that has sent no record has dropped out.
  void close_round();

  /// Gives each result its figure, and ends the book.
  pb::Report finish() &&;

 private:
  struct OpenTrial {
    PlannedTrial planned;
    std::vector<std::optional<pb::Trial>> records;
    std::string address;
    bool called_off = false;
  };

  pb::Result& result_of(const pb::Node& node) { return *results_.at(&node); }
  void enter_pair(const PlannedTrial& planned, std::vector<pb::Trial> records);

  pb::Report report_;
  std::string test_;
  std::unordered_map<const pb::Node*, pb::Result*> results_;
  unsigned round_ = 0;
  std::vector<OpenTrial> open_;
  /// By trial and host: the member's place.
  std::map<std::pair<unsigned, std::string>, std::size_t> awaited_;
};

}  // namespace fleetpeak::coordinator
