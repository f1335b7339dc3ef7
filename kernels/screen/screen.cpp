#include "kernels/screen/screen.h"

#include <utility>

#include "catalog/tests.h"
#include "kernels/catalog/catalog.h"

namespace fleetpeak::kernels {
namespace {

Screening blank_screening(const screen::Launcher& launcher, const Request& request) {
  Screening blank{.seed = request.seed,
                  .compiler = launcher.compiler(),
                  .units_left_out = launcher.left_out(),
                  .replay = request.replay};
  for (const screen::Launcher::Entry& entry : launcher.entries()) blank.units.push_back({entry.name});
  return blank;
}

}  // namespace

Screen::Screen(const Rig& rig, const Request& request)
    : stream_(rig.stream),
      kernel_(find_kernel(request.test, rig.catalog_cc).value()),
      seed_(request.seed),
      replay_(request.replay),
      flip_(request.flip_bit_on_sm),
      plan_(plan_screen(request.seconds)),
      cycles_left_(plan_.cycles),
      launcher_(rig, request),
      tally_(blank_screening(launcher_, request), launcher_.sms()) {
  // Enough for the host to keep up with the shortest of them.
  constexpr int replays_in_round = 32;
  const std::vector<screen::Launcher::Entry>& units = launcher_.entries();
  if (units.empty()) return;
  operations_ = allocate_pinned(sizeof(std::uint64_t) * units.size());
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    for (int launch = 0; launch < (replay_ ? replays_in_round : units[unit].launches_in_round); ++launch)
      slots_.push_back({unit, launch, has_trait(units[unit].name, &TestInfo::is_sparse)});
  }
  records_ = allocate_on_device(sizeof(SmRecord) * round_records());
  downloads_ = allocate_pinned(sizeof(SmRecord) * round_records() * rounds_queued);
}

void Screen::take_turn(const Request& request) {
  if (slots_.empty() || replay_) return;
  ++turns_;
  first_sparse_round_ = UINT64_MAX;
  run_cycle(request);
  first_sparse_round_ = rounds_;
}

std::optional<Measurement> Screen::finish(const Request& request) {
  if (slots_.empty()) return std::nullopt;
  while (cycles_left_ > 0) run_cycle(request);
  return so_far(earlier_seconds_);
}

void Screen::run_cycle(const Request& request) {
  --cycles_left_;
  cycle_began_ = Clock::now();
  if (plan_.light_seconds > 0) run_phase(request, false, plan_.light_seconds);
  run_phase(request, true, plan_.full_seconds);
  while (!queue_.empty()) collect(request);
  earlier_seconds_ += seconds_since(cycle_began_);
}

void Screen::run_phase(const Request& request, bool at_full_load, double seconds) {
  const Clock::time_point end = in_seconds(seconds);
  do {
    if (queue_.size() == rounds_queued) collect(request);
    queue_round(at_full_load);
  } while (Clock::now() < end);
}

std::uint64_t Screen::seed_of(const Slot& slot, std::uint64_t round) const {
  const screen::Launcher::Entry& entry = launcher_.entries()[slot.unit];
  if (slot.is_sparse) round -= first_sparse_round_;
  return replay_ ? replay_->seed
                 : launch_seed(seed_, entry.name, round * entry.launches_in_round + slot.launch);
}

SmRecord* Screen::download_of(std::uint64_t round) const {
  return reinterpret_cast<SmRecord*>(downloads_.get()) + round % rounds_queued * round_records();
}

void Screen::launch(std::size_t unit, std::uint64_t seed, bool at_full_load, SmRecord* to) {
  launcher_.launch(
      launcher_.entries()[unit],
      {.block = {.records = to, .flip_bit_on_sm = std::exchange(flip_, std::nullopt).value_or(no_sm)},
       .seed = seed,
       .operations = operations() + unit,
       .heater = at_full_load ? launcher_.heater() : screen::Heater::off});
}

void Screen::queue_round(bool at_full_load) {
  const QueuedRound& round = queue_.emplace_back(QueuedRound{rounds_++, at_full_load});
  stream_.fill(records(), poison_byte, sizeof(SmRecord) * round_records());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!runs_in(slots_[i], round.number)) continue;
    launch(slots_[i].unit, seed_of(slots_[i], round.number), at_full_load,
           records() + i * launcher_.most_blocks());
  }
  stream_.copy(download_of(round.number), records(), sizeof(SmRecord) * round_records());
  stream_.record(round.downloaded);
}

void Screen::collect(const Request& request) {
  const QueuedRound& round = queue_.front();
  if (request.under_load) request.under_load();
  check(cudaEventSynchronize(round.downloaded.get()), "cudaEventSynchronize");
  const double at_seconds = earlier_seconds_ + seconds_since(cycle_began_);
  bool has_news = false;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!runs_in(slots_[i], round.number)) continue;
    const std::size_t unit = slots_[i].unit;
    const screen::Launcher::Entry& entry = launcher_.entries()[unit];
    const Pipe* const* pipe = std::get_if<const Pipe*>(&entry.kernel);
    const CountedLaunch counted{
        .unit = unit,
        .seed = seed_of(slots_[i], round.number),
        .at_full_load = round.at_full_load,
        .at_seconds = at_seconds,
        .operations =
            pipe != nullptr ? (*pipe)->ops_per_pass * entry.passes : static_cast<double>(operations()[unit]),
        .records = Launch(download_of(round.number) + i * launcher_.most_blocks(), entry.blocks)};
    if (!tally_.count(counted)) continue;
    has_news = true;
    repeat(counted);
  }
  tally_.end_round();
  queue_.pop_front();
  // So that it is on record even if the card then hangs.
  if (has_news && request.progressed) request.progressed(so_far(at_seconds));
}

// The rounds in the queue come first, and have their records downloaded before these overwrite them.
void Screen::repeat(const CountedLaunch& counted) {
  constexpr std::size_t repeats = repeats_of_a_miscount;
  const std::size_t blocks = counted.records.size();
  stream_.fill(records(), poison_byte, sizeof(SmRecord) * round_records());
  for (std::size_t i = 0; i < repeats; ++i)
    launch(counted.unit, counted.seed, counted.at_full_load, records() + i * blocks);
  const std::vector<SmRecord> found = stream_.download(records(), repeats * blocks);
  for (std::size_t i = 0; i < repeats; ++i) tally_.count_repeat(Launch(found).subspan(i * blocks, blocks));
}

Measurement Screen::so_far(double seconds) const {
  Measurement result = tally_.measurement(seconds, turns_);
  result.kernel = kernel_;
  return result;
}

std::optional<Measurement> measure_screen(const Rig& rig, const Request& request) {
  const std::unique_ptr<Screen> screen =
      rig.screen ? std::move(rig.screen) : std::make_unique<Screen>(rig, request);
  return screen->finish(request);
}

}  // namespace fleetpeak::kernels
