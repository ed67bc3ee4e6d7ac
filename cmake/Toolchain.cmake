# Compiler options that every target shares.
option(CHANWATCH_WERROR "Treat compiler warnings as errors" OFF)
option(CMAKE_UNITY_BUILD "Compile several files as one, which is faster from scratch" ON)
set(CHANWATCH_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

# Optimised, with assertions kept and no debug information, unless a build type says otherwise.
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# It takes a source file that is joined with others for a header.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>")
if(CHANWATCH_WERROR)
  add_compile_options(-Werror)
endif()

if(CHANWATCH_SANITIZE)
  add_compile_options(-fsanitize=${CHANWATCH_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${CHANWATCH_SANITIZE})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  # Without these two settings, ccache passes over every file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE})
  add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>" "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
