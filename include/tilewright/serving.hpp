// For a server that must not compile while it serves, or on a machine that cannot. All of this works on the
// calling thread's Context, and any thread may call it.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tilewright/export.hpp"

namespace tw {

/// Calls `work`, in which this thread's launches, those of operators too, compile and load their kernels but do not run
/// them. A Tensor that is made within it starts as zeros, and only `fill`, `copy` and `map` do write that. Nothing is
/// tuned. They are compiled on all cores, by the time that it returns, and stay loaded for the life of the context.
TW_API void warm_up(const std::function<void()>& work);

/// The same for each size from `least` to `most`. Past the first 4096 it takes runs of 17 sizes, an eighth apart and at
/// the end, which have every remainder that a kernel is specialized on.
TW_API void warm_up(std::int64_t least, std::int64_t most, const std::function<void(std::int64_t size)>& work);

struct SizeRange {
  std::int64_t least = 0;
  std::int64_t most = 0;
};

/// The same for each combination of several sizes. Where that would be too many it takes fewer runs of each.
TW_API void warm_up(const std::vector<SizeRange>& ranges,
                    const std::function<void(std::span<const std::int64_t> sizes)>& work);

/// From now on nothing is compiled, read from the disk cache or tuned. A launch for which no variant was made runs a
/// more general one, or else throws a CallError that names the argument or size. What is loaded stays so.
TW_API void freeze();
TW_API void thaw();

/// The variants that this context has compiled. Those from the disk cache or from a bundle do not count.
TW_API std::int64_t compile_count();

/// Writes a read-only file with the machine code of every kernel that is loaded, the configurations that tuning chose,
/// and what the loaded bundles hold.
TW_API void save_bundle(const std::string& path);

/// Later launches take their code from that file where they can, which needs neither NVRTC nor a C compiler. It may be
/// from any earlier release; code that such a release compiled wrongly is passed over. Like a shared library, it is
/// trusted.
TW_API void load_bundle(const std::string& path);

}  // namespace tw
