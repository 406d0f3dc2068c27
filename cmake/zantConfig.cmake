include(${CMAKE_CURRENT_LIST_DIR}/zantTargets.cmake)

find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp)
if(XSIMD_INCLUDE_DIR)
    target_include_directories(zant::zant SYSTEM INTERFACE ${XSIMD_INCLUDE_DIR})
endif()
