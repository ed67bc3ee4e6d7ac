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

# chanwatch_library(NAME [SCHEMA file.capnp...]): a static library of every .cpp file below the current folder.
function(chanwatch_library name)
  cmake_parse_arguments(ARG "" "" "SCHEMA" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  chanwatch_publish_headers(${name})
  target_precompile_headers(${name} PRIVATE ${CHANWATCH_COMMON_HEADERS})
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
