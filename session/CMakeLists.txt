pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

chanwatch_library(chanwatch_session)
target_link_libraries(chanwatch_session PUBLIC chanwatch_monitor spdlog::spdlog
                                        PRIVATE absl::strings absl::time PkgConfig::HTTPLIB)
