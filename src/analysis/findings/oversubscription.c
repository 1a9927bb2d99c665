#include "analysis/findings/finding.h"
#include "analysis/findings/throttling.h"
#include "base/units.h"

#define LEAST_QUEUEING 0.1
#define MARGIN 1.1

enum wait_cause {
	CAUSE_OWN_THREADS,
	CAUSE_RECORDER,
	CAUSE_OTHERS,
	CAUSE_COUNT,
};

static const char *const competitors[CAUSE_COUNT] = {"each other", "whorl's own recorder",
						     "other programs"};

/* The job has too many threads, or pins them badly. Without probes the cause is not certain. */
static void describe_own_threads(const struct fingerprint *fingerprint, const char *queueing,
				 bool is_certain, struct fingerprint_finding *out)
{
	double wanted = fingerprint->cpu.cores_wanted;
	double cpus = fingerprint->allocation.cpus;
	double per_thread = fingerprint->allocation.cpus_per_thread;

	if (wanted > cpus * MARGIN) {
		out->summary = alloc_printf("On average %.1f threads were runnable on %.0f CPU%s, "
					    "so they waited for a CPU for %s of their time.",
					    wanted, cpus, PLURAL(cpus), queueing);
		out->advice = alloc_printf("Request %.0f CPUs, or set OMP_NUM_THREADS so that "
					   "ranks times threads is %.0f.",
					   ceil(wanted - 0.1), cpus);
	} else if (!is_certain) {
		out->summary =
			alloc_printf("Threads waited for a CPU for %s of their time.", queueing);
		out->advice = alloc_string("Check whether other programs use these CPUs, or "
					   "whether threads are bound to the same CPUs.");
	} else if (per_thread * MARGIN < cpus) {
		out->summary =
			alloc_printf("Threads waited for a CPU for %s of their time: each is bound "
				     "to %.0f of the %.0f CPUs, and the bindings overlap.",
				     queueing, per_thread, cpus);
		out->advice = alloc_string("Give each rank a core per thread (mpirun --map-by "
					   "slot:PE=N, srun --cpus-per-task=N).");
	} else {
		out->summary = alloc_printf("At times there were more runnable threads than CPUs, "
					    "so they waited for %s of their time.",
					    queueing);
		out->advice = alloc_printf("Run at most %.0f at once, or request more CPUs.", cpus);
	}
}

/* Returns whether the shares were measured. If not, all goes to the first cause. */
static bool find_shares(const struct fingerprint *fingerprint, double shares[CAUSE_COUNT])
{
	double waiting_s = fingerprint->cpu.run_queue_wait_s;
	double own = fingerprint->cpu.self_queued_s / waiting_s;

	shares[CAUSE_OWN_THREADS] = either(own, 1);
	shares[CAUSE_RECORDER] = either(fingerprint->cpu.recorder_queued_s / waiting_s, 0);
	shares[CAUSE_OTHERS] = 1 - shares[CAUSE_OWN_THREADS] - shares[CAUSE_RECORDER];
	return !isnan(own);
}

/* Runnable threads wait for a CPU. The cost is that of the largest cause alone. */
static bool oversubscription_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double queueing = fingerprint->budget[PART_CPU_WAIT];
	double lost_s = fingerprint_part_s(fingerprint, PART_CPU_WAIT), shares[CAUSE_COUNT];
	bool is_certain = find_shares(fingerprint, shares);
	int largest = 0;

	if (!(lost_s >= LEAST_QUEUEING * fingerprint_application_s(fingerprint) &&
	      fingerprint->allocation.cpus > 0) ||
	    job_is_throttled(fingerprint))
		return false;
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		largest = shares[cause] > shares[largest] ? cause : largest;
	out->cost_s = lost_s * shares[largest];
	if (largest == CAUSE_OWN_THREADS) {
		describe_own_threads(fingerprint, SHARE_TEXT(queueing * shares[largest]),
				     is_certain, out);
	} else {
		out->summary =
			alloc_printf("Threads waited for a CPU for %s of their time, behind %s.",
				     SHARE_TEXT(queueing * shares[largest]), competitors[largest]);
		out->advice = alloc_string(
			largest == CAUSE_OTHERS
				? "Request cores that the job does not have to share."
				: "A run without whorl does not lose this time. Record with "
				  "--light, or leave a core free.");
	}
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		if (cause == largest ||
		    lost_s * shares[cause] < NOTABLE_SHARE * fingerprint_application_s(fingerprint))
			continue;

		AUTO_FREE char *advice = out->advice;

		out->advice =
			alloc_printf("%s Threads also waited %s behind %s.", advice,
				     SECONDS_TEXT(lost_s * shares[cause]), competitors[cause]);
	}
	return true;
}

const struct finding_rule oversubscription_rule = {.id = "oversubscription",
						   .detect = oversubscription_detect};
