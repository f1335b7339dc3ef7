// MPI introduces the ranks to rank 0's coordinator, and stays open only for `network`. No result travels over
// it.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/clock.h"

namespace fleetpeak::worker {

/// This process's place in the job, as the launcher's variables give it.
struct Launch {
  int rank = 0;
  int ranks = 1;
  /// There is a launcher, and it hides whether the output is a terminal.
  bool launched = false;
};
Launch detect_launch();

struct Seat {
  std::string host;
  /// The rank can reach rank 0 on loopback.
  bool beside_rank_0 = false;
  std::string network_stack;
};

struct Invitation {
  std::string token;
  /// Of the coordinator, as HOST:PORT. A rank takes the first that answers.
  std::vector<std::string> addresses;
  /// MPI stays open until `release`, which comes within this time. With 0 it is finalised at once.
  double hold_seconds = 0;
};

class MpiTasks;

/// MPI runs on a thread of its own, so that every wait for it has a deadline. For jobs of several ranks.
class Rendezvous {
 public:
  explicit Rendezvous(const Launch& launch);

  /// Rank 0: every rank's seat, or nothing if they have not all started by the deadline.
  /// Both waits throw InputError if MPI and the launcher disagree on the size of the job.
  std::optional<std::vector<Seat>> await_seats(Clock::time_point deadline);
  void invite(const std::string& token, int port, double hold_seconds);
  /// The other ranks.
  std::optional<Invitation> await_invitation(Clock::time_point deadline);

  /// Runs the task on MPI's thread, while MPI is held open. False if it has not returned by the deadline.
  /// Throws what the task throws.
  bool call(std::function<void()> task, Clock::time_point deadline);
  /// Lets MPI finalise, which it does once every rank has said so.
  void release();
  /// A rank that exits before MPI has finalised makes the launcher end the job.
  void await_end(Clock::time_point deadline);

 private:
  std::future<std::vector<Seat>> seats_;
  std::promise<std::string> outgoing_;
  std::future<Invitation> invitation_;
  std::future<void> ended_;
  std::shared_ptr<MpiTasks> tasks_;
};

}  // namespace fleetpeak::worker
