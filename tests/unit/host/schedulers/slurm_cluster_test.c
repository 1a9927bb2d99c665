#include "unit.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "host/schedulers/slurm_cluster.h"

#define NODES                                                                                      \
	"n1|mixed|4|1|2|2000|none\n"                                                               \
	"n2|draining|2|1|2|2000|disk | fan\n"                                                      \
	"n3|drained|2|1|2|2000|whorl\n"                                                            \
	"n4|drained|2|1|2|2000|whorl | disk\n"                                                     \
	"n5|idle~|2|1|2|2000|none\n"
#define JOBS                                                                                       \
	"7|R|2|8|*|1G|cpu=8,mem=8G,node=2|1:30|n[1-2]|None|a|b\n"                                  \
	"8_1|PD|1|2|1|0|cpu=2,mem=2000M|0:00||Resources|c\n"                                       \
	"9|PD|1|1|*|0|cpu=1|0:00||Dependency|d\n"
#define PARTITIONS                                                                                 \
	"gpu|2|8|1|4|8000|gpu:a100:4(S:0-1),mps:100|1-00:00:00\n"                                  \
	"all*|3|4|1|4|1|(null)|infinite\n"                                                         \
	"gpu|1|2|1|8|4000|gpu:2|1-00:00:00\n"                                                      \
	"empty|0|0|0|0|0|(null)|infinite\n"

TEST(a_partition_has_the_smallest_of_its_nodes_and_the_default_comes_first)
{
	CLEANUP(slurm_partitions_free)
	slurm_partition_list list = slurm_parse_partitions(PARTITIONS);

	assert_int_equal(list.count, 2);

	const struct slurm_partition *all = list.items, *gpu = all + 1;

	assert_string_equal(all->name, "all");
	assert_true(isnan(all->memory_bytes) && !all->time_limit && all->gpus == 0);
	assert_true(gpu->nodes == 3 && gpu->cores == 2 && gpu->gpus == 2);
	assert_true(gpu->memory_bytes == 4000 * MIB);
	assert_string_equal(gpu->time_limit, "1-00:00:00");
}

TEST(a_node_that_an_administrator_drained_is_not_spare)
{
	CLEANUP(slurm_nodes_free) slurm_node_list list = slurm_parse_nodes(NODES);
	const struct slurm_node *node = list.items;

	assert_int_equal(list.count, 5);
	assert_true(node[0].cpus == 4 && node[0].cores == 2 && node[0].is_up && !node[0].is_spare);
	assert_true(node[1].is_up && node[1].is_draining && !node[1].is_spare);
	assert_true(!node[2].is_up && node[2].is_spare);
	assert_false(node[3].is_spare);
	assert_true(!node[4].is_up && node[4].is_spare);
}

TEST(a_job_has_its_total_memory_and_its_reason_to_wait)
{
	CLEANUP(slurm_jobs_free) slurm_job_list list = slurm_parse_jobs(JOBS);
	const struct slurm_queued_job *job = list.items;

	assert_int_equal(list.count, 3);
	assert_string_equal(job[0].name, "a|b");
	assert_string_equal(job[0].hosts, "n[1-2]");
	assert_true(!job[0].is_pending && job[0].memory_bytes == 8 * GIB && job[0].elapsed_s == 90);
	assert_true(job[1].waits_for_nodes && job[1].memory_bytes == 0);
	assert_true(job[2].is_pending && !job[2].waits_for_nodes);
}

TEST(output_may_be_cut_anywhere)
{
	for (size_t length = 0; length < strlen(NODES JOBS PARTITIONS); length++) {
		AUTO_FREE char *text = alloc_copy(NODES JOBS PARTITIONS, length);
		CLEANUP(slurm_partitions_free)
		slurm_partition_list partitions = slurm_parse_partitions(text);
		CLEANUP(slurm_nodes_free) slurm_node_list nodes = slurm_parse_nodes(text);
		CLEANUP(slurm_jobs_free) slurm_job_list jobs = slurm_parse_jobs(text);

		array_each (job, &jobs)
			assert_true(job->id && job->name && job->hosts);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_partition_has_the_smallest_of_its_nodes_and_the_default_comes_first),
		cmocka_unit_test(a_node_that_an_administrator_drained_is_not_spare),
		cmocka_unit_test(a_job_has_its_total_memory_and_its_reason_to_wait),
		cmocka_unit_test(output_may_be_cut_anywhere),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
