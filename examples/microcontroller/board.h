// What the example needs of the board: a console, and the sizes of what is in its memory.
#pragma once

#include <stddef.h>

void print(const char* text);
void print_number(size_t number);

size_t flash_bytes(void);
size_t code_bytes(void);
size_t variable_bytes(void);
/// The most that the stack has held so far.
size_t stack_bytes(void);

/// Since the start. It begins again after half a second.
size_t nanoseconds(void);
