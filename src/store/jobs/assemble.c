#include "store/jobs/assemble.h"

#include <string.h>

#include "base/text.h"
#include "base/text_index.h"
#include "model/slurm_states.h"
#include "store/jobs/attempt.h"
#include "store/jobs/job_usage.h"
#include "store/jobs/job_verdict.h"

char *job_key_of_run(const struct run_summary *run)
{
	const struct run_row *row = &run->row;

	if (job_run_has_scheduler_id(row, run->usage))
		return alloc_string(row->job_id);
	/* Outside a batch job, the id of the MPI launch joins its nodes. */
	if (row->step && run->usage->recorded)
		return alloc_string(row->step);
	/* An imported id is unique only within its file: Nextflow numbers each pipeline from 1. */
	return alloc_printf("%s/%s", row->path ?: "", row->job_id ?: "");
}

bool job_run_is_of_slurm(const struct run_summary *run)
{
	return job_run_has_scheduler_id(&run->row, run->usage) &&
	       text_is_in(run->usage->source, NAME_LIST("slurm"));
}

static bool has_state(const struct job_run *run, enum job_state state)
{
	return text_is_in(run->row->state, NAME_LIST(job_state_names[state]));
}

static bool any_has_state(const struct job_attempt *attempt, enum job_state state)
{
	array_each (run, &attempt->runs)
		if (has_state(run, state))
			return true;
	return false;
}

/* The script's outcome is the job's. Without a script, it is that of the first step that failed. */
static const struct job_run *decisive_run(const struct job_attempt *attempt)
{
	const struct job_run *script = job_attempt_script(attempt);

	if (script)
		return script;
	array_each (run, &attempt->runs)
		if (job_run_is_running(run))
			return run;
	array_each (run, &attempt->runs)
		if (run->row->exit_code > 0)
			return run;
	array_each (run, &attempt->runs)
		if (isnan(run->row->exit_code))
			return run;
	return attempt->runs.items;
}

static enum job_state recorded_state(const struct job_run *run)
{
	for (int state = 0; state < JOB_STATE_COUNT; state++)
		if (has_state(run, state))
			return state;
	/* A recording that is incomplete may still have seen the command end. */
	return run->row->exit_code == 0 ? JOB_COMPLETED : JOB_STATE_COUNT;
}

static void describe_outcome(const struct job_attempt *attempt, struct job_row *row)
{
	const struct job_record *record = attempt->allocation.record;
	const struct job_run *run = decisive_run(attempt);
	enum job_state state;

	if (record && !(job_attempt_script(attempt) && job_record_is_stale(attempt))) {
		state = slurm_state_named(record->state);
		row->exit_code = record->exit_code;
		text_set(&row->scheduler_state, record->state);
	} else {
		state = recorded_state(run);
		row->exit_code = run->row->exit_code;
	}
	/* Slurm calls a job failed if its script passed on the status of a step that was killed. */
	if (state == JOB_FAILED && (any_has_state(attempt, JOB_OUT_OF_MEMORY) ||
				    (record && record->has_step_out_of_memory.is_true)))
		state = JOB_OUT_OF_MEMORY;
	text_set(&row->state, state == JOB_STATE_COUNT ? NULL : job_state_names[state]);
}

static void identify_by_run(const struct job_run *run, struct job_row *row)
{
	text_set(&row->id, run->usage->array_id ?: run->row->job_id ?: run->row->step);
	text_set(&row->raw_id, run->row->job_id);
	text_set(&row->name, run->row->job_name);
	text_set(&row->user, run->row->user);
	text_set(&row->partition, run->row->partition);
}

static void identify_by_record(const struct job_record *record, struct job_row *row)
{
	text_set(&row->id, record->id);
	text_set(&row->raw_id, record->raw_id);
	text_set(&row->cluster, record->cluster);
	text_set(&row->name, record->name);
	text_set(&row->user, record->user);
	text_set(&row->account, record->account);
	text_set(&row->partition, record->partition);
	text_set(&row->qos, record->qos);
}

static void identify(const struct job_attempt *attempt, struct job_row *row)
{
	if (attempt->allocation.record)
		identify_by_record(attempt->allocation.record, row);
	else
		identify_by_run(job_attempt_script(attempt) ?: attempt->runs.items, row);
	/* The records of earlier attempts may be older than any that were fetched. */
	row->attempt = attempt->allocation.number;
	array_each (run, &attempt->runs)
		row->attempt = fmax(row->attempt, run->usage->attempt);
}

static void add_known(double *total, double amount)
{
	if (!isnan(amount))
		*total = either(*total, 0) + amount;
}

static void add_load(struct job_file_system *total, const struct fingerprint_file_system *load,
		     double offset_s)
{
	add_known(&total->read_bytes, load->read_bytes);
	add_known(&total->write_bytes, load->write_bytes);
	add_known(&total->calls, load->calls);
	add_known(&total->time_s, load->time_s);
	array_each (period, &load->busy) {
		struct fingerprint_busy_period *copy = array_push(&total->busy, {0});

		*copy = *period;
		copy->start_s += offset_s;
		copy->end_s += offset_s;
	}
}

static void describe_load(const struct job_attempt *attempt, double start_s, struct job_row *row)
{
	AUTO_TEXT_INDEX struct text_index keys = {0};

	array_each (run, &attempt->runs) {
		array_each (load, &run->usage->file_systems) {
			const char *node = load->is_shared.is_true ? NULL : run->row->node;
			AUTO_FREE char *key = alloc_printf("%zu %s%s", strlen(node ?: ""),
							   node ?: "", load->path ?: "");
			size_t number = text_index_add(&keys, key);

			if (number == row->file_systems.count) {
				struct job_file_system *added =
					schema_append(job_file_system, &row->file_systems);

				text_set(&added->path, load->path);
				text_set(&added->node, node);
				text_set(&added->fs_type, load->fs_type);
				added->is_shared = load->is_shared;
				schema_start_list(&added->busy);
			}
			add_load(&row->file_systems.items[number], load,
				 fmax(run->start_s - start_s, 0));
		}
	}
}

static void list_profiles(const struct job_attempt *attempt, struct job_row *row)
{
	schema_start_list(&row->paths);
	row->profiles = attempt->runs.count;
	array_each (run, &attempt->runs)
		if (run->row->path)
			text_list_add(&row->paths, run->row->path);
}

void job_describe(const struct job_attempt *attempt, struct job_row *row)
{
	schema_init(job_row_schema(), row);
	identify(attempt, row);
	describe_outcome(attempt, row);
	describe_load(attempt, job_describe_usage(attempt, row), row);
	job_describe_verdict(attempt, row);
	list_profiles(attempt, row);
}

void job_assemble(const struct job_sources *sources, job_visitor *visit, void *context)
{
	CLEANUP(job_attempts_free)
	job_attempt_list attempts = job_attempts_find(sources->runs, sources->run_count,
						      sources->records, sources->record_count);

	array_each (attempt, &attempts) {
		struct job_row row;

		job_describe(attempt, &row);
		visit(&row, context);
		schema_clear(job_row_schema(), &row);
	}
}

struct sources_of_key {
	run_list runs;
	struct job_record_list records; /* shallow copies */
};

void job_assemble_all(const struct job_sources *sources, job_visitor *visit, void *context)
{
	AUTO_TEXT_INDEX struct text_index keys = {0};
	AUTO_FREE struct sources_of_key *groups =
		alloc_zeroed(sources->run_count + sources->record_count + 1, sizeof(*groups));

	for (size_t i = 0; i < sources->run_count; i++) {
		AUTO_FREE char *key = job_key_of_run(sources->runs[i]);
		struct sources_of_key *group = &groups[text_index_add(&keys, key)];

		array_push(&group->runs, {sources->runs[i]});
	}
	for (size_t i = 0; i < sources->record_count; i++) {
		struct sources_of_key *group =
			&groups[text_index_add(&keys, sources->records[i].raw_id ?: "")];

		*array_push(&group->records, {0}) = sources->records[i];
	}
	for (struct sources_of_key *group = groups; group < groups + keys.count; group++) {
		job_assemble(&(struct job_sources){group->runs.items, group->runs.count,
						   group->records.items, group->records.count},
			     visit, context);
		array_free(&group->runs);
		array_free(&group->records);
	}
}
