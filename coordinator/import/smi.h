// What nvidia-smi has printed, as text or as XML.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

struct SmiCard {
  std::string bus_id;
  /// By "name", and by "heading/name", in lower case. The two forms of output use different names.
  std::map<std::string, std::string> values;
  /// The names whose value is an unknown error, as they are written.
  std::vector<std::string> failed;
  /// nvidia-smi's words, if it could not reach the card.
  std::string lost;
  bool asks_for_reset = false;

  /// ECC counts are under a period, such as "volatile", and on older cards under a heading below that.
  void add(const std::string& period, const std::string& heading, std::string_view name,
           std::string_view value);
};

/// One call of nvidia-smi.
struct SmiOutput {
  /// By the node's clock, whose zone is not known. 0 if it is not given.
  double time = 0;
  std::string driver, driver_error;
  std::optional<unsigned> attached;
  std::vector<SmiCard> cards;
  std::vector<std::string> corrupt_inforoms;

  /// Takes what is not of one card. False for a name that it does not know.
  bool add(std::string_view name, std::string_view value);
  /// Throws InputError, naming `source`, past the limit of cards.
  SmiCard& card_at(const std::string& bus_id, const std::string& source);
};

/// Finds the output of `nvidia-smi -q`, its plain table, and its complaints, among any other lines.
class SmiTextReader {
 public:
  explicit SmiTextReader(std::string source) : source_(std::move(source)) {}

  void add(std::string_view line);
  /// Of a long series, the first few and the last.
  std::vector<SmiOutput> take() &&;

 private:
  std::string_view without_prefix(std::string_view line);
  bool read_complaint(std::string_view line);
  void read_table_row(std::string_view line);
  void read_entry(std::string_view line);
  SmiOutput& output();

  std::string source_;
  std::vector<SmiOutput> outputs_;
  std::string prefix_, bus_id_, heading_, period_;
  /// How many more lines may belong to the output.
  int lines_left_ = 0;
  bool in_table_row_ = false;
};

/// The line could only have come from nvidia-smi.
bool is_smi_line(std::string_view line);

/// Throws InputError.
std::vector<SmiOutput> read_smi_xml(const std::string& text, const std::string& source);

/// In the records of a live reading.
void describe_card(const SmiCard& card, pb::Gpu& gpu);
pb::CardState state_of(const SmiCard& card, pb::Inspection& inspection);

}  // namespace fleetpeak::coordinator
