# add_firmware(<name> <source>) makes a program for the board, and the target run_<name>, which runs it under QEMU.
function(add_firmware name source)
    set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    add_executable(${name} ${source} ${here}/board.c)
    target_include_directories(${name} PRIVATE ${here})
    target_compile_definitions(${name} PRIVATE CLOCK_MHZ=${clock_mhz})
    target_compile_options(${name} PRIVATE -O2 -Wall -Wextra -ffunction-sections -fdata-sections
                           "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions;-fno-rtti>")
    target_link_options(${name} PRIVATE -T${here}/board.ld -nostartfiles --specs=nano.specs -Wl,--gc-sections)
    # The model needs nothing of the C++ library.
    set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C LINK_DEPENDS ${here}/board.ld)
    # With -icount, an instruction takes one nanosecond of the board's time.
    add_custom_target(run_${name} VERBATIM COMMAND qemu-system-arm -machine ${board} -display none -semihosting
                      -icount shift=0 -kernel $<TARGET_FILE:${name}>)
endfunction()
