#include "unit.h"

#include <string.h>

#include "model/fingerprint.h"
#include "model/schema/path.h"
#include "model/schema/reader.h"
#include "model/schema/writer.h"
#include "model/schema/yaml.h"

#include "model/schema/declare.h"

#include "sample.def"

#include "model/schema/define.h"

#include "sample.def" /* NOLINT(readability-duplicate-include) */

#define TRIALS 300

static void fill(struct seed *seed, const struct schema *schema, char *value);

static double random_number(struct seed *seed, enum schema_type type)
{
	switch (type) {
	case SCHEMA_SHARE:
	case SCHEMA_SHARES:
		return random_below(seed, 65) / 64.0;
	case SCHEMA_PERCENT:
		return (1 + random_below(seed, 63)) / 64.0;
	case SCHEMA_SIZE:
		return (double)((1 + random_below(seed, 5000)) << random_below(seed, 31));
	case SCHEMA_NUMBER:
	case SCHEMA_DURATION:
	case SCHEMA_INTERVAL:
		return (1 + random_below(seed, 500)) * (random_below(seed, 2) ? 0.25 : 900);
	default:
		return 1 + random_below(seed, 1000);
	}
}

static void fill_item(struct seed *seed, const struct schema_key *key, void *item)
{
	if (key->type <= SCHEMA_TOKEN)
		*(char **)item = alloc_printf("t%zu", (size_t)random_below(seed, 1 << 30));
	else if (key->type == SCHEMA_FLAG)
		*(struct flag *)item = flag_of(random_below(seed, 2));
	else if (key->type == SCHEMA_CHOICE)
		*(int *)item = (int)random_below(seed, key->name_count);
	else if (key->type == SCHEMA_SECTION)
		fill(seed, key->section(), item);
	else
		for (size_t i = 0; i < schema_item_size(key) / sizeof(double); i++)
			((double *)item)[i] = random_number(seed, key->type);
}

/* A third of the keys stay null, unless a reader would miss them or fill them in. */
static void fill(struct seed *seed, const struct schema *schema, char *value)
{
	bool is_pair = schema == null_reason_schema() || schema == sample_variable_schema() ||
		       schema == fingerprint_variable_schema();

	schema_each_key (key, schema) {
		schema_list *list = (schema_list *)(value + key->offset);

		if (!is_pair && !key->is_required && !key->fallback && !random_below(seed, 3))
			continue;
		if (key->shape == SCHEMA_SINGLE) {
			fill_item(seed, key, value + key->offset);
			continue;
		}
		list->count = list->capacity = random_below(seed, 3);
		list->items = alloc_zeroed(list->count + 1, schema_item_size(key));
		for (size_t i = 0; i < list->count; i++) {
			schema_init_item(key, list->items + i * schema_item_size(key));
			fill_item(seed, key, list->items + i * schema_item_size(key));
		}
	}
}

static bool read_yaml(const char *text, struct sample *sample, struct error *error)
{
	AUTO_JSON json_t *lines = json_object(),
			 *tree = yaml_load(text, strlen(text), "file", lines, error);
	CLEANUP(schema_reader_free)
	struct schema_reader reader = {.file = "file", .error = error, .yaml_lines = lines};

	assert_non_null(tree);
	return schema_read(&reader, sample_schema(), sample, tree);
}

static void assert_written_alike(const struct schema *schema, const void *value, json_t *wanted)
{
	AUTO_JSON json_t *json = schema_to_json(schema, value);

	assert_true(json_equal(json, wanted));
}

TEST(a_fingerprint_survives_a_copy_and_both_forms_of_json)
{
	const struct schema *schema = fingerprint_schema();
	struct seed seed = {{1}};

	for (int trial = 0; trial < TRIALS; trial++) {
		struct fingerprint made, copy, read;
		struct error error;
		CLEANUP(schema_reader_free)
		struct schema_reader reader = {.file = "file", .error = &error};

		schema_init(schema, &made);
		fill(&seed, schema, (char *)&made);

		AUTO_JSON json_t *full = schema_to_json(schema, &made),
				 *sparse = schema_to_sparse_json(schema, &made);

		schema_copy(schema, &copy, &made);
		schema_clear(schema, &made);
		assert_true(schema_is_blank(schema, &made));
		assert_written_alike(schema, &copy, full);
		assert_true(schema_read(&reader, schema, &read, trial % 2 ? full : sparse));
		assert_int_equal(reader.unknown_keys.count, 0);
		assert_written_alike(schema, &read, full);
		schema_clear(schema, &copy);
		schema_clear(schema, &read);
	}
}

TEST(what_is_written_with_units_reads_back_as_yaml)
{
	struct seed seed = {{2}};

	for (int trial = 0; trial < TRIALS; trial++) {
		struct sample made, read;
		struct error error;

		schema_init(sample_schema(), &made);
		fill(&seed, sample_schema(), (char *)&made);

		AUTO_JSON json_t *json = schema_to_json(sample_schema(), &made);
		AUTO_FREE char *text = json_dumps(json, 0);

		if (!read_yaml(text, &read, &error))
			fail_msg("%s in %s", error.cause, text);
		assert_written_alike(sample_schema(), &read, json);
		assert_true(read.memory == made.memory || isnan(made.memory));
		assert_true(read.period == made.period || isnan(made.period));
		schema_clear(sample_schema(), &made);
		schema_clear(sample_schema(), &read);
	}
}

TEST(short_forms_and_other_spellings_mean_the_same)
{
	struct sample sample;
	struct error error;

	assert_true(read_yaml("Name: a\nTime-Limit: 2\nmemory: 3\nIS_URGENT: Yes\n"
			      "states: Timed_Out\nsteps: ls -l 'a b'\nvariables: {N: 4}",
			      &sample, &error));
	assert_between(sample.time_limit, 120, 120);
	assert_between(sample.memory, 3 << 20, 3 << 20);
	assert_true(sample.is_urgent.is_true && isnan(sample.cost) && !sample.queue);
	assert_int_equal(sample.states.items[0], JOB_TIMED_OUT);
	assert_string_equal(sample.steps.items[0].run.items[2], "a b");
	assert_between(sample.steps.items[0].threads, 3, 3);
	assert_between(sample.variables.items[0].values.items[0], 4, 4);
	schema_clear(sample_schema(), &sample);
}

TEST(a_fault_is_named_with_its_line)
{
	static const char *const cases[][2] = {
		{"cost: 1", "line 1: name must be given"},
		{"name: a\nperiod: 5", "line 2: period must be a time with its unit"},
		{"name: a\nsteps:\n- ls\n- threads: 1.5",
		 "line 4: steps[].threads must be a whole"},
		{"name: a\nsteps: ls\u00a0-l", "has a no-break space"},
		{"name: a\n\nNAME: b", "line 3: name must be"},
		{"name: a\nstates: [failed, lost]", "line 2: states[] must be one of: completed"},
		{"name: a\nvariables:\n  1x: 2", "line 3: variables must be"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct sample sample;
		struct error error;

		assert_false(read_yaml(cases[i][0], &sample, &error));
		if (!strstr(error.cause, cases[i][1]))
			fail_msg("%s", error.cause);
		schema_clear(sample_schema(), &sample);
	}
}

TEST(empty_rows_count_towards_the_limit_on_aliases)
{
	char text[20000], *end;
	struct sample sample;
	struct error error;

	end = stpcpy(text, "name: a\ngroups: [&group {steps: [");
	for (int i = 0; i < 1000; i++)
		end = stpcpy(end, "~,");
	end = stpcpy(end, "]}");
	for (int i = 0; i < 1000; i++)
		end = stpcpy(end, ",*group");
	stpcpy(end, "]");
	assert_false(read_yaml(text, &sample, &error));
	assert_non_null(strstr(error.cause, "under 16 MiB with its aliases written out"));
	schema_clear(sample_schema(), &sample);
}

TEST(a_normalized_document_has_only_numbers_that_can_be_read_back)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = fingerprint_new();

	fingerprint->cpu.user_s = -0.5;
	fingerprint->cpu.system_s = -1e-9;
	fingerprint->threads = 2.6;
	fingerprint->budget[PART_IO] = 1.01;
	schema_normalize(fingerprint_schema(), fingerprint);
	assert_true(isnan(fingerprint->cpu.user_s));
	assert_between(fingerprint->cpu.system_s, 0, 0);
	assert_between(fingerprint->threads, 3, 3);
	assert_between(fingerprint->budget[PART_IO], 1, 1);
}

static void check_path(const char *path, const struct schema_key *key, void *count)
{
	struct schema_place place = schema_find(fingerprint_schema(), path);

	assert_int_equal(!place.key, strchr(path, '[') != NULL);
	if (!place.key)
		return;

	AUTO_FREE char *found =
		schema_path(fingerprint_schema(), place.offset, key->size ?: sizeof(double));

	/* A section of one key has that key's place and size. */
	assert_true(!strcmp(found, path) || !strcmp(path, "gpu.devices"));
	++*(int *)count;
}

TEST(a_path_and_a_member_name_each_other)
{
	int count = 0;

	schema_each_path(fingerprint_schema(), check_path, &count);
	assert_true(count > 150);
	assert_int_equal(schema_find(fingerprint_schema(), "budget.io").offset,
			 offsetof(struct fingerprint, budget[PART_IO]));
	assert_null(schema_find(fingerprint_schema(), "cpu.user").key);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_fingerprint_survives_a_copy_and_both_forms_of_json),
		cmocka_unit_test(what_is_written_with_units_reads_back_as_yaml),
		cmocka_unit_test(short_forms_and_other_spellings_mean_the_same),
		cmocka_unit_test(a_fault_is_named_with_its_line),
		cmocka_unit_test(empty_rows_count_towards_the_limit_on_aliases),
		cmocka_unit_test(a_normalized_document_has_only_numbers_that_can_be_read_back),
		cmocka_unit_test(a_path_and_a_member_name_each_other),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
