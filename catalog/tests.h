// The tests that fleetpeak knows. Other code asks a test's record, and does not match its name.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fleetpeak {

/// Whose result it is.
enum class Scope { card, node, group };

/// What the figure measures, and so which rules judge it.
enum class TestKind {
  /// Held only to peers and, of a card, to its history.
  other,
  /// Drives one pipe at its rate, so the table judges its work per clock.
  pipe,
  /// Real work on a pipe, which reaches only a part of its rate.
  application,
  memory,
  host_link,
  /// Copies with each other card of the node, so one process makes them for all cards, one pair at a time.
  gpu_link,
  /// Nodes meet in pairs over MPI, round after round. Their exchanges are in `Node.network`.
  exchange,
  /// Reads what the node tells of itself, and loads nothing. Every run does that, planned or not, and its
  /// readings are in `Node.inspections`.
  inspection,
  /// Cards work together over NCCL, in trials that the coordinator plans round by round.
  collective,
  /// The SMs of a card vote on fresh operands. Its figure counts what was checked, and is no speed.
  screen,
};

/// The cards that work together in a test on NCCL.
enum class Among { none, node, rail, domain, job };

struct TestInfo {
  std::string name;
  std::string unit;
  Scope scope = Scope::card;
  TestKind kind = TestKind::other;
  /// The table's pipe that bounds it; empty where none does.
  std::string pipe;
  /// Its length where the suite gives it none of its own. Absent: the suite's `seconds`.
  std::optional<double> seconds;
  Among among = Among::none;

  /// Its clock follows the power draw on any card.
  bool on_tensor_cores = false;
  /// It drives its pipe with 2:4 sparse operands, whose zeros count as work.
  bool is_sparse = false;
  /// A lasting load, whose length --duration sets. On a chip without its pipe it takes another.
  bool is_soak = false;
  /// It may last long, and shows several times a second that the card still answers.
  bool has_pulse = false;
  /// It only adds figures to a pipe that has a test of its own, so a card can pass without it.
  bool is_extra = false;
  bool needs_cublaslt = false;
  /// A wrong answer in it is a fault of the memory.
  bool checks_memory_cells = false;
  /// Its figure is a roof of the roofline: a dtype's, or of a memory test, the bandwidth's.
  bool is_roof = false;
  /// Its points trace the roofline of its pipe.
  bool traces_roofline = false;

  bool is_memory_roof() const { return is_roof && kind == TestKind::memory; }
};

const std::vector<TestInfo>& known_tests();

/// Null for a test that fleetpeak does not know.
const TestInfo* find_test(std::string_view name);

/// False for a test that fleetpeak does not know.
bool is_kind(std::string_view name, TestKind kind);
bool has_trait(std::string_view name, bool TestInfo::*trait);

/// None for a test that is not on NCCL.
Among among_of(std::string_view name);
const std::string& test_among(Among among);

/// The first test of a kind, which stands for the kind in findings and in the policy.
const std::string& test_of_kind(TestKind kind);

}  // namespace fleetpeak
