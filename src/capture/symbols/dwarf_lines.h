/* Finds the source lines and inlined calls at some addresses, with libdw. */
#pragma once

#include "capture/symbols/demangle.h"
#include "capture/symbols/elf_file.h"
#include "capture/symbols/sites.h"

struct dwarf_source {
	const struct elf_file *file;
	const struct elf_file *shared; /* what dwz has moved out of it; it may have no sections */
	enum symbol_dialect dialect;
	size_t memory_bytes; /* that libdw may take */
};

/*
 * Answers for the sites that the DWARF describes, each of which must have its `function` already.
 * Fails if the DWARF cannot be read. libdw may crash on a damaged file.
 */
bool dwarf_lines_search(const struct dwarf_source *source, const struct site_list *sites,
			struct name_sink sink);
