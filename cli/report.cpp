#include "cli/commands.h"
#include "cli/options.h"
#include "coordinator/judge/judge.h"

namespace fleetpeak::cli {

void add_report_command(CLI::App& app, int& exit_status) {
  struct Options {
    std::string run;
    bool simulated = false;
    RemoteOptions remote;
    StoreOptions store;
    StandardOptions standards;
    ReportOptions report;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("report", "Print a stored run, and exit with its verdict");
  command.add_option("run", options->run, "A run's id, or the start of one [the latest run]");
  options->store.add_to(command);
  options->standards.add_to(command);
  options->report.add_to(command);
  options->remote.add_to(command, "Ask this fleet coordinator; with no run, for its view of the fleet");
  command.get_option("--coordinator")->excludes("--table", "--no-builtin-table", "--policy");
  command
      .add_flag("--simulated", options->simulated,
                "Its view of the simulated fleet, though it has a real one")
      ->needs("--coordinator");
  command.footer(
      "The run is judged by the table and policy that it had, unless others are given.\n\n"
      "  fleetpeak report\n"
      "  fleetpeak report --format json --output accepted.json\n"
      "  fleetpeak report --format html --output report.html\n"
      "  fleetpeak report --coordinator 127.0.0.1:7420 --format hostlist");
  options->report.history = history_source(options->remote, options->store, options->standards);
  command.callback([options, &exit_status] {
    options->report.output.check(
        {options->store.path(), options->standards.table.path, options->standards.policy_path});
    const pb::Report report =
        chosen_run(options->run, options->remote, options->store, options->standards, options->simulated);
    options->report.write(report);
    exit_status = coordinator::exit_status(report.verdict());
  });
}

}  // namespace fleetpeak::cli
