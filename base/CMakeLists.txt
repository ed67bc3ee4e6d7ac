chanwatch_library(chanwatch_base)
target_link_libraries(chanwatch_base PUBLIC fmt::fmt spdlog::spdlog Threads::Threads PRIVATE absl::strings)
