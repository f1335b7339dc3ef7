#include "coordinator/report/json.h"

#include <gmock/gmock.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/wrappers.pb.h>

#include <cmath>
#include <sstream>

#include "coordinator/html/columns.h"

namespace fleetpeak::coordinator {
namespace {

template <typename Wrapper>
std::string in_both_writers(const auto& value) {
  Wrapper message;
  message.set_value(value);
  std::ostringstream record;
  write_json(record, message);
  std::string columns;
  html::append_columns(columns, {{&message}});
  return record.str() + columns;
}

TEST(JsonWriters, TakeEveryPlainType) {
  using namespace google::protobuf;
  const auto both = [](const std::string& text) {
    return "{\"value\": " + text + "}\n{\"value\":[" + text + "]}";
  };
  EXPECT_EQ(in_both_writers<Int32Value>(-7), both("-7"));
  EXPECT_EQ(in_both_writers<UInt32Value>(UINT32_MAX), both("4294967295"));
  EXPECT_EQ(in_both_writers<Int64Value>(INT64_MIN), both("\"-9223372036854775808\""));
  EXPECT_EQ(in_both_writers<UInt64Value>(UINT64_MAX), both("\"18446744073709551615\""));
  EXPECT_EQ(in_both_writers<FloatValue>(0.1F), both("0.1"));
  EXPECT_EQ(in_both_writers<FloatValue>(INFINITY), both("null"));
  EXPECT_EQ(in_both_writers<DoubleValue>(2.5), both("2.5"));
  EXPECT_EQ(in_both_writers<BoolValue>(true), both("true"));
  EXPECT_EQ(in_both_writers<BytesValue>(std::string("\0\xff\"!", 4)), both("\"AP8iIQ==\""));
  EXPECT_EQ(in_both_writers<StringValue>("a\"b"), both(R"("a\"b")"));
}

TEST(JsonWriters, TakeListsOfPlainValues) {
  google::protobuf::SourceCodeInfo::Location message;
  message.add_path(-1);
  message.add_path(2);
  std::ostringstream record;
  write_json(record, message);
  EXPECT_EQ(record.str(), "{\"path\": [-1, 2]}\n");
  std::string columns;
  html::append_columns(columns, {{&message}});
  EXPECT_THAT(columns, ::testing::HasSubstr(R"("path":{"list":true,"counts":[2],"items":[-1,2]})"));
}

}  // namespace
}  // namespace fleetpeak::coordinator
