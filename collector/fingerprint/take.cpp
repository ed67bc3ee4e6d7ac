#include "collector/fingerprint/data_graph.hpp"
#include "collector/fingerprint/fingerprint.hpp"

namespace chanwatch {

std::vector<std::uint8_t> take_fingerprint(const GoBinary& reference) {
  const std::vector<fingerprint::FunctionCode> functions = fingerprint::read_function_code(reference);
  fingerprint::DataGraph data(reference, functions);
  fingerprint::Fingerprint whole{.go_version = reference.build().go_version};
  std::map<std::string_view, std::uint32_t> file_indices;
  for (const fingerprint::FunctionCode& code : functions) {
    fingerprint::Function function{code.function->name, code.function->wrapper, code.exempt, code.digest};
    for (const std::string_view file : code.files) {
      const auto [index, added] = file_indices.try_emplace(file, whole.files.size());
      if (added) whole.files.push_back(file);
      function.files.push_back(index->second);
    }
    for (const fingerprint::DataOperand& operand : code.operands) {
      function.operands.push_back(data.reference_to(operand.address));
    }
    whole.functions.push_back(std::move(function));
  }
  whole.objects = std::move(data).objects();
  return fingerprint::encode(whole);
}

}  // namespace chanwatch
