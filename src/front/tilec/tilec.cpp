#include "front/tilec/tilec.hpp"

#include <set>

#include "front/sweep.hpp"
#include "front/tilec/lowering.hpp"
#include "front/tilec/parser.hpp"
#include "front/tilec/preprocessor.hpp"
#include "ir/verify.hpp"

namespace tw::tilec {

struct Unit::Parsed {
  std::string path;
  Program program;
  std::string text;
};

Unit::Unit(SourceFile source, const SourceOptions& options) {
  auto parsed = std::make_shared<Parsed>();
  parsed->path = source.path;
  const Tokens tokens = preprocess(std::move(source), options, parsed->program.text);
  Parser(tokens, parsed->program).parse_file();
  for (const Token& token : tokens) parsed->text.append(token.text) += ' ';
  parsed_ = std::move(parsed);
}

const std::string& Unit::text() const { return parsed_->text; }

std::vector<std::string> Unit::kernel_names() const {
  std::vector<std::string> names;
  for (const FunctionDef& function : parsed_->program.functions) {
    if (function.is_kernel) names.emplace_back(function.name);
  }
  return names;
}

std::vector<std::string> Unit::entry_names() const {
  std::set<std::string_view> called;
  for (const FunctionDef& function : parsed_->program.functions) {
    for (const std::string_view name : function.callees) {
      if (name != function.name && find_callee(parsed_->program, name) != nullptr) called.insert(name);
    }
  }
  std::vector<std::string> names = kernel_names();
  std::erase_if(names, [&](const std::string& name) { return called.contains(name); });
  return names;
}

ir::Function Unit::lower(const std::string& kernel) const {
  const Program& program = parsed_->program;
  const auto found = program.function_by_name.find(kernel);
  if (found == program.function_by_name.end() || !found->second->is_kernel) {
    throw CallError(fmt::format("{} has no kernel named '{}'", parsed_->path, kernel));
  }
  ir::Function function;
  function.name = kernel;
  function.loc = found->second->loc;
  function.sources = program.text.files;
  Lowering(program, function).lower_kernel(*found->second);
  front::sweep(function);
  ir::verify(function, "the Tile-C front end");
  return function;
}

}  // namespace tw::tilec
