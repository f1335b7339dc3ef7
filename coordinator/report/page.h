// Text for a terminal, at most 100 columns wide. Whatever it is given stays text.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator {

using Row = std::vector<std::string>;

class Page {
 public:
  static constexpr std::size_t width = 100;

  Page(std::ostream& out, bool colour) : out_(out), colour_(colour) {}

  /// After an empty line.
  void heading(const std::string& text);
  void paragraph(const std::string& text, std::size_t indent = 0);
  /// A paragraph, unless it is empty. A command at its end gets a line of its own, however long, so that it
  /// can be copied.
  void action(const std::string& text, std::size_t indent);
  /// The verdict in capitals, and the text beside it.
  void labelled(pb::Verdict verdict, const std::string& text);
  /// `alignment` has an 'l' or 'r' for each column; the first row is the header. Empty columns are left out.
  void table(const std::vector<Row>& rows, const std::string& alignment);
  /// Line by line and unwrapped, so that it can be copied.
  void verbatim(const std::string& text);
  void gap() { out_ << '\n'; }

  /// Where the text beside a label starts.
  static constexpr std::size_t label_width = 6;

 private:
  std::string styled(const char* style, const std::string& text) const;
  void wrap(const std::string& text, std::size_t column, std::size_t indent);

  std::ostream& out_;
  bool colour_;
};

}  // namespace fleetpeak::coordinator
