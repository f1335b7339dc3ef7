#include "coordinator/html/content.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <deque>
#include <map>

#include "catalog/tests.h"
#include "common/input.h"
#include "coordinator/html/columns.h"
#include "coordinator/report/json_scalars.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator::html {
namespace {

// In a larger fleet, the cards that have no finding are brief and have no history.
constexpr std::size_t most_cards_in_full = 1024;
constexpr int most_brief_windows = 16;
// A visit takes about 0.1 kB of the page, and 0.2 ms to read from the store.
constexpr std::size_t most_visits = 8192;
constexpr std::size_t most_visits_of_a_card = 24;
constexpr std::size_t least_visits_of_a_card = 4;

struct ShownCard {
  const pb::Gpu* gpu;
  bool brief;
};

std::vector<ShownCard> shown_cards(const pb::Report& report) {
  std::vector<ShownCard> cards;
  for (const pb::Node& node : report.nodes()) {
    for (const pb::Gpu& gpu : node.gpus()) cards.push_back({&gpu, gpu.findings().empty()});
  }
  if (cards.size() <= most_cards_in_full) {
    for (ShownCard& card : cards) card.brief = false;
  }
  return cards;
}

/// Evenly spaced windows of the main load, with its first and its last.
pb::Result with_fewer_windows(pb::Result soak) {
  const std::string main_load = soak.windows(0).load();
  auto& windows = *soak.mutable_windows();
  erase_where(windows, [&](const pb::Window& window) { return window.load() != main_load; });
  const int kept = std::min(windows.size(), most_brief_windows);
  for (int i = 1; i < kept; ++i) windows.SwapElements(i, i * (windows.size() - 1) / (kept - 1));
  windows.DeleteSubrange(kept, windows.size() - kept);
  return soak;
}

pb::Result without_units(pb::Result screen) {
  screen.mutable_screening()->clear_units();
  return screen;
}

// Test by test, so that like figures lie side by side. Each result names its card by the step from the last.
void append_results(std::string& json, const std::vector<ShownCard>& cards) {
  struct OfTest {
    std::vector<Record> results;
    std::vector<std::size_t> steps;
    std::size_t last_card = 0;
  };
  std::map<std::string_view, OfTest> tests;
  std::deque<pb::Result> thinned;
  for (std::size_t card = 0; card < cards.size(); ++card) {
    const auto [gpu, brief] = cards[card];
    for (const pb::Result& result : gpu->results()) {
      const pb::Result* shown = &result;
      if (brief && result.windows_size() > most_brief_windows) {
        shown = &thinned.emplace_back(with_fewer_windows(result));
      } else if (brief && result.has_screening()) {
        shown = &thinned.emplace_back(without_units(result));
      }
      OfTest& test = tests[result.test()];
      test.results.push_back({shown, brief});
      test.steps.push_back(card - std::exchange(test.last_card, card));
    }
  }
  json += '[';
  for (const auto& [name, test] : tests) {
    json += fmt::format(R"({}{{"steps":[{}],"results":)", json.ends_with('[') ? "" : ",",
                        fmt::join(test.steps, ","));
    append_columns(json, test.results, pb::Result::descriptor()->FindFieldByName("share_of_peak"));
    json += '}';
  }
  json += ']';
}

/// What the page needs of each test's record, by name.
std::string test_traits() {
  std::vector<std::string> members;
  for (const TestInfo& test : known_tests()) {
    members.push_back(fmt::format(
        R"([{},{{"of_group":{},"is_of_job":{},"is_soak":{},"is_screen":{},"is_compute_roof":{},"is_memory_roof":{}}}])",
        json_string(test.name), test.scope == Scope::group || test.among == Among::rail,
        test.among == Among::job, test.is_soak, test.kind == TestKind::screen,
        test.is_roof && !test.is_memory_roof(), test.is_memory_roof()));
  }
  return fmt::format("[{}]", fmt::join(members, ","));
}

void keep_headlines(pb::CardHistory& card) {
  for (pb::CardHistory::Entry& entry : *card.mutable_entries()) {
    for (pb::Result& result : *entry.mutable_results()) {
      pb::Result headline;
      headline.set_test(result.test());
      headline.set_excluded(result.excluded());
      if (result.has_value()) headline.set_value(result.value());
      result.Swap(&headline);
    }
  }
}

/// The worst cards come first, so that they have theirs however many there are.
pb::History histories_of(std::vector<ShownCard> cards, const pb::Run& run, const HistorySource& source) {
  pb::History all;
  std::erase_if(cards, [](const ShownCard& card) { return card.brief; });
  if (!source || cards.empty()) return all;
  std::ranges::stable_sort(cards, std::greater<>(),
                           [](const ShownCard& card) { return card.gpu->verdict(); });
  cards.resize(std::min(cards.size(), most_visits / least_visits_of_a_card));
  pb::HistoryRequest request;
  if (!run.fleet_view()) request.set_until_run(run.id());
  request.set_last(static_cast<unsigned>(std::min(most_visits / cards.size(), most_visits_of_a_card)));
  for (const ShownCard& card : cards) {
    request.set_subject(card.gpu->uuid());
    try {
      pb::History answer = source(request);
      for (pb::CardHistory& found : *answer.mutable_cards()) {
        if (found.uuid() != card.gpu->uuid() || found.simulated() != run.simulated()) continue;
        keep_headlines(found);
        all.add_cards()->Swap(&found);
      }
    } catch (const InputError&) {
      // Retention has taken all of this card's runs.
      continue;
    } catch (const std::runtime_error& error) {
      spdlog::warn("the page goes without some cards' history: {}", error.what());
      break;
    }
  }
  return all;
}

pb::Defects readings_of(const pb::Defects& defects) {
  pb::Defects evidence;
  for (const pb::Defect& defect : defects.defects()) {
    if (defect.state() == pb::Defect::CLOSED || defect.card_left()) continue;
    pb::Defect& shown = *evidence.add_defects();
    shown.set_id(defect.id());
    *shown.mutable_readings() = defect.readings();
  }
  return evidence;
}

}  // namespace

std::string page_content(const pb::Report& report, const pb::Defects& defects, const HistorySource& history) {
  const std::vector<ShownCard> cards = shown_cards(report);
  // Here, since the page must call a card what every other output calls it.
  std::vector<std::string> names;
  names.reserve(cards.size());
  for (const ShownCard& card : cards)
    names.push_back(json_string(printable(name_of(report.run(), *card.gpu))));
  std::string json = fmt::format(R"({{"abridged":{},"names":[{}],"suggestion":{},"report":)",
                                 std::ranges::any_of(cards, &ShownCard::brief), fmt::join(names, ","),
                                 json_string(report.suggestion()));
  append_columns(json, {{&report}}, pb::Gpu::descriptor()->FindFieldByName("results"));
  json += R"(,"traits":)" + test_traits() + R"(,"tests":)";
  append_results(json, cards);
  json += R"(,"history":)";
  const pb::History histories = histories_of(cards, report.run(), history);
  append_columns(json, {{&histories, true}});
  json += R"(,"evidence":)";
  const pb::Defects evidence = readings_of(report.run().fleet_view() ? defects : pb::Defects());
  append_columns(json, {{&evidence}});
  json += '}';
  return json;
}

}  // namespace fleetpeak::coordinator::html
