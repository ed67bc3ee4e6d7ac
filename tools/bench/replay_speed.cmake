find_program(GO go REQUIRED)

file(GLOB replay_speed_sources ${CMAKE_CURRENT_LIST_DIR}/replay_speed/*.go)
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/replay_speed
  COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0
          ${GO} build -o ${PROJECT_BINARY_DIR}/replay_speed ${replay_speed_sources}
  DEPENDS ${replay_speed_sources}
  VERBATIM)
add_custom_target(replay_speed_program DEPENDS ${PROJECT_BINARY_DIR}/replay_speed)
add_dependencies(replay_speed_program chanwatch)
