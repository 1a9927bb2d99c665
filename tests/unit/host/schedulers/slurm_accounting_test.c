#include "host/schedulers/slurm_accounting.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "unit.h"

/* The double turns each ^ into the delimiter that it was given. */
#define JOB(raw, id, nodes, state, times, name)                                                    \
	raw "^" id "^lab^ann^physics^main^normal^" nodes "^" state "^0:0^" times                   \
	    "^01:00:00^1^4^^cpu=4,mem=1000M,node=1^00:00:00^^^" name "^\n"
#define STEP(id, state, times, cpu, usage)                                                         \
	id "^" id "^lab^^physics^^^n1^" state "^0:0^" times "^^1^4^1^cpu=4^" cpu "^1048576^" usage \
	   "^step^\n"
#define HOUR "1000000^1003600^3600"

static char program[] = "/tmp/whorl-sacct-XXXXXX";
static ARRAY(struct sacct_job) seen;
static char names[8][64];
static struct error error;

static void keep(const struct sacct_job *job, void *unused)
{
	(void)unused;
	snprintf(names[seen.count], sizeof(*names), "%s %s %s", job->id, job->state, job->name);
	*array_push(&seen, {0}) = *job;
}

static bool ask_script(const char *script, double since_s)
{
	FILE *file = fopen(program, "w");

	fprintf(file,
		"#!/bin/sh\nfor word; do case $word in --delimiter=*) d=${word#*=};; "
		"--jobs=*) jobs=${word#*=};; esac; done\n%s",
		script);
	fclose(file);
	seen.count = 0;
	return sacct_each_job(&(struct sacct_query){since_s, NAN, EVERY_USER}, keep, NULL, &error);
}

#define PRINT(lines) "sed \"s/\\^/$d/g\" <<'END'\n" lines "END\n"
#define ASK(lines) assert_true(ask_script(PRINT(lines), NAN))

TEST(a_name_cannot_forge_a_row)
{
	ASK(JOB("7", "5_2", "n1", "CANCELLED by 9", HOUR, "a|b\n8|8|lab|bob|"));
	assert_int_equal(seen.count, 1);
	assert_string_equal(names[0], "5_2 CANCELLED a|b\n8|8|lab|bob|");
	assert_true(seen.items->node_bytes == 1000 * MIB && seen.items->time_limit_s == 3600);
}

TEST(jobs_that_never_started_are_left_out)
{
	ASK(JOB("9", "9_[1-50%2]", "None assigned", "PENDING", "Unknown^Unknown^0",
		"a") JOB("10", "10", "None assigned", "CANCELLED by 9", "1000000^1000000^0", "b")
		    JOB("11", "11", "None assigned", "CANCELLED by 9", "None^1000000^0", "c")
			    JOB("13", "12+1", "n1", "COMPLETED", HOUR, "d"));
	assert_int_equal(seen.count, 1);
	assert_string_equal(names[0], "12+1 COMPLETED d");
}

TEST(cpu_time_is_known_only_if_it_was_measured)
{
	ASK(JOB("1", "1", "n1", "COMPLETED", HOUR, "no step") STEP(
		"1.extern", "COMPLETED", HOUR, "00:00:00",
		"") JOB("2", "2", "n1", "COMPLETED", HOUR,
			"not gathered") STEP("2.batch", "COMPLETED", HOUR, "00:00:00",
					     "") JOB("3", "3", "n1", "TIMEOUT", HOUR, "killed")
		    STEP("3.batch", "CANCELLED", HOUR, "00:00.004", "cpu=1-00:00:00,mem=1048576")
			    JOB("4", "4", "n1", "RUNNING", "1000000^Unknown^60", "running")
				    STEP("4.batch", "RUNNING", "1000000^Unknown^60", "00:00:00", "")
					    STEP("4.0", "COMPLETED", "1000000^1000010^10",
						 "00:10.000", ""));
	assert_true(seen.items[0].cpu_s == 0 && seen.items[0].steps == 0);
	assert_true(isnan(seen.items[1].cpu_s));
	assert_true(seen.items[2].cpu_s == 86400 && seen.items[2].peak_bytes == MIB);
	assert_true(isnan(seen.items[3].cpu_s) && isnan(seen.items[3].exit_code));
}

TEST(steps_from_before_the_period_are_fetched)
{
	assert_true(ask_script(
		"if [ \"$jobs\" = 1 ]; then\n" PRINT(
			JOB("1", "1", "n1", "REQUEUED", "999000^999100^100",
			    "earlier") JOB("1", "1", "n1", "COMPLETED", HOUR, "long")
				STEP("1.0", "COMPLETED", "1000000^1000100^100", "05:00.000",
				     "")) "else\n" PRINT(JOB("1", "1", "n1", "COMPLETED", HOUR,
							     "long")
								 JOB("2", "2", "n1", "COMPLETED",
								     "1003000^1003001^1",
								     "short")) "fi\n",
		1002000));
	assert_int_equal(seen.count, 2);
	assert_string_equal(names[1], "1 COMPLETED long");
	assert_true(seen.items[1].cpu_s == 300);
}

TEST(a_failure_is_one_line_and_visits_nothing)
{
	assert_false(ask_script(PRINT(JOB("1", "1", "n1", "COMPLETED", HOUR, "a") "2^2^\n"), NAN));
	assert_int_equal(seen.count, 0);
	assert_false(
		ask_script("printf 'sacct: error: %s\\n' deep 'No database' >&2; exit 1", NAN));
	assert_string_equal(error.cause, "sacct failed: No database");
	assert_false(ask_script("echo Slurm accounting storage is disabled >&2; exit 1", NAN));
	assert_int_equal(error.number, ENODEV);
	setenv("WHORL_SACCT_TIMEOUT", "50ms", 1);
	assert_false(ask_script("exec sleep 600", NAN));
	assert_true(text_starts_with(error.cause, "sacct did not answer within"));
	unsetenv("WHORL_SACCT_TIMEOUT");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_cannot_forge_a_row),
		cmocka_unit_test(jobs_that_never_started_are_left_out),
		cmocka_unit_test(cpu_time_is_known_only_if_it_was_measured),
		cmocka_unit_test(steps_from_before_the_period_are_fetched),
		cmocka_unit_test(a_failure_is_one_line_and_visits_nothing),
	};

	close(mkstemp(program));
	chmod(program, 0700);
	setenv("WHORL_SACCT", program, 1);
	setenv("WHORL_SACCT_TIMEOUT", "5m", 1);

	int failures = cmocka_run_group_tests(tests, NULL, NULL);

	unlink(program);
	array_free(&seen);
	return failures;
}
