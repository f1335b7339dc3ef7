#include "worker/fabric/nccl_log.h"

#include <re2/re2.h>

#include <map>

#include "catalog/nccl_path.h"

namespace fleetpeak::worker {
namespace {

/// `via` is what follows "via " on a channel's line.
void add_connection(const std::string& line, std::string_view via, pb::NcclPath& path) {
  const char* transport = via.starts_with("P2P/MNNVL") ? "MNNVL"
                          : via.starts_with("P2P/")    ? "P2P"
                          : via.starts_with("NET/")    ? "NET"
                          : via.starts_with("COLLNET") ? "COLLNET"
                                                       : "SHM";
  add_path_name(transport, *path.mutable_transports());
  // Before Ampere, NCCL sends from host memory by choice.
  if (!via.starts_with("NET/") || line.find("[receive]") == std::string::npos) return;
  pb::NcclPath own;
  own.set_gpudirect(via.find("/GDRDMA") != std::string::npos);
  own.set_data_direct(via.find("/GDRDMA(PCI)") != std::string::npos);
  merge_path(own, path);
}

}  // namespace

NcclLog read_nccl_log(std::istream& log) {
  static const RE2 connection(R"(NCCL INFO (?:Channel|CollNet) \d.* via (.*))");
  static const RE2 devices(R"(NCCL INFO NET/(IB|Socket) : Using(.*?)(?:; OOB.*)?$)");
  // "[0]mlx5_0:1/IB", "[0]={[0] mlx5_0:1/RoCE, [1] mlx5_1:1/RoCE}" or "[0]eth0:10.0.0.1<0>".
  static const RE2 port(R"(\[\d+\] ?([\w.-]+:\d+))");
  static const RE2 interface(R"(\[\d+\]([\w.-]+):)");
  static const RE2 network(R"(NCCL INFO Using network (.*))");
  static const RE2 channels(R"(NCCL INFO \d+ coll channels,.* (\d+) nvls channels)");
  static const RE2 warning(R"(NCCL WARN (.*))");
  NcclLog read;
  std::map<std::string, std::string> lists;
  std::string text, name;
  for (std::string line; std::getline(log, line);) {
    if (RE2::PartialMatch(line, connection, &text)) {
      add_connection(line, text, read.path);
    } else if (RE2::PartialMatch(line, devices, &name, &text)) {
      lists[name] = text;
    } else if (RE2::PartialMatch(line, network, &text)) {
      read.path.set_net(one_line(text));
    } else if (int count = 0; RE2::PartialMatch(line, channels, &count)) {
      read.path.set_nvls(count > 0);
    } else if (RE2::PartialMatch(line, warning, &text)) {
      read.warning = one_line(text.substr(0, 200));
    }
  }
  // Plugins for InfiniBand have names of their own, and list their ports as NCCL does.
  const bool sockets = read.path.net() == "Socket";
  re2::StringPiece list(lists[sockets ? "Socket" : "IB"]);
  while (RE2::FindAndConsume(&list, sockets ? interface : port, &name))
    add_path_name(name, *read.path.mutable_ports());
  return read;
}

}  // namespace fleetpeak::worker
