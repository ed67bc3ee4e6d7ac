file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(chanwatch_commands STATIC ${sources})
target_link_libraries(chanwatch_commands PUBLIC chanwatch_monitor spdlog::spdlog PRIVATE absl::strings absl::time)

add_executable(chanwatch main.cpp)
target_compile_definitions(chanwatch PRIVATE CHANWATCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(chanwatch PRIVATE chanwatch_commands CLI11::CLI11 absl::strings absl::time)
add_dependencies(chanwatch chanwatch_frontend)

install(TARGETS chanwatch)
install(PROGRAMS ${PROJECT_BINARY_DIR}/chanwatch-frontend TYPE BIN)

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.cmake)
foreach(benchmark ${benchmarks})
  include(${benchmark})
endforeach()
