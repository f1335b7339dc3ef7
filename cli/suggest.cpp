#include "cli/commands.h"
#include "cli/options.h"

namespace fleetpeak::cli {

void add_suggest_command(CLI::App& app, int& /*exit_status*/) {
  struct Options {
    std::string run;
    RemoteOptions remote;
    StoreOptions store;
    StandardOptions standards;
    OutputOptions output;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("suggest", "Print table entries for a run's unknown GPUs, as TOML");
  command.add_option("run", options->run, "A run's id, or the start of one [the latest run]");
  options->store.add_to(command);
  options->standards.add_to(command);
  options->output.add_to(command, {});
  options->remote.add_to(command, "Ask this fleet coordinator");
  command.get_option("--coordinator")->excludes("--table", "--no-builtin-table", "--policy");
  command.footer(
      "  fleetpeak suggest --output site.toml\n"
      "  fleetpeak run --table site.toml");
  command.callback([options] {
    options->output.check(
        {options->store.path(), options->standards.table.path, options->standards.policy_path});
    const pb::Report report = chosen_run(options->run.empty() ? "latest" : options->run, options->remote,
                                         options->store, options->standards);
    options->output.write([&](std::ostream& out) {
      out << (report.suggestion().empty()
                  ? "# Run " + report.run().id() + " gives nothing to add to the table.\n"
                  : report.suggestion());
    });
  });
}

}  // namespace fleetpeak::cli
