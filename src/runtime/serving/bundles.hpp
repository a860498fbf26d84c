// What the loaded bundles hold, and what the next one that is saved will.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/serving/bundle_file.hpp"
#include "runtime/serving/stand_in.hpp"

namespace tw::runtime {

/// The variants of a program that the device can run, those for the nearest target first. It leaves out those that a
/// known fault may have spoiled.
Variants bundled_variants(const ProgramName& name, const ir::Function& lowered, const Backend& backend);

/// For a message about a program that has none of those: "", or else what the bundles have instead.
std::string what_bundles_have(const ProgramName& name, const ir::Function& lowered, const Backend& backend);

bool bundles_have_gpu_code();

/// `subject` tells what was tuned, in a way that suits any process.
std::optional<std::string> bundled_choice(const std::string& subject, const Backend& backend);
void note_choice(const std::string& subject, const Backend& backend, const std::string& winner);

/// Kernels that have been loaded from them stay.
void forget_bundles();

}  // namespace tw::runtime
