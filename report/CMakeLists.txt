chanwatch_library(chanwatch_report)
target_link_libraries(chanwatch_report PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json)
