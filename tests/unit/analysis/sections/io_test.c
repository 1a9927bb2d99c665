/* The fingerprint's sections on files, and what the report makes of them. */
#include "scene.h"

#include "report/text.h"

static void assert_reported(const struct fingerprint *fingerprint, const char *line)
{
	AUTO_FREE char *text = NULL;
	size_t size, lines = 0;
	FILE *stream = alloc_checked(open_memstream(&text, &size));

	report_text(fingerprint, "job.whorl", stream);
	fclose(stream);
	if (!strstr(text, line))
		fail_msg("no '%s' in\n%s", line, text);
	for (char *rest = text; strsep(&rest, "\n");)
		lines++;
	assert_in_range(lines, 1, 24);
}

TEST(totals_are_whole_and_patterns_withheld_when_records_are_lost)
{
	SCENE(scene);
	uint32_t process = scene_process(&scene, "job", 1);

	scene_use(&scene, process, "/kept", calling(OPERATION_OPEN, 1, 1000));
	scene_use(&scene, process, "/many/", calling(OPERATION_OPEN, 4, 0));
	scene_count(&scene, process, COUNTER_OPERATION + OPERATION_OPEN, 9);
	scene_count(&scene, process, COUNTER_OPERATION + OPERATION_STAT, 2);
	scene_count(&scene, process, COUNTER_OPERATION + OPERATION_OTHER, 1);
	profile_put_number(scene.scratch.writer, "lost_file_records", 2);
	profile_put_text(scene.scratch.writer, "level", "trace");
	profile_put_number(scene.scratch.writer, "trace_events", 90);
	profile_put_number(scene.scratch.writer, "lost_trace_events", 10);
	profile_put_absence(scene.scratch.writer, "faults", "no such hook");

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);

	assert_int_equal(fingerprint->io.opens, 9);
	assert_int_equal(fingerprint->io.metadata_calls, 3);
	assert_int_equal(fingerprint->files.count, 1);
	assert_non_null(strstr(fingerprint_reason(fingerprint, io.time_s), "lost"));
	assert_string_equal(fingerprint_reason(fingerprint, io.mapped_faults), "no such hook");
	assert_made(pick_from(fingerprint, "files.mounts", "path fs_type opens"),
		    "'/' 'ext4' 5; '[lost]' null 4");
	assert_reported(fingerprint, "Folded    4 calls counted under 1 directory, not by file");
	assert_reported(fingerprint, "Dropped   10 trace events, 10% of the trace, 2 file records");
}

TEST(a_gap_withholds_the_totals_and_keeps_the_other_files)
{
	SCENE(scene);
	uint32_t blind = scene_process(&scene, "blind", 1);

	scene_use(&scene, blind, "/short", READING(1, 1));
	scene_use(&scene, scene_process(&scene, "plain", 1), "/whole", READING(2, 1));
	scene_count(&scene, blind, COUNTER_OPAQUE_CALLS, 1);

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);

	assert_true(isnan(fingerprint->io.read_bytes));
	assert_non_null(strstr(fingerprint_reason(fingerprint, io), "32-bit"));
	assert_made(pick_from(fingerprint, "files.top", "path read_bytes"),
		    "'/whole' 2; '/short' null");
}

static struct fingerprint *io_bound_job(int files)
{
	SCENE(scene);
	uint32_t process = scene_process(&scene, "job", 1);

	scene_mount(&scene, "/gpfs", (struct profile_mount){.type = "gpfs", .device = 7});
	for (int i = 0; i < files; i++) {
		AUTO_FREE char *path = alloc_printf("/gpfs/%060d.dat", i);

		scene_use(&scene, process, path, calling(OPERATION_SYNC, 1, 2000000000));
	}

	struct fingerprint *fingerprint = scene_fingerprint(&scene);

	fingerprint->budget[PART_IO] = 0.9;
	return fingerprint;
}

TEST(the_report_names_the_file_or_the_mount_that_costs_most)
{
	AUTO_FINGERPRINT struct fingerprint *one = io_bound_job(1), *many = io_bound_job(10);

	assert_reported(one, "Files     2.0 s on /gpfs/0000...00000000000000000.dat (gpfs), see "
			     "`whorl files`\n");
	assert_reported(many, "Files     20.0 s on 10 paths in /gpfs (gpfs), see `whorl files`\n");
	many->budget[PART_IO] = 0.01;
	assert_reported(many, "Files     10 used, see `whorl files`\n");
}

TEST(the_report_chains_the_steps_that_fit)
{
	SCENE(scene);
	uint32_t writer = scene_process(&scene, "step-0", 1);

	for (int i = 1; i < 10; i++) {
		AUTO_FREE char *path = alloc_printf("/step-%d", i);
		uint32_t reader = scene_process(&scene, path + 1, 1);

		scene_use(&scene, writer, path, WRITING(1, 2 * i));
		scene_use(&scene, reader, path, READING(1, 2 * i + 1));
		writer = reader;
	}

	AUTO_FINGERPRINT struct fingerprint *fingerprint = scene_fingerprint(&scene);

	assert_reported(
		fingerprint,
		"Pipeline  step-0 -> step-1 -> step-2 -> step-3 -> step-4 -> step-5, 4 more\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(totals_are_whole_and_patterns_withheld_when_records_are_lost),
		cmocka_unit_test(a_gap_withholds_the_totals_and_keeps_the_other_files),
		cmocka_unit_test(the_report_names_the_file_or_the_mount_that_costs_most),
		cmocka_unit_test(the_report_chains_the_steps_that_fit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
