// The output of NVIDIA's nccl-tests, made into the trials of `nccl_node` and `nccl_job`.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/import/line_reader.h"
#include "proto/messages.h"

namespace fleetpeak::coordinator {

/// By the start of a file.
bool is_nccl_tests_log(std::string_view head);

/// Throws InputError.
class NcclTestsLogs {
 public:
  /// `host` names the node of each log that has only one.
  explicit NcclTestsLogs(std::string host) : host_(std::move(host)) {}

  /// It may hold several runs.
  void read(LineReader& file);
  /// Beside any recordings that it has.
  void add_to(pb::Report& report) &&;

  struct Run {
    /// By host, its cards' model.
    std::map<std::string, std::string> hosts;
    bool share_card = false;
    pb::Trial trial;
  };

 private:
  void add(Run run);

  std::string host_;
  std::vector<Run> runs_;
  std::vector<std::string> files_;
  /// Of the nodes that are named after their file.
  std::map<std::string, std::string> files_by_name_;
};

}  // namespace fleetpeak::coordinator
