include(${CMAKE_CURRENT_LIST_DIR}/zantTargets.cmake)

if(NOT TARGET xsimd)
    find_package(xsimd QUIET)
endif()
if(TARGET xsimd)
    target_link_libraries(zant::zant INTERFACE xsimd)
endif()
