// Runs the health suite and a 2-minute acceptance on this machine's first GPU, and holds them to their
// targets.
//
//   suites PROGRAM [health|acceptance|both [TFLOPS_TO_BEAT]]
//
// Exits with 1 if a target is missed, and with 3 if nothing could be measured.
#include <fmt/format.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <nlohmann/json.hpp>

namespace {

using Json = nlohmann::json;

class Targets {
 public:
  void hold(bool met, const std::string& figure) {
    fmt::print("  {}{}\n", figure, met ? "" : "  MISSED");
    all_met_ &= met;
  }
  bool all_met() const { return all_met_; }

 private:
  bool all_met_ = true;
};

struct Run {
  Json report;
  double seconds = 0;

  const Json& card() const { return report.at("nodes").at(0).at("gpus").at(0); }
  const Json& result(const std::string& test) const {
    for (const Json& found : card().at("results")) {
      if (found.at("test") == test) return found;
    }
    throw std::runtime_error("no result for " + test);
  }
  double value(const std::string& test) const { return result(test).at("value"); }
};

Run run(const std::string& flags, const std::string& environment = "") {
  const std::string command =
      fmt::format(R"({} "$PROGRAM" run --db :memory: --format json {})", environment, flags);
  const auto started = std::chrono::steady_clock::now();
  const auto close = [](std::FILE* file) { pclose(file); };
  std::unique_ptr<std::FILE, decltype(close)> output(popen(command.c_str(), "r"), close);
  if (!output) throw std::runtime_error("cannot start the program");
  Run done{Json::parse(output.get())};
  output.reset();
  done.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count();
  return done;
}

double detail(const Json& result, const std::string& name) {
  for (const Json& found : result.at("details")) {
    if (found.at("name") == name) return found.at("value");
  }
  throw std::runtime_error("no detail " + name);
}

void hold_soak(const Run& suite, double to_beat, Targets& targets) {
  const Json& soak = suite.result("sustained");
  const Json& telemetry = soak.at("telemetry");
  const double limit_w = suite.card().at("power_limit_w");
  int main_windows = 0;
  int at_limit = 0;
  for (const Json& window : soak.at("windows")) {
    if (window.at("load") != soak.at("windows").at(0).at("load")) continue;
    const Json& state = window.at("telemetry");
    ++main_windows;
    const bool capped =
        state.value("power_cap_share", 0.0) >= 0.5 && state.value("power_w", 0.0) >= 0.9 * limit_w;
    at_limit += capped || state.value("thermal_share", 0.0) >= 0.5 ? 1 : 0;
  }
  targets.hold(
      at_limit >= 0.9 * main_windows,
      fmt::format(
          "sustained: at its limit in {} of {} main windows; at the end {:.0f} of {:.0f} W, {:.0f} °C; "
          "the card had work for {:.1f}% of the time",
          at_limit, main_windows, telemetry.value("power_w", 0.0), limit_w, telemetry.value("temp_c", 0.0),
          100 * detail(soak, "loaded_share")));
  targets.hold(
      suite.value("sustained") > to_beat,
      fmt::format("sustained: {:.0f} TFLOP/s at {:.0f} MHz, from {:.0f} in the first window; to beat {:.0f}",
                  suite.value("sustained"), soak.value("clock_mhz", 0.0),
                  soak.at("windows").at(0).value("value", 0.0), to_beat));
}

void hold_suite(const std::string& flags, double most_seconds, double to_beat, Targets& targets) {
  const Run suite = run(flags);
  fmt::print("{} on {}\n", flags, suite.card().value("model", ""));
  targets.hold(suite.report.at("verdict") == "pass" && suite.seconds <= most_seconds,
               fmt::format("{} in {:.1f} s (at most {:.0f})", suite.report.value("verdict", ""),
                           suite.seconds, most_seconds));
  for (const Json& finding : suite.card().at("findings")) fmt::print("  {}\n", finding.value("message", ""));
  hold_soak(suite, to_beat, targets);
  const Json& pattern = suite.result("memory_pattern");
  targets.hold(detail(pattern, "coverage") >= 0.95,
               fmt::format("memory_pattern: {:.2f}% of the free memory (at least 95), {:.1f} GiB, {} rounds",
                           100 * detail(pattern, "coverage"), detail(pattern, "tested_bytes") / (1 << 30),
                           detail(pattern, "rounds")));
  const double share = suite.value("memory_pattern") / suite.value("dram_copy");
  targets.hold(share >= 0.8, fmt::format("memory_pattern: {:.0f} GB/s, {:.1f}% of dram_copy (at least 80)",
                                         suite.value("memory_pattern"), 100 * share));
  fmt::print("  l2_read: {:.0f} GB/s\n", suite.value("l2_read"));
}

void hold_planted_bit(Targets& targets) {
  const Run planted = run("--only memory_pattern", "FLEETPEAK_FLIP_BIT_ON_SM=1");
  const std::string mismatch = planted.result("memory_pattern").value("mismatch", "");
  targets.hold(mismatch.starts_with("1 word differs") &&
                   planted.card().at("findings").at(0).at("code") == "memory_error",
               "one planted bit: " + mismatch);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    const std::string which = arguments.size() > 1 ? arguments[1] : "both";
    if (arguments.empty() || (which != "health" && which != "acceptance" && which != "both"))
      throw std::runtime_error("usage: suites PROGRAM [health|acceptance|both [TFLOPS_TO_BEAT]]");
    setenv("PROGRAM", arguments[0].c_str(), 1);
    const double to_beat = arguments.size() > 2 ? std::stod(arguments[2]) : 0;
    Targets targets;
    if (which != "acceptance") {
      hold_suite("--suite health", 30, to_beat, targets);
      hold_planted_bit(targets);
    }
    if (which != "health") hold_suite("--suite acceptance --duration 120", 240, to_beat, targets);
    return targets.all_met() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 3;
  }
}
