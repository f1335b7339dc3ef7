#include "worker/job/rounds.h"

#include <algorithm>
#include <unordered_map>

#include "catalog/tests.h"
#include "common/environment.h"
#include "common/interrupt.h"
#include "worker/fabric/exchange.h"
#include "worker/fabric/ports.h"
#include "worker/node/identity.h"
#include "worker/simulator/simulated_network.h"

namespace fleetpeak::worker {
namespace {

constexpr double least_silence_seconds = 2;

class RealFabric {
 public:
  RealFabric(const JobClient& client, Rendezvous& mpi) : client_(client), mpi_(mpi) {}

  /// The node as it is afterwards, with the one exchange. Nothing if the run ended first.
  std::optional<pb::Network> meet(const pb::Round& round, const pb::Round::Meeting& meeting) {
    const pb::Plan& plan = client_.plan();
    const ExchangeRequest request{
        .partner_rank = static_cast<int>(meeting.partner_rank()),
        .round = round.number(),
        .seed = plan.seed(),
        .seconds =
            std::ranges::find(plan.tests(), test_of_kind(TestKind::exchange), &pb::Test::name)->seconds(),
        // The partner may hear of the round one pause later.
        .silence_seconds =
            std::max(least_silence_seconds, plan.patience_seconds() / 3) + round.retry_seconds(),
        .flip_bit = variable("FLEETPEAK_FLIP_BIT_ON_SM").has_value()};
    if (!ports_) ports_.emplace(addressed_interfaces());

    // Shared, since MPI's thread may be stuck in a call for good.
    const auto outcome = std::make_shared<ExchangeOutcome>();
    const Clock::time_point stuck = in_seconds(2 * request.seconds + 4 * request.silence_seconds);
    const bool returned = mpi_.call([outcome, request] { *outcome = exchange_over_mpi(request); },
                                    std::min(stuck, client_.deadline()));
    if (interrupt_signal() != 0 || (!returned && Clock::now() < stuck)) return std::nullopt;

    if (returned) payload_bytes_ += outcome->payload_bytes;
    pb::Network network = ports_->look(payload_bytes_);
    network.set_mpi(mpi_library());
    network.set_machine(machine_identity());
    pb::Exchange& exchange = *network.add_exchanges();
    returned ? exchange.Swap(&outcome->exchange) : exchange.set_trouble("it did not end in time");
    return network;
  }

 private:
  const JobClient& client_;
  Rendezvous& mpi_;
  std::optional<PortWatch> ports_;
  std::uint64_t payload_bytes_ = 0;
};

// With all pairs there are thousands of rounds, so what has not changed is not said again.
void leave_out_if_known(pb::Network& network, std::string& known) {
  pb::Network exchanges;
  exchanges.mutable_exchanges()->Swap(network.mutable_exchanges());
  const std::string before = std::exchange(known, network.SerializeAsString());
  if (known == before) network.Clear();
  network.MergeFrom(exchanges);
}

}  // namespace

void play_rounds(const JobClient& client, UpdateSender& sender, Stages& stages, Trials& trials,
                 Inspector& inspector, Rendezvous* mpi, const std::optional<Fleet>& fleet) {
  std::optional<RealFabric> real;
  if (mpi != nullptr && (!fleet || client.plan().simulation().real_network())) real.emplace(client, *mpi);
  std::unordered_map<std::string, std::string> known;
  for (unsigned number = 1; const std::optional<pb::Round> round = client.await_round(number); ++number) {
    if (round->has_assignment()) stages.measure_nodes(round->assignment());
    if (!round->trials().empty()) {
      trials.play(round->trials(), round->retry_seconds());
      inspector.note_test({}, round->trials(0).test());
    }
    if (round->inspect()) inspector.inspect_again(last_stage);
    for (const pb::Round::Meeting& meeting : round->meetings()) {
      std::optional<pb::Network> network =
          real
              ? real->meet(*round, meeting)
              : simulated_exchange(fleet.value(), meeting.host(), meeting.partner(),
                                   client.plan().simulation().noise_seed() + std::to_string(round->number()));
      if (!network) return;
      inspector.note_test({}, test_of_kind(TestKind::exchange));
      network->set_memory("host");
      pb::Exchange& exchange = *network->mutable_exchanges(0);
      exchange.set_round(round->number());
      exchange.set_partner(meeting.partner());
      exchange.set_survey(round->survey());
      leave_out_if_known(*network, known[meeting.host()]);
      sender.add(meeting.host(), *std::move(network));
    }
    sender.flush();
  }
}

}  // namespace fleetpeak::worker
