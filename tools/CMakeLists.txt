file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(chanwatch ${sources})
target_compile_definitions(chanwatch PRIVATE CHANWATCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(chanwatch PRIVATE chanwatch_monitor CLI11::CLI11 spdlog::spdlog absl::time)
add_dependencies(chanwatch chanwatch_frontend)

install(TARGETS chanwatch)
install(PROGRAMS ${PROJECT_BINARY_DIR}/chanwatch-frontend TYPE BIN)

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.cmake)
foreach(benchmark ${benchmarks})
  include(${benchmark})
endforeach()
