add_custom_target(benchmarks)
add_dependencies(benchmarks chanwatch)

# go_program(NAME [VARIABLE=value...]): builds the folder NAME into the build directory.
function(go_program name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.go)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/${name}
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 ${ARGN} ${GO} build -buildvcs=false -o ${PROJECT_BINARY_DIR}/${name} .
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${name}
    DEPENDS ${sources}
    VERBATIM)
  add_custom_target(${name}_program DEPENDS ${PROJECT_BINARY_DIR}/${name})
  add_dependencies(benchmarks ${name}_program)
endfunction()

# cpp_program(NAME LIBRARY DEFINITION...)
function(cpp_program name library)
  add_executable(${name} ${name}.cpp)
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE ${library})
  add_dependencies(benchmarks ${name})
endfunction()

go_program(event_load)
go_program(probe_load)
go_program(replay_speed)
go_program(scan_speed GOEXPERIMENT=goroutineleakprofile)
cpp_program(checker_speed chanwatch_static PHILOSOPHERS_PML="${CMAKE_CURRENT_SOURCE_DIR}/philosophers.pml")
cpp_program(probe_cost chanwatch_collector PROBE_LOAD="${PROJECT_BINARY_DIR}/probe_load")
cpp_program(monitor_throughput chanwatch_session
  EVENT_LOAD="${PROJECT_BINARY_DIR}/event_load" EVENT_LOAD_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}/event_load")
