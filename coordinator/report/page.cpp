#include "coordinator/report/page.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "common/input.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator {
namespace {

bool starts_character(unsigned char byte) { return (byte & 0xc0) != 0x80; }

std::size_t columns_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

// A host list has no spaces, and breaks best after a comma.
std::size_t breaking_point(std::string_view word, std::size_t room) {
  if (const std::size_t comma = word.rfind(',', room - 1); comma != std::string_view::npos) return comma + 1;
  while (!starts_character(word[room])) --room;
  return room;
}

}  // namespace

std::string Page::styled(const char* style, const std::string& text) const {
  return colour_ ? fmt::format("\033[{}m{}\033[0m", style, text) : text;
}

void Page::wrap(const std::string& text, std::size_t column, std::size_t indent) {
  const auto new_line = [&] { out_ << '\n' << std::string(column = indent, ' '); };
  bool first = true;
  for (const std::string& whole : split(printable(text), ' ')) {
    std::string_view word = whole;
    if (!std::exchange(first, false)) {
      if (column + 1 + columns_of(word) > width) {
        new_line();
      } else {
        out_ << ' ';
        ++column;
      }
    }
    for (; column + columns_of(word.substr(0, 4 * width)) > width; new_line()) {
      const std::size_t cut = breaking_point(word, width - column);
      out_ << word.substr(0, cut);
      word.remove_prefix(cut);
    }
    out_ << word;
    column += columns_of(word);
  }
  out_ << '\n';
}

void Page::heading(const std::string& text) {
  out_ << (colour_ ? "\n\033[1m" : "\n");
  wrap(text, 0, 0);
  if (colour_) out_ << "\033[0m";
}

void Page::paragraph(const std::string& text, std::size_t indent) {
  out_ << std::string(indent, ' ');
  wrap(text, indent, indent);
}

void Page::action(const std::string& text, std::size_t indent) {
  if (text.empty()) return;
  const std::size_t lead = text.find(before_command);
  if (lead == std::string::npos) return paragraph(text, indent);
  const std::size_t command = lead + before_command.size();
  paragraph(text.substr(0, command), indent);
  out_ << std::string(indent + 2, ' ') << printable(text.substr(command)) << '\n';
}

void Page::labelled(pb::Verdict verdict, const std::string& text) {
  const std::string label = pb::Verdict_Name(verdict);
  const char* style = verdict == pb::FAIL   ? "1;31"
                      : verdict == pb::PASS ? "1;32"
                      : verdict == pb::NOTE ? "1"
                                            : "1;33";
  out_ << styled(style, label) << "  ";
  wrap(text, label.size() + 2, label_width);
}

void Page::table(const std::vector<Row>& rows, const std::string& alignment) {
  std::vector<std::size_t> widths(alignment.size());
  for (std::size_t column = 0; column < widths.size(); ++column) {
    if (std::all_of(rows.begin() + 1, rows.end(), [&](const Row& row) { return row[column].empty(); }))
      continue;
    for (const Row& row : rows) widths[column] = std::max(widths[column], columns_of(printable(row[column])));
  }
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - columns_of(cell), ' ');
      line += "  " + (alignment[column] == 'r' ? padding + cell : cell + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    out_ << (&row == rows.data() ? styled("2", line) : line) << '\n';
  }
}

void Page::verbatim(const std::string& text) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) out_ << printable(line) << '\n';
}

}  // namespace fleetpeak::coordinator
