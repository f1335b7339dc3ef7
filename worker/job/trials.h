// A rank's part in the trials on NCCL: a child for each card, held to its deadlines from outside.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "worker/job/update_sender.h"
#include "worker/simulator/fleet.h"

namespace fleetpeak::worker {

class Trials {
 public:
  /// `library` is where NCCL is; empty for the usual places.
  Trials(const JobClient& client, UpdateSender& sender, const std::optional<Fleet>& fleet,
         std::string library)
      : client_(client), sender_(sender), fleet_(fleet), library_(std::move(library)) {}

  void note_setup(const std::string& host, const pb::NcclSetup& setup) { setups_[host] = setup; }

  /// All at once. Each node gets a record of each of its trials, whatever happens. The coordinator is asked
  /// for news no more often than `retry_seconds` allows.
  void play(const google::protobuf::RepeatedPtrField<pb::TrialOrder>& orders, double retry_seconds);

 private:
  const JobClient& client_;
  UpdateSender& sender_;
  const std::optional<Fleet>& fleet_;
  std::string library_;
  std::map<std::string, pb::NcclSetup> setups_;
};

}  // namespace fleetpeak::worker
