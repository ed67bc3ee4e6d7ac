find_program(GO go REQUIRED)

set(event_load ${CMAKE_CURRENT_BINARY_DIR}/event_load)
add_custom_command(OUTPUT ${event_load}
  COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 ${GO} build -buildvcs=false -o ${event_load} .
  WORKING_DIRECTORY ${CMAKE_CURRENT_LIST_DIR}/event_load
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/event_load/main.go
  VERBATIM)

add_executable(monitor_throughput ${CMAKE_CURRENT_LIST_DIR}/monitor_throughput.cpp ${event_load})
target_compile_definitions(monitor_throughput PRIVATE EVENT_LOAD="${event_load}"
                                                      EVENT_LOAD_SOURCE="${CMAKE_CURRENT_LIST_DIR}/event_load")
target_link_libraries(monitor_throughput PRIVATE chanwatch_session)
add_dependencies(monitor_throughput chanwatch_frontend)
