include(${CMAKE_CURRENT_LIST_DIR}/zantTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_model.cmake)

find_path(XSIMD_INCLUDE_DIR xsimd/xsimd.hpp)
if(XSIMD_INCLUDE_DIR)
    target_include_directories(zant::zant SYSTEM INTERFACE ${XSIMD_INCLUDE_DIR})
endif()
