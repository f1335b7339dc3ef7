#include "logs/pieces.h"

#include <re2/re2.h>

#include "common/input.h"

namespace fleetpeak::logs {

std::optional<Piece> piece_begun_by(std::string_view line) {
  constexpr std::size_t longest_prompt = 100;
  static const RE2 prompt(R"(^(?:\(\S+\) )?(?:\[?[\w.-]+@[\w.-]+[: ][^#$]*|[a-z]*sh-[\d.]+)?[#$] \w)",
                          RE2::Latin1);
  line = trimmed(line);
  if (line == "dmesg:") return Piece::this_boot;
  if (line.starts_with("*** /var/log/nvidia-")) return Piece::earlier_boot;
  if (line.starts_with("journalctl -b -") && line.ends_with(':'))
    return line.ends_with("-0:") ? Piece::this_boot : Piece::earlier_boot;
  const std::string_view start = line.substr(0, longest_prompt);
  const bool may_be_prompt =
      start.find('$') != std::string_view::npos || start.find('#') != std::string_view::npos;
  if (line.starts_with("________") || (line.starts_with("/var/log/") && line.ends_with(':')) ||
      (may_be_prompt && RE2::PartialMatch({line.data(), line.size()}, prompt)))
    return Piece::unknown;
  return std::nullopt;
}

}  // namespace fleetpeak::logs
