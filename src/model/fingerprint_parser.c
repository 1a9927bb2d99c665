/* Reads a fingerprint that whorl, another program or a person wrote. */
#include <string.h>

#include "base/text.h"
#include "model/fingerprint.h"
#include "model/schema/reader.h"

#define BLANKS " \t\r\n"

static bool check_required(const json_t *root, const char *path, struct error *error)
{
	double schema = json_number_at(root, "schema");

	if (schema > FINGERPRINT_SCHEMA) {
		error_set(error, "'%s' has schema %g, and this whorl reads up to %d", path, schema,
			  FINGERPRINT_SCHEMA);
		return error_remedy(error, "Read it with the newer whorl that wrote it.");
	}
	if (schema == FINGERPRINT_SCHEMA && json_at(root, "wall_s"))
		return true;
	error_set(error, "'%s' is JSON, but not a fingerprint: it lacks %s", path,
		  schema == FINGERPRINT_SCHEMA ? "a number \"wall_s\""
					       : "\"schema\": 1, as a number");
	return error_remedy(error, "A fingerprint has at least \"schema\": 1 and \"wall_s\".");
}

static struct fingerprint *from_json(struct schema_reader *reader, const json_t *root)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = alloc_zeroed(1, sizeof(*fingerprint));

	if (!check_required(root, reader->file, reader->error) ||
	    !schema_read(reader, fingerprint_schema(), fingerprint, root))
		return NULL;
	/* whorl writes every key and explains every null, so any other null is of a newer key. */
	if (json_object_get(root, "unavailable") && json_object_get(root, "dropped") &&
	    !json_object_get(root, "functions"))
		fingerprint_explain_rest(fingerprint,
					 "the fingerprint was written by an older whorl");
	return TAKE(fingerprint);
}

struct fingerprint *fingerprint_parse(const char *text, size_t size, const char *path,
				      struct error *error)
{
	size_t skipped = text_skip_byte_order_mark(text) - text;
	json_error_t syntax;
	AUTO_JSON json_t *root =
		json_loadb(text + skipped, size - skipped, JSON_REJECT_DUPLICATES, &syntax);
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = path, .error = error};

	if (!root && strstr(text, "\"schema\"") && strlen(text) == size) {
		error_set(error, "%s, line %d, column %d: %s", path, syntax.line, syntax.column,
			  syntax.text);
		error_remedy(error, "Correct the JSON there.");
		return NULL;
	}
	if (!root) {
		error_set(error, "'%s' is %s", path,
			  size ? "neither a whorl profile nor a fingerprint in UTF-8 JSON"
			       : "empty");
		error_remedy(error,
			     "Name a file that `whorl run` or `whorl report --format json` wrote. "
			     "Convert a trace or the output of sacct with `whorl import` first.");
		return NULL;
	}
	if (json_is_object(json_array_get(root, 0))) {
		error_set(error, "'%s' is a list of fingerprints, and this command takes one",
			  path);
		error_remedy(error, "Run `whorl import -o DIR/` to get one file for each run.");
		return NULL;
	}

	struct fingerprint *fingerprint = from_json(&reader, root);

	if (fingerprint)
		fingerprint_explain_rest(fingerprint, "not in the file");
	return fingerprint;
}

static bool refuse_list(const char *text, const char *at, const char *path, const char *cause,
			struct error *error)
{
	size_t line = 1;

	for (; text < at; text++)
		line += *text == '\n';
	error_set(error, "%s, line %zu: %s", path, line, cause);
	return error_remedy(error, "Correct the JSON there, or import the runs again.");
}

bool fingerprint_parse_each(const char *text, size_t size, const char *path,
			    fingerprint_visitor *visit, void *context, struct error *error)
{
	const char *at = text_skip_byte_order_mark(text), *end = text + size;

	at += strspn(at, BLANKS);
	if (*at != '[') {
		AUTO_FINGERPRINT struct fingerprint *fingerprint =
			fingerprint_parse(text, size, path, error);

		if (fingerprint)
			visit(fingerprint, context);
		return fingerprint;
	}

	CLEANUP(schema_reader_free) struct schema_reader reader = {.error = error};
	bool is_empty = at[1 + strspn(at + 1, BLANKS)] == ']';

	for (size_t number = 1; !is_empty && (number == 1 || *at == ','); number++) {
		AUTO_FREE char *place = alloc_printf("%s, item %zu", path, number);
		json_error_t syntax;
		AUTO_JSON json_t *item =
			json_loadb(at + 1, end - at - 1,
				   JSON_REJECT_DUPLICATES | JSON_DISABLE_EOF_CHECK, &syntax);

		at += 1 + syntax.position;
		if (!item)
			return refuse_list(text, at, path, syntax.text, error);
		reader.file = place;

		AUTO_FINGERPRINT struct fingerprint *fingerprint = from_json(&reader, item);

		if (!fingerprint)
			return false;
		visit(fingerprint, context);
		at += strspn(at, BLANKS);
	}
	at = is_empty ? strchr(at, ']') : at;
	if (*at != ']' || at + 1 + strspn(at + 1, BLANKS) != end)
		return refuse_list(text, at, path, "expected a comma, or ] and the end of the file",
				   error);
	return true;
}
