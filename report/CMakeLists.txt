chanwatch_library(chanwatch_report)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
find_path(PROTOZERO protozero/pbf_writer.hpp REQUIRED)
target_include_directories(chanwatch_report SYSTEM PUBLIC ${PROTOZERO})
target_link_libraries(chanwatch_report PUBLIC chanwatch_base nlohmann_json::nlohmann_json
  PRIVATE absl::strings Boost::iostreams PkgConfig::PROMETHEUS)

# The page's files become one string. Its scripts are joined in the order of their names.
file(GLOB scripts CONFIGURE_DEPENDS page/*.js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.html page/page.css ${scripts})
file(READ page/page.html page)
file(READ page/page.css style)
foreach(file ${scripts})
  file(READ ${file} part)
  string(APPEND script "${part}")
endforeach()
string(REPLACE "@STYLE@" "${style}" page "${page}")
string(REPLACE "@SCRIPT@" "${script}" page "${page}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/page_template.new "R\"page(${page})page\"")
file(COPY_FILE ${CMAKE_CURRENT_BINARY_DIR}/page_template.new ${CMAKE_CURRENT_BINARY_DIR}/page_template.inc
  ONLY_IF_DIFFERENT)
set_source_files_properties(page.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
