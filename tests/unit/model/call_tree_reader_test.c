#include "scratch_profile.h"

#include <string.h>

#include "model/call_tree_writer.h"

#define NODES 1000

TEST(long_paths_and_names_are_cut)
{
	struct scratch_profile scratch = scratch_profile_create();
	char name[5 * MAX_CODE_NAME_BYTES] = {0};

	memset(name, 'f', sizeof(name) - 1);
	profile_put_source(scratch.writer, 1, name);
	profile_put_function(scratch.writer, 1, &(struct profile_function){.name = name});
	profile_put_location(scratch.writer, 1, &(struct profile_location){0});
	for (int depth = 0; depth < MAX_INLINED_CALLS; depth++)
		profile_put_line(scratch.writer,
				 &(struct profile_line){.location = 1, .function = 1}, depth);
	for (int id = 1; id <= NODES; id++)
		profile_put_node(scratch.writer, id, &(struct profile_node){id - 1, 1});

	CLEANUP(profile_free) struct profile *profile = scratch_profile_read(&scratch);
	const struct profile_node *nodes = profile->call_tree.nodes.items;

	assert_int_equal(strlen(profile->call_tree.functions.items[0].name), MAX_CODE_NAME_BYTES);
	assert_int_equal(strlen(profile->call_tree.sources.items[0]), MAX_CODE_NAME_BYTES);
	for (int id = 1; id <= NODES; id++) {
		int root = id, frames = 0;

		for (; nodes[root - 1].parent; root = nodes[root - 1].parent)
			frames += MAX_INLINED_CALLS;
		assert_between(frames, 0, MAX_PATH_FRAMES - 1);
		assert_int_equal(nodes[root - 1].location == LOCATION_CUT,
				 id * MAX_INLINED_CALLS > MAX_PATH_FRAMES);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(long_paths_and_names_are_cut)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
