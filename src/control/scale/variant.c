#include "control/scale/variant.h"

#include <assert.h>
#include <string.h>

#include "base/log.h"

static const struct schema_key *key_named(const struct schema *schema, const char *name)
{
	schema_each_key (key, schema)
		if (!strcmp(key->name, name))
			return key;
	return NULL;
}

static const struct schema_key *key_in(const struct schema *(*schema)(void), const char *name)
{
	return schema ? key_named(schema(), name) : NULL;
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
		.meaning = "Decides which of the other keys apply. Required.",
		.size = sizeof(unsigned),
		.type = SCHEMA_CHOICE,
		.names = table->names,
		.name_count = count,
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

const struct section_variant *variant_choose(struct variant_table *table,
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

void *variant_take(const struct variant_table *table, struct variant_section *section,
		   const struct schema *schema, struct document *document)
{
	char *keys = alloc_zeroed(1, schema->size);

	schema_each_key (key, schema) {
		char *value = (char *)section + key_named(&table->schema, key->name)->offset;

		memcpy(keys + key->offset, value, key->size);
		memset(value, 0, key->size);
		/* The line moves with the value, for the variant's own messages. */
		array_each (noted, &document->member_lines)
			if (noted->member == value)
				noted->member = keys + key->offset;
	}
	return keys;
}

void variant_keys_free(const struct schema *(*schema)(void), void *keys)
{
	if (keys)
		schema_clear(schema(), keys);
	free(keys);
}
