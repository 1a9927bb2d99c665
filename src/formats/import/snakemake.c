#include "formats/import/snakemake.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "base/units.h"

/* Snakemake samples a job twice a second at first, and then every 30 s. */
#define FAST_SAMPLING_S 15.5
#define INTERVAL_S 30
#define SHORTEST_SAMPLED_S 2
#define WELL_SAMPLED_SHARE 0.8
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

/* The convention is benchmarks/RULE/SAMPLE.tsv. Any other file is named after its path.
 */
static char *name_from_path(const struct import_state *import)
{
	AUTO_FREE char *copy = alloc_string(import->path);
	const char *rule = NULL, *before = NULL;

	if (!strcmp(import->path, "/dev/stdin"))
		return NULL;
	for (char *rest = copy, *part; (part = strsep(&rest, "/")) && rest; before = part)
		rule = text_is_in(before, FOLDERS) ? part : text_is_in(part, FOLDERS) ? NULL : rule;
	if (rule)
		return alloc_string(rule);
	return without_endings(
		import->options.folder && text_starts_with(import->path, import->options.folder)
			? import->path + strlen(import->options.folder)
			: basename(import->path));
}

static double figure(struct row *row, int column)
{
	return row_checked(row, column, quantity_number(row->cells[column] ?: ""),
			   "1234.56, with no separator between thousands");
}

/* Looks up a key in the resources, which are a Python or JSON dictionary. */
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

/* The time of the last sample. All figures but the run time end there. */
static double sampled_s(double wall_s)
{
	return fmin(wall_s, FAST_SAMPLING_S + INTERVAL_S * floor(fmax(wall_s - FAST_SAMPLING_S, 0) /
								 INTERVAL_S));
}

static void take(struct row *row, struct import_state *import)
{
	struct accounting_record run = accounting_record_new(snakemake_importer.name);

	run.wall_s = row->cells[SECONDS] ? figure(row, SECONDS) : row_seconds(row, CLOCK_TIME, NAN);

	double sampled_share = sampled_s(run.wall_s) / run.wall_s;

	/* A job that ended before the first sample has 0. */
	run.cores_busy = either(figure(row, CPU_TIME) / run.wall_s ?: NAN,
				figure(row, MEAN_LOAD) / 100 ?: NAN);
	run.cores_busy /= sampled_share < WELL_SAMPLED_SHARE ? sampled_share : 1;
	run.peak_bytes = run.node_peak_bytes = figure(row, MAX_RSS) * MIB ?: NAN;
	run.peak_is_lower_bound = run.wall_s < SHORTEST_SAMPLED_S || sampled_share < 0.5;
	run.peak_is_upper_bound =
		!run.peak_is_lower_bound &&
		run.peak_bytes > SHARING_FACTOR * (figure(row, MAX_PSS) ?: NAN) * MIB;
	run.read_bytes = figure(row, IO_IN) * MIB;
	run.write_bytes = figure(row, IO_OUT) * MIB;
	run.requested_cpus = row_count(row, THREADS) ?: NAN;
	run.requested_bytes = either(resource(row, "mem_mib") * MIB, resource(row, "mem_mb") * 1e6);
	run.time_limit_s = resource(row, "runtime") * 60;
	if (row->is_invalid)
		return;
	if (isnan(run.wall_s)) {
		import->records->unstarted++;
		return;
	}
	/* A job that fails leaves no benchmark. */
	run.state = JOB_COMPLETED;
	run.nodes = 1;
	run.name = alloc_string(row->cells[RULE_NAME] ?: import->options.name)
			   ?: name_from_path(import);
	import->records->named_by_path +=
		run.name && !row->cells[RULE_NAME] && !import->options.name;
	array_push(&import->records->runs, run);
}

bool snakemake_take_json(const json_t *record, struct import_state *import, struct error *why)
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
	take(&row, import);
	return !row.is_invalid;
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
