/* Names a function from its DWARF entry, as its symbol would name it. */
#pragma once

#include <elfutils/libdw.h>

#include "capture/symbols/demangle.h"

/* NULL if the entry has no name. `unit` is the compilation unit whose code refers to it. */
char *dwarf_names_function(Dwarf_Die *entry, Dwarf_Die *unit, enum symbol_dialect dialect);
/* The function that an outlined OpenMP region is written in. False for any other entry. */
bool dwarf_names_region_owner(Dwarf_Die *entry, Dwarf_Die *owner);
/* The path that an attribute such as DW_AT_decl_file stands for, or NULL. */
char *dwarf_names_file(Dwarf_Die *entry, int attribute);
/* A path from the unit's line table, with the folder that it was compiled in. NULL gives NULL. */
char *dwarf_names_full_path(Dwarf_Die *unit, const char *path);
/* The value of an attribute such as DW_AT_decl_line, or 0. */
int dwarf_names_number(Dwarf_Die *entry, int attribute);
