#include "coordinator/import/import.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "catalog/tests.h"
#include "common/input.h"
#include "coordinator/import/cells.h"
#include "coordinator/import/measured.h"
#include "coordinator/import/nccl_tests.h"
#include "coordinator/import/recordings.h"

namespace fleetpeak::coordinator {
namespace {

constexpr int max_json_depth = 32;

// Protocol Buffers' parser does not say on which line a text stops being JSON.
void check_syntax(const std::string& text, const std::string& source) {
  try {
    std::ignore = nlohmann::json::parse(
        text, [&](int depth, nlohmann::json::parse_event_t event, nlohmann::json& /*value*/) {
          if (depth > max_json_depth)
            throw InputError(fmt::format("{}: it nests deeper than the limit of {}", source, max_json_depth));
          return event != nlohmann::json::parse_event_t::value;
        });
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw InputError(fmt::format("{}: not valid JSON: {}", source, cause.substr(cause.find(' ') + 1, 200)));
  }
}

pb::Report import_json(const std::string& text, const std::string& source) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  options.case_insensitive_enum_parsing = true;
  pb::Report report;
  if (const auto status = google::protobuf::util::JsonStringToMessage(text, &report, options); !status.ok()) {
    check_syntax(text, source);
    throw InputError(
        fmt::format("{}: not a fleetpeak report: {}", source, std::string(status.message()).substr(0, 200)));
  }
  if (report.schema() == 0) throw InputError(source + ": not a fleetpeak report: it has no \"schema\"");
  if (report.schema() > report_schema) {
    throw InputError(fmt::format("{}: it has schema {}, and this fleetpeak reads up to schema {}", source,
                                 report.schema(), report_schema));
  }
  if (report.nodes().empty()) throw InputError(source + ": the report has no nodes");
  for (pb::Node& node : *report.mutable_nodes()) {
    for (pb::Gpu& gpu : *node.mutable_gpus()) {
      for (pb::Result& result : *gpu.mutable_results()) {
        if (result.unit().empty() && find_test(result.test()) != nullptr)
          result.set_unit(find_test(result.test())->unit);
      }
    }
  }
  return measurements_in(std::move(report));
}

}  // namespace

pb::Report import_results(const std::string& text, const std::string& source) {
  return trimmed(text).starts_with('{') ? import_json(text, source) : import_csv(text, source);
}

pb::Report import_files(const std::vector<std::string>& paths, const std::string& host) {
  Recordings recordings(host);
  NcclTestsLogs logs(host);
  for (const std::string& path : paths) {
    LineReader file(path);
    if (is_nccl_tests_log(file.head())) {
      logs.read(file);
    } else if (!Sheet::has_header(file.head(), result_columns()) && is_recording(file.head())) {
      recordings.read(file);
    } else if (paths.size() == 1 && host.empty()) {
      return import_results(file.text(max_results_bytes), file.name());
    } else {
      check_text_block(file.name(), file.head(), 0, max_results_bytes);
      throw InputError(file.name() +
                       ": it is neither the output of nvidia-smi -q nor a kernel log, nor a log of "
                       "nccl-tests. A report or a "
                       "CSV is judged by itself, and without --host");
    }
  }
  pb::Report report = std::move(recordings).take();
  std::move(logs).add_to(report);
  return report;
}

}  // namespace fleetpeak::coordinator
