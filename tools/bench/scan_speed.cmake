find_program(GO go REQUIRED)

file(GLOB scan_speed_sources ${CMAKE_CURRENT_LIST_DIR}/scan_speed/*.go)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/scan_speed
  COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOEXPERIMENT=goroutineleakprofile
          ${GO} build -o ${PROJECT_BINARY_DIR}/scan_speed ${scan_speed_sources}
  DEPENDS ${scan_speed_sources}
  VERBATIM)
add_custom_target(scan_speed_program DEPENDS ${PROJECT_BINARY_DIR}/scan_speed)
add_dependencies(scan_speed_program chanwatch)
