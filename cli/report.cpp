#include "cli/commands.h"
#include "cli/record_options.h"
#include "common/input.h"
#include "coordinator/judge/judge.h"

namespace fleetpeak::cli {

void add_report_command(CLI::App& app, int& exit_status) {
  struct Options {
    std::string run;
    bool fleet = false;
    bool simulated = false;
    FreshnessOptions freshness;
    RemoteOptions remote;
    StoreOptions store;
    StandardOptions standards;
    ReportOptions report;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *app.add_subcommand("report", "Print a stored run or the whole fleet, and exit with its verdict");
  command.add_option("run", options->run, "A run's id, or the start of one [the latest run]");
  command.add_flag("--fleet", options->fleet, "All that is known of the fleet, from all runs")
      ->excludes("run");
  options->freshness.add_to(command);
  options->store.add_to(command);
  options->standards.add_to(command);
  options->report.add_to(command);
  options->remote.add_to(command, "Ask this fleet coordinator; with no run, for its view of the fleet");
  for (const char* flag : {"--coordinator", "--fleet"})
    command.get_option(flag)->excludes("--table", "--no-builtin-table", "--policy");
  for (const char* flag : {"--stale-hours", "--fresh-suite"})
    command.get_option(flag)->needs("--fleet")->excludes("--coordinator");
  command.add_flag("--simulated", options->simulated,
                   "The view of the simulated fleet, though there is a real one");
  command.footer(
      "The run is judged by the table and policy that it had, unless others are given.\n\n"
      "  fleetpeak report\n"
      "  fleetpeak report --format json --output accepted.json\n"
      "  fleetpeak report --fleet\n"
      "  fleetpeak report --format html --output report.html\n"
      "  fleetpeak report --coordinator 127.0.0.1:7420 --format hostlist");
  options->report.sources = page_sources(options->remote, options->store, options->standards);
  command.callback([options, &exit_status] {
    options->report.output.check(
        {options->store.path(), options->standards.table.path, options->standards.policy_path});
    if (options->simulated && !options->fleet && !options->remote.address)
      throw InputError("--simulated: it needs --fleet or --coordinator");
    pb::ReportRequest view;
    view.set_simulated(options->simulated);
    const pb::Report report =
        options->fleet || (options->remote.address && options->run.empty())
            ? Record(options->remote, options->store).view(view, options->freshness)
            : chosen_run(options->run, options->remote, options->store, options->standards);
    options->report.write(report);
    exit_status = coordinator::exit_status(report.verdict());
  });
}

}  // namespace fleetpeak::cli
