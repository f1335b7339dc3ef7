#include <iostream>

#include "cli/commands.h"
#include "cli/options.h"
#include "coordinator/words.h"

namespace fleetpeak::cli {

void add_clear_command(CLI::App& app, int& /*exit_status*/) {
  struct Options {
    std::string subject;
    bool forget = false;
    RemoteOptions remote;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(
      "clear", "Tell a fleet coordinator that a node's or card's failures are dealt with");
  command.add_option("subject", options->subject, "A host, or a card's whole UUID")
      ->type_name("HOST|UUID")
      ->required();
  command.add_flag("--forget", options->forget, "Take it out of the fleet view, as when it is retired");
  options->remote.add_to(command, "The fleet coordinator");
  command.get_option("--coordinator")->required();
  command.footer("  fleetpeak clear gpu003 --coordinator 127.0.0.1:7420");
  command.callback([options] {
    pb::ClearRequest request;
    request.set_subject(options->subject);
    request.set_forget(options->forget);
    const pb::Cleared cleared = options->remote.connect()->clear(request);
    for (const std::string& line : cleared.lines()) std::cout << coordinator::printable(line) << '\n';
    if (cleared.lines().empty()) std::cout << "No failure stands against " << options->subject << ".\n";
  });
}

}  // namespace fleetpeak::cli
