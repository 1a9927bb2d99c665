#include "analysis/findings/binding.h"
#include "analysis/findings/fewer_threads.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/throttling.h"
#include "analysis/waits/go_mutex.h"
#include "base/units.h"

#define LEAST_QUEUEING 0.1
#define MARGIN 1.1
#define MOSTLY_AT_MUTEX 0.6
#define POOR_BALANCE 0.8

enum wait_cause {
	CAUSE_OWN_THREADS,
	CAUSE_RECORDER,
	CAUSE_OTHERS,
	CAUSE_COUNT,
};

static const char *const competitors[CAUSE_COUNT] = {"each other", "whorl's own recorder",
						     "other programs"};

/* Why the job's threads wait for each other. */
enum own_cause {
	OWN_TOO_MANY,
	OWN_BINDING,
	OWN_UNCERTAIN, /* there were no probes */
};

static enum own_cause find_own_cause(const struct fingerprint *fingerprint, bool is_certain)
{
	double cpus = fingerprint->allocation.cpus;

	if (fingerprint->cpu.cores_wanted > cpus * MARGIN)
		return OWN_TOO_MANY;
	if (!is_certain)
		return OWN_UNCERTAIN;
	return fingerprint->allocation.cpus_per_thread * MARGIN < cpus ? OWN_BINDING : OWN_TOO_MANY;
}

static void describe_too_many(const struct diagnosis *job, const struct crowding *crowding,
			      struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double cpus = fingerprint->allocation.cpus, wanted = fingerprint->cpu.cores_wanted;

	/* Without samples, it is not known whether the threads lose more than their turn. */
	if (job->attribution->absence) {
		out->cost_s = NAN;
		out->summary = alloc_printf("On average %.1f threads were runnable on %.0f CPU%s, "
					    "so they waited for a CPU for %s of their time.",
					    wanted, cpus, PLURAL(cpus),
					    SHARE_TEXT(fingerprint->budget[PART_CPU_WAIT]));
		out->advice = alloc_printf("Request %.0f CPUs, or set OMP_NUM_THREADS so that "
					   "ranks times threads is %.0f.",
					   fmax(ceil(wanted - 0.1), cpus + 1), cpus);
		return;
	}
	out->summary = alloc_printf(
		"There were more runnable threads than CPUs, and %s of the CPU time then went to "
		"waiting for threads that were not running.",
		SHARE_TEXT(crowding->spinning_s / crowding->running_s));
	fewer_threads_advise(job, crowding, out);
}

static void describe_own_threads(const struct diagnosis *job, const char *queueing,
				 enum own_cause cause, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;

	if (cause == OWN_UNCERTAIN) {
		out->summary =
			alloc_printf("Threads waited for a CPU for %s of their time.", queueing);
		out->advice = alloc_string("Check whether other programs use these CPUs, or "
					   "whether threads are bound to the same CPUs.");
		return;
	}
	out->summary = alloc_printf("Threads waited for a CPU for %s of their time: each is bound "
				    "to %.0f of the %.0f CPUs, and the bindings overlap.",
				    queueing, fingerprint->allocation.cpus_per_thread,
				    fingerprint->allocation.cpus);
	binding_advise(job, out);
}

/* Fewer threads would still queue at the lock, so `thread-waits` has the remedy. */
static bool is_due_to_mutex(const struct diagnosis *job, double cost_s)
{
	struct contention lock =
		contention_find(job->code, job->attribution, job->budget, usable_cpus(job));

	return (lock.kind == CONTENTION_MUTEX || lock.kind == CONTENTION_MONITOR) &&
	       lock.lost_s >= LEAST_WAITING_LOSS * fingerprint_application_s(job->fingerprint) &&
	       lock.lost_s >= MOSTLY_AT_MUTEX * cost_s;
}

/* Threads that merely take turns get as much done as fewer would. Those that spin do not. */
static double crowding_cost_s(const struct diagnosis *job, const struct crowding *crowding)
{
	double cost_s = crowding->threads > usable_cpus(job)
				? crowding_saving_s(crowding, fewer_threads_count(job, crowding))
				: 0;

	return cost_s >= LEAST_QUEUEING * fingerprint_application_s(job->fingerprint) &&
			       !is_due_to_mutex(job, cost_s)
		       ? cost_s
		       : 0;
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

static void mention_other_causes(const struct fingerprint *fingerprint, const double *costs_s,
				 int named, struct fingerprint_finding *out)
{
	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		if (cause == named ||
		    costs_s[cause] < NOTABLE_SHARE * fingerprint_application_s(fingerprint))
			continue;

		AUTO_FREE char *advice = out->advice;

		out->advice = alloc_printf("%s Threads also waited %s behind %s.", advice,
					   SECONDS_TEXT(costs_s[cause]), competitors[cause]);
	}
}

/* Runnable threads wait for a CPU. The cost is that of the cause that it names. */
static bool oversubscription_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double least_s = LEAST_QUEUEING * fingerprint_application_s(fingerprint);
	double lost_s = fingerprint_part_s(fingerprint, PART_CPU_WAIT);
	double shares[CAUSE_COUNT], costs_s[CAUSE_COUNT], all_s = 0;
	enum own_cause own = find_own_cause(fingerprint, find_shares(fingerprint, shares));
	int named = 0;

	if (!(lost_s >= least_s && fingerprint->allocation.cpus > 0) ||
	    job_is_throttled(fingerprint))
		return false;

	struct crowding crowding = crowding_find(job);

	for (int cause = 0; cause < CAUSE_COUNT; cause++) {
		costs_s[cause] = lost_s * shares[cause];
		if (cause == CAUSE_OWN_THREADS && own == OWN_TOO_MANY && !job->attribution->absence)
			costs_s[cause] = crowding_cost_s(job, &crowding);
		named = costs_s[cause] > costs_s[named] ? cause : named;
		all_s += costs_s[cause];
	}
	if (all_s < least_s)
		return false;
	/* The job's own fault remains when the other programs have gone. */
	if (costs_s[CAUSE_OWN_THREADS] >= least_s)
		named = CAUSE_OWN_THREADS;

	double queueing = fingerprint->budget[PART_CPU_WAIT] * shares[named];

	out->cost_s = costs_s[named];
	if (named == CAUSE_OWN_THREADS && own == OWN_TOO_MANY) {
		describe_too_many(job, &crowding, out);
	} else if (named == CAUSE_OWN_THREADS) {
		describe_own_threads(job, SHARE_TEXT(queueing), own, out);
	} else {
		out->summary =
			alloc_printf("Threads waited for a CPU for %s of their time, behind %s.",
				     SHARE_TEXT(queueing), competitors[named]);
		out->advice = alloc_string(
			named == CAUSE_OTHERS
				? "Request cores that the job does not have to share."
				: "A run without whorl does not lose this time. Record with "
				  "--light, or leave a core free.");
	}
	mention_other_causes(fingerprint, costs_s, named, out);
	return true;
}

/* Whether the rank that is busy for longest also takes far more CPU time than the mean. */
static bool ranks_have_unequal_work(const struct diagnosis *job)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double busiest = NAN, longest_s = 0, busiest_s = 0, all_s = 0;

	array_each (rank, &fingerprint->mpi.per_rank)
		if (rank->wall_s - rank->mpi_s > longest_s) {
			longest_s = rank->wall_s - rank->mpi_s;
			busiest = rank->rank;
		}
	array_each (time, &job->code->times) {
		int rank = job->code->rank_of_thread[time->thread];

		if (rank == NO_RANK || !time_is_useful(time))
			continue;
		all_s += time->seconds;
		busiest_s += rank == busiest ? time->seconds : 0;
	}
	return all_s < POOR_BALANCE * busiest_s * fingerprint->mpi.per_rank.count;
}

/*
 * Another program delays threads at barriers and spin loops, and skews a dynamic schedule. It does
 * not make them hold a lock for much of their work, nor give ranks unequal work.
 */
static bool is_fault_of_its_own(const struct diagnosis *job,
				const struct fingerprint_finding *other)
{
	const struct fingerprint *fingerprint = job->fingerprint;

	if (!(2 * fingerprint->cpu.self_queued_s < fingerprint->cpu.run_queue_wait_s))
		return false;
	if (!strcmp(other->id, imbalance_rule.id))
		return ranks_have_unequal_work(job);
	if (strcmp(other->id, thread_waits_rule.id) != 0)
		return false;

	struct contention lock =
		contention_find(job->code, job->attribution, job->budget, usable_cpus(job));
	struct go_contention go = go_contention_find(job->code, job->budget, usable_cpus(job));
	double at_locks_s = fmax(lock.kind == CONTENTION_SPIN ? 0 : lock.lost_s,
				 go.is_serial ? go.lock.lost_s : 0);

	return at_locks_s > 0 && !(other->cost_s > 2 * at_locks_s);
}

static const char *const symptoms[] = {"thread-waits", "imbalance", "mpi-overhead", NULL};

const struct finding_rule oversubscription_rule = {.id = "oversubscription",
						   .detect = oversubscription_detect,
						   .explains = symptoms,
						   .is_unrelated = is_fault_of_its_own};
