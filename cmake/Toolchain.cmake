# Compiler options that every target shares.
option(CHANWATCH_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile several files as one, which is faster from scratch" ON)
set(CHANWATCH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

# Optimised, with assertions kept and no debug information, unless a build type says otherwise.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC takes a source file that is joined with others for a header. And once it has folded two like instances of a
# template into one, it warns of the other's bounds.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage;-fno-ipa-icf>")
# Parts of the libraries also go into the one for LTSmin. All are compiled alike, to share one precompiled header.
add_compile_options(-fPIC -fno-semantic-interposition)
if(CHANWATCH_WERROR)
  add_compile_options(-Werror)
endif()

if(CHANWATCH_SANITIZE)
  add_compile_options(-fsanitize=${CHANWATCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CHANWATCH_SANITIZE})
endif()
