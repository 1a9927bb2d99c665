#include "scene.h"

#include <errno.h>

static void two_programs(struct scene *scene)
{
	uint32_t maker = scene_process(scene, "maker", 10), user = scene_process(scene, "user", 20);

	scene_mount(scene, "/scratch", (struct profile_mount){.type = "gpfs", .device = 7});
	scene_use(scene, maker, "/scratch/run/a.dat", WRITING(1000, 1));
	scene_use(scene, user, "/scratch/run/a.dat", READING(400, 11));
	scene_use(scene, user, "/scratch/run/deep/b[1].dat", READING(30, 12));
	scene_use(scene, user, "/scratch/runs", READING(2, 13));
	scene_use(scene, user, "/scratch/run", calling(OPERATION_LIST, 2, 0));
	scene_file(scene, "/scratch/run")->is_directory = true;
	scene_use(scene, maker, "/etc/slow", calling(OPERATION_OPEN, 1, 5000000));
	scene_fail(scene, maker, "/etc/none", ENOENT, calling(OPERATION_OPEN, 1, 0));
	scene_fail(scene, user, "/etc/none", ENOENT, calling(OPERATION_OPEN, 2, 0));
	scene_fail(scene, user, "/etc/none", EACCES, calling(OPERATION_STAT, 1, 0));
}

TEST(files_rank_by_time_then_bytes_then_calls)
{
	SCENE(scene);

	two_programs(&scene);
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_FILE), "path kind time_s",
		    "'/etc/slow' 'file' 0.005; '/scratch/run/a.dat' 'file' 0; "
		    "'/scratch/run/deep/b[1].dat' 'file' 0; '/scratch/runs' 'file' 0; "
		    "'/etc/none' null 0; '/scratch/run' 'directory' 0");
	assert_rows(&scene, QUERY(BY_PROCESS, .order = file_column_find("read_bytes")), "program",
		    "'user'; 'maker'");
	assert_rows(&scene, QUERY(BY_PROCESS, .order = file_column_find("first_s")), "program",
		    "'maker'; 'user'");
}

TEST(a_limit_keeps_the_first_rows)
{
	SCENE(scene);
	uint32_t process = scene_process(&scene, "job", 1);

	for (int i = 0; i < 101; i++) {
		AUTO_FREE char *path = alloc_printf("/%03d", i * 37 % 101);

		scene_use(&scene, process, path, READING(i * 37 % 101, 1));
	}
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_FILE, .limit = 3), "read_bytes", "100; 99; 98");
	assert_rows(&scene, QUERY(BY_FILE, .limit = 2, .order = file_column_find("path")), "path",
		    "'/000'; '/001'");
}

TEST(uses_roll_up)
{
	SCENE(scene);
	struct file_query query = QUERY(BY_DIRECTORY, .order = file_column_find("path"));

	two_programs(&scene);
	scene_finish(&scene);
	assert_rows(&scene, query, "path path_count read_bytes listings",
		    "'/etc' 2 0 0; '/scratch' 1 2 0; '/scratch/run' 2 400 2; '/scratch/run/deep' 1 "
		    "30 0");
	query.depth = 1;
	assert_rows(&scene, query, "path read_bytes", "'/etc' 0; '/scratch' 432");
	assert_rows(&scene, QUERY(BY_MOUNT), "path fs_type host_path write_bytes",
		    "'/' 'ext4' '/' 0; '/scratch' 'gpfs' null 1000");
	assert_rows(&scene, QUERY(BY_FILE | BY_PROCESS, .filter.paths = WORDS("a.dat")),
		    "pid read_bytes write_bytes", "101 0 1000; 102 400 0");
}

TEST(filters_take_whole_names)
{
	SCENE(scene);

	two_programs(&scene);
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_PROCESS, .filter.paths = WORDS("/scratch/run")),
		    "read_bytes path_count", "0 1; 430 3");
	assert_rows(&scene, QUERY(BY_FILE, .filter.paths = WORDS("*.dat", "/etc/s?ow")),
		    "read_bytes", "0; 400; 30");
	assert_rows(&scene, QUERY(BY_FILE, .filter.paths = WORDS("deep/b[1].dat", "uns")),
		    "read_bytes", "30");
	assert_rows(&scene, QUERY(BY_MOUNT, .filter.processes = WORDS("101")), "path read_bytes",
		    "'/' 0; '/scratch' 0");
	assert_rows(&scene,
		    QUERY(BY_MOUNT, .filter = {.processes = WORDS("us*"), .types = WORDS("gpfs")}),
		    "read_bytes write_bytes", "432 0");
	assert_rows(&scene, QUERY(BY_MOUNT, .filter.mounts = WORDS("/")), "path", "'/'");
}

TEST(failures_are_apart_from_calls_that_succeeded)
{
	SCENE(scene);

	two_programs(&scene);
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_FILE, .only_failed = true), "path opens failed_calls failures",
		    "'/etc/none' 0 4 [{'operation':'open','error':'ENOENT','calls':3},"
		    "{'operation':'stat','error':'EACCES','calls':1}]");
}

TEST(what_is_not_known_is_null)
{
	SCENE(scene);
	uint32_t plain = scene_process(&scene, "plain", 1),
		 blind = scene_process(&scene, "blind", 1);
	struct usage missed = READING(4000, 1);

	missed.moved[OPERATION_READ].fetched_bytes = 1000;
	missed.moved[OPERATION_READ].with[PATTERN_RANDOM].calls = 1;
	missed.moved[OPERATION_READ].sizes[2] = 1;
	scene_mount(&scene, "/gpfs", (struct profile_mount){.type = "gpfs", .device = 7});
	scene_use(&scene, plain, "/local", missed);
	scene_use(&scene, plain, "/gpfs/far", READING(2000, 1));
	scene_use(&scene, blind, "/ring", READING(1, 1));
	scene_count(&scene, blind, COUNTER_OPAQUE_CALLS, 1);
	profile_put_absence(scene.scratch.writer, "faults", "none here");
	scene_finish(&scene);
	assert_rows(
		&scene, QUERY(BY_FILE),
		"read_bytes read_calls cache_hit_share sequential_share read_sizes minor_faults",
		"4000 1 0.75 0 [{'from_bytes':513,'calls':1}] null; 2000 1 null 1 [] null; "
		"null null null null null null");
	assert_rows(&scene, QUERY(BY_PROCESS), "read_bytes cache_hit_share",
		    "6000 null; null null");
}

TEST(rows_add_up_to_the_totals_whatever_was_lost)
{
	SCENE(scene);
	uint32_t process = scene_process(&scene, "job", 1);

	scene_use(&scene, process, "/kept", READING(10, 1));
	scene_use(&scene, process, "/many/", READING(20, 1));
	scene_count(&scene, process, COUNTER_READ_BYTES, 100);
	scene_count(&scene, process, COUNTER_READ_CALLS, 5);
	profile_put_number(scene.scratch.writer, "lost_file_records", 1);
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_FILE), "path folded read_bytes read_calls time_s",
		    "'[lost]' null 70 3 null; '/many/*' true 20 1 0; '/kept' false 10 1 0");
	assert_rows(&scene, QUERY(BY_PROCESS), "pid read_bytes", "null 70; 101 30");
	assert_rows(&scene, QUERY(BY_FILE, .filter.paths = WORDS("kept")), "path", "'/kept'");

	AUTO_FREE char *text = scene_print(&scene, QUERY(BY_FILE, .limit = 2), FORMAT_TEXT);

	assert_non_null(strstr(text, "1 more row: "));
	assert_non_null(strstr(text, "1 call in 1 directory"));
	assert_non_null(strstr(text, "[lost] has 3 calls"));
}

TEST(containers_share_a_row_only_for_the_same_file)
{
	SCENE(scene);

	for (int rank = 0; rank < 2; rank++) {
		uint32_t process = scene_process(&scene, "rank", 1);

		scene_root(&scene, "overlay", NULL);
		scene_mount(&scene, "/data",
			    (struct profile_mount){0, "xfs", 99, "/in", "/home/in"});
		scene_use(&scene, process, "/data/shared", READING(100, 1));
		scene_use(&scene, process, "/own", READING(1, 1));
	}
	scene_finish(&scene);
	assert_rows(&scene, QUERY(BY_FILE), "path host_path read_bytes",
		    "'/data/shared' '/home/in/shared' 200; '/own' null 1; '/own' null 1");
	assert_rows(&scene, QUERY(BY_MOUNT, .filter.paths = WORDS("/home/in")), "path read_bytes",
		    "'/data' 200");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_rank_by_time_then_bytes_then_calls),
		cmocka_unit_test(a_limit_keeps_the_first_rows),
		cmocka_unit_test(uses_roll_up),
		cmocka_unit_test(filters_take_whole_names),
		cmocka_unit_test(failures_are_apart_from_calls_that_succeeded),
		cmocka_unit_test(what_is_not_known_is_null),
		cmocka_unit_test(rows_add_up_to_the_totals_whatever_was_lost),
		cmocka_unit_test(containers_share_a_row_only_for_the_same_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
