chanwatch_library(chanwatch_base)
target_link_libraries(chanwatch_base PUBLIC fmt::fmt Threads::Threads PRIVATE absl::strings spdlog::spdlog)
