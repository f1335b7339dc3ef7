#include "coordinator/import/sheet.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "common/input.h"
#include "coordinator/import/import.h"
#include "coordinator/judge/judge.h"
#include "coordinator/report/csv.h"

namespace fleetpeak::coordinator {
namespace {

TEST(Sheet, ReadsBackAnyTextAndNumberInAnyDialect) {
  std::mt19937 random(4);
  for (int round = 0; round < 300; ++round) {
    const char separator = ",;\t"[random() % 3];
    const char* line_end = std::array{"\n", "\r\n", "\r"}.at(random() % 3);
    const bool decimal_comma = random() % 2 == 0;
    std::string text = fmt::format("A title{0}{0}Name{1}Value{0}", line_end, separator);
    std::vector<std::pair<std::string, double>> written;
    for (int row = 0; row < 8; ++row) {
      std::string name = "x";
      for (auto i = random() % 6; i > 0; --i) name += ",;\" #'"[random() % 6];
      written.emplace_back(name + "y", static_cast<double>(random() % 3'999'999) / 4);
      std::string number = fmt::format("{:.2f}", written.back().second);
      if (decimal_comma) number[number.size() - 3] = ',';
      if (number.size() > 6 && random() % 2 == 0) number.insert(number.size() - 6, decimal_comma ? "." : ",");
      text += fmt::format("{}{}\"{}\"{}", csv_text(written.back().first), separator, number, line_end);
    }
    std::vector<std::pair<std::string, double>> read;
    Sheet(text, "f", {.required = {"name", "value"}, .numeric = {"value"}})
        .for_each_line([&](const Sheet::Line& line) {
          read.emplace_back(line.text("name"), line.number("value").value_or(-1));
        });
    EXPECT_EQ(read, written) << text;
  }
}

TEST(Import, DamagedFilesAreRefusedOrJudgedAndNeverCrash) {
  const Standards standards(peaks::Table::builtin(), Policy::builtin());
  const std::array<std::string, 2> samples{
      "host,gpu,model,test,value,unit,clock_mhz,power_w\na,0,NVIDIA H200,fp32,66.1,,1980,300\na,1,NVIDIA "
      "H200,fp32,5e1,TFLOPS,1500,690\n",
      R"({"schema":1,"run":{"tests":[{"name":"fp32"}]},"nodes":[{"host":"a","gpus":[{"model":"NVIDIA H200","sms":132,"cc":"9.0","results":[
         {"test":"fp32","value":50,"verified":true,"clock_mhz":1980,"ops_per_clock_per_sm":190,"baseline":{"value":66,"past":3},
          "sms":{"count":132,"min":100,"outliers":[{"sm":4,"ops_per_clock":100}]}}]}]}]})"};
  std::mt19937 random(5);
  int judged = 0;
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string text = samples.at(round % 2);
    for (auto edit = random() % 3; edit < 3; ++edit)
      text[random() % text.size()] = "0919-e.,\"\n x"[random() % 12];
    try {
      pb::Report report = import_results(text, "f");
      report = judge(std::move(report), standards);
      EXPECT_GE(report.verdict(), pb::PASS);
      ++judged;
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(judged, 300);
  EXPECT_GT(refused, 300);
}

TEST(Csv, NoCellBecomesAFormula) {
  for (const char* text : {"=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\r=1"}) {
    EXPECT_EQ(trimmed(csv_text(text)).find_first_of("'?"), 0) << text;
  }
  EXPECT_EQ(csv_text("a;=1"), "\"a;=1\"");
}

}  // namespace
}  // namespace fleetpeak::coordinator
