#include <fmt/format.h>

#include "coordinator/roofline/output.h"
#include "coordinator/roofline/placement.h"
#include "coordinator/words.h"

namespace fleetpeak::coordinator::roofline {
namespace {

void write_roofs(Page& page, const Roofs& roofs) {
  std::vector<Row> rows = {{"dtype", "roof", "", "ridge, op/B", ""}};
  for (const Roof& roof : roofs.compute) {
    rows.push_back({roof.dtype, figure(roof.value), unit_of(roof.dtype), figure(roofs.ridge(roof)),
                    roof.lower_bound   ? "at least"
                    : roof.unconfirmed ? "unconfirmed"
                                       : ""});
  }
  rows.push_back({"dram", figure(roofs.dram_gb_per_s), "GB/s", "", ""});
  page.table(rows, "lrlrl");
}

void write_curve(Page& page, const Roofs& roofs, const Curve& curve) {
  page.heading(fmt::format("{} sweep of {}", roofs.simulated ? "Simulated" : "Measured", curve.dtype));
  std::vector<Row> rows = {{"op/B", unit_of(curve.dtype), "GB/s"}};
  for (const auto& [ops_per_byte, value] : curve.points)
    rows.push_back({fmt::format("{:g}", ops_per_byte), figure(value), figure(value * 1e3 / ops_per_byte)});
  page.table(rows, "rrr");
}

void write_one_kernel(Page& page, const Roofs& roofs, const Kernel& kernel) {
  const Placement placed = place(roofs, kernel);
  const std::string& unit = unit_of(kernel.roof.dtype);
  std::string text = fmt::format("{} {}", kernel.name, placement_text(roofs, kernel));
  text += fmt::format(" of {}.",
                      kernel.ops > 0 ? figure(placed.attainable, unit) : figure(roofs.dram_gb_per_s, "GB/s"));
  if (placed.share_of_roof < 0.95)
    text += fmt::format(" At the roof it would be {} times as fast.", figure(1 / placed.share_of_roof));
  if (placed.memory_bound && kernel.ops > 0) {
    text += fmt::format(" The {} of {} needs {} op/B or more.", figure(kernel.roof.value, unit),
                        kernel.roof.dtype, figure(roofs.ridge(kernel.roof)));
  }
  page.gap();
  page.paragraph(text);
}

void write_kernels(Page& page, const Roofs& roofs, const std::vector<Kernel>& kernels) {
  page.heading("Kernels, in 10^12 operations a second");
  std::vector<Row> rows = {{"kernel", "dtype", "op/B", "reaches", "roof", "GB/s", "bound by", "of roof"}};
  for (const Kernel& kernel : kernels) {
    const Placement placed = place(roofs, kernel);
    rows.push_back({shortened(kernel.name, 28), kernel.roof.dtype,
                    placed.ops_per_byte ? figure(*placed.ops_per_byte) : "-", figure(placed.value),
                    figure(placed.attainable), figure(placed.gb_per_s), placed.bound(),
                    percent(placed.share_of_roof)});
  }
  page.table(rows, "llrrrrlr");
}

}  // namespace

std::string shortened(const std::string& name, std::size_t characters) {
  std::string text = printable(name);
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((text[i] & 0xc0) != 0x80) starts.push_back(i);
  }
  if (starts.size() <= characters) return text;
  const std::size_t tail = characters / 3;
  return text.substr(0, starts[characters - tail - 1]) + "…" + text.substr(starts[starts.size() - tail]);
}

std::string placement_text(const Roofs& roofs, const Kernel& kernel) {
  const Placement placed = place(roofs, kernel);
  return fmt::format(
      "reaches {}{}: bound by {}, at {} of its roof",
      kernel.ops > 0 ? figure(placed.value, unit_of(kernel.roof.dtype)) : figure(placed.gb_per_s, "GB/s"),
      placed.ops_per_byte > 0 ? " at " + figure(*placed.ops_per_byte, "op/B") : "", placed.bound(),
      percent(placed.share_of_roof));
}

void write_text(Page& page, const Roofs& roofs, const std::vector<Kernel>& kernels) {
  page.paragraph("Roofs of " + title_of(roofs));
  write_roofs(page, roofs);
  for (const Curve& curve : roofs.curves) write_curve(page, roofs, curve);
  if (kernels.size() == 1) write_one_kernel(page, roofs, kernels.front());
  if (kernels.size() > 1) write_kernels(page, roofs, kernels);
  const std::vector<std::string> notes = notes_on(roofs, kernels);
  if (!notes.empty()) page.gap();
  for (const std::string& note : notes) page.paragraph(note);
}

}  // namespace fleetpeak::coordinator::roofline
