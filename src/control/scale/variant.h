/*
 * A section of a config whose `type` decides which other keys it has, such as `provider`. Each
 * variant declares its keys in a table of its own. The section's schema is the union of those
 * tables, so the reader, the JSON Schema and the reference page need to know nothing of variants.
 */
#pragma once

#include "model/schema/document.h"

#define MOST_VARIANTS 16
#define MOST_VARIANT_KEYS 32

struct section_variant {
	const char *name;
	const struct schema *(*keys)(void); /* NULL if it has none */
	/* Checks what the table cannot express, and names the key that is wrong. May be NULL. */
	const char *(*check)(const void *keys, struct error *error);
};

/* The section as it is read: a value for each key of any variant. */
struct variant_section {
	unsigned type;
	union {
		double number;
		text_list list;
	} values[MOST_VARIANT_KEYS];
};

/* Set the first members and zero the rest. */
struct variant_table {
	const char *name, *meaning;
	const struct section_variant *variants[MOST_VARIANTS + 1];
	const struct schema *(*shared_keys)(void); /* of all variants; may be NULL */

	const char *names[MOST_VARIANTS];
	struct schema_key keys[MOST_VARIANT_KEYS + 2];
	struct schema schema;
};

/* The schema of a struct variant_section. It is built at the first call. */
const struct schema *variant_schema(struct variant_table *table);
/*
 * Checks a decoded section, and returns the variant that it names. Sets `keys` to a new struct of
 * that variant's table, whose texts stay the section's. Free it whatever the outcome.
 */
const struct section_variant *variant_read(const struct variant_table *table,
					   const struct variant_section *section, void **keys,
					   const struct document *document, struct error *error);
/* Fills a struct of one of the tables with the section's values, without copying their texts. */
void variant_borrow(const struct variant_table *table, const struct variant_section *section,
		    const struct schema *schema, void *keys);
