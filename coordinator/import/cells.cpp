#include "coordinator/import/cells.h"

#include <fmt/format.h>

#include "common/input.h"
#include "coordinator/import/units.h"

namespace fleetpeak::coordinator {
namespace {

bool is_known(const std::string& unit) { return parse_unit(unit).kind != Unit::Kind::other; }

bool are_same(const std::string& one, const std::string& other) {
  return conversion(parse_unit(one), parse_unit(other)) == 1.0;
}

/// Such as "img/s" and "tokens per second".
bool is_rate(const std::string& unit) {
  std::string text = lowercase(unit);
  if (const std::size_t per = text.find(" per "); per != std::string::npos) text.replace(per, 5, "/");
  const std::size_t slash = text.find('/');
  return slash > 0 && slash != std::string::npos &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == slash &&
         parse_unit(text.substr(slash + 1)).kind == Unit::Kind::time;
}

/// From the row's `unit`, else from the header, else from a test such as "step (ms)".
std::string stated_unit(const Sheet::Line& line) {
  const std::string& column = line.text("unit");
  const std::string& header = line.header_unit("value");
  if (!column.empty() && !header.empty() && is_known(header) && !are_same(column, header))
    line.refuse(fmt::format("the unit is '{}' here, and '{}' in the header", column, header));
  if (!column.empty() || !header.empty()) return column.empty() ? header : column;
  const std::string in_name = bracketed_unit(line.text("test"));
  return !in_name.empty() && is_known(in_name) ? in_name : "";
}

}  // namespace

Sheet::Columns result_columns() {
  using enum Unit::Kind;
  return {.required = {"host", "gpu", "model", "test", "value"},
          .optional = {"unit", "clock_mhz", "power_w", "temp_c", "verified", "simulated", "verdict",
                       "findings", "scope", "group"},
          .numeric = {"value", "clock_mhz", "power_w", "temp_c"},
          .aliases = {{"hostname", "host"},
                      {"index", "gpu"},
                      {"name", "model"},
                      {"gpu_name", "model"},
                      {"value", "value"},
                      {"throughput", "value"},
                      {"bandwidth", "value", bytes},
                      {"time", "value", time},
                      {"duration", "value", time},
                      {"latency", "value", time},
                      {"units", "unit"},
                      {"clocks.current.sm", "clock_mhz"},
                      {"clocks.sm", "clock_mhz"},
                      {"clocks.current.graphics", "clock_mhz"},
                      {"clocks.gr", "clock_mhz"},
                      {"sm_clock", "clock_mhz", frequency},
                      {"clock", "clock_mhz", frequency},
                      {"power.draw", "power_w"},
                      {"power.draw.average", "power_w"},
                      {"power.draw.instant", "power_w"},
                      {"power", "power_w", power},
                      {"temperature.gpu", "temp_c"},
                      {"temperature", "temp_c", temperature},
                      {"temp", "temp_c", temperature}},
          .else_expected = ", and it is neither the output of nvidia-smi -q nor a kernel log"};
}

Sheet::Quantity value_of(const Sheet::Line& line) {
  Sheet::Quantity value = line.quantity("value");
  if (!value.number) return value;
  const std::string stated = stated_unit(line);
  if (value.unit.empty()) value.unit = stated;
  if (value.unit == stated || are_same(value.unit, stated)) return value;
  // Any other text may be a slip or a remark, as in "12O", "1.2k" and "3 (failed)".
  const std::string cell = line.text("value").substr(0, 80);
  if (!is_known(value.unit) && !is_rate(value.unit))
    line.refuse(fmt::format("value '{}' is not a number, or not in a unit that fleetpeak knows", cell));
  if (!stated.empty())
    line.refuse(fmt::format("value '{}' is not in '{}', which is given as its unit", cell, stated));
  return value;
}

std::optional<double> reading_of(const Sheet::Line& line, const std::string& column,
                                 const std::string& unit) {
  const Sheet::Quantity cell = line.quantity(column);
  const std::string& given = cell.unit.empty() ? line.header_unit(column) : cell.unit;
  if (!cell.number || given.empty()) return cell.number;
  const std::optional<double> factor = conversion(parse_unit(given), parse_unit(unit));
  if (!factor) {
    line.refuse(fmt::format("{} '{}' is in '{}', which cannot be turned into {}", column,
                            line.text(column).substr(0, 80), given.substr(0, 80), unit));
  }
  return *cell.number * *factor;
}

}  // namespace fleetpeak::coordinator
