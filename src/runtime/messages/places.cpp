#include "runtime/messages/places.hpp"

namespace tw::runtime {

Pointees pointees_of(const ir::Function& function) {
  Pointees pointees;
  for (const ir::Value* param : function.body().args) {
    const int bytes = param->type.is_pointer() ? size_of(param->type.pointee().storage()) : 0;
    pointees.push_back({function.params[param->position].name, bytes});
  }
  return pointees;
}

std::string name_of_place(const Pointee& pointee, std::int64_t offset) {
  if (offset % pointee.bytes != 0) return fmt::format("byte {} of '{}'", offset, pointee.name);
  return fmt::format("index {} of '{}'", offset / pointee.bytes, pointee.name);
}

std::string describe(const passes::StrayAccess& access, int width, const Pointees& pointees) {
  const auto address = [](Bits bits) { return fmt::format("the address {:#x}", bits); };
  if (access.param < 0 || access.param >= count(pointees) || pointees[access.param].bytes == 0) {
    return address(access.offset) + ", from a pointer that is null or wild";
  }
  const Pointee& pointee = pointees[access.param];
  const std::string place = width == pointee.bytes ? name_of_place(pointee, access.offset)
                                                   : fmt::format("{} byte{} at {}", width, width == 1 ? "" : "s",
                                                                 name_of_place(pointee, access.offset));
  const std::int64_t bytes = access.end - access.first;
  if (bytes == 0) return place + ", which is null or has 0 elements";
  if (bytes == passes::kEndOfAddresses - passes::kLowestAddress) {
    return fmt::format("{}, a raw pointer, is {}", place,
                       address(Bits{passes::kLowestAddress} + access.offset - access.first));
  }
  const std::int64_t elements = bytes / pointee.bytes;
  const std::string extent = fmt::format("{}, which has {} element{}", place, elements, elements == 1 ? "" : "s");
  if (access.first == 0) return extent;
  return fmt::format("{}, from index {} to {}", extent, access.first / pointee.bytes, access.end / pointee.bytes - 1);
}

}  // namespace tw::runtime
