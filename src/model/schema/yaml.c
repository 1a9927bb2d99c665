#include "model/schema/yaml.h"

#include <string.h>
#include <sys/param.h>
#include <yaml.h>

#include "base/text.h"

#define DEEPEST 32
#define MOST_MERGED_KEYS 100000
#define NULLS NAME_LIST("", "~", "null", "Null", "NULL")
#define TOO_DEEP "it is nested too deeply"
#define MERGE_KEY "<<"

struct loader {
	yaml_parser_t parser;
	yaml_event_t event;
	const char *text, *path;
	json_t *lines, *anchors; /* each of the latter is a value and its height */
	int deepest;		 /* within the value that is being read */
	size_t merged_keys;
	struct error *error;
};

int yaml_line(const json_t *lines, const json_t *value, const char *key)
{
	AUTO_FREE char *place = alloc_printf("%p %s", (void *)value, key ?: "");

	return json_integer_value(json_object_get(lines, place));
}

static void note_line(json_t *lines, const json_t *value, const char *key, int line)
{
	AUTO_FREE char *place = alloc_printf("%p %s", (void *)value, key ?: "");

	json_object_set_new_nocheck(lines, place, json_integer(line));
}

static int current_line(const struct loader *loader)
{
	return loader->event.start_mark.line + 1;
}

static json_t *refuse(struct loader *loader, const char *what, const char *remedy)
{
	error_set(loader->error, "%s, line %d: %s", loader->path, current_line(loader), what);
	error_remedy(loader->error, "%s", remedy);
	return NULL;
}

static bool advance(struct loader *loader)
{
	const yaml_parser_t *parser = &loader->parser;

	yaml_event_delete(&loader->event);
	if (yaml_parser_parse(&loader->parser, &loader->event))
		return true;

	size_t line = parser->problem_mark.line + 1;

	if (parser->error != YAML_READER_ERROR) {
		error_set(loader->error, "%s, line %zu, column %zu: %s %s", loader->path, line,
			  parser->problem_mark.column + 1, parser->problem, parser->context ?: "");
		return error_remedy(loader->error,
				    "Indent with spaces, not tabs. Put a text in quotes if it has "
				    "': ' or starts with a sign, or has { or } within [ ].");
	}
	for (size_t i = 0; i < parser->problem_offset; i++)
		line += loader->text[i] == '\n';
	error_set(loader->error, "%s, line %zu: %s", loader->path, line, parser->problem);
	return error_remedy(loader->error, "Save it as plain text in UTF-8.");
}

static json_t *read_value(struct loader *loader, int depth);

static json_t *read_scalar(struct loader *loader)
{
	const char *text = (char *)loader->event.data.scalar.value;

	if (strlen(text) != loader->event.data.scalar.length)
		return refuse(loader, "a text has a NUL", "Remove it.");
	return loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && text_is_in(text, NULLS)
		       ? json_null()
		       : json_text(text);
}

static json_t *read_list(struct loader *loader, int depth)
{
	AUTO_JSON json_t *list = json_array();

	while (advance(loader)) {
		if (loader->event.type == YAML_SEQUENCE_END_EVENT)
			return TAKE(list);
		if (json_array_append_new(list, read_value(loader, depth)))
			break;
	}
	return NULL;
}

static bool read_member(struct loader *loader, json_t *object, json_t *inherited, int depth)
{
	if (loader->event.type != YAML_SCALAR_EVENT)
		return refuse(loader, "a key must be a text", "Put a value with { or } in quotes.");

	AUTO_FREE char *key = alloc_string((char *)loader->event.data.scalar.value);

	if (json_object_get(object, key)) {
		AUTO_FREE char *what = alloc_printf("'%.80s' is there twice", key);

		return refuse(loader, what, "Keep one of them.");
	}
	note_line(loader->lines, object, key, current_line(loader));

	AUTO_JSON json_t *value = advance(loader) ? read_value(loader, depth) : NULL;

	if (strcmp(key, MERGE_KEY) != 0 || !json_is_object(value))
		return value && !json_object_set_nocheck(object, key, value);
	loader->merged_keys += json_object_size(value);
	if (loader->merged_keys > MOST_MERGED_KEYS)
		return refuse(loader, "over 100,000 keys are merged in with <<", "Use fewer.");
	return !json_object_update_missing(inherited, value);
}

static json_t *read_object(struct loader *loader, int depth)
{
	AUTO_JSON json_t *object = json_object(), *inherited = json_object();

	while (advance(loader)) {
		if (loader->event.type == YAML_MAPPING_END_EVENT) {
			json_object_update_missing(object, inherited);
			return TAKE(object);
		}
		if (!read_member(loader, object, inherited, depth))
			break;
	}
	return NULL;
}

static json_t *read_alias(struct loader *loader, int depth)
{
	const json_t *anchor =
		json_object_get(loader->anchors, (char *)loader->event.data.alias.anchor);

	if (!anchor)
		return refuse(loader, "a * names no anchor",
			      "Put a text that starts with * in quotes.");
	loader->deepest =
		MAX(loader->deepest, depth + (int)json_integer_value(json_array_get(anchor, 1)));
	return loader->deepest > DEEPEST
		       ? refuse(loader, TOO_DEEP, "Use fewer aliases within aliases.")
		       : json_incref(json_array_get(anchor, 0));
}

static json_t *read_value(struct loader *loader, int depth)
{
	const yaml_event_t *event = &loader->event;
	int line = current_line(loader), deepest_outside = loader->deepest;

	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(loader, depth);
	if (depth > DEEPEST)
		return refuse(loader, TOO_DEEP, "Check the brackets.");
	loader->deepest = depth;

	bool is_scalar = event->type == YAML_SCALAR_EVENT,
	     is_list = event->type == YAML_SEQUENCE_START_EVENT;
	AUTO_FREE char *anchor =
		alloc_string((char *)(is_scalar ? event->data.scalar.anchor
				      : is_list ? event->data.sequence_start.anchor
						: event->data.mapping_start.anchor));
	json_t *value = is_scalar ? read_scalar(loader)
			: is_list ? read_list(loader, depth + 1)
				  : read_object(loader, depth + 1);

	note_line(loader->lines, value, NULL, line);
	if (value && anchor)
		json_object_set_new(loader->anchors, anchor,
				    json_pack("[O, i]", value, loader->deepest - depth));
	loader->deepest = MAX(loader->deepest, deepest_outside);
	return value;
}

static json_t *read_document(struct loader *loader)
{
	do {
		if (!advance(loader))
			return NULL;
	} while (loader->event.type == YAML_STREAM_START_EVENT ||
		 loader->event.type == YAML_DOCUMENT_START_EVENT);
	if (loader->event.type == YAML_STREAM_END_EVENT)
		return json_null();

	int first_line = current_line(loader);
	AUTO_JSON json_t *root = read_value(loader, 0);

	while (root && advance(loader)) {
		if (loader->event.type == YAML_STREAM_END_EVENT)
			return TAKE(root);
		if (loader->event.type != YAML_DOCUMENT_END_EVENT &&
		    loader->event.type != YAML_DOCUMENT_START_EVENT &&
		    (loader->event.type != YAML_SCALAR_EVENT || loader->event.data.scalar.length))
			return refuse(loader, "a second document begins",
				      "Give each its own file.");
	}
	if (json_is_string(root)) {
		error_set(loader->error, "%s, line %d: this line is no KEY: VALUE", loader->path,
			  first_line);
		error_remedy(loader->error,
			     "Put # in front of a title, and a colon and a space after a key.");
	}
	return NULL;
}

json_t *yaml_load(const char *text, size_t size, const char *path, json_t *lines,
		  struct error *error)
{
	AUTO_JSON json_t *anchors = json_object();
	struct loader loader = {
		.text = text, .path = path, .lines = lines, .anchors = anchors, .error = error};

	yaml_parser_initialize(&loader.parser);
	yaml_parser_set_input_string(&loader.parser, (const unsigned char *)text, size);

	json_t *root = read_document(&loader);

	yaml_event_delete(&loader.event);
	yaml_parser_delete(&loader.parser);
	return root;
}

static int add_text(yaml_document_t *document, const char *text, bool is_null)
{
	yaml_scalar_style_t style = !is_null && text_is_in(text, NULLS)
					    ? YAML_SINGLE_QUOTED_SCALAR_STYLE
				    : strchr(text, '\n') ? YAML_LITERAL_SCALAR_STYLE
							 : YAML_ANY_SCALAR_STYLE;

	return yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1, style);
}

static int add_value(yaml_document_t *document, const json_t *value)
{
	const char *key;
	json_t *item;
	size_t index;
	int node;

	if (json_is_string(value))
		return add_text(document, json_string_value(value), false);
	if (json_is_array(value)) {
		node = yaml_document_add_sequence(document, NULL,
						  json_is_object(json_array_get(value, 0))
							  ? YAML_BLOCK_SEQUENCE_STYLE
							  : YAML_FLOW_SEQUENCE_STYLE);
		json_array_foreach (value, index, item)
			yaml_document_append_sequence_item(document, node,
							   add_value(document, item));
	} else if (json_is_object(value)) {
		node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
		json_object_foreach ((json_t *)value, key, item) {
			int key_node = add_text(document, key, false);

			yaml_document_append_mapping_pair(document, node, key_node,
							  add_value(document, item));
		}
	} else {
		AUTO_FREE char *text = json_is_number(value)
					       ? alloc_printf("%.15g", json_number_value(value))
					       : json_dumps(value, JSON_ENCODE_ANY);

		node = add_text(document, text, true);
	}
	return node;
}

bool yaml_print(const json_t *root, FILE *stream)
{
	yaml_document_t document;
	yaml_emitter_t emitter;

	yaml_document_initialize(&document, NULL, NULL, NULL, true, true);
	add_value(&document, root);
	yaml_emitter_initialize(&emitter);
	yaml_emitter_set_output_file(&emitter, stream);
	yaml_emitter_set_unicode(&emitter, true);
	yaml_emitter_set_width(&emitter, -1);

	bool is_done = yaml_emitter_dump(&emitter, &document) && yaml_emitter_close(&emitter);

	yaml_emitter_delete(&emitter);
	return is_done;
}
