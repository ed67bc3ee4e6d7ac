#pragma once

#include <string>
#include <string_view>

// The linker, a traceback and a model each spell a function's name their own way.
namespace chanwatch {

// "main.(*Pool[go.shape.int]).Close.deferwrap1" gives "main.(*Pool[...]).Close". Go hides type arguments, and the
// wrapper of a go or defer statement, whose line is one of the function around it.
std::string traceback_name(std::string_view function);

// As a model has it: with no type arguments, and with "yaml.v3" for the linker's "yaml%2ev3".
std::string source_name(std::string_view function);

std::string without_type_arguments(std::string_view function);
std::string_view package_of(std::string_view function);
bool is_standard_path(std::string_view path);  // Of a package, or of a file below the standard library's folder.

// What is left of a path in every checkout.
inline std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace chanwatch
