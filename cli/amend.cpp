// note, waive, accept and expect: an operator's word, which the record keeps.
#include <iostream>

#include "cli/commands.h"
#include "cli/record_options.h"
#include "coordinator/words.h"

namespace fleetpeak::cli {
namespace {

struct AmendOptions : RecordOptions {
  std::string subject, text;
  std::optional<double> days;
  unsigned gpus = 0;
};

/// `add_own` gives the command its arguments.
void add_amendment(CLI::App& app, pb::Amendment::Kind kind, const char* name, const char* help,
                   const char* examples, const std::function<void(CLI::App&, AmendOptions&)>& add_own) {
  const auto options = std::make_shared<AmendOptions>();
  CLI::App& command = *app.add_subcommand(name, help);
  add_own(command, *options);
  options->add_to(command);
  command.footer(examples);
  command.callback([options, kind] {
    pb::Amendment amendment;
    amendment.set_kind(kind);
    amendment.set_subject(coordinator::printable(options->subject));
    amendment.set_text(coordinator::printable(options->text));
    amendment.set_gpus(options->gpus);
    if (options->days) amendment.set_days(*options->days);
    const pb::Cleared done = options->record.amend(amendment);
    for (const std::string& line : done.lines()) std::cout << coordinator::printable(line) << '\n';
  });
}

void add_ids(CLI::App& command, AmendOptions& options) {
  command.add_option("id", options.subject, "A defect's id, or several with commas between them")->required();
}

}  // namespace

void add_amend_commands(CLI::App& app) {
  add_amendment(app, pb::Amendment::NOTE, "note", "Add text to a defect, such as a return number",
                "  fleetpeak note D-3 'RMA 48211, new card due on Friday'",
                [](CLI::App& command, AmendOptions& options) {
                  add_ids(command, options);
                  command.add_option("text", options.text, "The note")->required();
                });
  add_amendment(
      app, pb::Amendment::WAIVE, "waive", "Accept a defect, so that its node stays in service",
      "  fleetpeak waive D-3 'Kept for inference until the spare comes' --days 14",
      [](CLI::App& command, AmendOptions& options) {
        add_ids(command, options);
        command.add_option("text", options.text, "The reason")->required();
        command.add_option("--days", options.days, "Open it again after this long [never]")->type_name("N");
      });
  add_amendment(app, pb::Amendment::ACCEPT, "accept",
                "Take the figures since a new driver or VBIOS as the baseline",
                "Of any other defect it drops the figures to reach, as after a change of the policy.\n\n"
                "  fleetpeak accept D-3",
                add_ids);
  add_amendment(
      app, pb::Amendment::EXPECT, "expect", "Declare for good how many GPUs some nodes are meant to have",
      "  fleetpeak expect gpu014 --gpus 7", [](CLI::App& command, AmendOptions& options) {
        command.add_option("hosts", options.subject, "The nodes")->type_name("HOSTLIST")->required();
        command.add_option("--gpus", options.gpus, "The GPUs of each; 0 takes the declaration back")
            ->type_name("N")
            ->required();
      });
}

}  // namespace fleetpeak::cli
