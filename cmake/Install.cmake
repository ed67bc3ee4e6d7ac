# What is installed besides the two programs, and the Debian package. See docs/guides/install.md.
# No destination is absolute and no file names the prefix, so an installed tree can be moved.
include(GNUInstallDirs)

set(generated ${PROJECT_BINARY_DIR}/generated)
install(FILES ${generated}/chanwatch.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/chanwatch.bash
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME chanwatch)
install(FILES ${generated}/_chanwatch DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)

set(deploy ${PROJECT_SOURCE_DIR}/tools/deploy)
# systemd reads lib/, whatever the platform's folder for libraries is.
install(FILES ${deploy}/chanwatch.service DESTINATION lib/systemd/system)
# The Containerfile is of no use without the source.
install(DIRECTORY ${deploy}/ DESTINATION ${CMAKE_INSTALL_DATADIR}/chanwatch
  PATTERN chanwatch.service EXCLUDE
  PATTERN Containerfile EXCLUDE)

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md ${PROJECT_SOURCE_DIR}/LICENSE
        DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The package has no maintainer scripts, so installing it neither enables nor starts the service.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "chanwatch <chanwatch@chanwatch.invalid>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "proves goroutine deadlocks in running Go programs")
set(CPACK_PACKAGE_DESCRIPTION "\
chanwatch tells, while an unmodified Go program runs, which goroutines will
never wake and why, and which channel operations are unsafe. It watches from
outside, through eBPF uprobes and the process's memory.

Go is needed only to read a program's source.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
set(CPACK_CHANWATCH_STRIP ${CMAKE_STRIP})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "golang-go (>= 2:1.21~)")
set(CPACK_SOURCE_GENERATOR TXZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git/" "/\\.cache/" "^${PROJECT_SOURCE_DIR}/build(-[^/]*)?/")
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
