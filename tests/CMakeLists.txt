find_package(GTest REQUIRED)
include(GoogleTest)

# Tests spend their time in the libraries, so their own code is hardly optimised, which halves its build.
add_compile_options(-O1)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(CHANWATCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}" CHANWATCH_BUILD_DIR="${PROJECT_BINARY_DIR}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_custom_target(test_programs)

# chanwatch_tests(NAME LIBRARY PATTERN): the program NAME_tests, of the files that match.
function(chanwatch_tests name library pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${library} GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json
                                              absl::strings)
  chanwatch_join_sources(${name}_tests ${sources})
  add_dependencies(test_programs ${name}_tests)
  add_dependencies(${name}_tests chanwatch_frontend)
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

foreach(folder base report collector monitor)
  chanwatch_tests(${folder} chanwatch_${folder} "${folder}/*.cpp;${folder}/*/*_test.cpp")
endforeach()
foreach(folder static projection)
  chanwatch_tests(${folder} chanwatch_${folder} ${folder}/*.cpp)
endforeach()
chanwatch_tests(go chanwatch_static static/go/*.cpp)
chanwatch_tests(checker chanwatch_static static/checker/*.cpp)
chanwatch_tests(ltl_program chanwatch_static static/ltl/program/*.cpp)

add_test(NAME frontend COMMAND ${GO} test -count=1 . WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/static/frontend)

# Spot's tools judge the LTL translator through formula_driver.
add_executable(formula_driver static/ltl/formula/driver.cpp)
target_link_libraries(formula_driver PRIVATE chanwatch_static)
chanwatch_tests(formula chanwatch_static static/ltl/formula/*_test.cpp)
target_compile_definitions(formula_tests PRIVATE CHANWATCH_FORMULA_DRIVER="$<TARGET_FILE:formula_driver>")
add_dependencies(formula_tests formula_driver)

# The fuzz targets run under libFuzzer in the fuzz preset, and on fixed inputs in any other.
file(GLOB sources CONFIGURE_DEPENDS fuzz/*.cpp)
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$")
add_library(fuzz_targets OBJECT ${sources})
chanwatch_join_sources(fuzz_targets ${sources})
target_link_libraries(fuzz_targets PUBLIC chanwatch_session)
if(CHANWATCH_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
chanwatch_tests(fuzz fuzz_targets fuzz/readers_test.cpp)
