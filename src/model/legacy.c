#include "model/legacy.h"

#include <assert.h>
#include <string.h>

#include "base/text.h"
#include "model/legacy_keys.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"

double legacy_cpu_s(const json_t *fingerprint)
{
	return either(json_number_at(fingerprint, "cpu.user_s") +
			      json_number_at(fingerprint, "cpu.system_s"),
		      json_number_at(fingerprint, "cpu.total_s"));
}

double legacy_seen_s(const json_t *fingerprint)
{
	double wall_s = json_number_at(fingerprint, "wall_s"), seen_s = 0;
	const json_t *timeline = json_at(fingerprint, "timeline");
	json_t *bin;
	size_t index;

	if (!timeline || !legacy_has_gap(fingerprint, NAME_LIST("cut-short")))
		return wall_s;
	json_array_foreach (timeline, index, bin)
		if (json_at(bin, "budget.unknown"))
			seen_s = fmax(seen_s, json_number_at(bin, "end_s"));
	return fmin(seen_s, wall_s);
}

double legacy_billed_cpu_s(const json_t *fingerprint)
{
	return either(legacy_cpu_s(fingerprint), json_number_at(fingerprint, "cpu.cores_busy") *
							 json_number_at(fingerprint, "wall_s"));
}

const char *legacy_reason(const json_t *fingerprint, const char *key)
{
	const json_t *reasons = json_object_get(fingerprint, "unavailable");

	for (const char *end = key + strlen(key); end; end = memrchr(key, '.', end - key)) {
		const char *reason = json_string_value(json_object_getn(reasons, key, end - key));

		if (reason)
			return reason;
	}
	return NULL;
}

bool legacy_has_gap(const json_t *fingerprint, const char *const ids[])
{
	json_t *gap;
	size_t index;

	json_array_foreach (json_at(fingerprint, "gaps"), index, gap)
		if (text_is_in(json_text_at(gap, "id"), ids))
			return true;
	return false;
}

char *legacy_command(const json_t *fingerprint)
{
	char *line;
	json_t *word;
	size_t index, size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	json_array_foreach (json_at(fingerprint, "command"), index, word) {
		const char *text = json_string_value(word) ?: "";
		AUTO_FREE char *quoted = text_shell_word(index ? text : basename(text));

		fprintf(stream, "%s%s", index ? " " : "", quoted);
	}
	if (!index)
		fputs(json_text_at(fingerprint, "job.name") ?: "", stream);
	fclose(stream);
	return line;
}

void legacy_set(json_t *fingerprint, const char *key, json_t *value)
{
	assert(legacy_find(&legacy_schema, key));
	for (const char *dot; (dot = strchr(key, '.')); key = dot + 1)
		fingerprint = json_object_getn(fingerprint, key, dot - key);
	json_object_set_new(fingerprint, key, alloc_checked(value));
}

static bool is_outside_lists(const struct legacy_key *key)
{
	return !strchr(key->path, '[');
}

static bool holds_keys(const struct legacy_key *key)
{
	return key->type == KEY_SECTION || key->type == KEY_REASONS;
}

json_t *legacy_new(void)
{
	json_t *fingerprint = alloc_checked(json_object());

	for (size_t i = 0; i < legacy_schema.count; i++)
		if (is_outside_lists(&legacy_schema.keys[i]))
			legacy_set(fingerprint, legacy_schema.keys[i].path,
				   holds_keys(&legacy_schema.keys[i]) ? json_object()
								      : json_null());
	legacy_set(fingerprint, "schema", json_integer(FINGERPRINT_SCHEMA));
	return fingerprint;
}

static void make_null(json_t *fingerprint, const char *key)
{
	json_t *value = json_at(fingerprint, key), *member;
	json_t *reasons = json_object_get(fingerprint, "unavailable");
	const char *name;

	json_object_del(reasons, key);
	if (!json_is_object(value)) {
		legacy_set(fingerprint, key, json_null());
		return;
	}
	json_object_foreach (value, name, member) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", key, name);

		make_null(fingerprint, inner);
	}
}

void legacy_withhold(json_t *fingerprint, const char *key, const char *reason)
{
	make_null(fingerprint, key);
	legacy_explain(fingerprint, key, reason);
}

static bool is_all_null(json_t *value)
{
	const char *name;
	json_t *member;

	json_object_foreach (value, name, member)
		if (!json_is_null(member) && !is_all_null(member))
			return false;
	return !value || json_is_object(value);
}

void legacy_explain(json_t *fingerprint, const char *key, const char *reason)
{
	json_t *value = json_at(fingerprint, key), *member;
	const char *name;

	assert(legacy_find(&legacy_schema, key));
	if (!reason || legacy_reason(fingerprint, key))
		return;
	if (is_all_null(value)) {
		json_object_set_new(json_object_get(fingerprint, "unavailable"), key,
				    json_text(reason));
		return;
	}
	json_object_foreach (value, name, member) {
		AUTO_FREE char *inner = alloc_printf("%s.%s", key, name);

		legacy_explain(fingerprint, inner, reason);
	}
}

void legacy_explain_rest(json_t *fingerprint, const char *reason)
{
	for (size_t i = 0; i < legacy_schema.count; i++)
		if (!strpbrk(legacy_schema.keys[i].path, ".[") &&
		    legacy_schema.keys[i].type != KEY_REASONS)
			legacy_explain(fingerprint, legacy_schema.keys[i].path, reason);
}

struct fingerprint *legacy_typed(const json_t *tree)
{
	static ARRAY(struct fingerprint *) kept;
	struct error error;
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {.file = "bridge", .error = &error};

	if (!tree)
		return NULL;
	array_push(&kept, {fingerprint_new()});
	if (!schema_read(&reader, fingerprint_schema(), kept.items[kept.count - 1], tree))
		fprintf(stderr, "%s\n", error.cause);
	return kept.items[kept.count - 1];
}

json_t *legacy_tree(const struct fingerprint *fingerprint)
{
	static ARRAY(json_t *) kept;

	return fingerprint ? *array_push(&kept, {fingerprint_to_json(fingerprint)}) : NULL;
}

json_t *legacy_parse(const char *text, size_t size, const char *path, struct error *error)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint =
		fingerprint_parse(text, size, path, error);

	return fingerprint ? fingerprint_to_json(fingerprint) : NULL;
}

struct relay {
	legacy_visitor *visit;
	void *context;
};

static void pass_on(const struct fingerprint *fingerprint, void *context)
{
	struct relay *relay = context;
	AUTO_JSON json_t *tree = schema_to_sparse_json(fingerprint_schema(), fingerprint);

	relay->visit(tree, relay->context);
}

bool legacy_parse_each(const char *text, size_t size, const char *path, legacy_visitor *visit,
		       void *context, struct error *error)
{
	return fingerprint_parse_each(text, size, path, pass_on, &(struct relay){visit, context},
				      error);
}
