// Messages as JSON columns, which compress several times better than records. page/data.js reads them.
#pragma once

#include <string>
#include <vector>

#include "proto/messages.h"

namespace fleetpeak::coordinator::html {

struct Record {
  const google::protobuf::Message* message;
  /// With fewer digits, and without the figures that only explain a finding.
  bool brief = false;
};

/// Appends an object with a member for each field of these records, which are of one type.
/// A plain field is an array: null where it is absent, and a single item if all records agree.
/// A list or a message is {"list": whether it is one, "counts": such an array, "items": all items, likewise}.
/// The field `left_out` is skipped, at any depth.
void append_columns(std::string& json, const std::vector<Record>& records,
                    const google::protobuf::FieldDescriptor* left_out = nullptr);

}  // namespace fleetpeak::coordinator::html
