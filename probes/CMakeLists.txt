find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
pkg_check_modules(LIBBPF REQUIRED libbpf)

add_library(chanwatch_probes STATIC)
chanwatch_publish_headers(chanwatch_probes)

# The BPF target has no system headers of its own, so it borrows the host's.
set(includes ${LIBBPF_INCLUDE_DIRS} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
list(TRANSFORM includes PREPEND -idirafter)

foreach(name channels bare exit)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  # -g gives the object the BTF that describes its own maps and functions. The kernel's BTF is not used.
  add_custom_command(OUTPUT ${object}
    COMMAND ${BPF_CLANG} -target bpf -mcpu=v2 -O2 -g -Wall -Wextra $<$<BOOL:${CHANWATCH_WERROR}>:-Werror>
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=. -I${PROJECT_SOURCE_DIR} ${includes}
            -c ${source} -o ${object}
    DEPENDS ${source} control.h event.h protocol.bpf.h
    COMMAND_EXPAND_LISTS VERBATIM)
  configure_file(object.cpp.in ${name}_object.cpp @ONLY)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}_object.cpp PROPERTIES OBJECT_DEPENDS ${object})
  target_sources(chanwatch_probes PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}_object.cpp)
endforeach()
