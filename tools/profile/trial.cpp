#include "profile/trial.hpp"

#include <algorithm>

#include "npy.hpp"
#include "profile/roofline.hpp"
#include "profile/timing.hpp"
#include "runtime/timing/clock.hpp"
#include "support/dtype.hpp"
#include "support/report.hpp"
#include "tilewright/tuning.hpp"

namespace tw::profile {
namespace {

/// Tells whether `action` succeeded. If not, the row says why.
bool attempt(Row& row, const std::function<void()>& action) {
  const auto record = [&](const char* disposition, const char* status, const std::exception& error) {
    std::tie(row.disposition, row.status, row.note) = std::tuple(disposition, status, error.what());
  };
  try {
    action();
    return true;
  } catch (const Unsupported& error) {
    record(kNotSupported, kNotSupported, error);
  } catch (const OutOfResources& error) {
    record(kNotSupported, kNotSupported, error);
  } catch (const UsageError&) {
    throw;
  } catch (const CallError& error) {
    record(kInvalidProblem, kInvalidProblem, error);
  } catch (const std::exception& error) {
    record(kFailed, "internal", error);
  }
  return false;
}

/// A fault in what the providers share is that of every row.
bool attempt_for_all(std::vector<Row>& rows, const std::function<void()>& action) {
  if (attempt(rows.front(), action)) return true;
  for (Row& row : rows)
    std::tie(row.disposition, row.status, row.note) = std::tie(rows[0].disposition, rows[0].status, rows[0].note);
  return false;
}

void note_workload(Row& row, const Workload& workload) {
  row.flops = workload.flops;
  row.bytes = workload.bytes;
  for (const auto& [name, value] : workload.choices) row.arguments.set(name, value);
}

void note_job(Row& row, const Job& job) {
  if (!job.name.empty()) row.name = job.name;
  row.label = job.label;
  for (const auto& [name, value] : job.choices) {
    if (!row.arguments.has(name)) row.arguments.set(name, value);
  }
}

/// In memory order, so that loading it gives the axes from the slowest to the fastest.
tool::Array array_of(const Buffer& buffer, const HostTensor& tensor) {
  tool::Array array{real_type_of(tensor.dtype())};
  for (int place = 0; place < buffer.shape.rank(); ++place)
    array.shape.push_back(buffer.shape[buffer.order.empty() ? place : buffer.order[place]]);
  if (is_complex(tensor.dtype())) array.shape.push_back(2);
  array.bytes.assign(static_cast<const char*>(tensor.view().data()), tensor.view().size() * size_of(tensor.dtype()));
  return array;
}

/// One problem with its memory.
class Trial {
 public:
  Trial(const Stream& stream, const Workload& workload, const Options& options)
      : stream_(stream),
        workload_(workload),
        options_(options),
        operands_(stream, workload.buffers, copies_for(stream.device(), bytes_of(workload.buffers), options.timing),
                  options.initializes) {
    if (workload.derive_inputs) workload.derive_inputs(stream, operands_.views(0));
    operands_.replicate();
  }

  /// Runs the row's provider once. Returns its calls if it is fit to be timed.
  Calls check(Row& row) {
    const Site site{stream_, row.provider, false, [this](std::size_t bytes) { return workspace(bytes); }};
    const Job job = workload_.job(site, operands_.views(0));
    note_job(row, job);
    if (options_.verification.enabled && reference_.empty()) work_out_reference();
    operands_.spoil_outputs();
    job.run();
    stream_.synchronize();
    verify(row);
    if (row.disposition == kIncorrect || !options_.timing.enabled) return {};
    Calls calls{job.run};
    for (int copy = 1; copy < operands_.copies(); ++copy)
      calls.push_back(workload_.job(site, operands_.views(copy)).run);
    return calls;
  }

 private:
  void work_out_reference() {
    try {
      reference_ = workload_.reference(operands_.download());
      if (reference_.empty()) why_unverified_ = "it changes no buffer";
    } catch (const Unsupported& error) {
      why_unverified_ = error.what();
    }
  }

  Workspace workspace(std::size_t bytes) {
    const auto size = static_cast<std::int64_t>(bytes);
    if (rooms_.empty() || rooms_.back().size() < size) rooms_.push_back(Tensor::empty(stream_, u8, {size}));
    return {rooms_.back().data(), bytes};
  }

  void verify(Row& row) const {
    const VerificationOptions& options = options_.verification;
    const Views views = operands_.views(0);
    if (options.plants_error && row.provider == kOurs) plant_error(stream_, views, reference_);
    row.note =
        reference_.empty() ? why_unverified_ : find_mistake(stream_, workload_.buffers, views, reference_, options);
    row.disposition = reference_.empty() ? kNotVerified : (row.note.empty() ? kPassed : kIncorrect);
    if (options.save_workspace != "always" && options.save_workspace != row.disposition) return;
    const HostTensors tensors = operands_.download();
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const Buffer& buffer = workload_.buffers[index];
      tool::write_npy(fmt::format("problem{}.{}.{}.npy", row.problem, row.provider, buffer.name),
                      array_of(buffer, tensors[index]));
    }
  }

  const Stream& stream_;
  const Workload& workload_;
  const Options& options_;
  Operands operands_;
  Reference reference_;
  std::string why_unverified_;
  std::vector<Tensor> rooms_;
};

void time_rows(const Stream& stream, Trial& trial, std::vector<Row>& rows, const TimingOptions& options) {
  std::vector<Calls> sides;
  std::vector<Row*> timed;
  for (Row& row : rows) {
    Calls calls;
    if (!attempt(row, [&] { calls = trial.check(row); }) || calls.empty()) continue;
    sides.push_back(std::move(calls));
    timed.push_back(&row);
  }
  if (sides.empty()) return;
  const std::vector<double> seconds = time_in_turns(stream, sides, options);
  for (std::size_t side = 0; side < timed.size(); ++side) timed[side]->seconds = seconds[side];
  for (Row& row : rows) {
    if (row.provider != kOurs && row.seconds > 0 && rows.front().seconds > 0)
      rows.front().ratio = row.seconds / rows.front().seconds;
  }
}

Site rehearsal_site(const Stream& stream) {
  return {stream, kOurs, true, [](std::size_t) { return Workspace(); }};
}

}  // namespace

Trials::Trials(const Operation& operation, const Options& options, Device device, std::vector<std::string> peers)
    : operation_(operation), options_(options), stream_(Stream::create(device)), providers_(std::move(peers)) {
  providers_.insert(providers_.begin(), kOurs);
}

std::vector<Row> Trials::blank_rows(const Problem& problem, std::int64_t number) const {
  std::vector<Row> rows;
  for (const std::string& provider : providers_) {
    rows.push_back(
        {.problem = number, .provider = provider, .name = provider + '_' + operation_.name, .arguments = problem});
  }
  return rows;
}

std::optional<Job> Trials::rehearse(const Problem& problem) const {
  Row row;
  std::optional<Job> job;
  attempt(row, [&] {
    const Workload workload = operation_.make(problem, {stream_.device(), options_});
    job = workload.job(rehearsal_site(stream_), imagined_views(stream_.device(), workload.buffers));
    if (job->name.empty()) job->name = std::string(kOurs) + '_' + operation_.name;
  });
  return job;
}

std::vector<Row> Trials::describe(const Problem& problem, std::int64_t number) const {
  std::vector<Row> rows = blank_rows(problem, number);
  attempt_for_all(rows, [&] {
    const Workload workload = operation_.make(problem, {stream_.device(), options_});
    for (Row& row : rows) note_workload(row, workload);
    note_job(rows.front(), workload.job(rehearsal_site(stream_), imagined_views(stream_.device(), workload.buffers)));
  });
  return rows;
}

std::vector<Row> Trials::run(const Problem& problem, std::int64_t number, Roofs& roofs) const {
  std::vector<Row> rows = describe(problem, number);
  if (rows.front().disposition != kNotRun) return rows;
  // Tuning may choose otherwise than the rehearsal did.
  rows = blank_rows(problem, number);
  attempt_for_all(rows, [&] {
    const Workload workload = operation_.make(problem, {stream_.device(), options_});
    const bool has_roofs =
        options_.measures_roofline && options_.timing.enabled && runtime::has_real_clock(stream_.device());
    const std::string peak = has_roofs ? measure_roofs(stream_, workload.multiplied_as, roofs) : "";
    for (Row& row : rows) note_workload(row, workload);
    Trial trial(stream_, workload, options_);
    time_rows(stream_, trial, rows, options_.timing);
    for (Row& row : rows) {
      row.peak = peak;
      row.roofline = roofs.share_of(row);
    }
  });
  return rows;
}

}  // namespace tw::profile
