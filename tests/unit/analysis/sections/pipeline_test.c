#include "scene.h"

static char *edges(struct scene *scene, const char *keys)
{
	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(scene);

	return pick_from(fingerprint, "files.pipeline", keys);
}

static struct usage mapping(bool is_writable, uint64_t at_ns)
{
	return (struct usage){
		.minor_faults = 4, .writable_faults = is_writable * 4, .time = {at_ns, at_ns}};
}

TEST(edges_join_programs_in_the_order_of_writing)
{
	SCENE(scene);
	uint32_t split = scene_process(&scene, "split", 9),
		 merge = scene_process(&scene, "merge", 99);

	for (int i = 0; i < 5; i++) {
		uint32_t worker = scene_process(&scene, "worker", 50);
		AUTO_FREE char *input = alloc_printf("/in%d", i);

		scene_use(&scene, split, input, WRITING(10 + i, 1));
		scene_use(&scene, worker, input, READING(1, 10));
		scene_use(&scene, worker, "/out", WRITING(100, 20));
	}
	scene_use(&scene, merge, "/out", READING(500, 60));
	scene_use(&scene, merge, "/result", WRITING(1, 70));
	assert_made(edges(&scene, "writer reader files write_bytes read_bytes paths"),
		    "'split' 'worker' 5 60 5 ['/in0','/in1','/in2']; 'worker' 'merge' 1 500 500 "
		    "['/out']");
	assert_rows(&scene, QUERY(BY_CONTENT, .filter.processes = WORDS("merge")),
		    "path write_bytes readers", "'/out' 500 [{'program':'merge','pid':102}]");
}

TEST(no_edge_without_data_from_another_process)
{
	SCENE(scene);
	uint32_t one = scene_process(&scene, "one", 99), two = scene_process(&scene, "two", 99);

	scene_use(&scene, one, "/own", WRITING(1, 1));
	scene_use(&scene, one, "/own", READING(1, 2));
	scene_use(&scene, two, "/own", calling(OPERATION_STAT, 1, 0));
	scene_use(&scene, two, "/early", READING(1, 1));
	scene_use(&scene, one, "/early", WRITING(1, 2));
	scene_use(&scene, one, "/empty", WRITING(1, 1));
	scene_use(&scene, two, "/empty", READING(0, 2));
	scene_use(&scene, one, "/folded/", WRITING(1, 1));
	scene_use(&scene, two, "/folded/", READING(1, 2));
	scene_use(&scene, one, "/shared-memory", mapping(true, 1));
	scene_use(&scene, two, "/shared-memory", mapping(true, 2));
	scene_use(&scene, scene_process(&scene, "mpirun", 99), "/settings", WRITING(1, 1));
	scene_use(&scene, two, "/settings", READING(1, 2));
	assert_made(edges(&scene, "paths"), "");
	assert_rows(&scene, QUERY(BY_CONTENT), "path", "");
}

TEST(a_forked_child_is_another_process)
{
	SCENE(scene);
	uint32_t parent = scene_process(&scene, "pool", 99),
		 child = scene_process(&scene, "pool", 99);

	for (int late = 0; late < 2; late++) {
		const char *path = late ? "/after" : "/before";

		scene_use(&scene, parent, path, WRITING(1, 1));
		scene_use(&scene, child, path, WRITING(1, 5));
		scene_use(&scene, parent, path, READING(2, late ? 6 : 4));
	}
	assert_made(edges(&scene, "writer reader paths"), "'pool' 'pool' ['/after']");
}

TEST(the_text_shows_another_reader_before_the_writer_itself)
{
	SCENE(scene);
	uint32_t linker = scene_process(&scene, "x86_64-linux-gnu-ld", 9);

	scene_use(&scene, linker, "/a.out", WRITING(8, 1));
	scene_use(&scene, linker, "/a.out", READING(8, 2));
	scene_use(&scene, scene_process(&scene, "a.out", 99), "/a.out", mapping(false, 10));
	scene_finish(&scene);
	assert_made(scene_print(&scene, QUERY(BY_CONTENT), FORMAT_TEXT),
		    "WRITER            READER        WRITTEN READ PATH\n"
		    "x86...gnu-ld[101] a.out[102] +1     8 B  8 B /a.out\n");
}

TEST(mappings_pass_data_too)
{
	SCENE(scene);

	scene_use(&scene, scene_process(&scene, "mapper", 10), "/grid", mapping(true, 1));
	scene_use(&scene, scene_process(&scene, "viewer", 99), "/grid", mapping(false, 5));
	scene_use(&scene, scene_process(&scene, "maker", 15), "/table", WRITING(1, 2));
	scene_use(&scene, scene_process(&scene, "editor", 99), "/table", mapping(true, 20));
	assert_made(edges(&scene, "writer reader"), "'mapper' 'viewer'; 'maker' 'editor'");
}

TEST(a_file_is_followed_through_containers_and_links)
{
	SCENE(scene);
	uint32_t outside = scene_process(&scene, "outside", 9);
	uint32_t inside = scene_process(&scene, "inside", 99);

	scene_use(&scene, outside, "/home/a", WRITING(2, 1));
	scene_use(&scene, outside, "/home/b", WRITING(1, 1));
	scene_use(&scene, outside, "/tmp/c", WRITING(1, 1));
	scene_file(&scene, "/home/b")->identity = 42;
	scene_root(&scene, "overlay", NULL);
	scene_mount(&scene, "/data", (struct profile_mount){0, "ext4", 1, "/home", "/home"});
	scene_use(&scene, inside, "/data/a", READING(2, 10));
	scene_use(&scene, inside, "/data/link", READING(1, 10));
	scene_use(&scene, inside, "/tmp/c", READING(1, 10));
	scene_file(&scene, "/data/link")->identity = 42;
	assert_made(edges(&scene, "writer reader paths"),
		    "'outside' 'inside' ['/home/a','/home/b']");
}

TEST(the_heaviest_edges_are_kept)
{
	SCENE(scene);
	uint32_t source = scene_process(&scene, "source", 9);

	scene_use(&scene, source, "/table", WRITING(100, 1));
	for (int i = 1; i <= 100; i++) {
		AUTO_FREE char *program = alloc_printf("step%d", i);

		scene_use(&scene, scene_process(&scene, program, 99), "/table", READING(i, 10));
	}

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);

	assert_int_equal(fingerprint->files.edge_count, 100);
	assert_int_equal(fingerprint->files.pipeline.count, 32);
	assert_string_equal(fingerprint->files.pipeline.items[31].reader, "step69");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(edges_join_programs_in_the_order_of_writing),
		cmocka_unit_test(no_edge_without_data_from_another_process),
		cmocka_unit_test(a_forked_child_is_another_process),
		cmocka_unit_test(the_text_shows_another_reader_before_the_writer_itself),
		cmocka_unit_test(mappings_pass_data_too),
		cmocka_unit_test(a_file_is_followed_through_containers_and_links),
		cmocka_unit_test(the_heaviest_edges_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
