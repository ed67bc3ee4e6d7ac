#pragma once

#include "collector/binary/go_binary.hpp"
#include "collector/fingerprint/format.hpp"
#include "collector/fingerprint/hasher.hpp"

// What lies at an address, in terms that do not depend on how the binary was linked. None of it needs symbols.
namespace chanwatch::fingerprint {

// Whether a symbol belongs to a package. The symbols of the module runtime.link also start with "runtime.".
bool is_in_package(std::string_view symbol, std::string_view package);

// False for C code, which Go's linker lists without lines and an external linker does not list.
bool is_go_function(const GoBinary& binary, const CompiledFunction& function);

bool is_function_entry(const GoBinary& binary, std::uint64_t address);
bool is_type(const GoBinary& binary, std::uint64_t address);
bool is_variable(const GoBinary& binary, std::uint64_t address);

// Whether an address is in the file or in the bss.
bool is_static_address(const GoBinary& binary, std::uint64_t address);

// Whether this may be the first word of a string, and so is no variable's address, func value, type or itab.
bool may_start_string(const GoBinary& binary, std::uint64_t value);

// The function and the offset in it. All C code is alike.
Digest code_digest(const GoBinary& binary, Pc pc);

// What an object of this kind and size at `address` must agree in, apart from the targets of its pointers.
Digest object_digest(const GoBinary& binary, std::uint64_t address, const Object& object);

}  // namespace chanwatch::fingerprint
