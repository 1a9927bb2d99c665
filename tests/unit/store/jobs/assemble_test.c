#include "store/jobs/assemble.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "unit.h"

#define START_S 1800000000.0

static run_list runs;
static struct job_record_list records;
static struct job_row_list rows;

/* Job 7 of ann, on 2 CPUs of each node. A run keeps one CPU busy. */
static struct run_summary *add_run(const char *step, const char *node, double start_s,
				   double wall_s)
{
	AUTO_FINGERPRINT struct fingerprint *run = fingerprint_new();
	bool is_script = !strcmp(step, "batch");

	text_set(&run->program, is_script ? "bash" : "solver");
	text_set(&run->started_at, UTC_TEXT(START_S + start_s));
	text_list_add(&run->nodes, node);
	run->wall_s = wall_s;
	run->exit_code = 0;
	run->bound = PART_COMPUTE;
	run->budget[PART_COMPUTE] = 1;
	run->budget_s = wall_s;
	run->request.cpus = 2;
	text_set(&run->job.source, "slurm");
	text_set(&run->job.id, "7");
	text_set(&run->job.step, step);
	text_set(&run->job.recorded, is_script ? "script" : "node");
	text_set(&run->job.user, "ann");
	text_set(&run->job.name, "wave");
	run->job.attempt = 0;
	run->job.nodes = 1;

	struct run_summary *summary = summary_of(run, true);

	summary->row.path = alloc_printf("%zu.whorl", runs.count);
	summary->usage->cpu_s = wall_s;
	array_push(&runs, {summary});
	return summary;
}

static struct job_record *add_record(const char *state, double start_s, double wall_s)
{
	struct job_record *record = schema_append(job_record, &records);

	text_set(&record->cluster, "lab");
	text_set(&record->raw_id, "7");
	text_set(&record->id, "7");
	text_set(&record->name, "wave");
	text_set(&record->user, "ann");
	text_set(&record->node_list, "n[1-2]");
	text_set(&record->state, state);
	record->start_s = START_S + start_s;
	record->end_s = strcmp(state, "RUNNING") != 0 ? record->start_s + wall_s : NAN;
	record->wall_s = wall_s;
	record->nodes = record->steps = 1;
	record->cpus = 2;
	return record;
}

static void add_finding(struct run_summary *run, const char *id, double cost_s)
{
	struct fingerprint_finding *finding =
		schema_append(fingerprint_finding, &run->usage->findings);

	text_set(&finding->id, id);
	finding->cost_s = cost_s;
}

static void keep(const struct job_row *row, void *unused)
{
	(void)unused;
	schema_copy(job_row_schema(), schema_append(job_row, &rows), row);
}

static void free_rows(void)
{
	array_each (row, &rows)
		schema_clear(job_row_schema(), row);
	array_free(&rows);
}

static const struct job_row *assemble(size_t expected)
{
	free_rows();
	job_assemble_all(
		&(struct job_sources){runs.items, runs.count, records.items, records.count}, keep,
		NULL);
	assert_int_equal(rows.count, expected);
	return rows.items;
}

static int forget(void **state)
{
	(void)state;
	free_rows();
	run_list_free(&runs);
	array_each (record, &records)
		schema_clear(job_record_schema(), record);
	array_free(&records);
	return 0;
}

TEST(a_profile_joins_only_its_own_record)
{
	struct run_summary *run = add_run("batch", "n1.example", 0, 3600);
	struct job_record *record = add_record("TIMEOUT", 0, 3600);

	assert_string_equal(assemble(1)->state, "timed-out");
	assert_true(rows.items->core_hours == 2 && rows.items->idle_core_hours == 1);
	record->start_s += 30; /* a clock that is off */
	assemble(1);
	text_set(&record->name, "other");
	assemble(2);
	record->start_s -= 30;
	assemble(1);
	text_set(&run->row.node, "n10"); /* another cluster */
	assemble(2);
	text_set(&record->name, "wave");
	text_set(&record->user, "bob");
	assemble(2);
	text_set(&record->user, "ann");
	record->start_s += 86400; /* a reused id */
	record->end_s += 86400;
	assert_int_equal(assemble(2)->profiles, 0);
	assert_null(rows.items[1].cluster);
}

TEST(attempts_are_apart_with_or_without_records)
{
	add_run("batch", "n1", 0, 100);
	add_run("batch", "n1", 0, 100); /* a copy */
	add_run("batch", "n1", 100, 50)->usage->attempt = 1;
	assert_true(assemble(2)->profiles == 1 && rows.items[1].attempt == 1);
	add_record("COMPLETED", 100, 50);
	add_record("REQUEUED", 0, 100);
	assert_string_equal(assemble(2)->state, "cancelled");
	assert_true(rows.items[1].attempt == 1 && rows.items[1].profiles == 1);
}

TEST(a_resized_job_is_one_attempt)
{
	add_record("RESIZING", 0, 3600)->cpus = 4;
	add_record("COMPLETED", 3600, 3600);
	assert_true(assemble(1)->core_hours == 6 && rows.items->wall_s == 7200);
}

TEST(a_component_has_only_the_work_on_its_own_nodes)
{
	text_set(&add_record("COMPLETED", 0, 3600)->id, "7+0");
	add_run("0", "n1", 0, 3600);
	add_run("0", "n3", 0, 3600);
	assert_true(assemble(1)->profiles == 1 && rows.items->idle_core_hours == 1);
}

TEST(unmeasured_work_is_no_waste)
{
	struct job_record *record = add_record("COMPLETED", 0, 3600);

	assert_true(isnan(assemble(1)->idle_core_hours));
	assert_non_null(rows.items->waste_reason);
	add_run("batch", "n1", 0, 3600);
	record->steps = 2;
	assert_true(isnan(assemble(1)->idle_core_hours));
	record->cpu_s = 5400;
	assert_true(assemble(1)->idle_core_hours == 0.5);
}

TEST(a_record_that_was_not_updated_yields_to_the_profile)
{
	add_record("RUNNING", 0, 10);
	add_run("batch", "n1", 0, 3600);
	assert_string_equal(assemble(1)->state, "completed");
	assert_true(rows.items->core_hours == 2);
}

TEST(steps_and_nodes_weigh_by_their_time)
{
	struct run_summary *script = add_run("batch", "n1", 0, 1000);
	struct run_summary *brief = add_run("0", "n1", 0, 10);

	script->usage->launches = flag_of(true);
	script->usage->cpu_s = 0.1;
	text_set(&script->row.bound, NULL);
	text_set(&brief->row.program, "setup");
	text_set(&brief->row.bound, "io");
	brief->usage->budget[PART_IO] = 1;
	brief->usage->budget[PART_COMPUTE] = 0;
	add_finding(brief, "small-io", 9);
	for (int node = 1; node <= 2; node++) {
		struct run_summary *run = add_run("1", node == 1 ? "n1" : "n2", 10, 990);

		run->usage->step_nodes = 2;
		add_finding(run, "gil", 100 * node);
	}

	const struct job_row *row = assemble(1);

	assert_string_equal(row->program, "solver");
	assert_string_equal(row->bound, "compute");
	assert_true(row->findings.count == 1 && row->finding_s == 150);

	/* The merge at the job's end counts only while it covers all the profiles. */
	text_set(&script->usage->job.bound, "memory");
	script->usage->job.profiles = 4;
	assert_string_equal(assemble(1)->bound, "memory");
	script->usage->job.profiles = 3;
	assert_string_equal(assemble(1)->bound, "compute");
}

TEST(recordings_outside_a_batch_job_stay_apart)
{
	for (int i = 0; i < 2; i++) {
		struct run_summary *run = add_run("0", "n1", 0, 10);

		text_set(&run->row.job_id, NULL);
		text_set(&run->row.step, NULL);
		text_set(&run->row.path, "both.json");
	}
	assemble(2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(a_profile_joins_only_its_own_record, forget),
		cmocka_unit_test_teardown(attempts_are_apart_with_or_without_records, forget),
		cmocka_unit_test_teardown(a_resized_job_is_one_attempt, forget),
		cmocka_unit_test_teardown(a_component_has_only_the_work_on_its_own_nodes, forget),
		cmocka_unit_test_teardown(unmeasured_work_is_no_waste, forget),
		cmocka_unit_test_teardown(a_record_that_was_not_updated_yields_to_the_profile,
					  forget),
		cmocka_unit_test_teardown(steps_and_nodes_weigh_by_their_time, forget),
		cmocka_unit_test_teardown(recordings_outside_a_batch_job_stay_apart, forget),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
