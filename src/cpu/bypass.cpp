#include "cpu/bypass.hpp"

#include "cpu/body.hpp"

namespace tw::cpu {

std::optional<std::string> define_bypass_test(Kernel& kernel, const ir::Op& store, int axis) {
  using analysis::Poly;
  constexpr std::int64_t kLeastBytes = 24 << 20;
  const analysis::Access access = kernel.analysis.access(store, analysis::Reach::Certain);
  if (!kernel.isa.has(Feature::Avx2) || !access.base.is_scalar() || !access.mask.others.empty()) return std::nullopt;
  const ir::Type& type = store.operands[0]->type;
  const int size = size_of(type.pointee().storage());

  Body body(kernel);
  Poly affine = access.offset.uniform_part();
  std::string starts = body.evaluate(Poly(access.base) + affine * size).text;
  for (int each = 0; each < type.rank(); ++each) {
    const std::optional<Poly> stride = access.offset.stride(each);
    if (!stride || (each == axis && stride != Poly(1))) return std::nullopt;
    affine = affine + *stride * Poly(analysis::Atom::coordinate(each));
    if (each != axis) starts += " | " + body.evaluate(*stride * size).text;
  }
  if (affine != access.offset) return std::nullopt;
  const Expr test = body.let(i32,
                             fmt::format("({}) % {} == 0 && (u64)programs_x * programs_y * programs_z >= {}", starts,
                                         kCacheLine, kLeastBytes / type.size() / size),
                             Rate::Row);
  kernel.code.append(body.row());
  return test.text;
}

void fence_bypass(Kernel& kernel, const std::string& test) {
  kernel.code.line(R"(if ({}) __asm__ volatile("sfence" : : : "memory");)", test);
}

}  // namespace tw::cpu
