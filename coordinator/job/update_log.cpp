#include "coordinator/job/update_log.h"

#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "coordinator/store/measurements.h"

namespace fleetpeak::coordinator {

void UpdateLog::append(const pb::Update& update) {
  std::string bytes = update.SerializeAsString();
  const std::size_t size = bytes.size();
  if (bytes_ + size > most_in_memory_ && !file_) file_.reset(std::tmpfile());
  const bool in_file = file_ && pwrite(fileno(file_.get()), bytes.data(), size, static_cast<off_t>(bytes_)) ==
                                    std::ssize(bytes);
  records_.push_back({size, in_file ? std::string() : std::move(bytes)});
  bytes_ += size;
}

void UpdateLog::replay(const std::function<void(std::vector<pb::Update>)>& visit) const {
  std::vector<pb::Update> batch;
  std::string read;
  std::size_t offset = 0;
  std::size_t batch_start = 0;
  for (const Record& record : records_) {
    const bool in_file = record.bytes.size() != record.size;
    if (in_file) read.resize(record.size);
    if ((in_file && pread(fileno(file_.get()), read.data(), record.size, static_cast<off_t>(offset)) !=
                        std::ssize(read)) ||
        !batch.emplace_back().ParseFromString(in_file ? read : record.bytes)) {
      throw std::runtime_error("the run's results cannot be read back from their temporary file");
    }
    offset += record.size;
    if (offset - batch_start < usual_message_bytes) continue;
    visit(std::exchange(batch, {}));
    batch_start = offset;
  }
  if (!batch.empty()) visit(std::move(batch));
}

pb::Report UpdateLog::measurements(const pb::Run& run) const {
  Measurements measured(run);
  replay([&](std::vector<pb::Update> updates) {
    for (pb::Update& update : updates) measured.add(std::move(update));
  });
  return std::move(measured).take();
}

}  // namespace fleetpeak::coordinator
