/* Arm's MPS2 and MPS3 boards, held to the memory of a small microcontroller. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}

ENTRY(reset)

SECTIONS {
    .text : {
        flash_begin = .;
        KEEP(*(.vectors))
        *(.text*)
        code_end = .;
        *(.rodata*)
    } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    .data : ALIGN(4) {
        data_begin = .;
        *(.data*)
        data_end = ALIGN(4);
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);
    flash_end = data_image + SIZEOF(.data);

    .bss (NOLOAD) : {
        *(.bss*)
        *(COMMON)
        bss_end = ALIGN(4);
    } > RAM
    stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
