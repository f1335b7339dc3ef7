// A CSV file as people and spreadsheets save it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coordinator/import/units.h"

namespace fleetpeak::coordinator {

/// Finds the header below any title, and with it the separator. Every refusal is an InputError with file and
/// line.
class Sheet {
 public:
  /// A cell such as "1560 MHz".
  struct Quantity {
    std::optional<double> number;
    /// What follows the number.
    std::string unit;
    /// A tool wrote why it has no number, as nvidia-smi writes "[Unknown Error]".
    bool is_error = false;
  };

  class Line {
   public:
    /// Empty where the file has no such column.
    const std::string& text(const std::string& column) const;
    /// Nothing for an empty cell, "N/A" and their like.
    std::optional<double> number(const std::string& column) const;
    /// The same where a unit may follow the number, or an error stand in its place.
    Quantity quantity(const std::string& column) const;
    /// The "W" of a column headed "power.draw [W]".
    const std::string& header_unit(const std::string& column) const;
    [[noreturn]] void refuse(const std::string& cause) const;

   private:
    friend class Sheet;
    explicit Line(const Sheet& sheet) : sheet_(sheet) {}
    double read_number(const std::string& column, const std::string& digits) const;

    const Sheet& sheet_;
    std::vector<std::string> cells_;
    std::size_t number_ = 0;
  };

  /// Another name under which a column is taken where the file lacks its own. A unit may follow the name.
  struct Alias {
    std::string name;
    std::string column;
    /// The name alone could mean something else, so a unit of this kind must follow.
    std::optional<Unit::Kind> needs;
  };

  struct Columns {
    std::vector<std::string> required;
    std::vector<std::string> optional;
    /// Those of the above that hold numbers. Together they show whether the decimal mark is a comma.
    std::vector<std::string> numeric;
    /// The preferred ones first.
    std::vector<Alias> aliases;
    /// Ends the message for a file in which no line has any of them.
    std::string else_expected;
  };

  /// The text outlives the sheet.
  Sheet(std::string_view text, std::string source, const Columns& columns);

  static bool has_header(std::string_view text, const Columns& columns);

  /// In lower case: those of the header that were not asked for.
  std::vector<std::string> other_columns() const;

  /// The rows below the header, but for empty ones, comments and repeats of the header.
  void for_each_line(const std::function<void(const Line&)>& visit) const;

 private:
  explicit Sheet(std::string_view text) : text_(text) {}
  /// Gives the columns that the best line lacks.
  std::vector<std::string> find_header(const Columns& columns);
  void place_columns(const Columns& columns);
  void find_decimal_mark(const std::vector<std::string>& numeric);

  std::string_view text_;
  std::string source_;
  char separator_ = ',';
  std::size_t header_line_ = 0;
  /// As the file spells it.
  std::vector<std::string> header_;
  std::map<std::string, std::size_t> positions_;
  std::map<std::string, std::string> header_units_;
  std::size_t least_cells_ = 0;
  /// 0 where no number in the file shows it.
  char decimal_mark_ = 0;
};

}  // namespace fleetpeak::coordinator
