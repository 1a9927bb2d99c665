/* Usage: write_schemas FOLDER. Writes a JSON Schema from each table of keys that whorl checks by.
 */
#include <string.h>

#include "base/text.h"
#include "deploy/files/job_file.h"
#include "deploy/files/site.h"

#define SCALAR "['string', 'number', 'boolean', 'null']"
#define AMOUNT "{'type': ['string', 'number', 'null'], 'description': "

/* YAML gives a number or a flag where whorl reads a text. */
static const char *const value_forms[] = {
	[VALUE_SECTION] = "{'type': ['object', 'null'], 'additionalProperties': false}",
	[VALUE_LIST] = "{}",
	[VALUE_TABLE] = "{'type': ['object', 'null'], 'additionalProperties': false}",
	[VALUE_TEXT] = "{'type': " SCALAR "}",
	[VALUE_LINE] = "{'type': " SCALAR ", 'minLength': 1}",
	[VALUE_TOKEN] = "{'type': " SCALAR ", 'pattern': '^\\\\S+$'}",
	[VALUE_CHOICE] = "{'enum': [null]}",
	[VALUE_WORDS] = "{'type': ['string', 'number', 'boolean', 'null', 'array']}",
	[VALUE_COUNT] =
		"{'type': ['integer', 'string', 'null'], 'minimum': 1, 'pattern': '^\\\\d+$'}",
	[VALUE_NUMBER] =
		"{'type': ['number', 'string', 'null'], 'minimum': 0, 'pattern': '^\\\\d'}",
	[VALUE_FLAG] =
		"{'enum': [true, false, null, 0, 1, 'true', 'false', 'yes', 'no', 'on', 'off']}",
	[VALUE_SHARE] = AMOUNT "'A percentage, as in 95%'}",
	[VALUE_INTERVAL] =
		"{'type': ['string', 'null'], 'description': 'A time, as in 25ms or 2m'}",
	[VALUE_BYTES] = AMOUNT "'A size, as in 4G; a bare number is in MiB'}",
	[VALUE_DURATION] = AMOUNT "'A time, as in 4h or 1-12:00:00; a bare number is in minutes'}",
	[VALUE_UNREAD] = "{}",
};

static json_t *form(const char *text)
{
	AUTO_FREE char *json = alloc_string(text);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';
	return alloc_checked(json_loads(json, 0, NULL));
}

static json_t *member(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

/* A table names a key after the one that holds it. `nodes` has those so far by their paths. */
static void hang(json_t *nodes, const char *path, json_t *node)
{
	const char *dot = strrchr(path, '.'), *name = dot ? dot + 1 : path;
	bool is_item = strchr(name, '[');
	AUTO_FREE char *above = alloc_checked(strndup(
		path, is_item ? strlen(path) - strlen("[]") : (size_t)((dot ?: path) - path)));
	json_t *outer = json_object_get(nodes, above);

	json_object_set_new(nodes, path, node);
	if (is_item)
		json_object_set(outer, "items", node);
	else if (!strcmp(name, "*"))
		json_object_set(member(outer, "patternProperties"), "^[A-Za-z_][A-Za-z0-9_]*$",
				node);
	else if (*path)
		json_object_set(member(outer, "properties"), name, node);
}

static void allow(json_t *node, const char *const names[], size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_array_append_new(json_object_get(node, "enum"), json_string(names[i]));
}

/* One item may stand for its list, and a bare value for its section. */
static void allow_short_forms(json_t *node, const struct value_rule *rule, const char *place)
{
	if (rule->type == VALUE_LIST) {
		json_object_set_new(node, "if", form("{'type': ['array', 'null']}"));
		json_object_set_new(node, "else", json_pack("{s:s+}", "$ref", place, "/items"));
	} else if (rule->type == VALUE_SECTION && rule->detail) {
		json_object_del(node, "type");
		json_object_set_new(node, "if", form("{'type': ['object', 'null']}"));
		json_object_set_new(
			node, "else",
			json_pack("{s:s++}", "$ref", place, "/properties/", rule->detail));
	}
}

/* As a URI's fragment. */
static char *place_of(const char *path)
{
	AUTO_FREE char *copy = alloc_string(path);
	char *place = NULL;
	size_t size;
	AUTO_FCLOSE FILE *text = alloc_checked(open_memstream(&place, &size));

	fputc('#', text);
	for (char *rest = *copy ? copy : NULL, *name; (name = strsep(&rest, "."));) {
		if (*name == '*')
			fputs("/patternProperties/%5E%5BA-Za-z_%5D%5BA-Za-z0-9_%5D*$", text);
		else
			fprintf(text, "/properties/%.*s", (int)strcspn(name, "["), name);
		fputs(strchr(name, '[') ? "/items" : "", text);
	}
	fclose(TAKE(text));
	return place;
}

static json_t *of_rules(const struct value_rule *rules)
{
	AUTO_JSON json_t *nodes = json_object();

	for (const struct value_rule *rule = rules; rule->path; rule++) {
		AUTO_FREE char *place = place_of(rule->path), *choices = alloc_string(rule->detail);
		json_t *node = form(value_forms[rule->type]);

		for (char *rest = rule->type == VALUE_CHOICE ? choices : NULL; rest;)
			allow(node, NAME_LIST(strsep(&rest, " ")), 1);
		allow_short_forms(node, rule, place);
		hang(nodes, rule->path, node);
	}
	return json_incref(json_object_get(nodes, ""));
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

static bool write_schema(const char *folder, const char *name, const char *title, json_t *body)
{
	AUTO_FREE char *path = alloc_printf("%s/%s.json", folder, name);
	AUTO_FCLOSE FILE *file = fopen(path, "we");
	AUTO_JSON json_t *root = json_pack(
		"{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#", "title", title);

	json_object_update_new(root, body);
	if (file)
		print(root, false, 0, file);
	if (file && fputc('\n', file) != EOF && !fflush(file))
		return true;
	perror(path);
	return false;
}

bool legacy_schemas(int count, char **arguments);
bool legacy_schemas(int count, char **arguments)
{
	const char *folder = count > 1 ? arguments[1] : ".";

	return write_schema(folder, "job", "A job file", of_rules(job_file_rules)) &&
	       write_schema(folder, "site", "A site file", of_rules(site_rules));
}
