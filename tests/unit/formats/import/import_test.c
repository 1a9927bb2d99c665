#include "unit.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "formats/import/import.h"
#include "host/schedulers/sacct_steps.h"
#include "plan/size.h"

#define SECONDS 40

static const char *const samples[] = {
	"JobID|JobName|State|ExitCode|Start|Elapsed|NNodes|NTasks|ReqMem|AllocTRES|TotalCPU|"
	"MaxRSS\n"
	"7|a|TIMEOUT|0:9|2026-03-01T10:00:00|1-00:00:00|2||2Gc|cpu=8,mem=4G|6-00:00:00|\n"
	"7.batch|b|FAILED|1:0|2026-03-01T10:00:00|10:00|1|1||cpu=4|00:01.500|10M\n"
	"7.0|c|COMPLETED|0:0|2026-03-01T10:00:00|01:00:00|2|8|||59:00.000|3G\n"
	"8_1|d|COMPLETED|0:0|Unknown|00:10:00|1||4000Mn||09:00.000|\n",
	"hash,name,status,exit,realtime,%cpu,peak_rss,cpus,memory,time\n"
	"ab/12,\"A (x, y)\",COMPLETED,0,1h 2m 3s,350.5%,1.5 GB,4,8 GB,4h\n"
	"cd/34,B,FAILED,137,29500,-,-,1,536870912,-\n",
	"JobID|JobName|User|Constraints|Elapsed|SubmitLine|MaxRSS\n"
	"1|a|b|ann|x|y|10:00|sbatch a | b\nc|\n1.0|c|||10:00|srun d|1G\n2|e|ann||05:00||\n",
	"JobID       JobName Elapsed  MaxRSS     State\n"
	"-------- ---------- ------- ------- ---------\n"
	"1234567+ simulatio+ 1-00:00:00         OUT_OF_M+\n"
	"1234567+      batch   10:00 123456+    FAILED\n",
	"{\"meta\": {}, \"jobs\": [{\"job_id\": 5, \"name\": \"a\", \"state\": {\"current\": "
	"[\"FAILED\"]}, \"time\": {\"elapsed\": 90}, \"steps\": [{\"step\": {\"id\": \"5.0\"}, "
	"\"time\": {\"elapsed\": 90}, \"tres\": {\"requested\": {\"max\": [{\"type\": \"mem\", "
	"\"count\": 123456789}]}}}]}], \"errors\": []}",
	"03/01/2026 10:00:00;E;7.a;user=u jobname=b exec_host=n/0*4+m/0-3 Exit_status=271 "
	"Resource_List.mem=4gb resources_used.mem=9000kb resources_used.walltime=00:10:00\n"
	"03/01/2026 10:00:00;R;8[1].a;owner=u jobname='b-1' start=1000 end=1100\n",
	"s\th:m:s\tmax_rss\tcpu_time\trule_name\tresources\n"
	"40.5\t0:00:40\t100.25\t15.5\ta\t{'mem_mb': 1000, 'runtime': 5}\n",
};

static void check_history(const struct accounting_records *records)
{
	CLEANUP(sizing_free) struct sizing sizing;
	struct error error;

	sizing_init(&sizing);
	array_each (run, &records->runs) {
		AUTO_JSON json_t *built = accounting_record_to_json(run);
		AUTO_FREE char *text = json_dumps(built, 0);
		AUTO_FINGERPRINT struct fingerprint *read =
			fingerprint_parse(text, strlen(text), "file", &error);

		if (!read)
			fail_msg("%s in %s", error.cause, text);
		sizing_add(&sizing, read);
	}

	CLEANUP(size_advice_list_free) struct size_advice_list jobs = sizing_advice(&sizing);

	array_each (job, &jobs) {
		assert_false(job->advice.time_limit_s <= job->seen.wall_s);
		assert_false(FITTED_FACTOR * job->advice.memory_bytes < job->seen.memory_bytes);
	}
}

TEST(a_damaged_file_gives_sound_advice_or_an_error_with_a_remedy)
{
	static const char letters[] = "0123456789|,.:-\"\n\r\t GKcn_+{}[]=;\\\xff";
	struct seed seed = {{2}};
	AUTO_CLOSE int log = dup(STDERR_FILENO), nowhere = open("/dev/null", O_WRONLY);
	int accepted = 0;

	for (int i = 0; i < 7000; i++) {
		AUTO_FREE char *text = alloc_string(samples[i % COUNT_OF(samples)]);
		CLEANUP(accounting_records_free) struct accounting_records records = {0};
		struct error error;

		for (int edits = random_below(&seed, 4); edits >= 0; edits--)
			text[random_below(&seed, strlen(text))] =
				letters[random_below(&seed, strlen(letters))];
		dup2(nowhere, STDERR_FILENO);

		bool is_read = import_text(&records, text, "file", NULL, &error);

		dup2(log, STDERR_FILENO);
		if (!is_read) {
			assert_true(strstr(error.cause, "file") && *error.remedy);
			continue;
		}
		accepted++;
		check_history(&records);
	}
	assert_between(accepted, 3000, 6900);
}

TEST(a_nodes_peak_is_that_of_its_fullest_second)
{
	struct seed seed = {{3}};

	for (int i = 0; i < 300; i++) {
		double held[2 * SECONDS] = {0}, most = 0;
		sacct_step_list steps = {0};

		array_push(&steps, {true, NAN, 2 * SECONDS, 1, NAN, 1, 7, NAN});
		for (int count = random_below(&seed, 9); count >= 0; count--) {
			int start = random_below(&seed, SECONDS),
			    length = 1 + random_below(&seed, SECONDS);
			int each = 1 + random_below(&seed, 4), bytes = 1 + random_below(&seed, 99);

			array_push(&steps, {false, start, length, 2 * each, NAN, 2, bytes, NAN});
			for (int second = start; second < start + length; second++)
				most = fmax(most, held[second] += each * bytes);
		}
		assert_between(steps_node_peak(&steps, 2 * SECONDS, NAN).bytes, most + 7, most + 7);
		array_free(&steps);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_damaged_file_gives_sound_advice_or_an_error_with_a_remedy),
		cmocka_unit_test(a_nodes_peak_is_that_of_its_fullest_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
