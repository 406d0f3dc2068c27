# Installs the headers, what find_package and pkg-config read, and the program and the library if they are built.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(DIRECTORY include/zant TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(ZANT_BUILD_PROGRAM OR ZANT_BUILD_EXAMPLES)
    install(TARGETS zant_cli)
endif()

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/zant)
# Every release serves a project that asks for an earlier one.
write_basic_package_version_file(zantConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_package_config_file(cmake/zantConfig.cmake.in zantConfig.cmake INSTALL_DESTINATION ${package_dir}
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_BINDIR NO_SET_AND_CHECK_MACRO)
install(TARGETS zant EXPORT zantTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT zantTargets NAMESPACE zant:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/zantConfig.cmake ${PROJECT_BINARY_DIR}/zantConfigVersion.cmake
              cmake/add_model.cmake cmake/compiler.cmake cmake/compiler.cpp cmake/dependencies.cmake cmake/levels.cmake
              cmake/runtime.cmake examples/cli/shapes.hpp examples/cli/signals.hpp
        DESTINATION ${package_dir})

# Its paths are relative to the file, so that a prefix can move.
function(install_pkg_config name folder)
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE full)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${full} OUTPUT_VARIABLE up)
    set(pc_prefix "\${pcfiledir}/${up}")
    cmake_path(APPEND pc_includedir "\${prefix}" ${CMAKE_INSTALL_INCLUDEDIR})
    cmake_path(APPEND pc_libdir "\${prefix}" ${CMAKE_INSTALL_LIBDIR})
    configure_file(cmake/${name}.pc.in ${name}.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${folder})
endfunction()

install_pkg_config(zant ${CMAKE_INSTALL_DATADIR}/pkgconfig)

if(ZANT_BUILD_RUNTIME)
    install(TARGETS zant_runtime EXPORT zantRuntimeTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(EXPORT zantRuntimeTargets NAMESPACE zant:: DESTINATION ${package_dir})
    install_pkg_config(zant-runtime ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
