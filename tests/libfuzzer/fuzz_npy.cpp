#include <sys/mman.h>
#include <unistd.h>

#include "../../tools/npy.hpp"
#include "entry.hpp"
#include "support/files.hpp"

/// Whatever can be read must survive being written and read again.
void tw::libfuzzer::try_input(const std::string& input) {
  const Descriptor file(memfd_create("input.npy", MFD_CLOEXEC));
  ensure(write_all(file, input), "cannot hold the input");
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  const tool::Array array = tool::read_npy(path);
  ensure(std::ssize(array.bytes) == array.size() * size_of(array.dtype), "the data do not fill the shape");
  tool::converted(array, bf16);

  tool::write_npy(path, array);
  const tool::Array again = tool::read_npy(path);
  ensure(again.dtype == array.dtype && again.shape == array.shape && again.column_major == array.column_major &&
             again.bytes == array.bytes,
         "the written file reads back differently");
}
