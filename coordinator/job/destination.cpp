#include "coordinator/job/destination.h"

#include <utility>

#include "coordinator/judge/judge.h"
#include "coordinator/judge/readings.h"
#include "coordinator/suggest/suggest.h"

namespace fleetpeak::coordinator {
namespace {

void add_network_parts(const std::string& host, pb::Network network, pb::Update& update) {
  clear_judgement(network);
  google::protobuf::RepeatedPtrField<pb::Exchange> exchanges;
  exchanges.Swap(network.mutable_exchanges());
  for (const pb::Exchange& exchange : exchanges) {
    pb::NetworkPart& part = *update.add_networks();
    part.set_host(host);
    if (&exchange == &*exchanges.rbegin()) *part.mutable_network() = network;
    *part.mutable_network()->add_exchanges() = exchange;
  }
}

}  // namespace

void Destination::enqueue(pb::Update update) {
  const std::lock_guard lock(queue_mutex_);
  queue_.push_back(std::move(update));
  news_ = true;
}

void Destination::commit() {
  const std::lock_guard write_lock(writing);
  std::unique_lock queue_lock(queue_mutex_);
  std::vector<pb::Update> updates = std::exchange(queue_, {});
  queue_lock.unlock();
  if (!updates.empty()) write(std::move(updates));
}

Repeats repeats_of(const pb::Report& report) {
  Repeats repeats;
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) {
      if (std::vector<std::string> tests = tests_to_repeat(gpu); !tests.empty())
        repeats[gpu.uuid()] = std::move(tests);
    }
  }
  return repeats;
}

void for_each_update(const pb::Report& report, const std::function<void(pb::Update)>& visit) {
  pb::Update update;
  std::size_t bytes = 0;
  for (pb::Node node : report.nodes()) {
    bytes += node.ByteSizeLong();
    node.clear_verdict();
    node.clear_findings();
    node.clear_past_pci_bus_ids();
    for (pb::Gpu& gpu : *node.mutable_gpus()) {
      clear_judgement(gpu);
      gpu.clear_past();
      for (pb::Result& result : *gpu.mutable_results()) result.clear_baseline();
      pb::Outcomes& outcomes = *update.add_outcomes();
      outcomes.set_uuid(gpu.uuid());
      outcomes.mutable_results()->Swap(gpu.mutable_results());
      outcomes.mutable_skipped()->Swap(gpu.mutable_skipped());
    }
    if (node.has_network()) add_network_parts(node.host(), std::move(*node.mutable_network()), update);
    node.clear_network();
    *update.add_inventory() = std::move(node);
    if (bytes < usual_message_bytes) continue;
    visit(std::exchange(update, {}));
    bytes = 0;
  }
  visit(std::move(update));
}

void assess(pb::Report& report, Store& store, const Standards& standards) {
  store.attach_history(report, standards);
  judge(report, standards, store.load_peers(report.run().id()));
  report.set_suggestion(suggest(report, standards));
}

}  // namespace fleetpeak::coordinator
