# What cpack makes. A package must run on any processor, so it comes from a build of its own, in portable/, which cpack
# starts; this build's program may be for this machine alone.
set(portable_dir ${PROJECT_BINARY_DIR}/portable)
configure_file(cmake/build_portable.cmake.in build_portable.cmake @ONLY)
set(CPACK_INSTALL_SCRIPTS ${PROJECT_BINARY_DIR}/build_portable.cmake)
set(CPACK_INSTALL_CMAKE_PROJECTS ${portable_dir} zant ALL /)

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
    list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PACKAGE_CONTACT "The zant maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "A header-only C++20 library, a compiled ONNX runtime with a C interface,\nand the zant program.")
set(CPACK_SOURCE_IGNORE_FILES /\\.git/ ${PROJECT_SOURCE_DIR}/build)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libxsimd-dev (>= 8.1), libprotozero-dev, libflatbuffers-dev")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

include(CPack)
