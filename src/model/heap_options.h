/* The variables in which Java and Node take options. They can hold secrets, so few are stored. */
#pragma once

/* Stands for the options that were left out. */
#define OTHER_OPTIONS "..."

/* Of NAME=VALUE, a copy with only the options that size the heap. NULL for any other variable. */
char *heap_options_of(const char *variable);
