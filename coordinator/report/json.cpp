#include "coordinator/report/json.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "common/input.h"

namespace fleetpeak::coordinator {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

class JsonWriter {
 public:
  explicit JsonWriter(std::ostream& out) : out_(out) {}

  void object(const Message& message, int depth) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    const char* separator = "\"";
    text_ += '{';
    for (int i = 0; i < type.field_count(); ++i) {
      const FieldDescriptor& field = *type.field(i);
      const int size = field.is_repeated() ? reflection.FieldSize(message, &field) : 0;
      if (field.is_repeated() ? size == 0 && !is_always_there(field) : !is_present(message, field)) continue;
      text_.append(std::exchange(separator, ", \"")).append(field.name()).append("\": ");
      if (field.is_repeated()) {
        list(message, field, size, depth + 1);
      } else {
        value(message, field, -1, depth);
      }
    }
    text_ += '}';
    if (depth == 0) text_ += '\n';
    if (depth == 0 || text_.size() > flush_bytes) {
      out_ << text_;
      text_.clear();
    }
  }

 private:
  static constexpr std::size_t flush_bytes = 1 << 20;

  static bool is_walked(const FieldDescriptor& field) {
    const std::string_view name = field.name();
    return name == "findings" || name == "results" || name == "gpus" || name == "nodes" || name == "runs" ||
           name == "cards";
  }

  // Most runs have no test of a node.
  static bool is_always_there(const FieldDescriptor& field) {
    return is_walked(field) &&
           &field != pb::Node::descriptor()->FindFieldByNumber(pb::Node::kResultsFieldNumber);
  }

  static bool is_present(const Message& message, const FieldDescriptor& field) {
    return message.GetReflection()->HasField(message, &field) &&
           (field.cpp_type() != FieldDescriptor::CPPTYPE_DOUBLE ||
            std::isfinite(message.GetReflection()->GetDouble(message, &field)));
  }

  // Each record of a list gets a line, so that grep and diff work on a report.
  void list(const Message& message, const FieldDescriptor& field, int size, int depth) {
    const bool records = field.cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE && is_walked(field);
    text_ += '[';
    for (int item = 0; item < size; ++item) {
      if (item > 0) text_ += records ? "," : ", ";
      if (records) text_.append("\n").append(depth, ' ');
      value(message, field, item, depth);
    }
    text_ += ']';
  }

  void string(const std::string& text) {
    if (std::ranges::all_of(text,
                            [](unsigned char c) { return c >= ' ' && c < 0x7f && c != '"' && c != '\\'; })) {
      text_.append("\"").append(text).append("\"");
    } else {
      text_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
  }

  // `item` is -1 for a single field. Only messages, strings and 32-bit numbers occur in lists.
  void value(const Message& message, const FieldDescriptor& field, int item, int depth) {
    const google::protobuf::Reflection& get = *message.GetReflection();
    std::string scratch;
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return object(
            item < 0 ? get.GetMessage(message, &field) : get.GetRepeatedMessage(message, &field, item),
            std::max(depth, 1));
      case FieldDescriptor::CPPTYPE_STRING:
        return string(item < 0 ? get.GetStringReference(message, &field, &scratch)
                               : get.GetRepeatedStringReference(message, &field, item, &scratch));
      case FieldDescriptor::CPPTYPE_UINT32:
        text_ += std::to_string(item < 0 ? get.GetUInt32(message, &field)
                                         : get.GetRepeatedUInt32(message, &field, item));
        return;
      case FieldDescriptor::CPPTYPE_UINT64:
        // As text, since a JSON number does not hold 64 bits in every language.
        return string(std::to_string(get.GetUInt64(message, &field)));
      case FieldDescriptor::CPPTYPE_DOUBLE:
        text_ += fmt::format(FMT_COMPILE("{}"), get.GetDouble(message, &field));
        return;
      case FieldDescriptor::CPPTYPE_BOOL:
        text_ += get.GetBool(message, &field) ? "true" : "false";
        return;
      case FieldDescriptor::CPPTYPE_ENUM:
        return string(lowercase(get.GetEnum(message, &field)->name()));
      default:
        throw std::logic_error("no JSON form for " + std::string(field.full_name()));
    }
  }

  std::ostream& out_;
  std::string text_;
};

}  // namespace

void write_json(std::ostream& out, const Message& message) { JsonWriter(out).object(message, 0); }

}  // namespace fleetpeak::coordinator
