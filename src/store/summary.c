#include "store/summary.h"

#include <string.h>

#include "base/quantity.h"
#include "base/text.h"
#include "model/job_names.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"
#include "model/stored_facts.h"

#include "model/schema/define.h"

#include "store/summary.def"

/* Each needs a new number whenever its keys change, and the first also when an axis does. */
#define SUMMARY_FACT "summary_2"
#define USAGE_FACT "usage_2"
/* It lacks the keys from `source` on. */
#define FIRST_USAGE_FACT "usage_1"
#define VERDICT_FACT "job_verdict_1"

#define STORED_FINDINGS 5

static const char *state_of(const struct fingerprint *fingerprint)
{
	if (fingerprint->job.state != JOB_STATE_COUNT)
		return job_state_names[fingerprint->job.state];
	if (fingerprint->exit_code > 0)
		return job_state_names[JOB_FAILED];
	/* The profile of one node or of a batch script is expected to lack the rest of the job. */
	if (flag_is_false(fingerprint->complete) &&
	    !(fingerprint->gaps.count == 1 &&
	      text_is_in(fingerprint->job.recorded, NAME_LIST("node", "script")) &&
	      fingerprint_has_gap(fingerprint, NAME_LIST("one-node", "ranks-outside"))))
		return "incomplete";
	return fingerprint->exit_code == 0 ? job_state_names[JOB_COMPLETED] : NULL;
}

static double node_count(const struct fingerprint *fingerprint)
{
	return fingerprint->nodes.count ?: fingerprint->job.nodes;
}

/* Earlier releases named every batch job for the scheduler's copy of its script. */
static void rename_script(struct run_row *row)
{
	if (row->program && job_script_is_spooled(row->program))
		text_set(&row->program, row->job_name);
}

static void fill_row(struct run_row *row, const struct fingerprint *fingerprint)
{
	const struct fingerprint_job *job = &fingerprint->job;
	const char *first_word =
		fingerprint->command.count ? basename(*fingerprint->command.items) : NULL;

	schema_init(run_row_schema(), row);
	row->program = alloc_string(fingerprint->program ?: job->name ?: first_word);
	row->command = first_word ? fingerprint_command(fingerprint) : NULL;
	row->job_id = alloc_string(job->id);
	row->user = alloc_string(job->user);
	row->node = alloc_string(fingerprint->nodes.count ? *fingerprint->nodes.items : NULL);
	if (fingerprint->containers.count) {
		row->runtime = alloc_string(fingerprint->containers.items->runtime);
		row->image = alloc_string(fingerprint->containers.items->image);
	}
	row->started_at = alloc_string(fingerprint->started_at);
	row->wall_s = fingerprint->wall_s;
	row->exit_code = fingerprint->exit_code;
	row->state = alloc_string(state_of(fingerprint));
	row->mode = alloc_string(fingerprint->mode);
	if (fingerprint->bound != PART_COUNT)
		row->bound = alloc_string(part_names[fingerprint->bound]);
	row->cores_busy = fingerprint->cpu.cores_busy;
	if (isnan(row->cores_busy) && row->wall_s > 0)
		row->cores_busy = figure_rounded(fingerprint_cpu_s(fingerprint) / row->wall_s);
	row->ranks = fingerprint->mpi.ranks;
	row->peak_bytes =
		either(fingerprint->memory.peak_bytes, fingerprint->memory.node_peak_bytes);
	row->read_bytes = fingerprint->io.read_bytes;
	row->write_bytes = fingerprint->io.write_bytes;
	if (fingerprint->findings.count) {
		row->finding = alloc_string(fingerprint->findings.items->id);
		row->finding_s = fingerprint->findings.items->cost_s;
	}
	row->job_name = alloc_string(job->name);
	row->step = alloc_string(job->step);
	row->partition = alloc_string(job->partition);
	row->nodes = node_count(fingerprint);
	rename_script(row);
}

static void add_findings(struct fingerprint_finding_list *findings,
			 const struct fingerprint *fingerprint)
{
	array_each (finding, &fingerprint->findings) {
		if (findings->count == STORED_FINDINGS)
			break;

		struct fingerprint_finding borrowed;

		schema_init(fingerprint_finding_schema(), &borrowed);
		borrowed.id = finding->id;
		borrowed.functions = finding->functions;
		borrowed.cost_s = finding->cost_s;
		borrowed.summary = finding->summary;
		borrowed.advice = finding->advice;
		borrowed.change = finding->change;
		schema_copy(fingerprint_finding_schema(),
			    schema_append(fingerprint_finding, findings), &borrowed);
	}
}

static struct run_usage *usage_of(const struct fingerprint *fingerprint)
{
	const struct fingerprint_memory *memory = &fingerprint->memory;
	double nodes = fmax(node_count(fingerprint), 1);
	/* An import has only the peak of its fullest node. */
	double peak_bytes = either(memory->peak_bytes, nodes * memory->node_peak_bytes);
	double beyond_peak_bytes =
		either(either(memory->upper_bound_bytes, memory->charged_peak_bytes) -
			       memory->node_peak_bytes,
		       memory->tmpfs_bytes);
	struct run_usage borrowed = {
		.recorded = fingerprint->job.recorded,
		.is_nested = flag_of(fingerprint->job.is_nested.is_true),
		.launches = flag_of(fingerprint_has_gap(fingerprint, NAME_LIST("ranks-outside"))),
		.is_partial = flag_of(fingerprint_has_gap(
			fingerprint, NAME_LIST("unfinished", "cut-short", "end-unseen", "attached",
					       "nodes-missing", "container-outside"))),
		.step_nodes = fingerprint->job.nodes,
		.cpu_s = figure_rounded(fingerprint_billed_cpu_s(fingerprint) +
					fmax(fingerprint->runtime.cpu_s, 0)),
		.peak_bytes = peak_bytes + nodes * (fmax(memory->mapped_file_bytes, 0) +
						    fmax(beyond_peak_bytes, 0)),
		.requested_cpus = fingerprint->request.cpus,
		.requested_nodes = either(fingerprint->request.nodes, nodes),
		.requested_bytes = fingerprint->request.memory_bytes,
		.file_systems = fingerprint->files.file_systems,
		.source = fingerprint->job.source,
		.array_id = fingerprint->job.array_id,
		.attempt = fingerprint->job.attempt,
		.time_limit_s = fingerprint->request.time_limit_s,
		.node_peak_bytes = either(memory->node_peak_bytes, peak_bytes / nodes),
		.budget_s = fingerprint->budget_s,
		.job.profiles = NAN,
	};
	struct run_usage *usage = alloc_zeroed(1, sizeof(*usage));

	memcpy(borrowed.budget, fingerprint->budget, sizeof(borrowed.budget));
	schema_copy(run_usage_schema(), usage, &borrowed);
	add_findings(&usage->findings, fingerprint);
	return usage;
}

struct run_summary *summary_of(const struct fingerprint *fingerprint, bool with_usage)
{
	struct run_summary *summary = alloc_zeroed(1, sizeof(*summary));

	fill_row(&summary->row, fingerprint);
	summary->signature = signature_of(fingerprint);
	summary->usage = with_usage ? usage_of(fingerprint) : NULL;
	return summary;
}

/* Takes over the value. */
static void store_fact(struct profile_writer *writer, const char *name, json_t *value)
{
	AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(11));

	profile_put_text(writer, name, text);
	json_decref(value);
}

void summary_store(struct profile_writer *writer, const struct fingerprint *fingerprint)
{
	CLEANUP(summary_free) struct run_summary *summary = summary_of(fingerprint, true);
	json_t *values = json_array();

	for (int i = 0; i < AXIS_COUNT; i++)
		json_array_append_new(values, json_figure(summary->signature.values[i]));
	store_fact(writer, SUMMARY_FACT,
		   json_pack("[o, o]", schema_to_sparse_json(run_row_schema(), &summary->row),
			     values));
	store_fact(writer, USAGE_FACT, schema_to_sparse_json(run_usage_schema(), summary->usage));
}

void summary_store_verdict(struct profile_writer *script, const struct fingerprint *job,
			   size_t profiles)
{
	struct run_verdict verdict = {
		.profiles = profiles,
		.program = alloc_string(job->program),
		.bound = job->bound == PART_COUNT ? NULL : alloc_string(part_names[job->bound]),
	};

	add_findings(&verdict.findings, job);
	store_fact(script, VERDICT_FACT, schema_to_sparse_json(run_verdict_schema(), &verdict));
	schema_clear(run_verdict_schema(), &verdict);
}

static json_t *fetch_fact(struct reader *profile, const char *name)
{
	AUTO_FREE char *text = stored_facts_text(profile, name);

	return text ? json_loads(text, 0, NULL) : NULL;
}

static bool decode(const struct schema *schema, void *value, const json_t *json)
{
	struct error ignored;
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {.file = "a stored summary", .error = &ignored};

	return schema_read(&reader, schema, value, json);
}

/* Fills in what can be had without analysing the profile. */
static void upgrade_first_usage(struct reader *profile, struct run_summary *summary)
{
	struct run_usage *usage = summary->usage;
	AUTO_FREE char *restarts = stored_facts_text(profile, "restarts");
	AUTO_FREE char *limit = stored_facts_text(profile, "time_limit_s");

	free(usage->source);
	free(usage->array_id);
	usage->source = stored_facts_text(profile, "scheduler");
	usage->array_id = stored_facts_text(profile, "array_id");
	usage->attempt = fmax(quantity_number(restarts ?: ""), 0);
	usage->time_limit_s = quantity_number(limit ?: "");
	usage->node_peak_bytes =
		summary->row.nodes > 1 && text_is_in(usage->recorded, NAME_LIST("merged"))
			? NAN
			: summary->row.peak_bytes;
	schema_normalize(run_usage_schema(), usage);
	if (summary->row.finding) {
		struct fingerprint_finding *finding =
			schema_append(fingerprint_finding, &usage->findings);

		text_set(&finding->id, summary->row.finding);
		finding->cost_s = summary->row.finding_s;
	}
}

static void read_verdict(struct reader *profile, struct run_verdict *verdict)
{
	AUTO_JSON json_t *stored = fetch_fact(profile, VERDICT_FACT);

	schema_clear(run_verdict_schema(), verdict);
	if (stored && !decode(run_verdict_schema(), verdict, stored))
		schema_clear(run_verdict_schema(), verdict);
}

static bool read_usage(struct reader *profile, struct run_summary *summary)
{
	AUTO_JSON json_t *current = fetch_fact(profile, USAGE_FACT);
	AUTO_JSON json_t *first = current ? NULL : fetch_fact(profile, FIRST_USAGE_FACT);

	summary->usage = alloc_zeroed(1, sizeof(*summary->usage));
	if (!decode(run_usage_schema(), summary->usage, current ?: first))
		return false;
	if (first)
		upgrade_first_usage(profile, summary);
	else if (summary->usage->launches.is_true)
		read_verdict(profile, &summary->usage->job);
	return true;
}

struct run_summary *summary_read_stored(const char *path, bool with_usage)
{
	CLEANUP(stored_facts_close) struct reader *profile = stored_facts_open(path);
	AUTO_JSON json_t *stored = fetch_fact(profile, SUMMARY_FACT);
	const json_t *values = json_array_get(stored, 1);
	CLEANUP(summary_free) struct run_summary *summary = alloc_zeroed(1, sizeof(*summary));

	if (json_array_size(values) != AXIS_COUNT ||
	    !decode(run_row_schema(), &summary->row, json_array_get(stored, 0)))
		return NULL;
	/* Only a listing may set these, and anyone may have written the profile. */
	summary->row.distance = summary->row.class = NAN;
	text_set(&summary->row.traits, NULL);
	rename_script(&summary->row);
	for (int i = 0; i < AXIS_COUNT; i++) {
		const json_t *value = json_array_get(values, i);

		summary->signature.values[i] =
			json_is_number(value) ? fmin(fmax(json_number_value(value), 0), 1) : NAN;
	}
	return !with_usage || read_usage(profile, summary) ? TAKE(summary) : NULL;
}

void summary_free(struct run_summary **summary)
{
	if (!*summary)
		return;
	schema_clear(run_row_schema(), &(*summary)->row);
	if ((*summary)->usage)
		schema_clear(run_usage_schema(), (*summary)->usage);
	free((*summary)->usage);
	free(TAKE(*summary));
}

const char *summary_text(const struct run_summary *run, const struct schema_key *column)
{
	const void *member = (const char *)&run->row + column->offset;

	return column->type == SCHEMA_TEXT ? *(char *const *)member : NULL;
}

double summary_number(const struct run_summary *run, const struct schema_key *column)
{
	const void *member = (const char *)&run->row + column->offset;

	return column->type == SCHEMA_TEXT ? NAN : *(const double *)member;
}
