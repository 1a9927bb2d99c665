/* Names file offsets in one ELF file. It opens no file, and belongs in the helper process. */
#pragma once

#include "capture/symbols/dwarf_lines.h"
#include "capture/symbols/kept_binary.h"

struct resolver {
	struct elf_file files[BINARY_PART_COUNT];
	struct site_list sites;
	enum symbol_dialect dialect;
};

/* A descriptor may be -1. Fails if the code is not ELF. Free it whatever the outcome. */
bool resolver_open(struct resolver *resolver, const int descriptors[BINARY_PART_COUNT]);
/* The kernel maps the same code into every process. */
bool resolver_open_vdso(struct resolver *resolver);
/* Answers from the symbols, for each offset that is loaded. `object` is the file's name. */
void resolver_find_functions(struct resolver *resolver, const char *object, const uint64_t *offsets,
			     size_t count, struct name_sink sink);
/* Then answers again from the DWARF. Fails if there is some, and it cannot be read. */
bool resolver_find_lines(const struct resolver *resolver, size_t memory_bytes,
			 struct name_sink sink);
void resolver_free(struct resolver *resolver);
