#include "formats/import/snakemake.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"

/* It looks at a job twice a second at first, and then every 30 s. */
#define CLOSELY_WATCHED_S 15.5
#define INTERVAL_S 30
#define SHORTEST_WATCHED_S 2
#define WELL_WATCHED_SHARE 0.8
/* Beyond this many times its PSS, a job's RSS has shared pages in it more than once. */
#define SHARING_FACTOR 1.1
#define FOLDERS NAME_LIST("benchmarks", "benchmark")
#define ENDINGS NAME_LIST(".tsv", ".txt", ".csv", ".jsonl", ".json", ".log", ".benchmark", ".bench")

enum {
	SECONDS,
	CLOCK_TIME,
	MAX_RSS,
	MAX_PSS,
	IO_IN,
	IO_OUT,
	MEAN_LOAD,
	CPU_TIME,
	RULE_NAME,
	THREADS,
	RESOURCES,
};

static char *without_endings(const char *path)
{
	char *name = alloc_string(path);

	for (char *dot; (dot = strrchr(name, '.')) && dot > name && text_is_in(dot, ENDINGS);)
		*dot = '\0';
	return name;
}

/* By custom it is benchmarks/RULE/SAMPLE.tsv. Other files are kept apart, as they may be two rules.
 */
static char *name_from_path(const struct reading *reading)
{
	AUTO_FREE char *copy = alloc_string(reading->path);
	const char *rule = NULL, *before = NULL;

	if (!strcmp(reading->path, "/dev/stdin"))
		return NULL;
	for (char *rest = copy, *part; (part = strsep(&rest, "/")) && rest; before = part)
		rule = text_is_in(before, FOLDERS) ? part : text_is_in(part, FOLDERS) ? NULL : rule;
	if (rule)
		return alloc_string(rule);
	return without_endings(
		reading->options.folder && text_starts_with(reading->path, reading->options.folder)
			? reading->path + strlen(reading->options.folder)
			: basename(reading->path));
}

static double figure(struct row *row, int column)
{
	return row_checked(row, column, quantity_number(row->cells[column] ?: ""),
			   "1234.56, with no separator between thousands");
}

/* Of a dictionary as Python or JSON writes it. */
static double resource(const struct row *row, const char *name)
{
	const char *text = row->cells[RESOURCES] ?: "";

	for (const char *at = text; (at = strstr(at, name)); at++) {
		const char *after = at + strlen(name);

		if (at > text && strchr("'\"", at[-1]) && *after == at[-1] && after[1] == ':') {
			double value = strtod(after + 2, NULL);

			return value > 0 && value < 1e12 ? value : NAN;
		}
	}
	return NAN;
}

/* Every figure but the time is as of the last look. */
static double watched_s(double wall_s)
{
	return fmin(wall_s,
		    CLOSELY_WATCHED_S +
			    INTERVAL_S * floor(fmax(wall_s - CLOSELY_WATCHED_S, 0) / INTERVAL_S));
}

static void take(struct row *row, struct reading *reading)
{
	struct past_run run = past_run_new(snakemake_importer.name);
	struct past_figures *is = &run.is;

	is->wall_s = row->cells[SECONDS] ? figure(row, SECONDS) : row_seconds(row, CLOCK_TIME, NAN);

	double watched_share = watched_s(is->wall_s) / is->wall_s;

	/* 0 is what a job gets that ended before it was looked at. */
	is->cores_busy = either(figure(row, CPU_TIME) / is->wall_s ?: NAN,
				figure(row, MEAN_LOAD) / 100 ?: NAN);
	is->cores_busy /= watched_share < WELL_WATCHED_SHARE ? watched_share : 1;
	is->peak_bytes = is->node_peak_bytes = figure(row, MAX_RSS) * MIB ?: NAN;
	run.peak_is_lower_bound = is->wall_s < SHORTEST_WATCHED_S || watched_share < 0.5;
	run.peak_is_upper_bound =
		!run.peak_is_lower_bound &&
		is->peak_bytes > SHARING_FACTOR * (figure(row, MAX_PSS) ?: NAN) * MIB;
	is->read_bytes = figure(row, IO_IN) * MIB;
	is->write_bytes = figure(row, IO_OUT) * MIB;
	is->requested_cpus = row_count(row, THREADS) ?: NAN;
	is->requested_bytes = either(resource(row, "mem_mib") * MIB, resource(row, "mem_mb") * 1e6);
	is->time_limit_s = resource(row, "runtime") * 60;
	if (row->is_wrong)
		return;
	if (isnan(is->wall_s)) {
		reading->history->unstarted++;
		return;
	}
	/* A job that fails leaves no benchmark. */
	run.state = JOB_COMPLETED;
	is->nodes = 1;
	run.name = alloc_string(row->cells[RULE_NAME] ?: reading->options.name)
			   ?: name_from_path(reading);
	reading->history->named_by_path +=
		run.name && !row->cells[RULE_NAME] && !reading->options.name;
	array_push(&reading->history->runs, run);
}

bool snakemake_take_json(const json_t *record, struct reading *reading, struct error *why)
{
	struct row row = {.importer = &snakemake_importer, .error = why};
	char numbers[RESOURCES][48];
	AUTO_FREE char *resources = json_dumps(json_object_get(record, "resources"), 0);

	for (int column = 0; column < RESOURCES; column++) {
		const json_t *value = json_object_get(record, snakemake_importer.columns[column]);

		snprintf(numbers[column], sizeof(numbers[column]), "%.6f",
			 json_number_value(value));
		row.cells[column] =
			json_is_number(value) ? numbers[column] : json_string_value(value);
		if (column != RULE_NAME && text_is_in(row.cells[column], EMPTY_CELLS))
			row.cells[column] = NULL;
	}
	row.cells[RESOURCES] = resources;
	take(&row, reading);
	return !row.is_wrong;
}

const struct importer snakemake_importer = {
	.name = "snakemake",
	.columns = {[SECONDS] = "s",
		    [CLOCK_TIME] = "h:m:s",
		    [MAX_RSS] = "max_rss",
		    [MAX_PSS] = "max_pss",
		    [IO_IN] = "io_in",
		    [IO_OUT] = "io_out",
		    [MEAN_LOAD] = "mean_load",
		    [CPU_TIME] = "cpu_time",
		    [RULE_NAME] = "rule_name",
		    [THREADS] = "threads",
		    [RESOURCES] = "resources"},
	.contents =
		(const struct column_content[]){
			{"@(s|max*|io*|meanload|cpu*|jobid|threads)", CONTENT_FIGURE},
			{"@(wildcards|params|resources|inputsizemb)", CONTENT_SCRIPT},
			{0}},
	.name_column = RULE_NAME,
	.identity_columns = COLUMN_BIT(MAX_RSS) | COLUMN_BIT(CLOCK_TIME),
	.time_columns = COLUMN_BIT(SECONDS) | COLUMN_BIT(CLOCK_TIME),
	.hint_columns = COLUMN_BIT(RESOURCES),
	.how_to_write = "Import the file that a rule's `benchmark:` names, with all its columns.",
	.take = take,
};
