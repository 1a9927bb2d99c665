#include "model/schema/reader.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "model/command_line.h"
#include "model/schema/scalar.h"
#include "model/schema/suggestion.h"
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

static text_list names_in(const struct schema *section)
{
	text_list names = {0};

	schema_each_key (key, section)
		text_list_add(&names, key->name);
	return names;
}

static text_list names_of_shares(const struct schema_key *key)
{
	text_list names = {0};

	for (size_t i = 0; i < key->name_count; i++)
		text_list_add(&names, key->names[i]);
	return names;
}

static char *joined(const text_list *names)
{
	char *text = alloc_string("");

	array_each (name, names) {
		AUTO_FREE char *before = text;

		text = alloc_printf("%s%s%s", before, *before ? ", " : "", *name);
	}
	return text;
}

/* `known` has the keys of the same section. A JSON file has no lines, so it gets whole paths. */
static void warn_of_key(struct schema_reader *reader, const struct trail *trail, text_list known)
{
	AUTO_TEXT_LIST text_list siblings = known;
	char path[LONGEST_PATH], outer[LONGEST_PATH];

	spell(trail, path);
	if (reader->unknown_keys.count > MOST_WARNINGS ||
	    text_list_has(&reader->unknown_keys, path))
		return;
	text_list_add(&reader->unknown_keys, path);
	if (reader->unknown_keys.count > MOST_WARNINGS) {
		log_warning("%s: there are more unknown keys", reader->file);
		return;
	}
	spell(reader->yaml_lines ? NULL : trail->outer, outer);

	AUTO_FREE char *typed = alloc_checked(strndup(trail->name, LONGEST_KEY));
	AUTO_FREE char *prefix = alloc_printf("%s%s", outer, *outer ? "." : "");
	AUTO_FREE char *nearest = suggestion_find(typed, &siblings, prefix, reader->root);
	AUTO_FREE char *names = joined(&siblings);
	AUTO_FREE char *hint = nearest ? alloc_printf("the nearest known one is '%s'", nearest)
				       : alloc_printf("the known keys there are %s", names);

	if (reader->yaml_lines)
		log_warning("%s, line %d: unknown key '%s' is ignored; %s", reader->file,
			    reader->line, typed, hint);
	else
		log_warning("%s: unknown key '%s' is ignored; %s", reader->file, path, hint);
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
			warn_of_key(reader, &inner, names_in(schema));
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
			warn_of_key(reader, &inner, names_of_shares(key));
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
	bool is_number = key->type >= SCHEMA_NUMBER && key->type <= SCHEMA_POSITIVE_COUNT;

	refuse(reader, trail, expectation, scalar_types[key->type].remedy);
	if (is_number && !reader->yaml_lines && json_is_string(json))
		error_remedy(reader->error,
			     "Write it without quotes or a unit. Sizes are in bytes, "
			     "as in 256e9, and times are in seconds.");
	else if (is_number && reader->yaml_lines && key->shape == SCHEMA_LIST)
		error_remedy(reader->error, "List each value, as in [1, 2, 4].");
	return false;
}

static bool refuse_as_no_list(struct schema_reader *reader, const struct trail *trail,
			      const struct schema_key *key)
{
	if (key->type != SCHEMA_SECTION) {
		refuse(reader, trail, "a list", NULL);
		return error_remedy(reader->error,
				    "Put its values in brackets, even if there is only one.");
	}

	AUTO_TEXT_LIST text_list keys = names_in(key->section());
	AUTO_FREE char *names = joined(&keys);

	refuse(reader, trail, "a list of objects", NULL);
	return error_remedy(reader->error,
			    "Write [{...}, {...}], with one object for each item. The keys are %s.",
			    names);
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
		return refuse_as_no_list(reader, trail, key);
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
