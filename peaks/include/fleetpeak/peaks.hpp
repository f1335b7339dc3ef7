// What a GPU can do at its peak, derived from a table of work per clock, SM counts and rated clocks.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace fleetpeak::peaks {

/// The table's compute pipes, in the order of reports. Memory is the further pipe "dram".
const std::vector<std::string>& compute_pipes();

/// How sure an entry is, from least to most.
enum class Confidence { unconfirmed, published, measured };
std::string_view confidence_text(Confidence confidence);

/// A number from the table.
struct Figure {
  double value = 0;
  Confidence confidence = Confidence::unconfirmed;
  /// The true number is at least this.
  bool lower_bound = false;
};

/// What is known of a device, as CUDA reports it. Any part may be left out.
struct Device {
  std::string name;
  /// The compute capability as major * 10 + minor: 90 for 9.0.
  std::optional<int> cc;
  std::optional<int> sms;
  /// The device's highest SM clock; a listed model's rated clocks come first.
  std::optional<double> clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::optional<int> memory_bus_bits;
};

/// "9.0" to 90; nothing for text that is no compute capability.
std::optional<int> parse_cc(std::string_view text);
std::string cc_text(int cc);

struct Peak {
  /// Dense, in 10^12 operations a second; for "dram", 10^9 bytes a second. Absent without SMs and a clock.
  std::optional<double> value;
  /// Absent for "dram".
  std::optional<double> ops_per_clock_per_sm;
  std::optional<double> clock_mhz;
  /// Of the rate, or of the bandwidth.
  Confidence confidence = Confidence::unconfirmed;
  /// Of the clock. One that was only observed on a fleet is unconfirmed.
  Confidence clock_confidence = Confidence::unconfirmed;
  /// The chip does at least this much, and may do more.
  bool lower_bound = false;
  /// How many times faster the pipe is on 2:4 sparse operands. Absent where it has no such mode.
  std::optional<double> sparse_factor;
};

/// The least that sound cards have been seen to reach.
struct Healthy {
  /// A share of the pipe's peak, of the rated clock or of the link's line rate. Absent for host copies that
  /// do not go over PCIe.
  std::optional<double> share;
  /// In the test's unit, or for a clock in MHz. Absent where the share is of a link, or of an unknown peak.
  std::optional<double> value;
  /// Some versions of the library reach this many times as much, beyond the pipe's plain peak. So does
  /// NCCL with NVLS.
  double up_to = 1;
  Confidence confidence = Confidence::unconfirmed;
  /// The model has no figure of its own, or the device is a MIG slice of it.
  bool borrowed = false;
  std::string source;
};

/// The keys of `Rating::healthy` that are not a test's name: the clock in a pipe's short test, on models that
/// are at their power cap even there, and the clock under a lasting tensor load, as a share of tensor_fp16's.
inline constexpr std::string_view short_clock = "short_clock";
inline constexpr std::string_view lasting_clock = "lasting_clock";

/// How a card is joined to its host and to other cards.
struct Links {
  /// It sits on a board or module that wires up all of its lanes and NVLinks: SXM, or a Grace superchip.
  bool sxm = false;
  /// Host copies go over NVLink-C2C, or stay in memory that it shares with the host, and not over PCIe.
  bool c2c = false;
  /// The card's own, whatever its slot has.
  std::optional<int> pcie_generation;
  std::optional<int> pcie_width;
  std::optional<int> nvlinks;
  /// Of one NVLink in one direction, as data sheets give it: 25 on an H100, whose driver says 26.562.
  std::optional<double> nvlink_gb_per_s;
};

struct Rating {
  /// The table has this model, or the model of which this device is a MIG slice.
  bool listed = false;
  /// The table has this compute capability. Nothing is borrowed from a neighbour.
  bool known = false;
  bool mig_slice = false;
  /// The table's name for a listed model, else the name as given.
  std::string model;
  std::string architecture;
  std::optional<int> cc;
  /// A listed model's SM count, whatever the device reported; otherwise, and for a MIG slice, the device's.
  std::optional<int> sms;
  /// The default power limit.
  std::optional<double> power_w;
  std::optional<double> memory_gib;
  /// "HBM2e", "GDDR6" and so on; empty where unknown.
  std::string memory_type;
  std::map<std::string, Peak, std::less<>> peaks;
  /// Pipes that the chip is known not to have. Of a pipe in neither `peaks` nor here, nothing is known.
  std::set<std::string, std::less<>> lacks;

  /// Empty for the architecture's own rates.
  std::string variant;
  /// Pipes whose rate depends on a variant that the name does not tell. Their peaks are unconfirmed.
  std::set<std::string, std::less<>> variant_dependent;
  /// The model's chip, or all that the architecture has.
  std::vector<std::string> chips;
  /// Of a listed model's SM count.
  Confidence sms_confidence = Confidence::unconfirmed;
  std::optional<int> cuda_cores;
  std::optional<int> tensor_cores;
  /// Machine instructions for one 64-bit integer operation: 1 is native, more is emulated.
  std::optional<Figure> int64_add;
  std::optional<Figure> int64_multiply_add;
  /// What the table says of this device's oddities.
  std::vector<std::string> notes;

  /// The models whose figures stand in for those that this one lacks. Empty where it has none.
  std::string family;
  /// By test (gemm_*, dram_*, h2d, d2h, p2p, nccl_node), and under `short_clock` and `lasting_clock`. Empty
  /// unless listed.
  std::map<std::string, Healthy, std::less<>> healthy;
  /// Sound cards fall to their lasting clock with no reason from the driver.
  bool settles_unflagged = false;
  Links links;
};

/// "an NVIDIA A100-SXM4-40GB, which has a peak FP64 of 9.7 TFLOP/s", or why that peak cannot be given.
std::string describe(const Rating& rating, std::string_view pipe);

/// One set of rates that chips of an architecture have.
struct Variant {
  /// Empty for the architecture's own rates.
  std::string name;
  /// Operations per clock per SM, those shared with the architecture included. 0: no such pipe.
  std::map<std::string, Figure, std::less<>> rates;
};

/// Figures that take the place of the table's.
struct Overrides {
  std::optional<int> sms;
  /// For every pipe.
  std::optional<double> clock_mhz;
};

struct Entries;

/// Cheap to copy. Its const members may be called from several threads.
class Table {
 public:
  /// A table with no entries.
  Table();
  static Table builtin();

  /// Lays a TOML table over this one. A mistake throws std::runtime_error with `source`, line and cause.
  void overlay(std::string_view toml, const std::string& source);

  /// Rates a device by the exact name that a driver gives it.
  Rating rate(const Device& device, const Overrides& overrides = {}) const;

  /// The listed models that a name as people type it may mean: one where it is clear, else several or none.
  std::vector<std::string> candidates(std::string_view typed) const;

  /// A few listed models that resemble a name, for a message when it has no candidates.
  std::vector<std::string> similar(std::string_view typed) const;

  /// Every listed model, by compute capability.
  std::vector<std::string> models() const;

  /// Every compute capability that the table has, ascending.
  std::vector<int> architectures() const;

  /// The architecture's own rates, then each variant's. Empty for an unknown compute capability.
  std::vector<Variant> variants(int cc) const;

  /// This table without an architecture, its variants and its models.
  Table without(int cc) const;

 private:
  std::shared_ptr<const Entries> entries_;
};

}  // namespace fleetpeak::peaks
