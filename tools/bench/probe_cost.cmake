find_program(GO go REQUIRED)

set(probe_load ${CMAKE_CURRENT_BINARY_DIR}/probe_load)
add_custom_command(OUTPUT ${probe_load}
  COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 ${GO} build -o ${probe_load} ${CMAKE_CURRENT_LIST_DIR}/probe_load/main.go
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/probe_load/main.go
  VERBATIM)

add_executable(probe_cost ${CMAKE_CURRENT_LIST_DIR}/probe_cost.cpp ${probe_load})
target_compile_definitions(probe_cost PRIVATE PROBE_LOAD="${probe_load}")
target_link_libraries(probe_cost PRIVATE chanwatch_collector)
