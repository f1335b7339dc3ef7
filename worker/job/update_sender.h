#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <unordered_map>

#include "proto/child.pb.h"
#include "worker/job/client.h"

namespace fleetpeak::worker {

/// Sends what it is given at once, from a thread of its own, so that a slow coordinator never delays a
/// deadline. What piles up during one call goes in the next; when there is nothing, a heartbeat does.
class UpdateSender {
 public:
  explicit UpdateSender(JobClient client);
  ~UpdateSender();

  void add(pb::Node node);
  void add(const pb::CardAddress& owner, pb::Event&& outcome);
  void add(const std::string& host, pb::Network network);
  void add(const std::string& host, pb::Inspection inspection);
  void add(const std::string& host, const pb::TrialOrder& order, pb::Trial trial);
  /// Returns when the coordinator has everything so far, or is lost.
  void flush();

 private:
  std::unique_lock<std::mutex> await_room(int items);
  void send_pending(std::unique_lock<std::mutex>& lock);
  void send_until_closed();
  void relieve_until_closed();

  JobClient client_;
  std::mutex mutex_;
  std::condition_variable changed_;
  pb::Update pending_;
  /// By UUID or host.
  std::unordered_map<std::string, pb::Outcomes*> pending_owners_;
  int pending_items_ = 0;
  int calls_ = 0;
  bool closed_ = false;
  std::thread thread_;
  std::thread relief_;
};

}  // namespace fleetpeak::worker
