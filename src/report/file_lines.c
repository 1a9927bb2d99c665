#include "report/file_lines.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define NOTABLE_SHARE 0.05
/* A file with less of the time in files than this says less than its mount does. */
#define LEADING_SHARE 0.25
#define LONGEST_PROGRAM 16
#define LONGEST_TYPE 12
#define POINTER "see `whorl files`"

static const json_t *first_of(const json_t *fingerprint, const char *key)
{
	return json_array_get(json_at(fingerprint, key), 0);
}

static bool files_are_costly(const json_t *fingerprint)
{
	return NUMBER("budget.io") >= NOTABLE_SHARE &&
	       json_number_at(first_of(fingerprint, "files.top"), "time_s") > 0;
}

void costly_files_line(const json_t *fingerprint, struct clauses *line)
{
	const json_t *file = first_of(fingerprint, "files.top");
	const json_t *mount = first_of(fingerprint, "files.mounts");

	if (!files_are_costly(fingerprint))
		return;

	bool is_spread =
		json_number_at(file, "time_s") < LEADING_SHARE * json_number_at(mount, "time_s");
	const json_t *row = is_spread ? mount : file;
	double paths = json_number_at(mount, "path_count");
	AUTO_FREE char *type = text_printable(json_text_at(row, "fs_type") ?: "", LONGEST_TYPE);
	char before[ROOM], after[ROOM];

	double time_s = json_number_at(row, "time_s");

	snprintf(before, sizeof(before),
		 is_spread && paths > 0 ? "%s%s on %.0f paths in " : "%s%s on ",
		 SECONDS_TEXT(time_s),
		 time_s > NUMBER("wall_s") && NUMBER("wall_s") > 0 ? " of all threads" : "", paths);
	snprintf(after, sizeof(after), *type ? " (%s), " POINTER : "%s, " POINTER, type);

	AUTO_FREE char *path = text_abridged(
		json_text_at(row, "path") ?: "an unknown mount",
		fmax((double)ROOM - text_columns(before) - text_columns(after), LONGEST_TYPE));

	say(line, true, "%s%s%s", before, path, after);
}

void file_count_line(const json_t *fingerprint, struct clauses *line)
{
	double count = NUMBER("files.count");

	say(line, count > 0 && !files_are_costly(fingerprint), "%.0f used, " POINTER, count);
}

static char *program_of(const json_t *edge, const char *key)
{
	return text_abridged(json_text_at(edge, key) ?: "?", LONGEST_PROGRAM);
}

/* Edges that follow on each other make one chain. */
void pipeline_line(const json_t *fingerprint, struct clauses *line)
{
	const json_t *edges = json_at(fingerprint, "files.pipeline");
	double files = NUMBER("files.passed_count");
	double count = fmax(NUMBER("files.edge_count"), json_array_size(edges));
	AUTO_FREE char *chain = alloc_string(""), *last = NULL;
	size_t shown = 0;

	for (; shown < json_array_size(edges); shown++) {
		AUTO_FREE char *writer = program_of(json_array_get(edges, shown), "writer");
		AUTO_FREE char *reader = program_of(json_array_get(edges, shown), "reader");
		bool follows = last && !strcmp(last, writer);
		AUTO_FREE char *longer =
			alloc_printf("%s%s%s -> %s", chain, last && !follows ? ", " : "",
				     follows ? "" : writer, reader);

		if (last && strlen(longer) + (shown + 1 < count ? strlen(", 999 more") : 0) > ROOM)
			break;
		free(chain);
		free(last);
		chain = TAKE(longer);
		last = TAKE(reader);
	}
	if (!shown)
		return;
	say(line, true, "%s", chain);
	say(line, count > shown, "%.0f more", count - shown);
	say(line, files > 0, "through %.0f file%s", files, PLURAL(files));
	say(line, true, "see `whorl files --pipeline`");
}

void folded_line(const json_t *fingerprint, struct clauses *line)
{
	double calls = NUMBER("files.folded.calls"),
	       directories = NUMBER("files.folded.directories");

	if (!(directories > 0 && calls >= 0))
		return;
	say(line, true, "%.0f call%s known only by %.0f director%s", calls, PLURAL(calls),
	    directories, directories == 1 ? "y" : "ies");
	say(line, true, "totals are exact");
}

void dropped_line(const json_t *fingerprint, struct clauses *line)
{
	double events = NUMBER("dropped.trace_events"), records = NUMBER("dropped.file_records");

	say(line, events > 0, "%.0f trace event%s", events, PLURAL(events));
	say(line, events > 0 && NUMBER("trace_events") >= 0, "%s of all",
	    SHARE_TEXT(events / (events + NUMBER("trace_events"))));
	say(line, records > 0, "%.0f record%s of files", records, PLURAL(records));

	double stacks = NUMBER("recorder.skipped.samples") + NUMBER("recorder.skipped.waits") +
			NUMBER("recorder.skipped.mappings") + NUMBER("recorder.skipped.binaries");

	say(line, stacks > 0, "%.0f stack%s left unread to spare the job's CPUs", stacks,
	    PLURAL(stacks));
}
