#include "scratch_profile.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/text_index.h"
#include "model/call_tree_writer.h"
#include "model/merge/merge.h"

#define INPUTS 4
#define RANKS 3
#define FUNCTIONS 5
#define LOCATIONS 8
#define NODES 60
#define SAMPLES 300
#define BINS 100

struct job {
	struct scratch_profile files[INPUTS];
	struct profile *inputs[INPUTS], *merged;
};

/* Ids have gaps, and one function or path may be stored twice, as the recorder does. */
static void put_code(struct profile_writer *writer, struct seed *seed)
{
	static char *const names[] = {"main", "solve", "solve", "write"};

	profile_put_object(writer, &(struct profile_object){1, "/bin/app", false,
							    random_below(seed, 2) ? "aa" : "bb"});
	profile_put_frame(writer, &(struct profile_frame){1, 1, NULL}, 0);
	profile_put_source(writer, 3, random_below(seed, 2) ? "a.c" : "b.c");
	for (int id = 1; id <= FUNCTIONS; id++)
		profile_put_function(writer, 2 * id,
				     &(struct profile_function){
					     LANGUAGE_NATIVE, names[random_below(seed, 4)], 3, 1});
	for (int id = 1; id <= LOCATIONS; id++) {
		profile_put_location(writer, 2 * id,
				     &(struct profile_location){.object = random_below(seed, 2),
								.offset = random_below(seed, 2)});
		for (int depth = random_below(seed, 3); depth--;)
			profile_put_line(writer,
					 &(struct profile_line){
						 2 * id, 2 + 2 * random_below(seed, FUNCTIONS), 3,
						 random_below(seed, 2)},
					 depth);
	}
	for (int id = 1; id <= NODES; id++)
		profile_put_node(writer, 2 * id,
				 &(struct profile_node){2 * random_below(seed, id),
							2 * random_below(seed, LOCATIONS + 1)});
}

static void put_samples(struct profile_writer *writer, int64_t bin_ns, struct seed *seed)
{
	for (int id = 1; id <= SAMPLES; id++) {
		int64_t time_ns = random_below(seed, BINS * bin_ns);
		struct profile_stack_sample row = {
			.thread = 1 + random_below(seed, RANKS),
			.stack = random_below(seed, 2),
			.state = random_below(seed, 4) ? TIME_SAMPLED : TIME_BLOCKED,
			.node = 2 * random_below(seed, NODES + 1),
			.path = random_below(seed, 2),
			.from_ns = time_ns,
			.to_ns = time_ns,
			.ns = 1000 + random_below(seed, 100000),
		};

		profile_put_stack_sample(writer, id, &row);
		profile_add_time(
			writer,
			&(struct profile_time){
				{row.thread, row.stack, time_ns / bin_ns, row.state}, row.ns, 1});
	}
}

static void put_input(struct profile_writer *writer, int number, struct seed *seed)
{
	int64_t bin_ns = 20 * MILLISECOND_NS << random_below(seed, 3);

	profile_put_text(writer, "node", (char[]){'n', '0' + number, 0});
	profile_put_start(writer, random_below(seed, 400 * MILLISECOND_NS));
	profile_put_number(writer, "bin_ns", bin_ns);
	profile_put_number(writer, "wall_ns", BINS * bin_ns);
	profile_put_number(writer, "finished", 1);
	profile_put_name(writer, 1, &(struct profile_name){.text = ""});
	for (int id = 1; id <= RANKS; id++) {
		profile_put_process(writer, &(struct profile_process){.id = id, .program = "app"});
		profile_put_thread(writer, &(struct profile_thread){.id = id, .process = id});
	}
	put_code(writer, seed);
	put_samples(writer, bin_ns, seed);
	profile_put_position(writer, &(struct profile_position){.thread = 2, .node = 2 * NODES});
	profile_put_address_sample(writer,
				   &(struct profile_address_sample){.thread = 1, .location = 4});
}

static struct job merge_random_job(struct seed *seed, struct stack_limits limits, bool lacks_one)
{
	CLEANUP(merge_inputs_free) merge_input_list inputs = {0};
	char path[] = "/tmp/whorl-test-XXXXXX";
	struct error error;
	struct job job;

	for (int i = 0; i < INPUTS; i++) {
		job.files[i] = scratch_profile_create();
		put_input(job.files[i].writer, i, seed);
		if (lacks_one && i == 2)
			profile_put_absence(job.files[i].writer, "call_tree", "it is old");
		assert_true(profile_commit(job.files[i].writer, 0, &error));
		assert_true(merge_input_read(&inputs, job.files[i].path, &error));
	}
	close(mkstemp(path));
	assert_true(merge_profiles(&inputs, NULL, limits, path, path, &error));
	job.merged = alloc_checked(profile_read(path, &error));
	unlink(path);
	for (int i = 0; i < INPUTS; i++)
		job.inputs[i] = scratch_profile_read(&job.files[i]);
	return job;
}

static void job_free(struct job *job)
{
	for (int i = 0; i < INPUTS; i++)
		profile_free(&job->inputs[i]);
	profile_free(&job->merged);
}

static void print_location(const struct profile *profile, int32_t id, FILE *stream)
{
	const struct call_tree *tree = &profile->call_tree;

	fputc(';', stream);
	if (id == LOCATION_CUT)
		return;

	const struct profile_location *location = &tree->locations.items[id - 1];

	fprintf(stream, "%s+%d",
		location->object ? profile->objects.items[location->object - 1].build_id : "",
		(int)location->offset);
	for (uint32_t i = 0; i < location->line_count; i++) {
		const struct profile_line *line = &tree->lines.items[location->first_line + i];
		const struct profile_function *function =
			&tree->functions.items[line->function - 1];

		fprintf(stream, " %s %s %s:%d", function->name,
			tree->sources.items[function->source - 1],
			tree->sources.items[line->source - 1], line->line);
	}
}

/* Numbers a call path by its text. A `location` above 0 comes before it. */
static size_t number_path(struct text_index *paths, const struct profile *profile, int32_t node,
			  int32_t location)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (location)
		print_location(profile, location, stream);
	for (; node; node = profile->call_tree.nodes.items[node - 1].parent)
		print_location(profile, profile->call_tree.nodes.items[node - 1].location, stream);
	(void)fclose(stream);
	return text_index_add(paths, text);
}

static void assert_same_time_in_each_path(const struct job *job, struct text_index *paths)
{
	static int64_t differences[INPUTS * RANKS + 1][INPUTS * NODES + 1][2];

	for (int i = 0; i < INPUTS; i++)
		array_each (sample, &job->inputs[i]->call_tree.samples)
			differences[i * RANKS + sample->thread][number_path(
				paths, job->inputs[i], sample->node, 0)][sample->path] +=
				sample->ns;
	array_each (sample, &job->merged->call_tree.samples) {
		assert_true(!sample->path || (int)sample->path == (sample->thread - 1) / RANKS + 1);
		differences[sample->thread][number_path(paths, job->merged, sample->node, 0)]
			   [sample->path != 0] -= sample->ns;
	}
	for (size_t i = 0; i < sizeof(differences); i++)
		assert_int_equal(((const char *)differences)[i], 0);
}

TEST(each_thread_keeps_its_call_paths_and_each_path_is_stored_once)
{
	struct seed seed = {{3}};

	for (int trial = 0; trial < 8; trial++) {
		CLEANUP(job_free)
		struct job job = merge_random_job(&seed, MERGED_STACK_LIMITS, false);
		AUTO_TEXT_INDEX struct text_index paths = {0}, stored = {0};

		assert_same_time_in_each_path(&job, &paths);
		for (size_t node = 1; node <= job.merged->call_tree.nodes.count; node++)
			assert_int_equal(number_path(&stored, job.merged, node, 0), node - 1);
		assert_int_equal(job.merged->call_tree.positions.count, INPUTS);
		array_each (position, &job.merged->call_tree.positions) {
			const struct profile *input = job.inputs[position->thread / RANKS];

			assert_int_equal(position->thread % RANKS, 2);
			assert_int_equal(number_path(&paths, job.merged, position->node, 0),
					 number_path(&paths, input, NODES, 0));
		}
		array_each (sample, &job.merged->address_samples)
			assert_int_equal(
				number_path(&paths, job.merged, 0, sample->location),
				number_path(&paths, job.inputs[sample->thread / RANKS], 0, 2));
	}
}

/* The most by which the samples and the times differ for any key, in the whole run or in a bin. */
static int64_t largest_difference(const struct profile *profile, bool is_by_bin)
{
	int64_t largest = 0;

	array_each (time, &profile->times) {
		struct time_key key = time->key;
		int64_t ns = 0;

		array_each (other, &profile->times)
			if (other->key.thread == key.thread && other->key.stack == key.stack &&
			    other->key.state == key.state &&
			    (!is_by_bin || other->key.bin == key.bin))
				ns += other->ns;
		array_each (sample, &profile->call_tree.samples)
			if (sample->thread == key.thread && sample->stack == key.stack &&
			    sample->state == key.state &&
			    (!is_by_bin || sample->from_ns / profile->bin_ns == key.bin))
				ns -= sample->ns;
		largest = MAX(largest, llabs(ns));
	}
	return largest;
}

TEST(a_sample_lands_in_the_bin_of_its_time)
{
	struct seed seed = {{4}};

	for (int trial = 0; trial < 4; trial++) {
		CLEANUP(job_free)
		struct job job = merge_random_job(&seed, MERGED_STACK_LIMITS, false);

		assert_int_equal(job.merged->call_tree.samples.count, INPUTS * SAMPLES);
		assert_int_equal(largest_difference(job.merged, true), 0);
	}
}

TEST(thinned_samples_fit_the_limits_and_still_divide_all_the_time)
{
	struct seed seed = {{5}};

	for (int trial = 0; trial < 4; trial++) {
		CLEANUP(job_free)
		struct job few_samples =
			merge_random_job(&seed, (struct stack_limits){200, 9999}, false);
		CLEANUP(job_free)
		struct job few_nodes =
			merge_random_job(&seed, (struct stack_limits){9999, 100}, false);

		assert_between(few_samples.merged->call_tree.samples.count, 150, 200);
		assert_between(largest_difference(few_samples.merged, false), 0, 20);
		assert_between(few_nodes.merged->call_tree.nodes.count, 50, 110);
	}
}

TEST(no_stacks_are_kept_if_one_input_has_none)
{
	struct seed seed = {{6}};
	CLEANUP(job_free) struct job job = merge_random_job(&seed, MERGED_STACK_LIMITS, true);

	assert_string_equal(profile_absence(job.merged, "call_tree"), "on n2, it is old");
	assert_int_equal(job.merged->call_tree.samples.count, 0);
	assert_int_equal(job.merged->call_tree.locations.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_thread_keeps_its_call_paths_and_each_path_is_stored_once),
		cmocka_unit_test(a_sample_lands_in_the_bin_of_its_time),
		cmocka_unit_test(thinned_samples_fit_the_limits_and_still_divide_all_the_time),
		cmocka_unit_test(no_stacks_are_kept_if_one_input_has_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
