#include "model/legacy_schema.h"

#include <stdint.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

#define LONGEST_COMPARED_KEY 200
#define MOST_WARNINGS 20
/* Ratios of these must not overflow. */
#define LEAST_SUPPLY 1e-30
#define MOST_SUPPLY 1e30

const struct legacy_key *legacy_find(const struct legacy_table *schema, const char *path)
{
	for (size_t i = 0; i < schema->count; i++)
		if (*schema->keys[i].path == *path && !strcmp(schema->keys[i].path, path))
			return &schema->keys[i];
	return NULL;
}

const char *legacy_nearest(const struct legacy_table *schema, const char *path)
{
	AUTO_FREE char *start = alloc_checked(strndup(path, LONGEST_COMPARED_KEY));
	const char *nearest = NULL;
	size_t least = SIZE_MAX;

	for (size_t i = 0; i < schema->count; i++) {
		size_t distance = text_distance(start, schema->keys[i].path);

		if (distance < least) {
			least = distance;
			nearest = schema->keys[i].path;
		}
	}
	return nearest;
}

static void warn_of_key(struct legacy_check *check, const char *path)
{
	size_t warnings = json_object_size(check->unknown_keys);

	if (warnings > MOST_WARNINGS || json_object_get(check->unknown_keys, path))
		return;
	json_object_set_new(check->unknown_keys, path, json_true());
	if (warnings == MOST_WARNINGS)
		log_warning("%s: there are more unknown keys", check->file);
	else
		log_warning("%s: unknown key '%.200s' is ignored; the nearest known one is '%s'",
			    check->file, path, legacy_nearest(check->schema, path));
}

static bool has_only_figures(const json_t *object)
{
	const char *name;
	json_t *value;

	json_object_foreach ((json_t *)object, name, value)
		if (!json_is_number(value) || json_number_value(value) < 0)
			return false;
	return json_is_object(object);
}

/* What the value should have been, or NULL when it is right. */
static const char *expectation(enum key_type type, const json_t *value)
{
	double number = json_is_number(value) ? json_number_value(value) : NAN;

	switch (type) {
	case KEY_SECTION:
	case KEY_REASONS:
		return json_is_object(value) ? NULL : "an object";
	case KEY_FIGURES:
		return has_only_figures(value) ? NULL
					       : "an object of numbers that are not negative";
	case KEY_LIST:
		return json_is_array(value) ? NULL : "a list";
	case KEY_TEXT:
		return json_is_string(value) ? NULL : "a text";
	case KEY_FLAG:
		return json_is_boolean(value) ? NULL : "true or false";
	case KEY_FIGURE:
		return number >= 0 ? NULL : "a number that is not negative";
	case KEY_SUPPLY:
		return number > LEAST_SUPPLY && number < MOST_SUPPLY
			       ? NULL
			       : "a number above 0, and below 1e30";
	case KEY_SHARE:
		return number >= 0 && number <= 1 ? NULL : "a share from 0 to 1";
	case KEY_PART:
		return part_named(json_string_value(value)) != PART_COUNT ? NULL
									  : "a key of 'budget'";
	case KEY_STATE:
		return job_state_named(json_string_value(value)) != JOB_STATE_COUNT
			       ? NULL
			       : "completed, failed, timed-out, out-of-memory, cancelled or "
				 "running";
	}
	return NULL;
}

static bool check_members(struct legacy_check *check, const char *prefix, json_t *object);

static bool check_value(struct legacy_check *check, const struct legacy_key *key, json_t *value)
{
	const char *expected = json_is_null(value) ? NULL : expectation(key->type, value);

	if (expected) {
		error_set(check->error, "%s: '%s' must be %s", check->file, key->path, expected);
		return error_remedy(check->error,
				    "Correct it, or write null for what is not known.");
	}

	AUTO_FREE char *inner = alloc_printf("%s%s", key->path, json_is_array(value) ? "[]" : ".");
	const struct legacy_key *item_key = legacy_find(check->schema, inner);
	json_t *item;
	size_t index;

	json_array_foreach (value, index, item)
		if (!check_value(check, item_key, item))
			return false;
	return key->type != KEY_SECTION || check_members(check, inner, value);
}

/* Drops unknown keys, and null sections, which would hide their keys. */
static bool check_members(struct legacy_check *check, const char *prefix, json_t *object)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe (object, next, name, value) {
		AUTO_FREE char *path = alloc_printf("%s%s", prefix, name);
		const struct legacy_key *key =
			strpbrk(name, ".[") ? NULL : legacy_find(check->schema, path);

		if (!key)
			warn_of_key(check, path);
		else if (!check_value(check, key, value))
			return false;
		if (!key ||
		    (json_is_null(value) && (key->type == KEY_SECTION || key->type == KEY_REASONS)))
			json_object_del(object, name);
	}
	return true;
}

bool legacy_check_object(struct legacy_check *check, json_t *object)
{
	return check_members(check, "", object);
}
