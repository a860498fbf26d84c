#include "entry.hpp"
#include "ir/text.hpp"

/// Whatever parses must print as text that parses to the same.
void tw::libfuzzer::try_input(const std::string& input) {
  const std::string printed = ir::print(ir::parse(input));
  try {
    ensure(ir::print(ir::parse(printed)) == printed, "the printed IR reads back differently");
  } catch (const KernelError& error) {
    internal_error(error.what());
  }
}
