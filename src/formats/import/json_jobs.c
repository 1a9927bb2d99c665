#include "formats/import/json_jobs.h"

#include <string.h>

#include "formats/import/cells.h"
#include "formats/import/sacct_json.h"
#include "formats/import/snakemake.h"
#include "formats/import/unsupported.h"

#define BLANKS " \t\r\n"
#define SEARCHED_LINES 30
#define JOBS_KEY "\"jobs\""

struct json_scan {
	struct import_state *import;
	const char *counted; /* how far `line` has been counted */
	size_t line, known_jobs, unknown_jobs;
	bool has_list;
};

static const char *skip_blanks(const char *at)
{
	return at + strspn(at, BLANKS);
}

const char *json_jobs_start(const char *text)
{
	for (int i = 0; i < SEARCHED_LINES && *text; i++) {
		const char *start = skip_blanks(text);

		if ((*start == '{' && *skip_blanks(start + 1) == '"') ||
		    (*start == '[' && strchr("{]", *skip_blanks(start + 1))))
			return start;

		struct text_span line = span_take_line(&start);

		/* A table may have JSON in a cell. */
		if (span_has(line, "|") || span_has(line, "\t") || span_has(line, ";") ||
		    span_has(line, "---"))
			return NULL;
		text = start;
	}
	return NULL;
}

/* JSON strings cannot span lines, so an unterminated one ends with its line. */
static const char *skip_string(const char *at)
{
	for (at++; *(at += strcspn(at, "\"\\\n")) == '\\';)
		at += at[1] ? 2 : 1;
	return at + (*at != '\0');
}

/*
 * Returns the end of the object or list at `at`, or of the text. If `jobs` is given and the object
 * has a "jobs" list, sets it and returns the start of that list instead.
 */
static const char *skip_value(const char *at, bool *jobs)
{
	for (size_t depth = 0; *(at += strcspn(at, "\"{}[]"));) {
		if (*at != '"') {
			depth += strchr("{[", *at++) ? 1 : -1;
			if (!depth)
				break;
			continue;
		}

		bool is_key = jobs && depth == 1 && !strncmp(at, JOBS_KEY, strlen(JOBS_KEY));

		at = skip_blanks(skip_string(at));
		if (is_key && *at == ':' && *skip_blanks(at + 1) == '[') {
			*jobs = true;
			return skip_blanks(at + 1);
		}
	}
	return at;
}

static size_t line_at(struct json_scan *scan, const char *at)
{
	for (; scan->counted < at; scan->counted++)
		scan->line += *scan->counted == '\n';
	return scan->line;
}

/* Slurm copies a name's bytes, whatever their encoding. */
static json_t *load(struct text_span text, json_error_t *syntax)
{
	size_t size = text.end - text.start;
	json_t *job = json_loadb(text.start, size, JSON_DECODE_INT_AS_REAL, syntax);

	if (job || json_error_code(syntax) != json_error_invalid_utf8)
		return job;

	AUTO_FREE char *copy = alloc_copy(text.start, size);

	for (char *at = copy; *at; at++)
		*at = *at & 0x80 ? '?' : *at;
	return json_loadb(copy, size, JSON_DECODE_INT_AS_REAL, syntax);
}

static void take_job(struct json_scan *scan, struct text_span text)
{
	json_error_t syntax;
	struct error why;
	AUTO_JSON json_t *job = load(text, &syntax);
	bool is_sacct = json_object_get(job, "job_id") && json_object_get(job, "time");
	bool is_benchmark = json_object_get(job, "s") && json_object_get(job, "max_rss");

	scan->known_jobs += is_sacct || is_benchmark || !job;
	scan->unknown_jobs += job && !is_sacct && !is_benchmark;
	if ((is_sacct && sacct_take_json(job, scan->import, &why)) ||
	    (is_benchmark && snakemake_take_json(job, scan->import, &why)))
		return;
	if (!job) {
		error_set(&why, "the JSON is invalid: %s", syntax.text);
		error_remedy(&why, "Write the file again. It may have been truncated.");
	} else if (!is_sacct && !is_benchmark) {
		error_set(&why, "the object is neither a sacct job nor a Snakemake benchmark");
		error_remedy(&why, "Remove it.");
	}
	import_skip_row(scan->import, line_at(scan, text.start) + (job ? 0 : syntax.line - 1),
			&why);
}

static const char *take_list(struct json_scan *scan, const char *at)
{
	struct error why;

	scan->has_list = true;
	for (at++; *(at += strspn(at, BLANKS ",")) == '{';) {
		struct text_span job = {at, skip_value(at, NULL)};

		take_job(scan, job);
		if (!*(at = job.end) && at[-1] != '}')
			return at;
	}
	if (*at == ']')
		return at + 1;
	error_set(&why, "the list of jobs ends unexpectedly");
	error_remedy(&why, "Write the file again. Jobs after this line are missing.");
	import_skip_row(scan->import, line_at(scan, at), &why);
	return at;
}

/* Past the keys that follow a document's jobs. */
static const char *skip_rest_of_object(const char *at)
{
	while (*(at += strcspn(at, "\"{[}")) && *at != '}')
		at = *at == '"' ? skip_string(at) : skip_value(at, NULL);
	return at;
}

bool json_jobs_import(struct import_state *import, const char *text, struct error *error)
{
	struct json_scan scan = {.import = import, .counted = text, .line = 1};

	for (const char *at = json_jobs_start(text); *(at += strcspn(at, "{["));) {
		bool has_jobs = false;
		const char *end = *at == '[' ? take_list(&scan, at) : skip_value(at, &has_jobs);

		if (has_jobs)
			end = skip_rest_of_object(take_list(&scan, end));
		else if (*at == '{')
			take_job(&scan, (struct text_span){at, end});
		at = end;
	}
	sacct_importer.finish(import);
	if (scan.known_jobs || (scan.has_list && !scan.unknown_jobs))
		return true;
	if (unsupported_identify(text, error))
		return false;
	error_set(error, "it is JSON, but not from `sacct --json` or a Snakemake benchmark");
	return error_remedy(error, "Import one of those, or a table.");
}
