// Starts a Cortex-M, and reaches the host's console by semihosting.
#include "board.h"

#include <stdint.h>
#include <string.h>

// From board.ld.
extern char flash_begin[], code_end[], flash_end[];
extern char data_image[], data_begin[], data_end[], bss_end[], stack_top[];

enum { write_text = 0x04, stop = 0x18, stopped_normally = 0x20026, stopped_by_error = 0x20023 };
enum { unused_stack = 0xA5 };

// SysTick, which counts the processor's clock down from its largest value.
enum { timer_control, timer_reload, timer_value };
enum { most_ticks = 0xFFFFFF, counts_processor_clock = 5 };
static volatile uint32_t* const timer = (volatile uint32_t*)0xE000E010;

int main(void);

static void call_host(uintptr_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char* text) { call_host(write_text, (uintptr_t)text); }

void print_number(size_t number) {
    if (number >= 10) print_number(number / 10);
    print((char[]){(char)('0' + number % 10), 0});
}

size_t flash_bytes(void) { return (size_t)(flash_end - flash_begin); }
size_t code_bytes(void) { return (size_t)(code_end - flash_begin); }
size_t variable_bytes(void) { return (size_t)(bss_end - data_begin); }

size_t stack_bytes(void) {
    const char* deepest = bss_end;
    while (*deepest == (char)unused_stack) ++deepest;
    return (size_t)(stack_top - deepest);
}

size_t nanoseconds(void) { return ((0 - timer[timer_value]) & most_ticks) * (4000 / CLOCK_MHZ) / 4; }

void reset(void) {
#if defined(__ARM_FP)
    // Grants access to the floating-point unit, and with it to Helium.
    *(volatile uint32_t*)0xE000ED88 |= 0xFU << 20;
    __asm__ volatile("dsb\n isb" ::: "memory");
#endif

    memcpy(data_begin, data_image, (size_t)(data_end - data_begin));
    memset(data_end, 0, (size_t)(bss_end - data_end));
    // All but the top, where this function's own frame is.
    memset(bss_end, unused_stack, (size_t)(stack_top - bss_end) - 64);
    timer[timer_reload] = most_ticks;
    timer[timer_value] = 0;
    timer[timer_control] = counts_processor_clock;
    call_host(stop, main() == 0 ? stopped_normally : stopped_by_error);
}

static void fault(void) { call_host(stop, stopped_by_error); }

__attribute__((section(".vectors"), used)) static const struct {
    void* stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
