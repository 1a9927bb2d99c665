#include "model/schema/path.h"

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define LONGEST_COMPARED_PATH 200

static struct schema_place find_share(struct schema_place shares, const char *name)
{
	for (size_t i = 0; i < shares.key->name_count; i++)
		if (!strcmp(shares.key->names[i], name))
			return (struct schema_place){shares.key, shares.offset + i * sizeof(double),
						     SCHEMA_SHARE};
	return (struct schema_place){0};
}

struct schema_place schema_find(const struct schema *schema, const char *path)
{
	size_t length = strcspn(path, ".");

	schema_each_key (key, schema) {
		struct schema_place place = {key, key->offset, key->type};

		if (strncmp(key->name, path, length) != 0 || key->name[length])
			continue;
		if (!path[length])
			return place;
		if (key->type == SCHEMA_SHARES)
			return find_share(place, path + length + 1);
		if (key->type != SCHEMA_SECTION || key->shape != SCHEMA_SINGLE)
			break;
		place = schema_find(key->section(), path + length + 1);
		place.offset += key->offset;
		return place;
	}
	return (struct schema_place){0};
}

char *schema_path(const struct schema *schema, size_t offset, size_t size)
{
	const struct schema_key *key = schema->keys;

	while (key->name && offset >= key->offset + key->size)
		key++;
	assert(key->name && offset >= key->offset);
	if (size == key->size)
		return alloc_string(key->name);
	offset -= key->offset;
	if (key->type == SCHEMA_SHARES)
		return alloc_printf("%s.%s", key->name, key->names[offset / sizeof(double)]);
	assert(key->type == SCHEMA_SECTION && key->shape == SCHEMA_SINGLE);

	AUTO_FREE char *rest = schema_path(key->section(), offset, size);

	return alloc_printf("%s.%s", key->name, rest);
}

static void visit_paths(const struct schema *schema, const char *prefix, schema_path_visitor *visit,
			void *context)
{
	schema_each_key (key, schema) {
		AUTO_FREE char *path = alloc_printf("%s%s", prefix, key->name),
			       *inner = alloc_printf("%s%s.", path,
						     key->shape == SCHEMA_LIST ? "[]" : "");

		visit(path, key, context);
		if (key->type == SCHEMA_SECTION && key->shape != SCHEMA_MAP)
			visit_paths(key->section(), inner, visit, context);
		for (size_t i = 0; key->type == SCHEMA_SHARES && i < key->name_count; i++) {
			AUTO_FREE char *share = alloc_printf("%s%s", inner, key->names[i]);

			visit(share, &(struct schema_key){key->names[i], .type = SCHEMA_SHARE},
			      context);
		}
	}
}

void schema_each_path(const struct schema *schema, schema_path_visitor *visit, void *context)
{
	visit_paths(schema, "", visit, context);
}

struct nearest {
	const char *wanted;
	char *path;
	size_t distance;
};

static void keep_nearest(const char *path, const struct schema_key *key, void *context)
{
	struct nearest *nearest = context;
	size_t distance = text_distance(nearest->wanted, path);

	(void)key;
	if (distance < nearest->distance) {
		nearest->distance = distance;
		text_set(&nearest->path, path);
	}
}

char *schema_nearest(const struct schema *schema, const char *path)
{
	AUTO_FREE char *start = alloc_checked(strndup(path, LONGEST_COMPARED_PATH));
	struct nearest nearest = {start, NULL, SIZE_MAX};

	schema_each_path(schema, keep_nearest, &nearest);
	return nearest.path;
}
