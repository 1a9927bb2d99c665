#include "analysis/findings/finding.h"

#include <string.h>

#include "analysis/code/function_names.h"
#include "analysis/code/user_code.h"
#include "base/text.h"

/* timeout(1) exits with the first, and a shell reports signals from the second on. */
#define TIMED_OUT 124
#define SIGNALLED 128

#define MAX_FUNCTIONS 5
#define NAME_COLUMNS 48
/* A mark is an index in `names` between two of these. No printable text has one. */
#define MARK "\1"

struct fingerprint_finding finding_new(const char *id)
{
	struct fingerprint_finding finding;

	schema_init(fingerprint_finding_schema(), &finding);
	finding.id = alloc_string(id);
	return finding;
}

void finding_clear(struct fingerprint_finding *finding)
{
	schema_clear(fingerprint_finding_schema(), finding);
}

void finding_add_function(struct fingerprint_finding *finding, const char *name)
{
	array_each (known, &finding->functions)
		if (!strcmp(*known, name))
			return;
	if (finding->functions.count < MAX_FUNCTIONS)
		array_push(&finding->functions, {alloc_string(name)});
}

static const char *const name_kinds[] = {
	[NAMED_FUNCTION] = "function", [NAMED_SOURCE] = "source", [NAMED_PROGRAM] = "program",
	[NAMED_COMMAND] = "command",   [NAMED_PEER] = "peer",	  [NAMED_FILE] = "file",
};

char *finding_name(struct fingerprint_finding *finding, enum named_thing kind, const char *name)
{
	struct fingerprint_name *row = schema_append(fingerprint_name, &finding->names);

	row->kind = alloc_string(name_kinds[kind]);
	row->name = alloc_string(name ?: UNKNOWN_FUNCTION);
	return alloc_printf(MARK "%zu" MARK, finding->names.count - 1);
}

char *finding_frame(struct fingerprint_finding *finding, const struct code_paths *tree,
		    int32_t frame)
{
	const struct code_frame *place = &tree->frames.items[frame];
	const char *function = tree->functions.items[place->function].name;
	AUTO_FREE char *name = finding_name(finding, NAMED_FUNCTION, function);

	if (place->function)
		finding_add_function(finding, function);
	if (!place->file || !place->line)
		return TAKE(name);

	AUTO_FREE char *source = finding_name(finding, NAMED_SOURCE, place->file);

	return alloc_printf("%s (%s:%d)", name, source, place->line);
}

char *finding_place(struct fingerprint_finding *finding, const struct code_paths *tree,
		    int32_t path)
{
	int32_t fallback = path_in_application(tree, path) ?: path;

	return finding_frame(finding, tree,
			     user_frame_of(tree, path) ?: tree->paths.items[fallback].frame);
}

static char *shown_name(const struct fingerprint_name *name)
{
	bool is_function = !strcmp(name->kind, name_kinds[NAMED_FUNCTION]);
	bool is_source = !strcmp(name->kind, name_kinds[NAMED_SOURCE]);
	AUTO_FREE char *brief = is_function ? function_brief_name(name->name) : NULL;

	return text_abridged(brief ?: is_source ? basename(name->name) : name->name, NAME_COLUMNS);
}

/* Replaces the marks in a text, and adds to `placed` where each name now stands. */
static void place_names(char **text, const char *key, const struct fingerprint_name_list *marked,
			struct fingerprint_name_list *placed)
{
	if (!*text)
		return;

	AUTO_FREE char *original = *text;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(text, &size));

	for (char *rest = original; rest;) {
		fputs(strsep(&rest, MARK), stream);

		size_t index = rest ? strtoul(strsep(&rest, MARK), NULL, 10) : SIZE_MAX;

		if (index >= marked->count)
			continue;

		AUTO_FREE char *shown = shown_name(&marked->items[index]);
		struct fingerprint_name *row = schema_append(fingerprint_name, placed);

		row->kind = alloc_string(marked->items[index].kind);
		row->name = alloc_string(marked->items[index].name);
		row->key = alloc_string(key);
		row->start = ftell(stream);
		row->length = strlen(shown);
		fputs(shown, stream);
	}
	fclose(stream);
}

void finding_set_variable(struct fingerprint_finding *finding, const char *name, const char *value)
{
	struct fingerprint_variable *variable =
		schema_append(fingerprint_variable, &finding->change.environment);

	variable->name = alloc_string(name);
	variable->value = alloc_string(value);
}

void finding_drop_change(struct fingerprint_finding *finding)
{
	array_each (variable, &finding->change.environment)
		schema_clear(fingerprint_variable_schema(), variable);
	array_free(&finding->change.environment);
}

void finding_insert(struct fingerprint_finding_list *findings,
		    const struct fingerprint_finding *finding)
{
	struct fingerprint_finding *row = schema_append(fingerprint_finding, findings);
	struct fingerprint_finding unplaced = *finding;

	for (; row > findings->items && fmax(row[-1].cost_s, 0) < fmax(finding->cost_s, 0); row--)
		row[0] = row[-1];
	unplaced.names = (struct fingerprint_name_list){0};
	schema_copy(fingerprint_finding_schema(), row, &unplaced);
	place_names(&row->summary, "summary", &finding->names, &row->names);
	place_names(&row->advice, "advice", &finding->names, &row->names);
	schema_start_list(&row->names);
	schema_start_list(&row->paths);
	schema_start_list(&row->functions);
	schema_normalize(fingerprint_finding_schema(), row);
}

bool job_was_cut_off(const struct diagnosis *job)
{
	double code = job->fingerprint->exit_code;

	return code == TIMED_OUT || code > SIGNALLED || isnan(code);
}
