#include "model/schema/reasons.h"

#include <math.h>
#include <string.h>

#include "model/schema/path.h"

#include "model/schema/define.h"

#include "model/schema/reasons.def"

static bool is_within(const char *path, const char *section)
{
	size_t length = strlen(section);

	return !strncmp(path, section, length) && (!path[length] || path[length] == '.');
}

const char *reasons_find(const struct null_reason_list *reasons, const char *path)
{
	const struct null_reason *nearest = NULL;

	array_each (row, reasons)
		if (is_within(path, row->key) && (!nearest || is_within(row->key, nearest->key)))
			nearest = row;
	return nearest ? nearest->reason : NULL;
}

static bool is_null_at(struct schema_place place, const void *document)
{
	const void *member = (const char *)document + place.offset;
	bool is_one_share = place.type != place.key->type;

	return is_one_share ? !isfinite(*(const double *)member)
			    : schema_is_null(place.key, member);
}

void reasons_explain(struct null_reason_list *reasons, const struct schema *schema,
		     const void *document, const char *path, const char *reason)
{
	struct schema_place place = schema_find(schema, path);
	const struct schema_key *key = place.key;

	if (!reason || reasons_find(reasons, path))
		return;
	if (is_null_at(place, document)) {
		array_push(reasons, {alloc_string(path), alloc_string(reason)});
		return;
	}
	for (size_t i = 0; place.type == SCHEMA_SHARES && i < key->name_count; i++) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", path, key->names[i]);

		reasons_explain(reasons, schema, document, inner, reason);
	}
	if (key->type != SCHEMA_SECTION || key->shape != SCHEMA_SINGLE)
		return;
	schema_each_key (inner_key, key->section()) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", path, inner_key->name);

		reasons_explain(reasons, schema, document, inner, reason);
	}
}

void reasons_withhold(struct null_reason_list *reasons, const struct schema *schema, void *document,
		      const char *path, const char *reason)
{
	/* It may be one of those that go. */
	AUTO_FREE char *copy = alloc_string(reason);
	struct schema_place place = schema_find(schema, path);
	void *member = (char *)document + place.offset;
	size_t kept = 0;

	if (place.type != place.key->type)
		*(double *)member = NAN;
	else
		schema_clear_member(place.key, member);
	array_each (row, reasons) {
		if (is_within(row->key, path))
			schema_clear(null_reason_schema(), row);
		else
			reasons->items[kept++] = *row;
	}
	reasons->count = kept;
	reasons_explain(reasons, schema, document, path, copy);
}

void reasons_drop_stale(struct null_reason_list *reasons, const struct schema *schema,
			const void *document)
{
	struct null_reason_list given = *reasons;

	*reasons = (struct null_reason_list){0};
	array_each (row, &given) {
		struct schema_place place = schema_find(schema, row->key);
		bool is_of_rows = place.type == SCHEMA_SECTION && place.key->shape != SCHEMA_SINGLE;

		if (is_of_rows || is_null_at(place, document)) {
			array_push(reasons, *row);
			continue;
		}
		reasons_explain(reasons, schema, document, row->key, row->reason);
		schema_clear(null_reason_schema(), row);
	}
	array_free(&given);
}
