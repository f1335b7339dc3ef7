#include "worker/job/stage_order.h"

#include <algorithm>

#include "catalog/screen.h"
#include "catalog/tests.h"
#include "worker/gpu/real_card.h"
#include "worker/job/kernel_trials.h"

namespace fleetpeak::worker {
namespace {

void add_to_stages(const pb::Assignment& assignment, const pb::Assignment& blank,
                   std::map<StageName, pb::Work>& stages) {
  std::map<StageName, pb::Assignment*> own;
  Phase safe = Phase::safe;
  const bool has_risky_screen =
      std::ranges::any_of(assignment.tests(), is_screen) && could_stick(screen_test(), blank.cards(0));
  for (const std::string& test : assignment.tests()) {
    StageName name{safe, ""};
    const bool risky = could_stick(test, blank.cards(0)) || (has_risky_screen && is_lasting(test));
    if (is_kind(test, TestKind::gpu_link)) {
      name = {Phase::copies, test};
    } else if (risky && !is_lasting(test)) {
      // The sparse kernels of a chip differ only in their types, and each stage costs a new CUDA context.
      name = {Phase::risky, has_trait(test, &TestInfo::is_sparse) ? "sparse" : test};
    } else if (risky && (is_screen(test) || !soaks_on_library())) {
      name = {Phase::soak, ""};
      // They stay behind it, so that the memory is still tested hot.
      safe = Phase::after_soak;
    }
    pb::Assignment*& share = own[name];
    if (share == nullptr) *(share = stages[name].add_assignments()) = blank;
    share->add_tests(test);
  }
}

}  // namespace

bool is_lasting(const std::string& test) { return has_trait(test, &TestInfo::is_soak) || is_screen(test); }

std::map<StageName, pb::Work> stages_of(const pb::Work& work) {
  std::map<StageName, pb::Work> stages;
  for (const pb::Assignment& assignment : work.assignments()) {
    std::map<unsigned, pb::Assignment> by_cc;
    for (const pb::CardAddress& card : assignment.cards()) *by_cc[card.cc()].add_cards() = card;
    for (auto& [cc, blank] : by_cc) {
      *blank.mutable_lengths() = assignment.lengths();
      add_to_stages(assignment, blank, stages);
    }
  }
  return stages;
}

}  // namespace fleetpeak::worker
