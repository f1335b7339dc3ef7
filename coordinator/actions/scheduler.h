// A scheduler that can be told to keep jobs off a node.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/rpc/access.h"

namespace fleetpeak::coordinator {

enum class Settled {
  yes,
  /// Not for now: try again when the node next changes.
  later,
  /// The call failed: try again soon.
  no,
};

/// It puts its own name first in a reason, and undoes only what it has done itself. `names` are the spellings
/// of one node's name, of which the scheduler may know any.
class Scheduler {
 public:
  virtual ~Scheduler() = default;
  /// Under which the store keeps how far it has got.
  virtual const char* name() const = 0;
  /// Unless it `may_drain`, it at most marks the node.
  virtual Settled hold(const std::vector<std::string>& names, const std::string& reason, bool may_drain) = 0;
  virtual Settled release(const std::vector<std::string>& names) = 0;
};

inline constexpr std::string_view our_mark = "fleetpeak: ";

std::unique_ptr<Scheduler> make_slurm(bool dry_run);

struct KubernetesSettings {
  /// Without one, that of the pod's environment.
  std::optional<std::string> api;
  /// A folder with `token` and `ca.crt`.
  std::string account = "/var/run/secrets/kubernetes.io/serviceaccount";
};
/// Throws InputError.
std::unique_ptr<Scheduler> make_kubernetes(const KubernetesSettings& settings, bool dry_run);

}  // namespace fleetpeak::coordinator
