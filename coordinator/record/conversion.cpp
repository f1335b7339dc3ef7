#include "coordinator/record/conversion.h"

#include <algorithm>

#include "coordinator/defects/life.h"
#include "coordinator/judge/repeats.h"
#include "coordinator/judge/rules.h"
#include "coordinator/record/host_record.h"
#include "coordinator/view/entries.h"

namespace fleetpeak::coordinator {
namespace {

// What the default policy allows most tests. Version 1 kept only the loss.
constexpr double usual_allowance = 0.07;

class Conversion {
 public:
  Conversion(Store& store, bool simulated, double now)
      : store_(store), simulated_(simulated), now_(now), moment_(store.tick(now)) {}

  void convert_node(const std::string& host) {
    HostRecord record(store_.fleet(), simulated_, host);
    const pb::Node before = record.node();
    pb::Node& node = record.node();
    node.clear_findings();
    for (const pb::Finding& finding : before.findings()) {
      if (!repeats_its_cards(before, finding)) convert_finding(record, finding, before, nullptr, node);
    }
    *node.mutable_past_pci_bus_ids() = node.pci_bus_ids();
    if (store_.has_run(node.run())) record.entry.moment = store_.load(node.run()).begun;
    for (pb::Gpu& card : *node.mutable_gpus()) {
      const pb::Gpu old = card;
      card.clear_findings();
      for (const pb::Finding& finding : old.findings()) convert_finding(record, finding, before, &old, card);
      add_coverage(card);
      add_tests_had(card, node);
    }
    std::move(record).save();
  }

  void convert_card_that_left(const pb::Gpu& card) {
    const std::optional<Visit> last = store_.load_visit(store_.visit_of(card.run(), card.uuid()));
    const pb::Node node = last ? last->node : pb::Node();
    HostRecord record(store_.fleet(), simulated_, node.host().empty() ? "unknown" : node.host());
    for (const pb::Finding& finding : card.findings()) {
      if (finding.severity() != pb::FAIL) continue;
      pb::Defect& defect = add_defect(record, finding, node, &card);
      defect.set_card_left(true);
      defect.set_state(pb::Defect::CLOSED);
      defect.mutable_bookkeeping()->set_dormant(true);
      add_event(defect, {now_}, "closed", "Its card had left the fleet. It opens again if the card returns.");
    }
    record.save_defects();
  }

 private:
  pb::Run run_of(const std::string& id) {
    pb::Run run = store_.has_run(id) ? store_.load(id).run : pb::Run();
    run.set_id(id);
    return run;
  }

  template <typename Owner>
  void convert_finding(HostRecord& record, const pb::Finding& finding, const pb::Node& node,
                       const pb::Gpu* gpu, Owner& owner) {
    if (makes_defect(finding, {pb::Run::default_instance(), &node, gpu})) {
      add_defect(record, finding, node, gpu);
      return;
    }
    pb::Finding& doubt = *owner.add_findings() = finding;
    // A node's doubts lasted until their test was run again.
    for (const std::string& test : finding.tests()) {
      if (gpu == nullptr) doubt.add_must_pass()->set_name(test);
    }
  }

  pb::Defect& add_defect(HostRecord& record, pb::Finding finding, const pb::Node& node, const pb::Gpu* gpu) {
    pb::Run run = run_of(!finding.run().empty() ? finding.run() : gpu != nullptr ? gpu->run() : node.run());
    if (run.started().empty())
      run.set_started(finding.since().empty() ? utc_text(node.reported_at()) : finding.since());
    // Retention may have taken the run, and `must_pass` may ask for more than it had.
    for (const pb::Test& needed : finding.must_pass()) {
      erase_where(*run.mutable_tests(), [&](const pb::Test& test) { return test.name() == needed.name(); });
      *run.add_tests() = needed;
      if (std::ranges::count(finding.tests(), needed.name()) == 0) finding.add_tests(needed.name());
    }
    for (const std::string& test : finding.tests()) {
      if (!store_.has_run(run.id()) && std::ranges::count(run.tests(), test, &pb::Test::name) == 0)
        *run.add_tests() = test_of_length(test, 0);
    }
    const std::optional<Visit> then =
        gpu != nullptr ? store_.load_visit(store_.visit_of(run.id(), gpu->uuid())) : std::nullopt;
    const pb::Gpu* evidence = then ? &then->gpu : gpu != nullptr && gpu->run() == run.id() ? gpu : nullptr;
    if (evidence != nullptr) add_figure(finding, *evidence);
    pb::Gpu bare;
    if (gpu != nullptr && evidence == nullptr) evidence = &bare;

    pb::Defect defect;
    defect.set_subject(pb::Defect::NODE);
    locate(defect, record.node().host(), gpu);
    sight(defect, finding, {run, &node, evidence},
          {parse_utc(run.started()).value_or(now_), moment_, run.id()}, true);
    if (!finding.since().empty()) {
      defect.set_first_seen(finding.since());
      defect.set_opened(finding.since());
    }
    return record.add(std::move(defect));
  }

  static void add_figure(pb::Finding& finding, const pb::Gpu& gpu) {
    const pb::Result* worst = finding.tests().empty() ? nullptr : find_result(gpu, finding.tests(0));
    // The loss of one SM, of a link or of a soak's window is not that of the test's figure.
    if (worst == nullptr || !(finding.loss() > 0 && finding.loss() < 1) || finding.code() == pb::SLOW_SM ||
        finding.code() == pb::SLOW_GPU_LINK || has_trait(worst->test(), &TestInfo::is_soak))
      return;
    const double allowed = is_kind(worst->test(), TestKind::host_link) ? 0.3 : usual_allowance;
    add_target(finding, *worst, pb::Target::VALUE,
               worst->value() / (1 - finding.loss()) * (1 - std::min(allowed, finding.loss() * 0.75)))
        .set_unless_capped(is_kind(worst->test(), TestKind::pipe));
  }

  void add_coverage(pb::Gpu& card) {
    const pb::Run run = run_of(card.run());
    pb::Coverage& coverage = *card.add_coverage();
    coverage.set_run(run.id());
    coverage.set_reported_at(card.reported_at());
    coverage.set_visit(store_.visit_of(run.id(), card.uuid()));
    for (const pb::Result& result : card.results()) {
      if (!result.excluded().empty()) continue;
      coverage.add_tests(result.test());
      const double seconds = std::max(planned_seconds(run.tests(), result.test()),
                                      planned_seconds(card.passed(), result.test()));
      if (seconds >= lasting_seconds) *coverage.add_lengths() = test_of_length(result.test(), seconds);
    }
    card.clear_passed();
  }

  Store& store_;
  bool simulated_;
  double now_;
  Moment moment_;
};

}  // namespace

void convert_view(Store& store, double now) {
  if (!store.fleet().is_unconverted()) return;
  store.atomically([&] {
    // Again under the lock: another process may have just done it.
    if (!store.fleet().is_unconverted()) return;
    for (const bool simulated : {false, true}) {
      Conversion conversion(store, simulated, now);
      for (const FleetHost& host : store.fleet().hosts()) {
        if (host.simulated == simulated) conversion.convert_node(host.host);
      }
      for (const pb::Gpu& card : store.fleet().cards_without_host(simulated))
        conversion.convert_card_that_left(card);
    }
    store.fleet().set_converted();
  });
}

}  // namespace fleetpeak::coordinator
