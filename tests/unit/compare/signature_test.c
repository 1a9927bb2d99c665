#include "unit.h"

#include "compare/signature.h"

#define TRIALS 2000

static struct fingerprint *random_job(struct seed seed, double length, double waiting)
{
	double io = erand48(seed.state), cores = 1 + 7 * erand48(seed.state);
	double bytes_per_s = exp(25 * erand48(seed.state)), peak = exp(28 * erand48(seed.state));
	struct fingerprint *job = fingerprint_new();

	job->wall_s = length;
	job->budget[PART_COMPUTE] = (1 - io) * (1 - waiting);
	job->budget[PART_MEMORY] = 0;
	job->budget[PART_IO] = io * (1 - waiting);
	job->budget[PART_CPU_WAIT] = waiting;
	job->cpu.cores_busy = cores;
	job->io.read_bytes = bytes_per_s * length;
	job->memory.peak_bytes = peak;
	return job;
}

static struct signature random_signature(struct seed seed, double length, double waiting)
{
	AUTO_FINGERPRINT struct fingerprint *job = random_job(seed, length, waiting);

	return signature_of(job);
}

static struct seed next_seed(struct seed *seed)
{
	return (struct seed){{nrand48(seed->state), nrand48(seed->state), nrand48(seed->state)}};
}

TEST(length_and_neighbours_change_nothing)
{
	struct seed seed = {{1}};

	for (int trial = 0; trial < TRIALS; trial++) {
		struct seed job = next_seed(&seed);
		struct signature brief = random_signature(job, 2, 0),
				 lasting = random_signature(job, 9e4, 0.4);

		assert_between(signature_distance(&brief, &lasting), 0, 1e-3);
	}
}

TEST(the_distance_is_a_metric)
{
	struct seed seed = {{2}};

	for (int trial = 0; trial < TRIALS; trial++) {
		struct signature a = random_signature(next_seed(&seed), 1, 0);
		struct signature b = random_signature(next_seed(&seed), 1, 0);
		struct signature c = random_signature(next_seed(&seed), 1, 0);

		assert_true(signature_distance(&a, &b) == signature_distance(&b, &a));
		assert_between(signature_distance(&a, &c), 1e-4,
			       signature_distance(&a, &b) + signature_distance(&b, &c) + 1e-6);
	}
}

TEST(what_was_not_measured_is_no_likeness)
{
	AUTO_FINGERPRINT struct fingerprint *bare = fingerprint_new();
	AUTO_FINGERPRINT struct fingerprint *job = random_job((struct seed){{3}}, 1, 0);

	bare->wall_s = 1;

	struct signature nothing = signature_of(bare), whole = signature_of(job);

	fingerprint_withhold(job, budget, "not measured");

	struct signature part = signature_of(job);

	assert_true(isnan(signature_distance(&nothing, &whole)));
	assert_between(signature_distance(&part, &whole), ALIKE_DISTANCE, RELATED_DISTANCE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(length_and_neighbours_change_nothing),
		cmocka_unit_test(the_distance_is_a_metric),
		cmocka_unit_test(what_was_not_measured_is_no_likeness),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
