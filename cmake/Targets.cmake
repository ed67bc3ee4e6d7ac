# Parsing these took over half of the build. None of the project's own headers is among them, since a change to one
# would then rebuild a whole library.
set(CHANWATCH_COMMON_HEADERS
  <algorithm> <array> <atomic> <bit> <charconv> <chrono> <deque> <filesystem> <fstream> <functional> <future> <map>
  <memory> <mutex> <numeric> <optional> <set> <span> <sstream> <string> <thread> <variant> <vector>
  <absl/container/flat_hash_map.h> <absl/container/flat_hash_set.h> <absl/container/inlined_vector.h> <fmt/format.h>)

# Lets the target, and whatever links it, include the current folder. The root of the source is on no include path, so a
# library that includes a folder that it does not link does not compile.
function(chanwatch_publish_headers target)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/include)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/include/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC ${CMAKE_CURRENT_BINARY_DIR}/include)
endfunction()

# Compiles each folder's files a few at a time, so that the templates which they share are instantiated once. Their
# private names must therefore differ within a folder. -DCMAKE_UNITY_BUILD=OFF compiles each file alone.
function(chanwatch_join_sources target)
  set(most_files 16)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(LENGTH in_${folder} count)
    list(APPEND in_${folder} ${source})
    math(EXPR batch "${count} / ${most_files}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

# chanwatch_library(NAME [SCHEMA file.capnp...]): a static library of every .cpp file below the current folder.
function(chanwatch_library name)
  cmake_parse_arguments(ARG "" "" "SCHEMA" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  chanwatch_publish_headers(${name})
  chanwatch_join_sources(${name} ${sources})
  if(name STREQUAL chanwatch_base)
    target_precompile_headers(${name} PRIVATE ${CHANWATCH_COMMON_HEADERS})
  else()
    target_precompile_headers(${name} REUSE_FROM chanwatch_base)
  endif()
  if(ARG_SCHEMA)
    set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR})
    set(CAPNPC_OUTPUT_DIR ${CMAKE_CURRENT_BINARY_DIR}/generated)
    file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR})
    capnp_generate_cpp(schema_sources schema_headers ${ARG_SCHEMA})
    target_sources(${name} PRIVATE ${schema_sources})
    set_source_files_properties(${schema_sources} PROPERTIES COMPILE_OPTIONS "-include;base/capnp.hpp"
                                                             SKIP_PRECOMPILE_HEADERS ON)
    target_include_directories(${name} SYSTEM PUBLIC ${CAPNPC_OUTPUT_DIR})
    target_link_libraries(${name} PUBLIC CapnProto::capnp)
  endif()
endfunction()
