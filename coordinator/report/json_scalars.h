// A message's plain values as JSON, for the report's records and for the page's columns alike.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

namespace fleetpeak::coordinator {

struct ScalarStyle {
  /// Significant digits of a fraction. With 0, as many as it takes to read the same number back.
  int digits = 0;
  /// Text has no control characters, and an enum that is not set is empty.
  bool for_display = false;
};

/// Of any field but a message. `item` is -1 for a single one. Enums are in lower case, bytes in base64, and
/// 64-bit integers are text, since a JSON number does not hold them in every language. What is not finite is
/// null.
void append_scalar(std::string& json, const google::protobuf::Message& message,
                   const google::protobuf::FieldDescriptor& field, int item, ScalarStyle style = {});

/// Invalid UTF-8 is replaced.
std::string json_string(const std::string& text);

std::string base64(std::string_view bytes);

}  // namespace fleetpeak::coordinator
