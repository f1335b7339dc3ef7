#include "coordinator/html/defect_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "coordinator/defects/closing.h"
#include "coordinator/html/markup.h"
#include "coordinator/report/defects.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator::html {
namespace {

// Each takes about 2 kB of the page.
constexpr int most_defects = 500;
constexpr int most_closed = 50;

std::string paragraph(const char* style, const std::string& text) {
  return text.empty() ? "" : fmt::format(R"(<p class="{}">{}</p>)", style, escaped(text));
}

std::string history_of(const pb::Defect& defect, const std::string& root) {
  std::string rows;
  for (const pb::Defect::Event& event : defect.events()) {
    const std::string run = root.empty() || event.run().empty()
                                ? escaped(event.run())
                                : fmt::format(R"(<a href="{}runs/{}">{}</a>)", escaped(root),
                                              url_segment(event.run()), escaped(event.run()));
    rows += fmt::format(
        R"(<tr><td>{}</td><td>{}</td><td class="wraps">{}</td><td class="wraps">{}{}</td></tr>)",
        escaped(event.time()), escaped(event.kind()), escaped(event.text()), run, escaped(event.by()));
  }
  return fmt::format(
      R"(<details data-name="{}"><summary>History: {}</summary><table><thead><tr><th>Time (UTC)</th><th>Step</th>)"
      "<th>What happened</th><th>Run or operator</th></tr></thead><tbody>{}</tbody></table></details>",
      escaped(defect.id()), counted(defect.events_size(), "step"), rows);
}

std::string item_of(const pb::Defect& defect, const std::string& root, bool with_sheets) {
  std::string subject = escaped(subject_of(defect));
  if (with_sheets && defect.subject() != pb::Defect::GROUP) {
    const bool has_sheet = defect.subject() == pb::Defect::CARD && !defect.card_left();
    subject = fmt::format(R"(<a href="#node={}{}">{}</a>)", url_segment(defect.host()),
                          has_sheet ? "&amp;card=" + url_segment(defect.uuid()) : "", subject);
  }
  std::string body = paragraph("quiet", identity_of(defect)) + paragraph("evidence", defect.message()) +
                     paragraph("next", action_of(defect)) + paragraph("quiet", sightings_of(defect));
  for (const pb::Defect::Event& event : defect.events()) {
    if (event.kind() == "note") body += paragraph("remark", "Note: " + event.text());
  }
  if (defect.state() != pb::Defect::CLOSED)
    body += fmt::format("<p>{}: <code>{}</code></p>", escaped(steps_to_close(defect)),
                        escaped(defect.closes_with()));
  const pb::Verdict look = defect.state() == pb::Defect::OPEN       ? defect.severity()
                           : defect.state() == pb::Defect::REPAIRED ? pb::UNTESTED
                           : defect.state() == pb::Defect::WAIVED   ? pb::NOTE
                                                                    : pb::PASS;
  return fmt::format(
      R"(<li data-defect="{0}" data-host="{1}" data-uuid="{2}"><span class="badge {3}">{4}</span><div class="finding">)"
      "<h3>{0} {5} <code>{6}</code>{7}</h3>{8}{9}</div></li>\n",
      escaped(defect.id()), escaped(defect.host()), escaped(defect.uuid()), name_of(look),
      name_of(defect.state()), subject, name_of(defect.code()),
      defect.severity() == pb::WARN ? " (a warning)" : "", body, history_of(defect, root));
}

}  // namespace

std::string defect_list(const pb::Defects& defects, const std::string& root, bool with_sheets) {
  std::string standing, closed;
  for (const pb::Defect& defect : defects.defects())
    (with_sheets && defect.state() == pb::Defect::CLOSED ? closed : standing) +=
        item_of(defect, root, with_sheets);
  const auto list = [](const std::string& items) { return R"(<ol class="entries own">)" + items + "</ol>"; };
  return (standing.empty() ? "" : list(standing)) +
         (closed.empty() ? ""
                         : R"(<details data-name="closed"><summary>Closed ones</summary>)" + list(closed) +
                               "</details>");
}

std::string defects_section(const pb::Report& report, const pb::Defects& defects, const std::string& root) {
  const bool of_fleet = report.run().fleet_view();
  if (!of_fleet && defects.defects().empty()) return "";
  const bool cut =
      defects.defects_size() >= most_defects ||
      std::ranges::count(defects.defects(), pb::Defect::CLOSED, &pb::Defect::state) >= most_closed;
  const std::string list = defect_list(defects, root, true);
  const std::string lead =
      of_fleet
          ? counts_line(defects)
          : fmt::format(
                "When this run ended, its nodes had {} that had not been closed. This is their state now.",
                counted(defects.defects_size(), "defect"));
  return fmt::format(
      R"(<section id="defects"><h2 tabindex="-1">Defects</h2>{}{}</section>)",
      paragraph("quiet", lead + (cut ? " There may be more: 'fleetpeak defects --all' lists them all." : "")),
      // The run's own findings have said most of it.
      of_fleet ? list : R"(<details data-name="all"><summary>Show them</summary>)" + list + "</details>");
}

pb::Defects shown_defects(pb::Defects defects) {
  auto& all = *defects.mutable_defects();
  erase_where(all, [](const pb::Defect& defect) { return !defect.part_of().empty(); });
  const auto closed =
      std::stable_partition(all.pointer_begin(), all.pointer_end(),
                            [](const pb::Defect* defect) { return defect->state() != pb::Defect::CLOSED; });
  std::stable_sort(closed, all.pointer_end(), [](const pb::Defect* a, const pb::Defect* b) {
    return a->events().rbegin()->time() > b->events().rbegin()->time();
  });
  const int kept =
      std::min({all.size(), most_defects, static_cast<int>(closed - all.pointer_begin()) + most_closed});
  all.DeleteSubrange(kept, all.size() - kept);
  return defects;
}

}  // namespace fleetpeak::coordinator::html
