/* What must hold for any run and any machines, whichever of their figures are missing. */
#include "unit.h"

#include <string.h>

#include "base/text.h"
#include "model/schema/reader.h"
#include "plan/place.h"

#define TRIALS 1500
#define ROUNDING 1e-9

struct range {
	const char *key;
	double typical;
	int direction; /* 1 if more of it is better, -1 if less is */
};

static const struct range machine_figures[] = {
	{"cores", 12, 1},
	{"cpus", 24, 1},
	{"quota_cores", 30, 1},
	{"cpu.scalar_ops_per_s", 3e9, 1},
	{"cpu.loaded_scalar_ops_per_s", 2e9, 1},
	{"cpu.vector_flops_per_s", 4e10, 1},
	{"cpu.loaded_vector_flops_per_s", 3e10, 1},
	{"caches[0].bytes", 3e7, 1},
	{"caches[0].bandwidth_bytes_per_s", 4e10, 1},
	{"memory.bytes", 1e10, 1},
	{"memory.bandwidth_bytes_per_s", 1e11, 1},
	{"memory.core_bandwidth_bytes_per_s", 1e10, 1},
	{"memory.latency_s", 1e-7, -1},
	{"storage[0].read_bytes_per_s", 1e9, 1},
	{"storage[0].write_bytes_per_s", 1e9, 1},
	{"storage[0].cached_write_bytes_per_s", 2e9, 1},
	{"storage[0].small_requests_per_s", 1e4, 1},
	{"storage[0].metadata_calls_per_s", 1e4, 1},
	{"storage[0].sync_s", 1e-3, -1},
	{"storage[1].read_bytes_per_s", 1e8, 1},
	{"storage[1].write_bytes_per_s", 1e8, 1},
	{"storage[1].cached_write_bytes_per_s", 2e8, 1},
	{"storage[1].small_requests_per_s", 1e3, 1},
	{"storage[1].metadata_calls_per_s", 1e3, 1},
	{"storage[1].sync_s", 1e-2, -1},
	{"network.bandwidth_bytes_per_s", 1e9, 1},
	{"network.latency_s", 1e-5, -1},
	{"gpus[0].flops_per_s", 1e13, 1},
};

static const struct range run_figures[] = {
	{"cpu.cores_busy", 4},
	{"cpu.system_s", 30},
	{"cpu.vector_share", 0.1},
	{"cpu.recording_s", 3},
	{"cpu.run_queue_wait_s", 50},
	{"cpu.self_queued_s", 20},
	{"cpu.throttled_period_share", 0.005},
	{"budget_s", 400},
	{"mpi.ranks", 6},
	{"memory.working_set_bytes", 1e7},
	{"io.read_bytes", 1e10},
	{"io.write_bytes", 1e10},
	{"io.read_calls", 1e5},
	{"io.syncs", 1e3},
	{"io.sequential_share", 0.1},
	{"network.tcp.sent_bytes", 1e9},
	{"allocation.cores", 30},
	{"allocation.quota_cores", 30},
};

static bool is_count(const char *key)
{
	return !strcmp(key, "cores") || !strcmp(key, "cpus");
}

/* `key` is as in "storage[1].sync_s". The rows of a list are made in order. */
static void set_at(json_t *document, const char *key, json_t *value)
{
	size_t length = strcspn(key, ".[");
	bool is_list = key[length] == '[';

	if (!key[length]) {
		json_object_set_new(document, key, value);
		return;
	}
	if (!json_object_getn(document, key, length))
		json_object_setn_new(document, key, length, is_list ? json_array() : json_object());

	json_t *inner = json_object_getn(document, key, length);
	size_t row = is_list ? key[length + 1] - '0' : 0;

	if (is_list && row == json_array_size(inner))
		json_array_append_new(inner, json_object());
	set_at(is_list ? json_array_get(inner, row) : inner, strchr(key, '.') + 1, value);
}

static void fill(json_t *document, struct seed *seed, const struct range *ranges, size_t count)
{
	for (const struct range *range = ranges; range < ranges + count; range++) {
		double value = range->typical * pow(10, 2 * erand48(seed->state) - 1);

		set_at(document, range->key,
		       !random_below(seed, 4)
			       ? json_null()
			       : json_real(is_count(range->key) ? ceil(value) : value));
	}
}

static json_t *random_run(struct seed *seed)
{
	static const char *const file_systems[] = {"ext4", "nfs", "tmpfs"};
	json_t *run = json_pack("{s:f, s:{}}", "wall_s", 100.0, "budget"), *phases = json_array();

	fill(run, seed, run_figures, COUNT_OF(run_figures));
	set_at(run, "files.top[0].fs_type", json_string(file_systems[random_below(seed, 3)]));
	for (int part = 0; part < PART_COUNT; part++)
		if (!random_below(seed, 3))
			json_object_set_new(json_object_get(run, "budget"), part_names[part],
					    json_real(erand48(seed->state)));
	for (int i = 0, count = random_below(seed, 3); i < count; i++) {
		double busy = pow(30, erand48(seed->state));

		json_array_append_new(
			phases, json_pack("{s:i, s:i, s:f, s:f, s:f, s:O}", "start_s", 50 * i,
					  "end_s", 50 * i + 50, "cores_busy", busy, "cores_working",
					  busy * erand48(seed->state), "working_set_bytes",
					  pow(10, 6 + 3 * erand48(seed->state)), "budget",
					  json_object_get(run, "budget")));
	}
	json_object_set_new(run, "phases", phases);
	return run;
}

static json_t *random_machine(struct seed *seed)
{
	json_t *document = json_pack("{s:i, s:s}", "schema", 1, "name", "any");

	fill(document, seed, machine_figures, COUNT_OF(machine_figures));
	set_at(document, "storage[0].fs_type", json_string("ext4"));
	set_at(document, "storage[1].fs_type", json_string("nfs"));
	if (random_below(seed, 2)) {
		set_at(document, "storage[0].path", json_string("/local"));
		set_at(document, "storage[1].path", json_string("/home"));
	}
	if (random_below(seed, 2)) {
		set_at(document, "cpu.model", json_string("one model"));
		json_object_set_new(document, "spread",
				    json_pack("{s:f, s:f}", "cpu.scalar_ops_per_s", 0.03,
					      "memory.bandwidth_bytes_per_s", 0.03));
	}
	return document;
}

static json_t *figure_of(const json_t *document, const char *key)
{
	const char *row = strchr(key, '[');

	return row ? json_at(json_array_get(json_object_getn(document, key, row - key),
					    row[1] - '0'),
			     row + strlen("[0]."))
		   : json_at(document, key);
}

/* The job's files may move from either storage to the other. */
static bool has_figure(const json_t *document, const char *key)
{
	AUTO_FREE char *twin = alloc_string(key);

	if (text_starts_with(key, "storage["))
		twin[strlen("storage[")] ^= 1;
	return figure_of(document, key) && figure_of(document, twin);
}

/*
 * A figure that the source lacks stands for both machines, so a lower one is not worse. A job that
 * `fills` other cores is another job.
 */
static json_t *worsened(const json_t *document, const json_t *source, bool fills, struct seed *seed)
{
	json_t *worse = json_deep_copy(document);
	uint64_t rarity = 1 + random_below(seed, 12);

	for (size_t i = 0; i < COUNT_OF(machine_figures); i++) {
		const struct range *range = &machine_figures[i];
		json_t *figure = figure_of(worse, range->key);
		double value =
			json_real_value(figure) / pow(8, range->direction * erand48(seed->state));

		if (!random_below(seed, rarity) && has_figure(source, range->key) &&
		    !(fills && is_count(range->key)))
			json_real_set(figure, is_count(range->key) ? ceil(value) : value);
	}
	return worse;
}

/* The first of the machines is the run's own. */
static void open_predictor(struct predictor *predictor, const json_t *run, json_t *const *machines,
			   size_t count, bool fills)
{
	struct error error;

	*predictor = (struct predictor){.offered = count, .options.fills = fills};
	for (size_t i = 0; i < count; i++) {
		json_object_set_new(machines[i], "name", json_sprintf("%zu", i));

		AUTO_FREE char *text = json_dumps(machines[i], 0);

		assert_true(
			target_parse(array_push(&predictor->targets, {0}), text, "any", &error));
	}
	predictor->from = predictor->targets.items;

	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();
	CLEANUP(schema_reader_free) struct schema_reader reader = {.file = "run", .error = &error};

	assert_true(schema_read(&reader, fingerprint_schema(), fingerprint, run));
	predictor_add_run(fingerprint, predictor);
	assert_true(predictor_prepare(predictor, &error));
}

static struct time_estimate predicted(const struct predictor *predictor, size_t machine)
{
	return predictor_estimate(predictor, predictor->runs.items,
				  &predictor->targets.items[machine]);
}

TEST(predictions_add_up_and_begin_from_the_run)
{
	struct seed seed = {{8}};

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_JSON json_t *run = random_run(&seed), *own = random_machine(&seed),
				 *other = random_machine(&seed);
		CLEANUP(predictor_free) struct predictor predictor;

		open_predictor(&predictor, run, (json_t *[]){own, other}, 2, false);

		const struct baseline *baseline = &predictor.runs.items->baseline;
		struct time_estimate there = predicted(&predictor, 1);
		double sum_s = 0;

		assert_between(
			estimate_time(baseline, &baseline->allowed, &predictor.options).wall_s,
			99.999, 100.001);
		for (int part = 0; part < PART_COUNT; part++) {
			assert_true(there.seconds[part] >= 0);
			sum_s += there.seconds[part];
		}
		assert_between(sum_s / there.wall_s, 0.999999, 1.000001);
		assert_true(time_estimate_low_s(&there) < there.wall_s &&
			    isfinite(time_estimate_high_s(&there)));
	}
}

TEST(equal_targets_give_equal_times)
{
	struct seed seed = {{16}};
	struct goal goal = {.weights[MEASURE_TIME] = 1, .deadline_s = NAN, .cost_limit = NAN};
	int ranked = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_JSON json_t *run = random_run(&seed), *own = random_machine(&seed),
				 *copy = json_deep_copy(own);
		CLEANUP(predictor_free) struct predictor predictor;

		open_predictor(&predictor, run, (json_t *[]){own, copy}, 2, trial % 2);

		struct time_estimate here = predicted(&predictor, 0),
				     there = predicted(&predictor, 1);
		CLEANUP(target_ranking_free)
		struct target_ranking placement = place_one(&predictor, &goal);

		assert_true(here.wall_s == there.wall_s);
		assert_memory_equal(here.seconds, there.seconds, sizeof(here.seconds));
		/* Two files that give no speed are not known to be of equal machines. */
		if (figure_of(own, "cpu.scalar_ops_per_s"))
			assert_true(here.spread == there.spread);
		if (!figure_of(run, "allocation.cores") &&
		    !figure_of(run, "allocation.quota_cores"))
			assert_between(there.wall_s, 100 - ROUNDING, 100 + ROUNDING);
		if (!placement.ranking.count)
			continue;
		ranked++;
		assert_string_equal(placement.ranking.items[0].target, "0");
		assert_true(placement.ranking.items[1].score == 1);
	}
	assert_true(ranked > TRIALS / 2);
}

TEST(a_target_that_is_nowhere_better_is_never_quicker)
{
	struct seed seed = {{61}};
	int slower = 0;

	for (int trial = 0; trial < TRIALS; trial++) {
		AUTO_JSON json_t *run = random_run(&seed), *own = random_machine(&seed),
				 *other = random_machine(&seed);
		bool fills = trial % 4 == 0;
		AUTO_JSON json_t *below_own = worsened(own, own, fills, &seed),
				 *below_other = worsened(other, own, fills, &seed);
		CLEANUP(predictor_free) struct predictor predictor;

		open_predictor(&predictor, run, (json_t *[]){own, below_own, other, below_other}, 4,
			       fills);
		for (size_t better = 0; better < 4; better += 2) {
			double ratio = predicted(&predictor, better + 1).wall_s /
				       predicted(&predictor, better).wall_s;

			slower += ratio > 1.01;
			if (!(ratio > 1 - ROUNDING))
				fail_msg("in trial %d, a worse machine takes %g of the time", trial,
					 ratio);
		}
	}
	assert_true(slower > TRIALS / 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(predictions_add_up_and_begin_from_the_run),
		cmocka_unit_test(equal_targets_give_equal_times),
		cmocka_unit_test(a_target_that_is_nowhere_better_is_never_quicker),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
