pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET libbpf)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
find_library(ZYDIS Zydis REQUIRED)

chanwatch_library(chanwatch_collector SCHEMA recording/trace.capnp)
target_link_libraries(chanwatch_collector
  PUBLIC chanwatch_probes chanwatch_report Threads::Threads Boost::boost absl::flat_hash_map absl::flat_hash_set ${ZYDIS}
  PRIVATE PkgConfig::LIBBPF PkgConfig::LIBELF PkgConfig::XXHASH PkgConfig::ZSTD absl::strings spdlog::spdlog)
