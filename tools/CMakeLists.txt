pkg_check_modules(TOML REQUIRED IMPORTED_TARGET tomlplusplus)

file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(chanwatch ${sources})
chanwatch_publish_headers(chanwatch)
chanwatch_join_sources(chanwatch ${sources})
target_compile_options(chanwatch PRIVATE -O1) # It only reads flags.
target_compile_definitions(chanwatch PRIVATE CHANWATCH_VERSION="${PROJECT_VERSION}")
target_link_libraries(chanwatch PRIVATE chanwatch_session CLI11::CLI11 absl::strings absl::time PkgConfig::TOML)
add_dependencies(chanwatch chanwatch_frontend chanwatch_pins)

# What `check --export pins` copies. It takes from the static libraries only what it needs.
add_library(chanwatch_pins MODULE pins/library.cpp)
set_target_properties(chanwatch_pins PROPERTIES PREFIX "" OUTPUT_NAME chanwatch-pins
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/exports)
chanwatch_publish_headers(chanwatch_pins)
target_link_libraries(chanwatch_pins PRIVATE chanwatch_static)
target_link_options(chanwatch_pins PRIVATE LINKER:--as-needed,--exclude-libs,ALL)
# One level higher, CPack would take it for a system library, and add scripts that run ldconfig.
install(TARGETS chanwatch_pins DESTINATION lib/chanwatch/exports)

foreach(pair man:chanwatch.1 bash:chanwatch.bash zsh:_chanwatch)
  string(REPLACE ":" ";" pair ${pair})
  list(POP_FRONT pair format name)
  add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}
    COMMAND chanwatch manual ${format} > ${PROJECT_BINARY_DIR}/generated/${name}
    DEPENDS chanwatch)
  list(APPEND manual ${PROJECT_BINARY_DIR}/generated/${name})
endforeach()
add_custom_target(chanwatch_manual ALL DEPENDS ${manual})

install(TARGETS chanwatch)
install(PROGRAMS ${PROJECT_BINARY_DIR}/chanwatch-frontend TYPE BIN)

add_subdirectory(bench EXCLUDE_FROM_ALL)
