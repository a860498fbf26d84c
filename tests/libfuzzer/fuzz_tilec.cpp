#include "entry.hpp"
#include "front/tilec/tilec.hpp"

/// What follows a form feed is the file part.tc, which the first part may include.
void tw::libfuzzer::try_input(const std::string& input) {
  const std::size_t cut = std::min(input.find('\f'), input.size());
  const SourceFile part[] = {{"part.tc", input.substr(cut)}};
  const tilec::Unit unit({"kernel.tc", input.substr(0, cut)}, {.files_in_memory = part});
  for (const std::string& name : unit.entry_names()) run_passes(unit.lower(name));
}
