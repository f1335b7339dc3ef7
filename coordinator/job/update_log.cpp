#include "coordinator/job/update_log.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <stdexcept>
#include <thread>
#include <utility>

#include "coordinator/store/measurements.h"

namespace fleetpeak::coordinator {

void UpdateLog::append(const pb::Update& update) {
  std::string bytes = update.SerializeAsString();
  const std::size_t size = bytes.size();
  if (bytes_ + size > most_in_memory_ && !file_) file_.reset(std::tmpfile());
  const bool in_file = file_ && pwrite(fileno(file_.get()), bytes.data(), size, static_cast<off_t>(bytes_)) ==
                                    std::ssize(bytes);
  records_.push_back({bytes_, size, in_file ? std::string() : std::move(bytes)});
  bytes_ += size;
}

pb::Update UpdateLog::read(const Record& record) const {
  const bool in_file = record.bytes.size() != record.size;
  std::string bytes(in_file ? record.size : 0, '\0');
  pb::Update update;
  if ((in_file && pread(fileno(file_.get()), bytes.data(), record.size, static_cast<off_t>(record.offset)) !=
                      std::ssize(bytes)) ||
      !update.ParseFromString(in_file ? bytes : record.bytes)) {
    throw std::runtime_error("the run's results cannot be read back from their temporary file");
  }
  return update;
}

void UpdateLog::replay(const std::function<void(std::vector<pb::Update>)>& visit) const {
  std::vector<pb::Update> batch;
  std::size_t bytes = 0;
  for (const Record& record : records_) {
    batch.push_back(read(record));
    bytes += record.size;
    if (bytes < usual_message_bytes) continue;
    visit(std::exchange(batch, {}));
    bytes = 0;
  }
  if (!batch.empty()) visit(std::move(batch));
}

pb::Report UpdateLog::measurements(const pb::Run& run) const {
  // A large fleet's take seconds to parse, in which every rank waits.
  constexpr std::size_t bytes_worth_a_thread = 16 << 20;
  const std::size_t helpers = std::min<std::size_t>(
      {bytes_ / bytes_worth_a_thread, std::max(1U, std::thread::hardware_concurrency()) - 1, 7});
  std::vector<pb::Update> updates(records_.size());
  std::atomic<std::size_t> next = 0;
  const auto parse = [&] {
    for (std::size_t i = next++; i < records_.size(); i = next++) updates[i] = read(records_[i]);
  };
  std::vector<std::future<void>> parsing(helpers);
  for (std::future<void>& helper : parsing) helper = std::async(std::launch::async, parse);
  parse();
  for (std::future<void>& helper : parsing) helper.get();

  Measurements measured(run);
  for (pb::Update& update : updates) measured.add(std::move(update));
  return std::move(measured).take();
}

}  // namespace fleetpeak::coordinator
