chanwatch_library(chanwatch_base)
target_link_libraries(chanwatch_base PUBLIC fmt::fmt Threads::Threads PRIVATE absl::strings spdlog::spdlog)
# Part of it also goes into the library for LTSmin.
target_compile_options(chanwatch_base PRIVATE -fPIC -fno-semantic-interposition)
