#include "model/schema/reader.h"

#include <stdint.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/path.h"
#include "model/schema/scalar.h"
#include "model/schema/yaml.h"

/* Aliases can make a small YAML file stand for a vast one. */
#define MOST_YAML_BYTES (16 << 20)
#define VALUE_OVERHEAD_BYTES 32
#define MOST_WARNINGS 20
#define LONGEST_KEY 80
#define LONGEST_PATH 256
#define MOST_KEYS 128

/* The way from the root to a value. Its path is only spelt out for a message. */
struct trail {
	const struct trail *outer;
	const char *name; /* NULL for an item of a list */
};

static bool read_member(struct schema_reader *reader, const struct trail *trail,
			const struct schema_key *key, void *member, const json_t *json);

static void spell(const struct trail *trail, char path[LONGEST_PATH])
{
	*path = '\0';
	if (!trail)
		return;
	spell(trail->outer, path);

	size_t length = strlen(path);

	snprintf(path + length, LONGEST_PATH - length, "%s%.*s", trail->name && length ? "." : "",
		 LONGEST_KEY, trail->name ?: "[]");
}

static bool refuse(struct schema_reader *reader, const struct trail *trail, const char *expectation,
		   const char *remedy)
{
	char path[LONGEST_PATH];

	spell(trail, path);
	if (!reader->yaml_lines) {
		error_set(reader->error, "%s: '%s' must be %s", reader->file, path, expectation);
		return error_remedy(reader->error,
				    "Correct it, or write null for what is not known.");
	}
	error_set(reader->error, "%s, line %d: %s must be %s", reader->file, reader->line,
		  *path ? path : "the file", expectation);
	return error_remedy(reader->error, "%s", remedy);
}

static bool refuse_as_no_object(struct schema_reader *reader, const struct trail *trail)
{
	return refuse(reader, trail, reader->yaml_lines ? "made of KEY: VALUE" : "an object",
		      "Put each on a line of its own, with a space after the colon.");
}

struct suggestion {
	const char *typed;
	const struct schema *section;
	char *name;
	size_t cost;
};

/* A key that is right but misplaced is nearer than a neighbour that is spelt otherwise. */
static void weigh_suggestion(const char *path, const struct schema_key *key, void *context)
{
	struct suggestion *best = context;
	size_t distance = text_distance(best->typed, key->name);
	bool is_beside = false;

	schema_each_key (sibling, best->section)
		is_beside |= !strcmp(sibling->name, key->name);

	size_t cost = is_beside ? 4 * distance : 6 * distance + 1 + !!strchr(path, '[');

	if (cost < best->cost) {
		best->cost = cost;
		text_set(&best->name, is_beside ? key->name : path);
	}
}

static void warn_of_key(struct schema_reader *reader, const struct trail *trail,
			const struct schema *section)
{
	char path[LONGEST_PATH];

	spell(trail, path);
	if (reader->unknown_keys.count > MOST_WARNINGS ||
	    text_list_has(&reader->unknown_keys, path))
		return;
	text_list_add(&reader->unknown_keys, path);
	if (reader->unknown_keys.count > MOST_WARNINGS) {
		log_warning("%s: there are more unknown keys", reader->file);
	} else if (reader->yaml_lines && section) {
		AUTO_FREE char *typed = alloc_checked(strndup(trail->name, LONGEST_KEY));
		struct suggestion best = {typed, section, NULL, SIZE_MAX};

		schema_each_path(reader->root, weigh_suggestion, &best);
		log_warning(
			"%s, line %d: unknown key '%s' is ignored; the nearest known one is '%s'",
			reader->file, reader->line, typed, best.name);
		free(best.name);
	} else {
		AUTO_FREE char *nearest = schema_nearest(reader->root, path);

		log_warning("%s: unknown key '%s' is ignored; the nearest known one is '%s'",
			    reader->file, path, nearest);
	}
}

/* Moves on to a value of a YAML file: to the line of that key, if one is given. */
static void enter(struct schema_reader *reader, const json_t *json, const char *name)
{
	if (!reader->yaml_lines)
		return;
	reader->bytes += (name ? strlen(name) : 0) + VALUE_OVERHEAD_BYTES;
	/* All nulls are one value, which therefore has no line. */
	if (!json_is_null(json))
		reader->line = yaml_line(reader->yaml_lines, json, name) ?: reader->line;
}

static void note_line(struct schema_reader *reader, const void *member, size_t size,
		      const json_t *json)
{
	if (reader->yaml_lines)
		array_push(&reader->lines, {member, size, reader->line, json_string_value(json)});
}

static const struct schema_key *key_named(const struct schema_reader *reader,
					  const struct schema *schema, const char *name)
{
	schema_each_key (key, schema)
		if (reader->yaml_lines ? scalar_is_same_word(key->name, name)
				       : *key->name == *name && !strcmp(key->name, name))
			return key;
	return NULL;
}

static bool fill_in(struct schema_reader *reader, const struct trail *trail,
		    const struct schema *schema, char *value)
{
	schema_each_key (key, schema) {
		struct trail inner = {trail, key->name};
		size_t noted = reader->lines.count;

		if ((!key->fallback && !key->is_required) ||
		    !schema_is_null(key, value + key->offset))
			continue;
		if (key->is_required)
			return refuse(reader, &inner, "given", "Add that key.");

		AUTO_JSON json_t *json =
			*key->fallback ? json_string(key->fallback) : json_object();

		if (!read_member(reader, &inner, key, value + key->offset, json))
			return false;
		reader->lines.count = noted;
	}
	return true;
}

static bool read_section(struct schema_reader *reader, const struct trail *trail,
			 const struct schema *schema, char *value, const json_t *json)
{
	bool is_seen[MOST_KEYS] = {0};
	int line = reader->line;
	const char *name;
	json_t *member;

	if (!json_is_object(json)) {
		schema_each_key (key, schema)
			if (key->is_shorthand)
				return read_member(reader, &(struct trail){trail, key->name}, key,
						   value + key->offset, json) &&
				       fill_in(reader, trail, schema, value);
		return refuse_as_no_object(reader, trail);
	}
	json_object_foreach ((json_t *)json, name, member) {
		const struct schema_key *key = key_named(reader, schema, name);
		struct trail inner = {trail, key ? key->name : name};

		enter(reader, json, name);
		if (!key)
			warn_of_key(reader, &inner, schema);
		if (!key || key->type == SCHEMA_IGNORED || json_is_null(member))
			continue;
		if (is_seen[key - schema->keys])
			return refuse(reader, &inner, "there only once", "Keep one of them.");
		is_seen[key - schema->keys] = true;
		if (!read_member(reader, &inner, key, value + key->offset, member))
			return false;
	}
	reader->line = line;
	return !reader->yaml_lines || fill_in(reader, trail, schema, value);
}

static bool read_shares(struct schema_reader *reader, const struct trail *trail,
			const struct schema_key *key, double shares[], const json_t *json)
{
	const char *name;
	json_t *member;

	json_object_foreach ((json_t *)json, name, member) {
		struct trail inner = {trail, name};
		size_t index = 0;

		while (index < key->name_count && strcmp(key->names[index], name) != 0)
			index++;
		if (index == key->name_count)
			warn_of_key(reader, &inner, NULL);
		else if (!json_is_null(member) &&
			 !read_member(reader, &inner,
				      &(struct schema_key){name, .type = SCHEMA_SHARE},
				      &shares[index], member))
			return false;
	}
	return json_is_object(json) || refuse_as_no_object(reader, trail);
}

static bool read_item(struct schema_reader *reader, const struct trail *trail,
		      const struct schema_key *key, void *item, const json_t *json)
{
	note_line(reader, item, schema_item_size(key), json);
	if (reader->yaml_lines)
		reader->bytes += key->type == SCHEMA_SECTION ? VALUE_OVERHEAD_BYTES
							     : json_string_length(json);
	if (reader->bytes > MOST_YAML_BYTES)
		return refuse(reader, NULL, "under 16 MiB with its aliases written out",
			      "Use fewer.");
	if (key->type == SCHEMA_SECTION)
		return read_section(reader, trail, key->section(), item, json);
	if (key->type == SCHEMA_SHARES)
		return read_shares(reader, trail, key, item, json);
	if (reader->yaml_lines && !json_is_string(json))
		return refuse(reader, trail, "a single value",
			      "Put it in quotes if it is empty or null, or has ': ' or brackets.");
	if (reader->yaml_lines ? scalar_from_text(key, item, json_string_value(json))
			       : scalar_from_json(key, item, json))
		return true;

	AUTO_FREE char *expectation = scalar_expectation(key);

	return refuse(reader, trail, expectation, scalar_types[key->type].remedy);
}

/* The list must never move, since the noted lines point into it. */
static void reserve(schema_list *list, const struct schema_key *key, size_t count)
{
	*list = (schema_list){alloc_zeroed(count ?: 1, schema_item_size(key)), 0, count};
}

static char *next_item(schema_list *list, const struct schema_key *key)
{
	char *item = list->items + list->count++ * schema_item_size(key);

	schema_init_item(key, item);
	return item;
}

static bool read_list(struct schema_reader *reader, const struct trail *trail,
		      const struct schema_key *key, schema_list *list, const json_t *json)
{
	struct trail item_trail = {trail, NULL};
	const struct trail *inner = key->shape == SCHEMA_WORDS ? trail : &item_trail;

	if (!json_is_array(json) && !reader->yaml_lines)
		return refuse(reader, trail, "a list", NULL);
	reserve(list, key, json_is_array(json) ? json_array_size(json) : 1);
	if (!json_is_array(json))
		return read_item(reader, inner, key, next_item(list, key), json);
	each_item (item, (json_t *)json) {
		enter(reader, item, NULL);
		/* An empty row of a list is skipped. */
		if (json_is_null(item) && (key->type == SCHEMA_SECTION || !reader->yaml_lines))
			continue;
		if (!read_item(reader, inner, key, next_item(list, key), item))
			return false;
	}
	return true;
}

static bool read_command_line(struct schema_reader *reader, const struct trail *trail,
			      text_list *words, const char *line)
{
	const char *flaw;

	reader->bytes += strlen(line);
	schema_start_list(words);
	if (command_line_split(line, words, &flaw))
		return true;

	AUTO_FREE char *expectation = alloc_printf("one plain command, and %s", flaw);

	return refuse(reader, trail, expectation,
		      "To pass it on as text, put it in single quotes or write a list of words. "
		      "To have a shell run it, write the step with `shell:`.");
}

/* The names of a map that a person writes are those of variables. */
static bool read_map(struct schema_reader *reader, const struct trail *trail,
		     const struct schema_key *key, schema_list *list, const json_t *json)
{
	const struct schema_key *value = &key->section()->keys[1];
	AUTO_JSON json_t *empty = json_string("");
	const char *name;
	json_t *member;

	if (!json_is_object(json))
		return refuse_as_no_object(reader, trail);
	reserve(list, key, json_object_size(json));
	json_object_foreach ((json_t *)json, name, member) {
		enter(reader, json, name);
		if (reader->yaml_lines && (!*name || name[command_line_name_length(name)]))
			return refuse(reader, trail, "made of NAME: VALUE",
				      "A name has letters, digits and _, and does not start with a "
				      "digit.");
		if (!reader->yaml_lines && json_is_null(member))
			continue;

		char *item = next_item(list, key);

		text_set((char **)item, name);
		if (!read_member(reader, &(struct trail){trail, name}, value, item + value->offset,
				 json_is_null(member) ? empty : member))
			return false;
	}
	return true;
}

static bool read_member(struct schema_reader *reader, const struct trail *trail,
			const struct schema_key *key, void *member, const json_t *json)
{
	if (key->shape == SCHEMA_SINGLE)
		return read_item(reader, trail, key, member, json);
	note_line(reader, member, key->size, json);
	if (key->shape == SCHEMA_MAP)
		return read_map(reader, trail, key, member, json);
	if (key->shape == SCHEMA_WORDS && json_is_string(json))
		return read_command_line(reader, trail, member, json_string_value(json));
	return read_list(reader, trail, key, member, json);
}

bool schema_read(struct schema_reader *reader, const struct schema *schema, void *value,
		 const json_t *json)
{
	reader->root = schema;
	reader->line = 1;
	schema_init(schema, value);
	return read_section(reader, NULL, schema, value, json);
}

void schema_reader_free(struct schema_reader *reader)
{
	array_free(&reader->lines);
	text_list_free(&reader->unknown_keys);
}
