#include "coordinator/store/schema.h"

#include <fmt/format.h>

#include <array>

#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

constexpr std::int64_t application_id = 0x666c706b;  // "flpk"

// Step n leads from version n to n + 1. A released step never changes.
// Each `record` is a message of proto/report.proto without the children that have tables, so a new test or
// field needs no step. A node's own results are few, and stay in its record.
// The journal stays SQLite's default: the write-ahead log does not work on NFS, where home directories are.
constexpr std::array steps{R"sql(
  CREATE TABLE site_files (
    number INTEGER PRIMARY KEY, builtin_table INTEGER NOT NULL, table_toml TEXT NOT NULL, policy_toml TEXT NOT NULL);
  CREATE TABLE runs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, started TEXT NOT NULL, suite TEXT NOT NULL,
    simulated INTEGER NOT NULL, verdict INTEGER NOT NULL DEFAULT 0, concluded INTEGER NOT NULL DEFAULT 0,
    due INTEGER NOT NULL, files INTEGER NOT NULL REFERENCES site_files, record BLOB NOT NULL,
    peers TEXT NOT NULL DEFAULT '');
  CREATE INDEX runs_by_start ON runs (started);
  CREATE INDEX runs_due ON runs (due) WHERE due > 0;
  CREATE TABLE nodes (
    run INTEGER NOT NULL REFERENCES runs, host TEXT NOT NULL, record BLOB NOT NULL, product TEXT NOT NULL,
    gpus_on_bus INTEGER NOT NULL, ranks_reported INTEGER NOT NULL, verdict INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, host)) WITHOUT ROWID;
  CREATE INDEX nodes_by_host ON nodes (host, product, gpus_on_bus);
  CREATE TABLE cards (
    number INTEGER PRIMARY KEY AUTOINCREMENT, run INTEGER NOT NULL REFERENCES runs, host TEXT NOT NULL,
    uuid TEXT NOT NULL, verdict INTEGER NOT NULL DEFAULT 0, tests INTEGER NOT NULL DEFAULT 0,
    record BLOB NOT NULL, UNIQUE (uuid, run));
  CREATE INDEX cards_by_node ON cards (run, host);
  -- In the order of arrival. Sorted by card, it would be rewritten for every test that the fleet finishes.
  CREATE TABLE outcomes (
    card INTEGER NOT NULL REFERENCES cards, test TEXT NOT NULL, attempt INTEGER NOT NULL,
    skipped INTEGER NOT NULL, record BLOB NOT NULL, UNIQUE (card, test, attempt));
  CREATE TABLE exchanges (
    run INTEGER NOT NULL REFERENCES runs, host TEXT NOT NULL, round INTEGER NOT NULL, record BLOB NOT NULL,
    PRIMARY KEY (run, host, round)) WITHOUT ROWID;
  CREATE TABLE proofs (
    simulated INTEGER NOT NULL, cc TEXT NOT NULL, test TEXT NOT NULL, kernel TEXT NOT NULL,
    kernel_version INTEGER NOT NULL, run INTEGER NOT NULL,
    PRIMARY KEY (simulated, cc, test, kernel, kernel_version)) WITHOUT ROWID;

  -- A fleet coordinator's view of the fleet. A card that has left its node has no host.
  CREATE TABLE fleet_nodes (
    simulated INTEGER NOT NULL, host TEXT NOT NULL, verdict INTEGER NOT NULL, announced INTEGER NOT NULL DEFAULT 0,
    changes INTEGER NOT NULL DEFAULT 1, handled INTEGER NOT NULL DEFAULT 0, record BLOB NOT NULL,
    PRIMARY KEY (simulated, host));
  CREATE TABLE fleet_cards (
    simulated INTEGER NOT NULL, uuid TEXT NOT NULL, host TEXT, record BLOB NOT NULL, PRIMARY KEY (simulated, uuid));
  CREATE INDEX fleet_cards_by_host ON fleet_cards (simulated, host);
  CREATE TABLE latest_cards (
    simulated INTEGER NOT NULL, suite TEXT NOT NULL, model TEXT NOT NULL, uuid TEXT NOT NULL,
    card INTEGER NOT NULL REFERENCES cards, reported_at INTEGER NOT NULL, tests INTEGER NOT NULL,
    PRIMARY KEY (simulated, suite, model, uuid)) WITHOUT ROWID;
  CREATE INDEX latest_cards_by_card ON latest_cards (card);
)sql"};

std::int64_t single_value(Database& database, const char* sql) {
  Query query = database.query(sql);
  query.next();
  return query.integer(0);
}

std::int64_t checked_version(Database& database) {
  if (single_value(database, "PRAGMA application_id") != application_id) {
    if (single_value(database, "SELECT count(*) FROM sqlite_master") == 0) return 0;
    throw InputError(database.path() + ": it is another program's database");
  }
  const std::int64_t version = single_value(database, "PRAGMA user_version");
  if (version < 0 || version > std::ssize(steps)) {
    throw InputError(fmt::format("{}: it has schema version {}, and this fleetpeak reads up to version {}",
                                 database.path(), version, steps.size()));
  }
  return version;
}

}  // namespace

void migrate(Database& database) {
  std::int64_t version = 0;
  database.transaction("BEGIN", [&] { version = checked_version(database); });
  if (version == std::ssize(steps)) return;
  database.transaction("BEGIN IMMEDIATE", [&] {
    // Again under the lock: another run may have just done it.
    for (version = checked_version(database); version < std::ssize(steps); ++version) {
      database.run_script(steps.at(version));
    }
    database.run_script(
        fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", application_id, version).c_str());
  });
}

}  // namespace fleetpeak::coordinator
