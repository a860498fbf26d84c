#include "runtime/kernel/readings.hpp"

#include <algorithm>

#include "cuda/schedule/schedule.hpp"
#include "support/report.hpp"

namespace tw::runtime {
namespace {

/// The best known GPU of each architecture.
constexpr std::pair<int, std::string_view> kModels[] = {
    {80, "NVIDIA A100"}, {86, "NVIDIA A10"},   {89, "NVIDIA L40"},
    {90, "NVIDIA H100"}, {100, "NVIDIA B200"}, {120, "NVIDIA GeForce RTX 5090"},
};

triton::DeviceFacts facts_of(Device device) {
  triton::DeviceFacts facts = facts_of_arch(device.compute_capability());
  facts.multiprocessors = device.multiprocessors();
  if (device.kind() == Device::Kind::Cuda) {
    const std::string description = device.description();
    facts.model = description.substr(0, description.find(", sm_"));
  }
  return facts;
}

bool have_same_parameters(const triton::KernelInfo& a, const triton::KernelInfo& b) {
  return std::ranges::equal(a.parameters, b.parameters, [](const auto& x, const auto& y) {
    return x.name == y.name && x.is_constexpr == y.is_constexpr && x.type == y.type;
  });
}

}  // namespace

triton::DeviceFacts facts_of_arch(int arch) {
  // As in the Python package, the CPU answers with an H100's shared memory, which suits the formulas applied to it.
  constexpr int kHopper = 90;
  triton::DeviceFacts facts{.arch = arch,
                            .shared_bytes = cuda::Target::of(arch != 0 ? arch : kHopper, {}).shared_limit};
  for (const auto& [own, model] : kModels) {
    if (own == arch) facts.model = model;
  }
  return facts;
}

Readings::Readings(const triton::Unit& unit, const std::string& kernel) : unit_(unit) {
  const bool is_settled = unit.has_host() || unit.device() != nullptr;
  try {
    triton::KernelInfo info = unit.describe(kernel);
    differs_ = !is_settled && info.asks_device && info.is_incomplete;
    if (!differs_) add("", unit, std::move(info));
  } catch (const KernelError&) {
    if (is_settled) throw;
    differs_ = true;
  }
  std::exception_ptr first_failure;
  for (const Device device : differs_ ? Device::available() : std::vector<Device>()) {
    try {
      const triton::Unit own = unit.for_device(facts_of(device));
      add(device.name(), own, own.describe(kernel));
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (usual_ == nullptr) std::rethrow_exception(first_failure);
}

void Readings::add(const std::string& device, const triton::Unit& unit, triton::KernelInfo info) {
  if (usual_ != nullptr && !have_same_parameters(info, usual_->info)) return;
  std::vector<std::size_t> places;
  for (const triton::Configuration& own :
       info.configurations.empty() ? std::vector<triton::Configuration>(1) : info.configurations) {
    std::size_t place = device.empty() ? configurations_.size() : 0;
    while (place < configurations_.size() && (configurations_[place] != own || std::ranges::count(places, place) > 0))
      ++place;
    if (place == configurations_.size()) configurations_.push_back(own);
    places.push_back(place);
  }
  const Reading& added = by_device_.emplace(device, Reading{unit, std::move(info), std::move(places)}).first->second;
  if (usual_ == nullptr) usual_ = &added;
}

const Reading& Readings::on(std::optional<Device> device) const {
  if (unit_.has_host() || unit_.device() != nullptr) return *usual_;
  const std::string name = device ? device->name() : "";
  const std::lock_guard lock(mutex_);
  if (const auto known = by_device_.find(name); known != by_device_.end()) return known->second;
  Reading reading{device ? unit_.for_device(facts_of(*device)) : unit_, usual_->info, usual_->configs};
  if (differs_) {
    reading.info = reading.unit.describe(info().name);
    if (!have_same_parameters(reading.info, info()) || reading.info.configurations != info().configurations) {
      refuse("the file gives {} other parameters or configurations on {} than on other devices; bind what decides them",
             info().name, device ? name : "an unknown device");
    }
  }
  const BriefLock changing(this);
  return by_device_.emplace(name, std::move(reading)).first->second;
}

}  // namespace tw::runtime
