# CPack runs this on the staged files, to do what Debian expects and a plain install does not.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})

# CPACK_STRIP_FILES reaches only what CMake links.
execute_process(COMMAND ${CPACK_CHANWATCH_STRIP} ${usr}/bin/chanwatch-frontend COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND gzip -9n ${usr}/share/man/man1/chanwatch.1 COMMAND_ERROR_IS_FATAL ANY)

# Debian's zsh reads site-functions only under /usr/local.
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)

file(CONFIGURE OUTPUT ${usr}/share/doc/chanwatch/copyright CONTENT "\
Copyright the chanwatch authors.

chanwatch is under the Apache License 2.0: /usr/share/common-licenses/Apache-2.0.
Its BPF programs are under BSD-2-Clause or, at your choice, /usr/share/common-licenses/GPL-2.
It contains parts of Boost (BSL-1.0), CLI11 (BSD-3-Clause), nlohmann/json and PEGTL (MIT) and protozero
(BSD-2-Clause), whose notices are in Debian's packages of them.
chanwatch-frontend contains parts of Go and of golang.org/x, Copyright The Go Authors, under BSD-3-Clause.
")
file(CHMOD ${usr}/share/doc/chanwatch/copyright PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
