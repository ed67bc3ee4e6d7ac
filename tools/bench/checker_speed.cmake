add_executable(checker_speed ${CMAKE_CURRENT_LIST_DIR}/checker_speed.cpp)
target_compile_definitions(checker_speed PRIVATE PHILOSOPHERS_PML="${CMAKE_CURRENT_LIST_DIR}/philosophers.pml")
target_link_libraries(checker_speed PRIVATE chanwatch_static)
