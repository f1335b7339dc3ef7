#include "logs/line.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "common/clock.h"
#include "common/input.h"

namespace fleetpeak::logs {
namespace {

constexpr std::string_view kernel_tag = " kernel: ";

enum class Form { bare, kernel, program };

void read_time(Line& line) {
  for (const char* format : {"%a %b %d %T %Y", "%Y-%m-%dT%T", "%Y-%m-%d %T", "%a %Y-%m-%d %T", "%b %d %Y %T",
                             "%b %d %T", "%b%d %H:%M"}) {
    std::tm parts{.tm_year = 72};
    if (strptime(line.stamp.c_str(), format, &parts) == nullptr) continue;
    line.time = static_cast<double>(timegm(&parts));
    line.yearless = std::string_view(format).find("%Y") == std::string_view::npos;
    return;
  }
}

Form read_journal_entry(std::string_view text, Line& line) {
  const nlohmann::json entry = nlohmann::json::parse(text, nullptr, false);
  const auto field = [&](const char* name) {
    return entry.contains(name) && entry[name].is_string() ? entry[name].get<std::string>() : std::string();
  };
  line.message = field("MESSAGE");
  if (const double us = std::atof(field("__REALTIME_TIMESTAMP").c_str()); us > 0 && us < 1e17) {
    line.time = us / 1e6;
    line.stamp = utc_text(*line.time);
  }
  return line.message.empty() ? Form::bare : field("_TRANSPORT") == "kernel" ? Form::kernel : Form::program;
}

Form read_prefixes(std::string_view text, Line& line) {
  static const RE2 kmsg(R"(\d{1,4},(\d{1,19}),(\d{1,18}),[-c+](?:,[^;]*)?;)", RE2::Latin1);
  // A parallel shell's host or grep's file, and then the priority of dmesg -r or -x.
  static const RE2 origin(
      R"([\w./-]+: ?(\[ *\d+\.\d+\]|\[\w{3} \w{3} |\w{3} [ \d]\d \d\d:|\d{4}-\d\d-\d\dT))", RE2::Latin1);
  static const RE2 priority(R"(<\d+>|kern *:\w+ *: )", RE2::Latin1);
  static const RE2 wall(R"(((?:\w{3} )?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*(?: [A-Z]{3,5}\b)?|)"
                        R"([^\s\[]{2,12} +\d\d? \d\d:\d\d:\d\d\S*|\d{10}\.\d{6}) )",
                        RE2::Latin1);
  static const RE2 bracket(R"(\[ *([^\]]*\d[^\]]*)\] ?)", RE2::Latin1);
  static const RE2 microseconds(R"(:\d\d,\d{6})", RE2::Latin1);
  // With the fabric manager's, but not that of just any program's log.
  static const RE2 of_dmesg(
      R"(^(?:[+<]? *\d+\.\d+|\pL\S+ \S+ +\d\d? \d\d:\d\d:\d\d \d{4}|\pL{3} ?\d\d? (?:\d{4} )?\d\d:\d\d))",
      RE2::Latin1);
  static const RE2 uptime(R"(^(\d{1,12}\.\d{6})\b)", RE2::Latin1);
  static const RE2 kernel(R"((?:[\w.-]+ )?kernel(?:\[\d+\])?: )", RE2::Latin1);
  static const RE2 program(R"([\w.-]+ [\w./@()-]+(?:\[\d+\])?: )", RE2::Latin1);

  text = trimmed(text);
  re2::StringPiece rest(text.data(), text.size());
  Form form = Form::bare;
  std::uint64_t sequence = 0;
  if (double us = 0; RE2::Consume(&rest, kmsg, &sequence, &us)) {
    line.sequence = sequence;
    line.uptime = us / 1e6;
    line.stamp = fmt::format("{:.6f}", *line.uptime);
    line.message = std::string(rest);
    return Form::kernel;
  }
  if (re2::StringPiece probe = rest, next; RE2::Consume(&probe, origin, &next))
    rest.remove_prefix(next.data() - rest.data());
  if (RE2::Consume(&rest, priority)) form = Form::kernel;
  const bool by_wall = RE2::Consume(&rest, wall, &line.stamp);
  const bool by_bracket = !by_wall && RE2::Consume(&rest, bracket, &line.stamp);
  read_time(line);
  // Of the stamps of the wall clock, only dmesg's has a comma.
  const bool by_dmesg = by_bracket ? RE2::PartialMatch(line.stamp, of_dmesg)
                                   : line.time && RE2::PartialMatch(line.stamp, microseconds);
  if (RE2::Consume(&rest, kernel) || by_dmesg) {
    form = Form::kernel;
  } else if (re2::StringPiece probe = rest; by_wall && RE2::Consume(&probe, program)) {
    form = Form::program;
  }
  // The kernel's own stamp after syslog's, and the caller's id.
  std::string stamp = by_bracket ? line.stamp : "";
  do {
    if (double seconds = 0; RE2::PartialMatch(stamp, uptime, &seconds)) line.uptime = seconds;
  } while (RE2::Consume(&rest, bracket, &stamp));
  line.message = trimmed({rest.data(), rest.size()});
  return form;
}

Form read_line(std::string_view text, Line& line) {
  return text.starts_with("{\"") || text.starts_with("{ \"") ? read_journal_entry(text, line)
                                                             : read_prefixes(text, line);
}

bool starts_like_a_driver(const std::string& message) {
  static const RE2 start(
      R"(^(?:MESSAGE=)?(?:NVRM: |nvidia[\w-]*[: ]|mlx[45]_\w+[: ]|pcieport |Linux version \d))", RE2::Latin1);
  return RE2::PartialMatch(message, start);
}

bool is_host_letter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '_';
}

}  // namespace

std::string_view plain_line(std::string_view text, std::string& room) {
  static const RE2 colour(R"(\x1b\[[0-9;]*[mK])", RE2::Latin1);
  static const RE2 hard_space(R"(\xC2\xA0)", RE2::Latin1);
  if (text.find('\x1b') != std::string_view::npos || text.find('\xC2') != std::string_view::npos) {
    room = text;
    RE2::GlobalReplace(&room, colour, "");
    RE2::GlobalReplace(&room, hard_space, " ");
    text = room;
  }
  return text.starts_with('>') ? text.substr(std::min(text.find_first_not_of("> "), text.size())) : text;
}

Line parse_line(std::string_view text) {
  Line line;
  line.foreign = read_line(text, line) == Form::program;
  return line;
}

std::string_view host_of(std::string_view text) {
  std::string_view host;
  if (text.starts_with('{')) {
    static const RE2 field(R"re("_HOSTNAME" ?: ?"([\w.-]+)")re", RE2::Latin1);
    if (re2::StringPiece name; RE2::PartialMatch({text.data(), text.size()}, field, &name))
      host = {name.data(), name.size()};
  } else if (const std::size_t tag = text.find(kernel_tag); tag != std::string_view::npos) {
    static const RE2 before(R"(^\W*\w*$|\d\S*( [A-Z]{3,5})? $)", RE2::Latin1);
    const std::size_t start = text.substr(0, tag).rfind(' ') + 1;
    // A message of the kernel's may have the word too, as in "Booting paravirtualized kernel: ".
    if (text.substr(0, start).find(": ") == std::string_view::npos && !text.starts_with('[') &&
        RE2::PartialMatch({text.data(), start}, before))
      host = text.substr(start, tag - start);
  } else if (const std::size_t colon = text.substr(0, 80).find(": ["); colon != std::string_view::npos) {
    static const RE2 stamp(R"(^: \[(?: *\d+\.\d{6}|\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})\] )", RE2::Latin1);
    if (!text.starts_with("kernel:") && RE2::PartialMatch({text.data() + colon, text.size() - colon}, stamp))
      host = text.substr(0, colon);
  }
  return std::ranges::all_of(host, is_host_letter) ? host : std::string_view();
}

bool is_kernel_line(std::string_view text) {
  Line line;
  const Form form = read_line(text, line);
  return form == Form::kernel || (form == Form::bare && starts_like_a_driver(line.message));
}

bool is_log_line(std::string_view text) { return parse_line(text).foreign || is_kernel_line(text); }

}  // namespace fleetpeak::logs
