#include "coordinator/report/history.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "common/hostlist.h"
#include "coordinator/report/json.h"

namespace fleetpeak::cli {

void add_history_command(CLI::App& app, int& /*exit_status*/) {
  struct Options {
    std::string subject;
    unsigned last = 24;
    RemoteOptions remote;
    StoreOptions store;
    StandardOptions standards;
    OutputOptions output;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *app.add_subcommand("history", "List the stored runs, or one node's or card's figures over time");
  command
      .add_option("subject", options->subject, "A host or a host list, or a card's UUID or the start of it")
      ->type_name("HOST|UUID");
  command.add_option("--last", options->last, "Show this many runs [24]")
      ->check(CLI::Range(1U, coordinator::most_runs_listed).description(""));
  options->store.add_to(command);
  options->standards.add_to(command);
  options->output.add_to(command, {"table", "json", "csv"});
  options->remote.add_to(command, "Ask this fleet coordinator");
  command.footer(
      "  fleetpeak history\n"
      "  fleetpeak history gpu003\n"
      "  fleetpeak history GPU-4f1c --format csv");
  command.callback([options] {
    options->output.check({options->store.path()});
    pb::HistoryRequest request;
    request.set_last(options->last);
    const coordinator::html::Sources sources =
        page_sources(options->remote, options->store, options->standards);
    const bool is_list = options->subject.find_first_of("[,") != std::string::npos;
    pb::History history;
    for (const std::string& subject :
         is_list ? expand_hostlist(options->subject) : std::vector{options->subject}) {
      request.set_subject(subject);
      history.MergeFrom(sources.history(request));
    }
    options->output.write([&](std::ostream& out) {
      if (options->output.format == "json") return coordinator::write_json(out, history);
      if (options->output.format == "csv") return coordinator::write_history_csv(out, history);
      coordinator::Page page = options->output.page(out);
      coordinator::write_history(page, history);
    });
  });
}

}  // namespace fleetpeak::cli
