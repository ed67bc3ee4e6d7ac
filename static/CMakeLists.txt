chanwatch_library(chanwatch_static SCHEMA model/model.capnp go/entry.capnp)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(Z3 REQUIRED IMPORTED_TARGET z3)
find_package(pegtl REQUIRED)
target_link_libraries(chanwatch_static
  PUBLIC chanwatch_report absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog absl::strings taocpp::pegtl PkgConfig::XXHASH PkgConfig::Z3)

find_program(GO go REQUIRED)
file(GLOB frontend_sources CONFIGURE_DEPENDS frontend/*.go frontend/go.mod frontend/go.sum)
# The front end reads source only up to the release that built it.
set(CHANWATCH_FRONTEND_GO "" CACHE STRING "The GOTOOLCHAIN that builds the front end, if not the installed Go")
if(CHANWATCH_FRONTEND_GO)
  set(frontend_environment GOTOOLCHAIN=${CHANWATCH_FRONTEND_GO})
endif()
set(frontend ${PROJECT_BINARY_DIR}/chanwatch-frontend)
add_custom_command(OUTPUT ${frontend}
  COMMAND ${CMAKE_COMMAND} -E env ${frontend_environment} ${GO} build -trimpath -buildvcs=false -o ${frontend} .
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/frontend
  DEPENDS ${frontend_sources}
  COMMENT "Building the Go front end")
add_custom_target(chanwatch_frontend ALL DEPENDS ${frontend})
