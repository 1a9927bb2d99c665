/* The addresses in one file or process that are to be named, and where their names go. */
#pragma once

#include "base/array.h"
#include "capture/locations.h"

struct code_site {
	uint64_t address;
	uint32_t index; /* in the request */
	/* Both belong to the list. They are NULL while no symbol is known to cover the address. */
	const char *symbol, *function;
	uint64_t symbol_start;
};

struct site_list {
	ARRAY(struct code_site) all; /* ascending */
	ARRAY(char *) texts;
};

/* Gets the functions at one address, innermost first. A later answer replaces an earlier one. */
struct name_sink {
	void (*take)(void *context, uint32_t index, const struct source_line *lines, size_t count,
		     bool has_symbol);
	void *context;
};

void sites_sort(struct site_list *sites);
/* Takes over the text, which may be NULL, and returns it. */
const char *sites_keep_text(struct site_list *sites, char *text);
/* The position of the first site at or after the address. */
size_t sites_first_from(const struct site_list *sites, uint64_t address);
void sites_free(struct site_list *sites);

/* A loop over the sites in [start, start + size). */
#define sites_each_within(site, sites, start, size)                                                \
	for (struct code_site * (site) = (sites)->all.items + sites_first_from(sites, start);      \
	     (site) < (sites)->all.items + (sites)->all.count &&                                   \
	     (site)->address - (start) < (size);                                                   \
	     (site)++)
