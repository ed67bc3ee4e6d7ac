#include "collector/fingerprint/data_match.hpp"

#include "collector/binary/module_data.hpp"
#include "collector/fingerprint/identity.hpp"

namespace chanwatch::fingerprint {

DataMatch::DataMatch(std::span<const Object> objects, const GoBinary& binary, std::span<const FunctionCode> functions,
                     Scalars scalars)
    : objects_(objects),
      binary_(binary),
      functions_(functions),
      scalars_(scalars),
      budget_(16 * binary.image().contents().size()) {}

DataMatch::Claim& DataMatch::claim_for(const Reference& reference, std::uint64_t address) {
  const std::uint64_t start = address - reference.offset;
  const auto [index, added] = indices_.try_emplace({reference.object, start}, claims_.size());
  if (added) claims_.push_back({.object = reference.object, .address = start});
  return claims_[index->second];
}

void DataMatch::claim(std::uint32_t function, const Reference& operand, std::uint64_t address) {
  if (operand.object == 0) return;
  std::vector<std::uint32_t>& functions = claim_for(operand, address).functions;
  if (functions.empty() || functions.back() != function) functions.push_back(function);
}

void DataMatch::check(std::uint32_t index) {
  const Object& object = objects_[claims_[index].object];
  const std::uint64_t address = claims_[index].address;
  if (!holds(object, address)) {
    claims_[index].refuted = true;
    return;
  }
  for (const Object::Pointer& pointer : object.pointers) {
    if (pointer.target.object == 0) continue;
    claim_for(pointer.target, binary_.image().value_at(address + pointer.offset)).parents.push_back(index);
  }
}

bool DataMatch::holds(const Object& object, std::uint64_t address) {
  const std::uint64_t cost = binary_.bytes_at(address, object.size).size() + sizeof(Claim) * object.pointers.size();
  if (cost > budget_) return false;
  budget_ -= cost;

  if (object.is_variable() && !is_variable(binary_, address)) return false;
  if (scalars_ == Scalars::kLeftOut && binary_.module().noptrdata.contains(address)) {
    return object.is_variable() && object.pointers.empty();
  }
  if (object_digest(binary_, address, object) == object.digest) {
    const bool lost_string =
        object.kind == Object::Kind::kStringVariable && !may_start_string(binary_, binary_.image().value_at(address));
    return !lost_string && slack_is_zero(object, address);
  }
  const std::uint64_t text = binary_.image().value_at(address);
  return object.kind == Object::Kind::kStringVariable && text != 0 && may_start_string(binary_, text);
}

// What is not zero there is either an edit or the next object, and something would name the next object.
bool DataMatch::slack_is_zero(const Object& object, std::uint64_t address) {
  const ModuleData& module = binary_.module();
  const LinkedRange& section = module.data.contains(address) ? module.data : module.noptrdata;
  const std::uint64_t start = address + object.size;
  for (std::uint64_t at = start; at < start + object.slack && section.contains(at); ++at) {
    if (binary_.image().value_at<std::uint8_t>(at) != 0) return is_named_between(start, at);
  }
  return true;
}

bool DataMatch::is_named_between(std::uint64_t first, std::uint64_t last) {
  if (named_.empty()) {
    for (const FunctionCode& code : functions_) {
      for (const DataOperand& operand : code.operands) named_.push_back(operand.address);
    }
    for (std::uint64_t word = binary_.module().data.begin; word < binary_.module().data.end; word += 8) {
      named_.push_back(binary_.image().value_at(word));
    }
    std::erase_if(named_, [&](std::uint64_t address) { return !is_variable(binary_, address); });
    named_.push_back(UINT64_MAX);
    std::ranges::sort(named_);
  }
  return *std::ranges::lower_bound(named_, first) <= last;
}

// Which of two claims on a variable is the false one cannot be told, so both fall.
void DataMatch::refute_ambiguous_variables() {
  std::vector<Claim*> variables;
  std::vector<std::uint32_t> claims_on(objects_.size());
  for (Claim& claim : claims_) {
    if (!objects_[claim.object].is_variable()) continue;
    variables.push_back(&claim);
    ++claims_on[claim.object];
  }
  std::ranges::sort(variables, {}, &Claim::address);
  const auto end_of = [&](const Claim* claim) { return claim->address + objects_[claim->object].size; };
  Claim* furthest = nullptr;
  for (Claim* claim : variables) {
    if (claims_on[claim->object] > 1) claim->refuted = true;
    if (furthest != nullptr && claim->address < end_of(furthest)) claim->refuted = furthest->refuted = true;
    if (furthest == nullptr || end_of(claim) > end_of(furthest)) furthest = claim;
  }
}

std::vector<std::uint32_t> DataMatch::refuted_functions() {
  for (std::uint32_t index = 0; index < claims_.size(); ++index) check(index);
  refute_ambiguous_variables();

  std::vector<const Claim*> pending;
  for (const Claim& claim : claims_) {
    if (claim.refuted) pending.push_back(&claim);
  }
  std::vector<std::uint32_t> functions;
  while (!pending.empty()) {
    const Claim& claim = *pending.back();
    pending.pop_back();
    functions.insert(functions.end(), claim.functions.begin(), claim.functions.end());
    for (const std::uint32_t parent : claim.parents) {
      if (!std::exchange(claims_[parent].refuted, true)) pending.push_back(&claims_[parent]);
    }
  }
  return functions;
}

std::vector<ProgramVariable> DataMatch::variables() const {
  std::vector<ProgramVariable> placed;
  for (const Claim& claim : claims_) {
    const Object& object = objects_[claim.object];
    if (claim.refuted || !object.is_variable() || object.name.empty() || object.size == 0) continue;
    placed.push_back({std::string(object.name), claim.address, object.size});
  }
  std::ranges::sort(placed, {}, &ProgramVariable::address);
  return placed;
}

}  // namespace chanwatch::fingerprint
