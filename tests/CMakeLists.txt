find_package(GTest REQUIRED)
include(GoogleTest)

# Each folder of unit tests is one program, linked to the library of the same name.
foreach(folder report collector static projection monitor)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    set_target_properties(${folder}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_compile_definitions(${folder}_tests PRIVATE CHANWATCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                                       CHANWATCH_BUILD_DIR="${PROJECT_BINARY_DIR}")
    target_link_libraries(${folder}_tests PRIVATE chanwatch_${folder} GTest::gmock GTest::gtest_main
                                                  nlohmann_json::nlohmann_json absl::strings)
    add_dependencies(${folder}_tests chanwatch_frontend)
    gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST)
  endif()
endforeach()

add_test(NAME frontend COMMAND ${GO} test -count=1 . WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/static/frontend)

# The model checker's tests need no front end.
file(GLOB sources CONFIGURE_DEPENDS static/check/*.cpp)
add_executable(check_tests ${sources})
set_target_properties(check_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(check_tests PRIVATE chanwatch_static GTest::gmock GTest::gtest_main absl::strings)
gtest_discover_tests(check_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# Spot's tools judge the LTL translator through formula_driver.
add_executable(formula_driver static/formula/driver.cpp)
target_link_libraries(formula_driver PRIVATE chanwatch_static)
file(GLOB sources CONFIGURE_DEPENDS static/formula/*_test.cpp)
add_executable(formula_tests ${sources})
set_target_properties(formula_tests formula_driver PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(formula_tests PRIVATE CHANWATCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                                 CHANWATCH_FORMULA_DRIVER="$<TARGET_FILE:formula_driver>")
target_link_libraries(formula_tests PRIVATE chanwatch_static GTest::gmock GTest::gtest_main absl::strings)
add_dependencies(formula_tests formula_driver)
gtest_discover_tests(formula_tests DISCOVERY_MODE PRE_TEST)

# The fuzz targets run under libFuzzer in the fuzz preset, and on fixed inputs in any other.
add_library(fuzz_targets OBJECT fuzz/binary.cpp fuzz/dump.cpp fuzz/migo.cpp fuzz/model.cpp fuzz/scribble.cpp
                                fuzz/future.cpp fuzz/ltl.cpp fuzz/trace.cpp fuzz/fuzzer.cpp)
target_compile_definitions(fuzz_targets PUBLIC CHANWATCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fuzz_targets PUBLIC chanwatch_commands)
if(CHANWATCH_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)
endif()
add_executable(fuzz_tests fuzz/readers_test.cpp)
set_target_properties(fuzz_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fuzz_tests PRIVATE fuzz_targets GTest::gtest_main)
gtest_discover_tests(fuzz_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# The model with data.
file(GLOB sources CONFIGURE_DEPENDS static/data/*.cpp)
add_executable(data_tests ${sources})
set_target_properties(data_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(data_tests PRIVATE CHANWATCH_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
                                              CHANWATCH_BUILD_DIR="${PROJECT_BINARY_DIR}")
target_link_libraries(data_tests PRIVATE chanwatch_static GTest::gmock GTest::gtest_main)
add_dependencies(data_tests chanwatch_frontend)
gtest_discover_tests(data_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
