#include "control/scale/variant.h"

#include <assert.h>
#include <string.h>

#include "base/log.h"
#include "model/schema/path.h"

static const struct schema_key *key_in(const struct schema *(*schema)(void), const char *name)
{
	return schema ? schema_find(schema(), name).key : NULL;
}

/* Variants may share a key if they agree on its type. Their descriptions are then joined. */
static void merge_key(struct variant_table *table, const struct schema_key *key, const char *owner)
{
	size_t index = 1;

	while (table->keys[index].name && strcmp(table->keys[index].name, key->name) != 0)
		index++;

	struct schema_key *merged = &table->keys[index];
	AUTO_FREE char *earlier = (char *)merged->meaning;

	assert(index <= MOST_VARIANT_KEYS && key->size <= sizeof(text_list));
	assert(!earlier || (merged->type == key->type && merged->shape == key->shape));
	*merged = *key;
	merged->offset = offsetof(struct variant_section, values[index - 1]);
	merged->is_required = false;
	merged->meaning =
		!owner ? alloc_string(key->meaning)
		       : alloc_printf("%s%sFor `%s`%s: %s", earlier ?: "", earlier ? " " : "",
				      owner, key->is_required ? " (required)" : "", key->meaning);
}

const struct schema *variant_schema(struct variant_table *table)
{
	size_t count = 0;

	if (table->schema.keys)
		return &table->schema;
	if (table->shared_keys)
		schema_each_key (key, table->shared_keys())
			merge_key(table, key, NULL);
	for (const struct section_variant *variant; (variant = table->variants[count]); count++) {
		table->names[count] = variant->name;
		if (variant->keys)
			schema_each_key (key, variant->keys())
				merge_key(table, key, variant->name);
	}
	table->keys[0] = (struct schema_key){
		.name = "type",
		.meaning = "Decides which of the other keys apply.",
		.size = sizeof(unsigned),
		.type = SCHEMA_CHOICE,
		.names = table->names,
		.name_count = count,
		.is_required_later = true,
		.is_shorthand = true,
	};
	table->schema = (struct schema){table->name, table->meaning, sizeof(struct variant_section),
					table->keys};
	return &table->schema;
}

static const char *first_user(const struct variant_table *table, const char *key)
{
	const struct section_variant *const *variant = table->variants;

	while (!key_in((*variant)->keys, key))
		variant++;
	return (*variant)->name;
}

/* Returns the variant that the section names, and warns of keys that it does not use. */
static const struct section_variant *choose(const struct variant_table *table,
					    const struct variant_section *section,
					    const struct document *document, struct error *error)
{
	const struct section_variant *variant = table->variants[section->type];
	int line = document_line(document, section) ?: 1;

	if (!variant) {
		document_fail(document, line, error, "`%s.type` is missing", table->name);
		error_remedy(error, "Add it. `whorl scale --help` lists the types.");
		return NULL;
	}
	for (const struct schema_key *key = table->keys + 1; key->name; key++) {
		const struct schema_key *own =
			key_in(variant->keys, key->name) ?: key_in(table->shared_keys, key->name);
		const void *value = (const char *)section + key->offset;
		int given_at = document_find(document, value, key->size).line;

		if (!own && given_at)
			log_warning("%s, line %d: `%s` is ignored, because the %s `%s` does not "
				    "use it; it is a key of `%s`",
				    document->path, given_at, key->name, table->name, variant->name,
				    first_user(table, key->name));
		if (own && own->is_required && schema_is_null(key, value)) {
			document_fail(document, line, error, "`%s` is missing", key->name);
			error_remedy(error, "Add it: the %s `%s` needs it.", table->name,
				     variant->name);
			return NULL;
		}
	}
	return variant;
}

void variant_borrow(const struct variant_table *table, const struct variant_section *section,
		    const struct schema *schema, void *keys)
{
	schema_each_key (key, schema)
		memcpy((char *)keys + key->offset,
		       (const char *)section + schema_find(&table->schema, key->name).offset,
		       key->size);
}

const struct section_variant *variant_read(const struct variant_table *table,
					   const struct variant_section *section, void **keys,
					   const struct document *document, struct error *error)
{
	const struct section_variant *variant = choose(table, section, document, error);
	struct error flaw;

	if (!variant || !variant->keys)
		return variant;
	*keys = alloc_zeroed(1, variant->keys()->size);
	variant_borrow(table, section, variant->keys(), *keys);

	const char *wrong = variant->check ? variant->check(*keys, &flaw) : NULL;

	if (!wrong)
		return variant;

	struct schema_place place = schema_find(&table->schema, wrong);

	document_fail(
		document,
		document_find(document, (const char *)section + place.offset, place.key->size).line,
		error, "%s", flaw.cause);
	error_remedy(error, "%s", flaw.remedy);
	return NULL;
}
