#include "kernels/screen/launcher.h"

#include <fmt/format.h>

#include <algorithm>

#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"
#include "kernels/harness/buffers.h"
#include "kernels/harness/operand_masks.h"
#include "kernels/screen/screen_plan.h"
#include "kernels/screen/tensor_map.h"
#include "kernels/screen/unit_names.h"

namespace fleetpeak::kernels::screen {
namespace {

/// The kernel that the pipe's own test runs. No other stands in for one that has failed there, since it might
/// not have the fault.
const Pipe* trusted_pipe(const Rig& rig, const Request& request, const std::string& test) {
  for (const Kernel& kernel : find_kernels(test, rig.catalog_cc)) {
    if (const Pipe* const pipe = rig.pipe(kernel.name))
      return may_screen_on(kernel, request) ? pipe : nullptr;
  }
  return nullptr;
}

/// As with its own test, a card can pass without a sparse unit for which this build has no kernel.
bool is_optional(const Rig& rig, const std::string& unit) {
  return has_trait(unit, &TestInfo::is_sparse) && rig.pipe_of(unit) == nullptr;
}

/// As in a unit's own kernel, a quarter of the launches have uniform bits and a quarter have edge cases.
OperandMask pipe_operands(NumberFormat format, std::uint64_t seed) {
  const std::uint64_t dice = mix(seed);
  return seed % 4 == 0   ? OperandMask{}
         : seed % 4 == 1 ? edge_operands(format, dice)
                         : close_operands(format, dice);
}

}  // namespace

Launcher::Launcher(const Rig& rig, const Request& request)
    : stream_(rig.stream),
      ordinal_(rig.ordinal),
      cc_(rig.cc),
      sms_(attribute(cudaDevAttrMultiProcessorCount, rig.ordinal)),
      scratch_(allocate_on_device(scratch_bytes * most_blocks())) {
  if (const Pipe* const pipe = trusted_pipe(rig, request, std::string(heater_test));
      pipe != nullptr && pipe->kernel.starts_with("tcgen05"))
    heater_ = Heater::tcgen05;
  const std::vector<Unit> built = built_units();
  // A card that rehearses a future chip has no units that it lacks itself.
  const std::vector<std::string> own_units = screen_units(rig.cc);
  for (const std::string& name : screen_units(rig.catalog_cc)) {
    if ((request.replay && name != request.replay->unit) || std::ranges::count(own_units, name) == 0)
      continue;
    const auto unit = std::ranges::find(built, name, &Unit::name);
    const bool is_tensor = has_trait(name, &TestInfo::on_tensor_cores);
    if (unit != built.end() && (!is_tensor || rig.catalog_cc == rig.cc) && can_run(unit->entry)) {
      add(*unit);
    } else if (const Pipe* const pipe = is_tensor ? trusted_pipe(rig, request, name) : nullptr) {
      add(name, *pipe);
      if (find_kernel(name, rig.cc).value().name != pipe->kernel)
        stand_ins_ = launch_seed(stand_ins_, pipe->kernel, 0);
    } else if (!is_optional(rig, name)) {
      left_out_.push_back(name);
    }
  }
  std::size_t bytes = input_bytes;
  for (const Entry& entry : entries_) bytes = std::max(bytes, entry.operand_bytes);
  inputs_ = allocate_on_device(bytes);
}

int Launcher::open_shared_memory(const void* kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
  compiled_by_driver_ |= attributes.ptxVersion / 10 != cc_ / 10;
  const int bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal_) -
                    static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
        "cudaFuncSetAttribute");
  return bytes;
}

void Launcher::add(Unit unit) {
  Entry entry{.name = std::string(unit.name),
              .kernel = unit,
              .blocks = (unit.needs & pairs) != 0 ? most_blocks() : sms_,
              .shared_bytes = open_shared_memory(reinterpret_cast<const void*>(unit.entry)),
              .passes = unit.rounds,
              .operand_bytes = (unit.needs & fresh_inputs) != 0 ? input_bytes : 0};
  // A launch has few words that are new to it.
  if (unit.constants != nullptr) entry.launches_in_round = 3;
  // With the kernel's own that is over half, so each block still has an SM to itself.
  if ((unit.needs & l1_cache) != 0)
    entry.shared_bytes =
        std::min(entry.shared_bytes, attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor, ordinal_) / 2);
  if ((unit.needs & fp64_pipe) != 0 && attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal_) > 4)
    entry.passes = std::max(1, entry.passes / 8);
  if ((unit.needs & tensor_map) != 0)
    tensor_map_ = make_tensor_map(stream_, scratch_.get(), scratch_bytes * sms_);
  entries_.push_back(std::move(entry));
}

// A pipe's kernel uses its operands over and over, so it gets several short launches.
void Launcher::add(const std::string& name, const Pipe& pipe) {
  entries_.push_back({.name = name,
                      .kernel = &pipe,
                      .blocks = sms_,
                      .shared_bytes = open_shared_memory(reinterpret_cast<const void*>(pipe.entry)),
                      .passes = 2,
                      .operand_bytes = pipe.random(0).operands.size(),
                      .launches_in_round = 4});
}

std::string Launcher::compiler() const {
  std::string text = fmt::format("CUDA {}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
  if (compiled_by_driver_) {
    int driver = 0;
    check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion");
    text += fmt::format(" and the driver for {}.{}", driver / 1000, driver % 1000 / 10);
  }
  // A hash, since a list of all would be long.
  if (stand_ins_ != 0) text += fmt::format(", with other kernels {:08x}", stand_ins_ >> 32);
  return text;
}

void Launcher::launch(const Entry& entry, Arguments arguments) const {
  arguments.block.operands = inputs_.get();
  arguments.block.passes = entry.passes;
  if (const Pipe* const* pipe = std::get_if<const Pipe*>(&entry.kernel)) {
    const OperandMask mask = pipe_operands((*pipe)->operand, arguments.seed);
    fill_random(stream_, inputs_.get(), entry.operand_bytes, arguments.seed, mask.keep, mask.set);
    stream_.launch((*pipe)->entry, entry.blocks, (*pipe)->threads, entry.shared_bytes, arguments.block);
    return;
  }
  const Unit& unit = std::get<Unit>(entry.kernel);
  if (entry.operand_bytes > 0)
    fill_random(stream_, inputs_.get(), entry.operand_bytes, arguments.seed, OperandMask{}.keep, 0);
  if (unit.constants != nullptr) {
    check(cudaMemcpyToSymbolAsync(unit.constants, inputs_.get(), input_bytes, 0, cudaMemcpyDeviceToDevice,
                                  stream_.get()),
          "cudaMemcpyToSymbolAsync");
  }
  arguments.scratch = scratch_.get();
  arguments.tensor_map = tensor_map_.get();
  stream_.launch(unit.entry, entry.blocks, unit.threads, entry.shared_bytes, arguments,
                 (unit.needs & pairs) != 0 ? 2 : 1);
}

}  // namespace fleetpeak::kernels::screen
