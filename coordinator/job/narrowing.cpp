#include "coordinator/job/narrowing.h"

#include <algorithm>
#include <bit>
#include <span>

#include "catalog/collectives.h"
#include "common/hostlist.h"
#include "coordinator/judge/places.h"

namespace fleetpeak::coordinator {
namespace {

// The first, the one after the pairs, and two more for members that drop out.
constexpr unsigned most_wholes = 4;
constexpr double longest_narrowing_seconds = 2;
// A node's exchanges on eight rails then fill half of a record.
constexpr std::size_t most_nodes_for_all_rail_pairs = 256;
constexpr std::size_t least_to_halve = 4;

bool meets_all(Among among, std::size_t nodes, bool all_pairs) {
  return all_pairs && among == Among::rail && nodes <= most_nodes_for_all_rail_pairs;
}

PlannedTrial trial_among(std::span<const pb::Node* const> nodes, const std::string& group, double seconds) {
  PlannedTrial trial{.group = group, .seconds = seconds};
  for (const pb::Node* node : nodes) {
    PlannedTrial::Member& member = trial.members.emplace_back(PlannedTrial::Member{node});
    for (const pb::NcclCard& card : node->nccl().cards()) member.cards.push_back(card.card());
  }
  return trial;
}

}  // namespace

unsigned most_nccl_rounds(Among among, std::size_t nodes, bool all_pairs) {
  const unsigned pairs = most_rounds(nodes, meets_all(among, nodes, all_pairs));
  if (among == Among::rail) return pairs;
  return pairs + most_wholes + (among == Among::node ? 0 : static_cast<unsigned>(std::bit_width(nodes)));
}

double narrowing_seconds(const pb::Test& test) {
  return among_of(test.name()) == Among::rail ? test.seconds()
                                              : std::min(test.seconds(), longest_narrowing_seconds);
}

struct Narrowing::Outlook {
  std::map<std::string, TrialFamily> families;
  TrialScale scale;
  std::optional<LaneFindings> of_lanes;

  Outlook(const pb::Report& report, const std::string& test, const Standards& standards)
      : families(trial_families(report, test)), scale(report.run(), test, families, standards) {}
  const TrialFamily& family_of(const Course& course) const {
    return families.at(course.name.empty() ? course.members.front()->host() : course.name);
  }
};

Narrowing::Narrowing(TrialBook& book, pb::Test test, const Standards& standards, Known known)
    : book_(book), test_(std::move(test)), standards_(standards), known_(std::move(known)) {
  const bool of_rails = among_of(test_.name()) == Among::rail;
  std::map<std::string, Course*> by_name;
  for (const pb::Node& node : book.report().nodes()) {
    const std::string& group = node.results(0).group();
    Course*& course = by_name[group.empty() && !of_rails ? node.host() : group];
    if (course == nullptr) course = &courses_.emplace_back(Course{group});
    course->members.push_back(&node);
  }
  for (Course& course : courses_) {
    std::ranges::sort(course.members, natural_less,
                      [](const pb::Node* node) -> std::string_view { return node->host(); });
    std::ranges::stable_sort(course.members, natural_less,
                             [](const pb::Node* node) { return leaf_of(*node); });
    course.of_one_node = course.members.size() == 1;
    if (of_rails) add_lanes(course, true);
  }
}

void Narrowing::plan_whole(Course& course, std::vector<PlannedTrial>& trials) const {
  const bool can_run = course.members.size() >= (course.of_one_node ? 1U : 2U) && course.wholes < most_wholes;
  course.step = can_run ? Course::Step::whole : Course::Step::done;
  if (!can_run) return;
  // A soak that was broken off goes on for the time that it has left.
  const double left = test_.seconds() - (course.wholes++ == 0 ? 0 : seconds_since(course.begun));
  trials.push_back(trial_among(course.members, course.name, std::max(narrowing_seconds(test_), left)));
}

void Narrowing::add_lanes(Course& course, bool on_rail) {
  std::map<unsigned, std::vector<LaneSet::Member>> sets;
  for (const pb::Node* node : course.members) {
    const auto& cards = node->nccl().cards();
    const bool has_ports =
        std::ranges::any_of(cards, [](const pb::NcclCard& card) { return !card.port().empty(); });
    for (const pb::NcclCard& card : cards) {
      // Over sockets, all cards would share one interface.
      const bool has_rail = has_ports ? !card.port().empty()
                                      : known_.on_fast_network.contains(node->host()) || &card == &cards[0];
      if (on_rail && !has_rail) continue;
      book_.add_lane(*node, card, on_rail);
      const pb::Lane& lane = *node->results(0).lanes().rbegin();
      if (lane.has_network()) sets[course.of_one_node ? 0 : card.card()].push_back({node, &lane});
    }
  }
  const pb::Run& run = book_.report().run();
  const bool all_pairs = meets_all(among_of(test_.name()), course.members.size(), run.all_pairs());
  for (auto& [card, members] : sets) {
    const LaneSet set(run, test_.name(), standards_, std::move(members), course.of_one_node);
    course.lanes.emplace_back(set, Matchmaker([set] { return set.fabric(); }, all_pairs));
  }
  course.step = Course::Step::pairs;
  course.has_paired = true;
}

bool Narrowing::plan_pairs(Course& course, const Matchmaker::IsLive& is_live,
                           std::vector<PlannedTrial>& trials) const {
  const std::size_t before = trials.size();
  // In a small group, a round of the survey may have no pair.
  for (bool goes_on = true; goes_on && trials.size() == before;) {
    goes_on = false;
    ++course.pair_rounds;
    for (const auto& [set, matchmaker] : course.lanes) {
      const std::optional<Pairing> pairing = matchmaker.pair_up(course.pair_rounds, is_live);
      if (!pairing) continue;
      goes_on = true;
      for (const auto& [a, b] : pairing->pairs) {
        PlannedTrial trial{.members = {{a->node, {set.lane_of(*a).card()}}},
                           .seconds = narrowing_seconds(test_),
                           .pair = true,
                           .survey = pairing->survey,
                           .on_rail = set.lane_of(*a).on_rail()};
        if (a->node != b->node) trial.members.push_back({b->node});
        trial.members.back().cards.push_back(set.lane_of(*b).card());
        trials.push_back(std::move(trial));
      }
    }
  }
  return trials.size() > before;
}

void Narrowing::plan_halves(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials) const {
  const TrialFamily& family = outlook.family_of(course);
  const std::set<const pb::Node*> cleared = cleared_nodes(family, outlook.scale);
  std::vector<const pb::Node*> sound;
  std::map<const pb::Node*, std::size_t> order;
  for (const pb::Node* node : course.members) {
    order.emplace(node, order.size());
    if (cleared.contains(node)) sound.push_back(node);
  }
  std::vector<std::vector<const pb::Node*>> bad;
  if (course.step != Course::Step::halves) bad.push_back(course.members);
  for (const GroupTrial& part : family.parts) {
    if (part.any().round() != book_.round() || !outlook.scale.is_bad(part)) continue;
    std::vector<const pb::Node*>& nodes = bad.emplace_back();
    std::ranges::copy_if(part.nodes, std::back_inserter(nodes), [&](const pb::Node* node) {
      return order.contains(node) && !cleared.contains(node);
    });
    std::ranges::sort(nodes, {}, [&](const pb::Node* node) { return order.at(node); });
    // One that has met a sound partner has had its last word.
    if (nodes.size() == 1 && part.nodes.size() == 2) nodes.clear();
  }
  const std::size_t before = trials.size();
  const auto add = [&](std::span<const pb::Node* const> nodes) {
    trials.emplace_back(trial_among(nodes, course.name, narrowing_seconds(test_))).part = true;
  };
  for (const std::span<const pb::Node* const> nodes : bad) {
    if (nodes.size() >= least_to_halve) {
      add(nodes.first(nodes.size() / 2));
      add(nodes.subspan(nodes.size() / 2));
      continue;
    }
    for (std::size_t i = 0; i < nodes.size() && !sound.empty(); ++i, sound.pop_back())
      add(std::array{nodes[i], sound.back()});
  }
  course.step = trials.size() > before ? Course::Step::halves : Course::Step::done;
}

void Narrowing::after_whole(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials) {
  const TrialFamily& family = outlook.family_of(course);
  const GroupTrial& last = family.wholes.back();
  course.step = Course::Step::done;
  if (last.is_excused()) return plan_whole(course, trials);
  const bool is_bad = outlook.scale.is_bad(course.has_paired ? family.deciding() : last);
  if (course.has_paired) {
    // Where not even a pair works, no half will.
    if (is_bad && (last.figure() > 0 || pairs_have_worked(last, test_.name())))
      plan_halves(course, outlook, trials);
    return;
  }
  // With nothing to hold the whole to, only its members' pairs can show a straggler.
  const bool is_unknown = !course.of_one_node && (!known_.rails || is_on_nvlink(last)) &&
                          outlook.scale.weigh(last).reference == pb::Result::NOTHING;
  if (is_bad || is_unknown) add_lanes(course, !is_on_nvlink(last));
}

void Narrowing::after_pairs(Course& course, Outlook& outlook, std::vector<PlannedTrial>& trials) const {
  course.step = Course::Step::done;
  if (among_of(test_.name()) == Among::rail) return;
  if (!outlook.of_lanes) outlook.of_lanes = check_lanes(book_.report(), test_.name(), standards_);
  const bool was_bad = outlook.scale.is_bad(outlook.family_of(course).wholes.back());
  const std::size_t named = std::erase_if(
      course.members, [&](const pb::Node* node) { return outlook.of_lanes->against(*node) == pb::FAIL; });
  if (was_bad || named > 0) plan_whole(course, trials);
}

std::vector<PlannedTrial> Narrowing::next_round(const Matchmaker::IsLive& is_there) {
  const Matchmaker::IsLive is_live = [&](const pb::Node& node) {
    return is_there(node) && !book_.has_dropped_out(node);
  };
  Outlook outlook(book_.report(), test_.name(), standards_);
  std::vector<PlannedTrial> trials;
  for (Course& course : courses_) {
    std::erase_if(course.members, [&](const pb::Node* node) { return !is_live(*node); });
    if (course.members.empty()) continue;
    if (course.step == Course::Step::begin) {
      plan_whole(course, trials);
    } else if (course.step == Course::Step::halves) {
      plan_halves(course, outlook, trials);
    } else if (course.step == Course::Step::whole) {
      after_whole(course, outlook, trials);
    }
    if (course.step == Course::Step::pairs && !plan_pairs(course, is_live, trials))
      after_pairs(course, outlook, trials);
  }
  return trials;
}

}  // namespace fleetpeak::coordinator
