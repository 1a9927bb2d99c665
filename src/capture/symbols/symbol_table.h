/* Finds the symbols that cover some addresses, in one pass over a file's symbol tables. */
#pragma once

#include "capture/symbols/elf_file.h"
#include "capture/symbols/sites.h"

/*
 * Reads .symtab, .dynsym and MiniDebugInfo. It replaces a site's symbol only with a better one, so
 * it may be called for several files.
 */
void symbol_table_search(const struct elf_file *file, struct site_list *sites);
/* Whether the file has Fortran code, or calls a Fortran runtime. It reads all names. */
bool symbol_table_mentions_fortran(const struct elf_file *file);
