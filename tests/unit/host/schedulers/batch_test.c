#include "unit.h"

#include <math.h>
#include <unistd.h>

#include "base/alloc.h"
#include "host/schedulers/batch.h"

static struct batch_job told(struct words environment)
{
	struct batch_job batch;

	batch_read(&batch, &environment, getpid());
	words_free(&environment);
	return batch;
}

TEST(a_step_of_slurm_on_unequal_nodes)
{
	CLEANUP(batch_free)
	struct batch_job batch = told(
		WORDS("SLURM_JOB_ID=12", "SLURM_STEP_ID=3", "SLURM_JOB_CPUS_PER_NODE=72(x2),36",
		      "SLURM_CPUS_ON_NODE=36", "SLURM_MEM_PER_CPU=100", "SLURM_GTIDS=4,5,6",
		      "SLURM_JOB_START_TIME=1000", "SLURM_JOB_END_TIME=4600"));

	assert_string_equal(batch.step, "3");
	assert_true(batch.job_cpus == 180 && batch.local_tasks == 3 && batch.time_limit_s == 3600);
	assert_true(batch.memory_bytes == 3600.0 * (1 << 20));
}

TEST(mpirun_counts_before_the_srun_that_started_its_daemons)
{
	CLEANUP(batch_free)
	struct batch_job batch =
		told(WORDS("SLURM_JOB_ID=12", "SLURM_STEP_ID=0", "SLURM_GTIDS=1",
			   "OMPI_COMM_WORLD_LOCAL_SIZE=8", "OMPI_COMM_WORLD_SIZE=16",
			   "OMPI_COMM_WORLD_RANK=9", "PMIX_NAMESPACE=77"));

	assert_memory_equal(batch.step, "mpi-", 4);
	assert_true(batch.local_tasks == 8 && batch.step_tasks == 16 && batch.rank == 9);
}

TEST(what_is_not_told_or_is_no_amount_stays_unknown)
{
	CLEANUP(batch_free)
	struct batch_job all = told(
		WORDS("SLURM_JOB_ID=1", "SLURM_MEM_PER_NODE=0", "SLURM_JOB_CPUS_PER_NODE=4,x"));
	CLEANUP(batch_free) struct batch_job pbs = told(WORDS("PBS_JOBID=5.server", "NCPUS=4"));
	CLEANUP(batch_free) struct batch_job none = told(WORDS("NCPUS=4"));

	assert_true(isnan(all.memory_bytes) && isnan(all.job_cpus) && isnan(all.time_limit_s));
	assert_string_equal(pbs.step, BATCH_STEP);
	assert_true(isnan(pbs.cpus) && isnan(none.cpus) && !none.step);
}

/* The variables are those of Intel MPI 2021.17. */
TEST(each_launch_of_intel_mpi_is_a_step_of_its_own)
{
#define RANK(number, id)                                                                           \
	told(WORDS("MPI_LOCALNRANKS=1", "PMI_SIZE=2", "PMI_RANK=" number, "I_MPI_HYDRA_UUID=" id))
	CLEANUP(batch_free)
	struct batch_job first = RANK("0", "31160000-d7a5-0986-d263-0600679ad809");
	CLEANUP(batch_free)
	struct batch_job peer = RANK("1", "31160000-d7a5-0986-d263-0600679ad809");
	CLEANUP(batch_free)
	struct batch_job later = RANK("0", "3e160000-9da2-0e86-d263-06009f230636");

	assert_string_equal(first.step, peer.step);
	assert_string_not_equal(first.step, later.step);
}

TEST(srun_stays_the_launcher_where_it_sets_the_variables_of_pals)
{
	CLEANUP(batch_free)
	struct batch_job batch =
		told(WORDS("SLURM_JOB_ID=12", "SLURM_STEP_ID=3", "SLURM_PROCID=5", "PALS_APID=12.3",
			   "PALS_RANKID=5", "PALS_LOCAL_RANKID=1"));

	assert_string_equal(batch.step, "3");
}

TEST(each_element_of_an_array_of_lsf_is_a_job)
{
	CLEANUP(batch_free)
	struct batch_job element = told(WORDS("LSB_JOBID=70", "LSB_JOBINDEX=4"));
	CLEANUP(batch_free) struct batch_job plain = told(WORDS("LSB_JOBID=71", "LSB_JOBINDEX=0"));

	assert_string_equal(element.job_id, "70[4]");
	assert_string_equal(element.array_id, "70_4");
	assert_string_equal(plain.job_id, "71");
	assert_null(plain.array_id);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_step_of_slurm_on_unequal_nodes),
		cmocka_unit_test(mpirun_counts_before_the_srun_that_started_its_daemons),
		cmocka_unit_test(what_is_not_told_or_is_no_amount_stays_unknown),
		cmocka_unit_test(each_launch_of_intel_mpi_is_a_step_of_its_own),
		cmocka_unit_test(srun_stays_the_launcher_where_it_sets_the_variables_of_pals),
		cmocka_unit_test(each_element_of_an_array_of_lsf_is_a_job),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
