/* A table of keys as a JSON Schema. */
#include "json_schema.h"

#include <string.h>

#include "model/json.h"

#define SCALAR "['string', 'number', 'boolean', 'null']"
#define OBJECT "{'type': ['object', 'null'], 'additionalProperties': false}"
#define VARIABLE "^[A-Za-z_][A-Za-z0-9_]*$"
#define VARIABLE_IN_URI "%5E%5BA-Za-z_%5D%5BA-Za-z0-9_%5D*$"

/* The spellings of base/quantity.c. A pattern has no flag for ignoring the letter case. */
#define NUMBER "[0-9]+([.,][0-9]*)?([eE][+][0-9]+)? *"
#define SIZE_UNIT "([KMGTPkmgtp]([iI]?[bB]|n)?|[bB])"
#define TIME_UNIT "([uUµmM]?[sS]|[sS][eE][cC]|[mM]([iI][nN])?|[hHdD])"
#define CLOCK "[0-9]+(-[0-9]+|:[0-9]+)(:[0-9]+){0,2}([.,][0-9]+)?"
#define TIME_WITH_UNIT "(" NUMBER TIME_UNIT " *)+|" CLOCK
#define PATTERN(text) "'pattern': '^ *(" text ")$'"
#define AMOUNT(range, text) "{'type': ['string', 'number', 'null'], " range ", " PATTERN(text) "}"

/* YAML gives a number or a boolean where whorl reads a text, and the reverse. */
static const struct {
	const char *json, *yaml;
} forms[] = {
	[SCHEMA_TEXT] = {"{'type': ['string', 'null']}", "{'type': " SCALAR "}"},
	[SCHEMA_LINE] = {NULL, "{'type': " SCALAR ", 'minLength': 1}"},
	[SCHEMA_TOKEN] = {NULL, "{'type': " SCALAR ", 'pattern': '^\\\\S+$'}"},
	[SCHEMA_NUMBER] = {"{'type': ['number', 'null'], 'minimum': 0}",
			   AMOUNT("'minimum': 0", NUMBER)},
	[SCHEMA_COUNT] = {"{'type': ['number', 'null'], 'minimum': 0}",
			  AMOUNT("'minimum': 0", NUMBER)},
	[SCHEMA_SHARE] = {"{'type': ['number', 'null'], 'minimum': 0, 'maximum': 1}", NULL},
	[SCHEMA_POSITIVE] = {"{'type': ['number', 'null'], 'exclusiveMinimum': 0}", NULL},
	[SCHEMA_POSITIVE_COUNT] =
		{NULL,
		 "{'type': ['integer', 'string', 'null'], 'minimum': 1, 'pattern': '^\\\\d+$'}"},
	[SCHEMA_PERCENT] = {NULL, AMOUNT("'minimum': 1, 'exclusiveMaximum': 100", NUMBER "%?")},
	[SCHEMA_SIZE] = {NULL, AMOUNT("'exclusiveMinimum': 0", NUMBER SIZE_UNIT "?")},
	[SCHEMA_DURATION] = {NULL, AMOUNT("'exclusiveMinimum': 0", NUMBER "|" TIME_WITH_UNIT)},
	[SCHEMA_INTERVAL] = {NULL, "{'type': ['string', 'null'], " PATTERN(TIME_WITH_UNIT) "}"},
	[SCHEMA_FLAG] =
		{"{'type': ['boolean', 'null']}",
		 "{'enum': [true, false, null, 0, 1, 'true', 'false', 'yes', 'no', 'on', 'off']}"},
	[SCHEMA_CHOICE] = {"{'enum': [null]}", NULL},
	[SCHEMA_SHARES] = {OBJECT, NULL},
	[SCHEMA_SECTION] = {OBJECT, NULL},
	[SCHEMA_IGNORED] = {"{}", NULL},
};

static json_t *of_key(const struct schema_key *key, const char *place, bool is_yaml);

static json_t *form(const char *text)
{
	AUTO_FREE char *json = alloc_string(text);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';
	return alloc_checked(json_loads(json, 0, NULL));
}

static json_t *form_of(enum schema_type type, bool is_yaml)
{
	return form(is_yaml ? forms[type].yaml ?: forms[type].json : forms[type].json ?: forms[type].yaml);
}

/* A value that is not of that type is held to the schema at `place`, a URI's fragment. */
static void allow_short_form(json_t *node, const char *type, const char *place)
{
	json_object_del(node, "type");
	json_object_set_new(node, "if", json_pack("{s:[s, s]}", "type", type, "null"));
	json_object_set_new(node, "else", json_pack("{s:s}", "$ref", place));
}

static json_t *of_section(const struct schema *schema, const char *place, bool is_yaml)
{
	json_t *node = form(OBJECT), *properties = json_object();
	AUTO_JSON json_t *required = json_array();

	schema_each_key (key, schema) {
		AUTO_FREE char *inner = alloc_printf("%s/properties/%s", place, key->name);
		json_t *member = of_key(key, inner, is_yaml);

		json_object_set_new(member, "description", json_string(key->meaning));
		json_object_set_new(properties, key->name, member);
		if (key->is_shorthand)
			allow_short_form(node, "object", inner);
		if (key->is_required || key->is_required_later) {
			json_array_append_new(required, json_string(key->name));
			json_object_set_new(member, "not", form("{'type': 'null'}"));
		}
		if (!strcmp(key->name, "schema"))
			json_object_set_new(member, "const", json_integer(1));
	}
	if (json_array_size(required))
		json_object_set(node, "required", required);
	json_object_set_new(node, "properties", properties);
	return node;
}

static json_t *of_item(const struct schema_key *key, const char *place, bool is_yaml)
{
	if (key->type == SCHEMA_SECTION)
		return of_section(key->section(), place, is_yaml);

	json_t *node = form_of(key->type, is_yaml);

	if (key->type == SCHEMA_SHARES)
		json_object_set_new(node, "properties", json_object());
	for (size_t i = 0; i < key->name_count; i++)
		if (key->type == SCHEMA_CHOICE)
			json_array_append_new(json_object_get(node, "enum"),
					      json_string(key->names[i]));
		else
			json_object_set_new(json_object_get(node, "properties"), key->names[i],
					    form_of(SCHEMA_SHARE, is_yaml));
	return node;
}

static json_t *of_key(const struct schema_key *key, const char *place, bool is_yaml)
{
	AUTO_FREE char *inner = alloc_printf(
		"%s/%s", place,
		key->shape == SCHEMA_MAP ? "patternProperties/" VARIABLE_IN_URI : "items");
	json_t *node;

	switch (key->shape) {
	case SCHEMA_WORDS:
		return form("{'type': ['string', 'number', 'boolean', 'null', 'array']}");
	case SCHEMA_LIST:
		node = form("{'type': ['array', 'null']}");
		if (is_yaml)
			allow_short_form(node, "array", inner);
		json_object_set_new(node, "items", of_item(key, inner, is_yaml));
		return node;
	case SCHEMA_MAP:
		node = form(OBJECT);
		json_object_set_new(node, "patternProperties",
				    json_pack("{s:o}", is_yaml ? VARIABLE : "^",
					      of_key(&key->section()->keys[1], inner, is_yaml)));
		return node;
	default:
		return of_item(key, place, is_yaml);
	}
}

/* A key that holds no others gets one line, so that a change to it is one line too. */
static void print(const json_t *node, bool is_list_of_keys, int indent, FILE *file)
{
	AUTO_FREE char *line = json_dumps(node, JSON_ENCODE_ANY);
	const char *key, *joint = "{";
	json_t *value;

	if (!is_list_of_keys && !strstr(line, "\"properties\"")) {
		fputs(line, file);
		return;
	}
	json_object_foreach ((json_t *)node, key, value) {
		fprintf(file, "%s\n%*s\"%s\": ", joint, indent + 2, "", key);
		print(value, !strcmp(key, "properties"), indent + 2, file);
		joint = ",";
	}
	fprintf(file, "\n%*s}", indent, "");
}

void json_schema_print(const struct schema *schema, const char *title, bool is_yaml, FILE *file)
{
	AUTO_JSON json_t *root = json_pack(
		"{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#", "title", title);

	json_object_update_new(root, of_section(schema, "#", is_yaml));
	if (json_object_get(root, "required"))
		json_object_set_new(root, "type", json_string("object"));
	print(root, false, 0, file);
	fputc('\n', file);
}
