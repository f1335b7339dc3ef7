#include "common/hostlist.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <optional>

#include "common/input.h"

namespace fleetpeak {
namespace {

constexpr std::string_view digits = "0123456789";

std::optional<std::uint64_t> whole_number(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || text.size() > 18) return std::nullopt;
  return value;
}

void check_count(std::uint64_t hosts) {
  if (hosts > max_hosts) throw InputError(fmt::format("it names more than the limit of {} hosts", max_hosts));
}

std::vector<std::string> expand_ranges(std::string_view ranges) {
  std::vector<std::string> numbers;
  for (std::size_t start = 0; start <= ranges.size();) {
    const std::size_t end = std::min(ranges.find(',', start), ranges.size());
    const std::string_view range = ranges.substr(start, end - start);
    const std::size_t dash = range.find('-');
    const std::string_view low = trimmed(range.substr(0, dash));
    const auto first = whole_number(low);
    const auto last = dash == std::string_view::npos ? first : whole_number(trimmed(range.substr(dash + 1)));
    if (!first || !last) throw InputError(fmt::format("'{}' is not a number or a range like 001-016", range));
    if (*last < *first) throw InputError(fmt::format("the range {} runs backwards", range));
    check_count(numbers.size() + (*last - *first) + 1);
    for (std::uint64_t n = *first; n <= *last; ++n) numbers.push_back(fmt::format("{:0{}}", n, low.size()));
    start = end + 1;
  }
  return numbers;
}

void append_to_each(std::vector<std::string>& stems, const std::vector<std::string>& endings) {
  check_count(stems.size() * endings.size());
  std::vector<std::string> names;
  for (const std::string& stem : stems) {
    for (const std::string& ending : endings) {
      if (stem.size() + ending.size() > max_host_length) {
        throw InputError(fmt::format("a name is longer than the limit of {} characters", max_host_length));
      }
      names.push_back(stem + ending);
    }
  }
  stems = std::move(names);
}

std::string_view leading_digits(std::string_view text) {
  return text.substr(0, text.find_first_not_of(digits));
}

}  // namespace

std::vector<std::string> expand_hostlist(std::string_view list) {
  constexpr std::string_view separators = ", \t\r\n";
  std::vector<std::string> hosts;
  for (std::size_t at = 0; (at = list.find_first_not_of(separators, at)) != std::string_view::npos;) {
    std::vector<std::string> names{""};
    while (at < list.size() && separators.find(list[at]) == std::string_view::npos) {
      if (list[at] == ']') throw InputError("a ']' has no '['");
      if (list[at] == '[') {
        const std::size_t close = list.find(']', at);
        if (close == std::string_view::npos) throw InputError("a '[' is not closed");
        append_to_each(names, expand_ranges(list.substr(at + 1, close - at - 1)));
        at = close + 1;
      } else {
        const std::size_t end = std::min(list.find_first_of("[], \t\r\n", at), list.size());
        append_to_each(names, {std::string(list.substr(at, end - at))});
        at = end;
      }
    }
    check_count(hosts.size() + names.size());
    hosts.insert(hosts.end(), names.begin(), names.end());
  }
  if (hosts.empty()) throw InputError("it names no host");
  return hosts;
}

std::string compress_hostlist(std::vector<std::string> hosts) {
  std::ranges::sort(hosts, natural_less);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  const auto stem_of = [](std::string_view host) {
    return host.substr(0, host.find_last_not_of(digits) + 1);
  };
  const auto number_of = [&](std::string_view host) { return host.substr(stem_of(host).size()); };

  std::vector<std::string> parts;
  for (std::size_t i = 0; i < hosts.size();) {
    const std::size_t first = i;
    const std::string_view stem = stem_of(hosts[first]);
    std::vector<std::string> ranges;
    while (i < hosts.size() && stem_of(hosts[i]) == stem && whole_number(number_of(hosts[i]))) {
      const std::string_view low = number_of(hosts[i]);
      std::uint64_t next = *whole_number(low) + 1;
      for (++i; i < hosts.size() && hosts[i] == fmt::format("{}{:0{}}", stem, next, low.size()); ++i) ++next;
      const std::string_view high = number_of(hosts[i - 1]);
      ranges.push_back(low == high ? std::string(low) : fmt::format("{}-{}", low, high));
    }
    if (i - first > 1) {
      parts.push_back(fmt::format("{}[{}]", stem, joined(ranges, ",")));
    } else {
      parts.push_back(hosts[first]);
      i = first + 1;
    }
  }
  return joined(parts, ",");
}

bool names_one_node(const std::string& host) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  return !host.empty() && std::ranges::all_of(host, plain) && !host.starts_with('-') &&
         lowercase(host) != "all";
}

bool natural_less(std::string_view a, std::string_view b) {
  while (!a.empty() && !b.empty()) {
    const std::string_view x = leading_digits(a);
    const std::string_view y = leading_digits(b);
    if (!x.empty() && !y.empty()) {
      if (x != y) return std::pair(x.size(), x) < std::pair(y.size(), y);
    } else if (a[0] != b[0]) {
      return a[0] < b[0];
    }
    a.remove_prefix(std::max<std::size_t>(x.size(), 1));
    b.remove_prefix(std::max<std::size_t>(x.size(), 1));
  }
  return a.size() < b.size();
}

}  // namespace fleetpeak
