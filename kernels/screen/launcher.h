// Finds the kernel of each of a chip's units, and launches it on every SM with fresh operands.
#pragma once

#include <variant>

#include "kernels/harness/rig.h"
#include "kernels/screen/unit.h"

namespace fleetpeak::kernels::screen {

class Launcher {
 public:
  struct Entry {
    std::string name;
    /// A tensor unit that has no kernel of its own on this chip runs its pipe's.
    std::variant<Unit, const Pipe*> kernel;
    int blocks = 0;
    int shared_bytes = 0;
    int passes = 0;
    std::size_t operand_bytes = 0;
    int launches_in_round = 1;
  };

  /// For all units of the chip, or for the one that the request replays.
  Launcher(const Rig& rig, const Request& request);

  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<std::string>& left_out() const { return left_out_; }
  /// Names what made the machine code.
  std::string compiler() const;
  /// The strongest that this card can be trusted with.
  Heater heater() const { return heater_; }
  int sms() const { return sms_; }
  /// The records that a launch may fill.
  int most_blocks() const { return sms_ + sms_ % 2; }

  /// Puts a launch into the stream. Of `arguments`, it takes where the answers go, the seed and the load.
  void launch(const Entry& entry, Arguments arguments) const;

 private:
  void add(Unit unit);
  void add(const std::string& name, const Pipe& pipe);
  /// Lets the kernel have all the shared memory that it does not hold already, and says how much that is.
  int open_shared_memory(const void* kernel);

  const Stream& stream_;
  int ordinal_;
  int cc_;
  int sms_;
  Heater heater_ = Heater::mma_sync;
  bool compiled_by_driver_ = false;
  /// Tells apart cards of one model that fall back on different kernels.
  std::uint64_t stand_ins_ = 0;
  std::vector<Entry> entries_;
  std::vector<std::string> left_out_;
  DeviceMemory scratch_;
  DeviceMemory inputs_;
  DeviceMemory tensor_map_;
};

}  // namespace fleetpeak::kernels::screen
