// Measurements on disk. Verdicts are kept only for listings: a stored run is judged anew when it is read.
// The store reads and writes, and decides nothing.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "coordinator/store/sqlite.h"
#include "coordinator/visit.h"
#include "proto/coordinator.pb.h"
#include "proto/history.pb.h"

namespace fleetpeak::coordinator {

/// The site's files that a run was judged by, so that its report comes out the same later.
struct SiteFiles {
  bool builtin_table = true;
  std::string table_toml;
  std::string policy_toml;
};

struct StoredRun {
  pb::Run run;
  SiteFiles files;
  /// Its job has had the verdict, and nothing has been added since.
  bool concluded = false;
};

/// A node of the fleet view, and how far the actions have got with it.
struct FleetHost {
  bool simulated = false;
  std::string host;
  pb::Verdict verdict = pb::VERDICT_UNSPECIFIED;
  pb::Verdict announced = pb::VERDICT_UNSPECIFIED;
  /// How often it has been written, and at which of those counts it was last acted on.
  std::int64_t changes = 0;
  std::int64_t handled = 0;
};

/// A card of the fleet view. One that has left its node has no host.
struct FleetCard {
  pb::Gpu gpu;
  std::string host;
};

/// The run of a suite in which a card serves as a peer to others.
struct PeerRun {
  std::int64_t reported_at = 0;
  std::int64_t tests = 0;
};

/// Compute capability, test, kernel and its version.
using Proof = std::tuple<std::string, std::string, std::string, unsigned>;

/// Names one card in one run.
using VisitId = std::int64_t;

/// For one thread at a time. Any call may throw StoreError.
class Store {
 public:
  enum class Mode { existing, create };
  /// `wait_seconds` bounds the wait for another process's lock.
  Store(const std::string& path, Mode mode, double wait_seconds = 30);

  /// All of `body` or none of it.
  void atomically(const std::function<void()>& body) { database_.transaction("BEGIN IMMEDIATE", body); }
  /// `body` sees the store as it is at one moment.
  void consistently(const std::function<void()>& body) { database_.transaction("BEGIN", body); }

  /// Does nothing for a run that is there already. `due`, in seconds since 1970, is for `overdue_run`.
  void begin_run(const pb::Run& run, const SiteFiles& files, double due = 0);
  /// In one transaction. A node replaces its earlier record; a card or an outcome that is there already
  /// stays.
  void append(const std::string& run_id, const std::vector<pb::Update>& updates);
  void end_run(const pb::Report& report, bool concluded);

  /// The full id for an id or a unique start of one; for "", the latest run. Throws InputError.
  std::string find_run(const std::string& typed);
  StoredRun load(const std::string& run_id);
  /// What the run measured, an update for each node.
  void read_updates(const std::string& run_id, const std::function<void(pb::Update)>& visit);
  /// The same, put together.
  pb::Report measurements(const pb::Run& run);
  /// The latest ones, the oldest first.
  std::vector<pb::RunSummary> runs(int most);

  // Of the runs before this one that started at most `days` earlier. Simulated runs and real ones never see
  // each other.
  bool has_earlier_runs(const pb::Run& run);
  /// The most cards that the node had on its bus, if that is more than now.
  std::vector<std::string> fuller_bus(const pb::Run& run, double days, const pb::Node& node);
  /// The card's visits under the same suite that had this test and at least so many, the oldest first.
  std::vector<VisitId> earlier_visits(const pb::Run& run, double days, const std::string& uuid,
                                      const std::string& test, std::size_t least_tests);
  Visit load_visit(VisitId card);
  std::set<Proof> earlier_proofs(const pb::Run& run);
  void add_proof(const pb::Run& run, const Proof& proof);

  /// For a UUID, a unique start of one, or a host: the cards, with their latest visits, the oldest first.
  std::vector<std::vector<Visit>> visits(const std::string& host_or_uuid, int most);
  /// The latest runs in which the host took part in `network`, the oldest first, each with all of its
  /// exchanges.
  std::vector<pb::NetworkVisit> network_visits(const std::string& host, int most);
  /// Likewise those in which it had results of its own.
  std::vector<pb::NodeVisit> node_visits(const std::string& host, int most);

  /// Offers the model's cards that have run this suite since then, in the order of their UUIDs, until `take`
  /// says false.
  void offer_peers(const pb::Run& run, const std::string& model, double not_before,
                   const std::function<bool(VisitId, const std::string& uuid)>& take);
  std::optional<PeerRun> peer_run(const pb::Run& run, const pb::Gpu& gpu);
  void set_peer_run(const pb::Run& run, const pb::Gpu& gpu, PeerRun now);
  /// The cards of other runs that this one is compared with for good.
  void set_peers(const pb::Run& run, const std::vector<VisitId>& peers);
  pb::Report load_peers(const pb::Run& run);

  std::vector<FleetHost> fleet_hosts();
  std::optional<pb::Node> fleet_node(const FleetHost& key);
  std::optional<FleetCard> fleet_card(bool simulated, const std::string& uuid);
  /// With its cards. Those that it had and now lacks are left with no host.
  void save_fleet_node(bool simulated, pb::Node node);
  /// It stays on the host where it is, if any.
  void save_fleet_card(bool simulated, const pb::Gpu& card);
  void delete_fleet_node(const FleetHost& key);
  bool is_failing(const FleetHost& key);
  void mark_handled(const FleetHost& host);

  /// A run that has not ended though it is due.
  std::optional<std::string> overdue_run(double now);
  /// Deletes one run that started before then. False if there is none.
  bool delete_run_before(const std::string& started);

 private:
  std::optional<pb::Node> load_node(std::int64_t run, const std::string& host);
  bool append_inventory(std::int64_t run, pb::Node node);
  bool append_card_outcomes(std::int64_t run, const pb::Outcomes& outcomes);
  bool append_node_outcomes(std::int64_t run, pb::Outcomes outcomes);
  std::int64_t run_number(const std::string& run_id);
  void load_outcomes(VisitId card, pb::Outcomes& outcomes);

  Database database_;
};

/// UTC, in the form of `Run.started`.
std::string timestamp(double seconds_from_now = 0);

}  // namespace fleetpeak::coordinator
