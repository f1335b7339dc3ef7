// What people send each other of a node, made into the records of a live inspection.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "coordinator/import/line_reader.h"
#include "coordinator/import/smi.h"

namespace fleetpeak::coordinator {

/// By the start of a file: it is nvidia-smi's output or a log, and no report or CSV.
bool is_recording(std::string_view head);

/// Throws InputError.
class Recordings {
 public:
  /// With a `host`, all files are of that node. Else each is of the host that it names, or one named after
  /// it.
  explicit Recordings(std::string host) : host_(std::move(host)) {}

  void read(LineReader& file);
  pb::Report take() &&;

 private:
  struct OfNode {
    std::vector<SmiOutput> outputs;
    bool has_log = false;
    std::vector<pb::LogEvent> events;
    /// By bus id.
    std::map<std::string, std::string> uuids;
    std::vector<std::string> files;
  };

  OfNode& node_for(const std::string& named, const LineReader& file);

  std::string host_;
  std::map<std::string, OfNode> nodes_;
  std::vector<std::string> files_;
};

}  // namespace fleetpeak::coordinator
