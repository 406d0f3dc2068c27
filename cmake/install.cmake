# Installs the headers, and the package that find_package(zant) reads.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/zant)
write_basic_package_version_file(zantConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/zant TYPE INCLUDE)
install(TARGETS zant EXPORT zantTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT zantTargets NAMESPACE zant:: DESTINATION ${package_dir})
install(FILES cmake/zantConfig.cmake cmake/add_model.cmake ${PROJECT_BINARY_DIR}/zantConfigVersion.cmake
        DESTINATION ${package_dir})
