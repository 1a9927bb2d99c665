/* What can be said of code that no symbol covers. */
#pragma once

#include "capture/symbols/elf_file.h"
#include "capture/symbols/sites.h"

/* The symbol that the PLT stub at this address jumps to, or NULL. */
char *unnamed_code_stub_target(const struct elf_file *file, uint64_t address);
/* Sets symbol_start to the start of the function, for sites that .eh_frame alone describes. */
void unnamed_code_find_starts(const struct elf_file *file, struct site_list *sites);
