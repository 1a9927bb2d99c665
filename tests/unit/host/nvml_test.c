/* Runs against tests/doubles/nvml.c, never a driver. */
#include "host/nvml.h"

#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tree.h"

#define GIB (1LL << 30)
#define SET(name, value) setenv("NVML_DOUBLE_" name, value, true)
#define assert_near(value, expected) assert_between(value, (expected)-1e-9, (expected) + 1e-9)

static struct error error;

static bool is_this_process(pid_t pid, void *context __attribute__((unused)))
{
	return pid == getpid();
}

/* This process stands for each of the job's, and its parent for each stranger. */
static void put_on_gpu(int own, int strangers)
{
	AUTO_FCLOSE FILE *file = fopen(tree_path("/pids"), "we");

	assert_non_null(file);
	for (int i = 0; i < strangers + own; i++)
		fprintf(file, "%d\n", i < strangers ? getppid() : getpid());
}

static void reset_double(void)
{
	/* Once it is loaded, its soname finds it ahead of any real driver. */
	assert_non_null(dlopen(NVML_DOUBLE, RTLD_NOW));
	clearenv();
	SET("PID_FILE", tree_path("/pids"));
}

static struct nvml *open_at_zero(void)
{
	struct nvml *nvml = nvml_open(0, &error);

	assert_non_null(nvml);
	return nvml;
}

static const struct nvml_usage *poll_at(struct nvml *nvml, double now_s)
{
	nvml_poll(nvml, now_s, is_this_process, NULL);
	return nvml_usage(nvml, 0);
}

TEST(covers_only_the_device_and_time_of_the_job)
{
	reset_double();
	SET("DEVICES", "3");
	SET("BARRED", "0");
	SET("DEVICE", "2");
	SET("ENERGY_MJ", "none");
	SET("SM", "30");
	struct nvml *nvml = open_at_zero();

	put_on_gpu(0, 1);
	assert_null(poll_at(nvml, 10));
	put_on_gpu(2, 0);
	poll_at(nvml, 12);
	put_on_gpu(1, 0);
	SET("UTILIZATION", "40");
	poll_at(nvml, 13);
	put_on_gpu(0, 1);
	const struct nvml_usage *usage = poll_at(nvml, 20);

	assert_int_equal(usage->index, 2);
	assert_string_equal(usage->name, "Test GPU 2");
	assert_near(usage->observed_s, 3);
	assert_near(usage->busy_s, 2 * 0.8 + 0.4);
	assert_near(usage->job_busy_s, 2 * 0.6 + 0.3);
	assert_near(usage->peak_memory_bytes, 2 * GIB);
	assert_near(usage->energy_j, 3 * 200);
	assert_false(usage->shared);
	assert_null(nvml_usage(nvml, 1));
	nvml_close(nvml);
}

TEST(tells_the_job_from_a_crowd)
{
	reset_double();
	put_on_gpu(1, 300);
	struct nvml *nvml = open_at_zero();
	const struct nvml_usage *usage = poll_at(nvml, 1);

	assert_true(usage->shared);
	assert_near(usage->job_busy_s, 0.6);
	assert_near(usage->peak_memory_bytes, GIB);
	nvml_close(nvml);
}

static bool is_listed(pid_t pid, void *pids)
{
	return pid == ((pid_t *)pids)[0] || pid == ((pid_t *)pids)[1];
}

TEST(a_process_that_is_ending_is_no_stranger_until_its_id_is_reused)
{
	reset_double();
	put_on_gpu(1, 1);
	struct nvml *nvml = open_at_zero();

	nvml_poll(nvml, 1, is_listed, (pid_t[]){getpid(), getppid()});
	assert_false(poll_at(nvml, 2)->shared);
	assert_false(poll_at(nvml, 3)->shared);
	put_on_gpu(1, 0);
	poll_at(nvml, 4);
	put_on_gpu(1, 1);
	assert_true(poll_at(nvml, 5)->shared);
	nvml_close(nvml);
}

TEST(prefers_the_energy_counter_between_polls_that_saw_the_job)
{
	reset_double();
	put_on_gpu(1, 0);
	struct nvml *nvml = open_at_zero();

	SET("ENERGY_MJ", "5000000");
	assert_near(poll_at(nvml, 1)->energy_j, 200);
	SET("ENERGY_MJ", "5050000");
	assert_near(poll_at(nvml, 2)->energy_j, 250);
	SET("ENERGY_MJ", "1");
	assert_near(poll_at(nvml, 3)->energy_j, 450);
	put_on_gpu(0, 0);
	poll_at(nvml, 100);
	put_on_gpu(1, 0);
	SET("ENERGY_MJ", "9000000");
	assert_near(poll_at(nvml, 101)->energy_j, 650);
	nvml_close(nvml);
}

TEST(a_sample_covers_quick_polls_but_not_a_long_idle)
{
	reset_double();
	put_on_gpu(1, 0);
	struct nvml *nvml = open_at_zero();

	SET("SM", "0");
	poll_at(nvml, 0.25);
	SET("SM", "100");
	assert_near(poll_at(nvml, 0.5)->job_busy_s, 0.5);
	SET("SM", "0");
	poll_at(nvml, 60);
	SET("SM", "100");
	assert_near(poll_at(nvml, 61)->job_busy_s, 1.5);
	nvml_close(nvml);
}

TEST(no_valid_sample_means_zero_only_on_an_idle_device)
{
	reset_double();
	put_on_gpu(1, 0);
	struct nvml *nvml = open_at_zero();

	SET("SM", "0");
	SET("UTILIZATION", "0");
	assert_near(poll_at(nvml, 1)->job_busy_s, 0);
	SET("SM", "123456");
	SET("UTILIZATION", "90");
	assert_true(isnan(poll_at(nvml, 2)->job_busy_s));
	nvml_close(nvml);
}

TEST(unsupported_figures_are_unknown)
{
	reset_double();
	put_on_gpu(1, 0);
	SET("UTILIZATION", "none");
	SET("SM", "none");
	SET("MEMORY", "none");
	SET("POWER_MW", "none");
	struct nvml *nvml = open_at_zero();
	const struct nvml_usage *usage = poll_at(nvml, 1);

	assert_near(usage->observed_s, 1);
	assert_true(isnan(usage->busy_s));
	assert_true(isnan(usage->job_busy_s));
	assert_true(isnan(usage->peak_memory_bytes));
	assert_true(isnan(usage->energy_j));
	nvml_close(nvml);
}

TEST(an_ordinary_user_sees_an_instance_of_mig)
{
	reset_double();
	SET("DEVICE", "1");
	SET("INSTANCE", "2");
	put_on_gpu(1, 0);
	struct nvml *nvml = open_at_zero();
	const struct nvml_usage *usage = poll_at(nvml, 2);

	assert_true(usage->index == 1 && usage->instance == 2);
	assert_string_equal(usage->name, "Test GPU 1 MIG 1g.5gb");
	assert_near(usage->peak_memory_bytes, GIB);
	assert_true(isnan(usage->busy_s) && isnan(usage->job_busy_s) && isnan(usage->energy_j));
	assert_null(nvml_usage(nvml, 1));
	assert_null(nvml_blind_spot(nvml));
	nvml_close(nvml);
}

TEST(a_process_with_a_graphics_context_counts_once)
{
	reset_double();
	put_on_gpu(1, 0);
	SET("GRAPHICS_FILE", tree_path("/pids"));
	struct nvml *nvml = open_at_zero();

	assert_near(poll_at(nvml, 1)->peak_memory_bytes, GIB);
	SET("PID_FILE", "/dev/null");
	put_on_gpu(1, 1);
	assert_near(poll_at(nvml, 2)->observed_s, 2);
	assert_false(nvml_usage(nvml, 0)->shared);
	nvml_close(nvml);
}

/* The job is its client, and only the server is among the compute processes. */
TEST(a_server_of_mps_is_no_stranger)
{
	reset_double();
	put_on_gpu(1, 0);
	SET("MPS_FILE", tree_path("/pids"));
	prctl(PR_SET_NAME, "nvidia-cuda-mps-server");
	pid_t server = fork();

	if (!server) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	prctl(PR_SET_NAME, "nvml_test");
	tree_write_number(server, "", "server");
	SET("PID_FILE", tree_path("/server"));
	struct nvml *nvml = open_at_zero();
	const struct nvml_usage *usage = poll_at(nvml, 1);

	assert_non_null(usage);
	assert_near(usage->peak_memory_bytes, GIB);
	assert_true(!usage->shared && isnan(usage->job_busy_s) && !nvml_blind_spot(nvml));
	SET("MPS_FILE", "none");
	poll_at(nvml, 2);
	assert_non_null(strstr(nvml_blind_spot(nvml), "MPS"));
	kill(server, SIGKILL);
	nvml_close(nvml);
}

TEST(a_list_that_fails_is_not_an_empty_one)
{
	reset_double();
	struct nvml *nvml = open_at_zero();

	SET("LIST_STATUS", "15");
	assert_null(poll_at(nvml, 1));
	assert_non_null(nvml_blind_spot(nvml));
	nvml_close(nvml);
}

TEST(says_why_there_is_nothing)
{
	reset_double();
	SET("DEVICES", "0");
	assert_null(nvml_open(0, &error));
	assert_string_equal(error.cause, "no NVIDIA GPU on this node");
	SET("DEVICES", "1");
	SET("BARRED", "0");
	assert_null(nvml_open(0, &error));
	assert_non_null(strstr(error.cause, "Insufficient Permissions"));
	SET("INIT_STATUS", "9");
	assert_null(nvml_open(0, &error));
	assert_string_equal(error.cause, "cannot use the NVIDIA driver: Driver Not Loaded");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(covers_only_the_device_and_time_of_the_job),
		TREE_TEST(tells_the_job_from_a_crowd),
		TREE_TEST(a_process_that_is_ending_is_no_stranger_until_its_id_is_reused),
		TREE_TEST(prefers_the_energy_counter_between_polls_that_saw_the_job),
		TREE_TEST(a_sample_covers_quick_polls_but_not_a_long_idle),
		TREE_TEST(no_valid_sample_means_zero_only_on_an_idle_device),
		TREE_TEST(unsupported_figures_are_unknown),
		TREE_TEST(an_ordinary_user_sees_an_instance_of_mig),
		TREE_TEST(a_process_with_a_graphics_context_counts_once),
		TREE_TEST(a_server_of_mps_is_no_stranger),
		TREE_TEST(a_list_that_fails_is_not_an_empty_one),
		TREE_TEST(says_why_there_is_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
