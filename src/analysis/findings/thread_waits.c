#include "analysis/findings/finding.h"
#include "analysis/waits/contention.h"
#include "analysis/waits/go_mutex.h"
#include "analysis/waits/uneven_loops.h"
#include "base/units.h"

static const struct {
	const char *lock, *advice;
} texts[CONTENTION_KIND_COUNT] = {
	[CONTENTION_MUTEX] =
		{"waiting for a mutex",
		 "Do the work outside the lock: give each thread its own data and merge "
		 "it at the end, or split the lock by key."},
	[CONTENTION_MONITOR] = {"waiting to enter a synchronized block",
				"Move the work out of the synchronized block, or use a "
				"ConcurrentHashMap, a LongAdder or data for each thread."},
	[CONTENTION_PYTHON_LOCK] =
		{"waiting for a lock",
		 "Move the slow calls out of the `with` block, and hold the lock "
		 "only to update what is shared."},
	[CONTENTION_SPIN] = {"spinning on a lock or flag",
			     "Do the work outside the spin lock, or give each thread its own data "
			     "and merge it at the end."},
	[CONTENTION_CRITICAL] =
		{"waiting to enter an OpenMP critical section",
		 "Replace it with a reduction clause or a result for each thread, or "
		 "move the work out of it."},
};

static void print_callers(const struct code_paths *tree, const struct contention *lock,
			  struct fingerprint_finding *out, FILE *stream)
{
	for (int i = 0; i < LISTED_LOCK_CALLERS && lock->callers[i]; i++) {
		AUTO_FREE char *caller = finding_frame(out, tree, lock->callers[i]);

		fprintf(stream, "%s%s", i ? " and " : ", in ", caller);
	}
	fputc('.', stream);
}

static void describe_lock(const struct code_paths *tree, const struct contention *lock,
			  struct fingerprint_finding *out)
{
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&out->summary, &size));

	fprintf(stream, "%.0f thread%s spent %s of %s time %s", lock->threads,
		PLURAL(lock->threads), SHARE_TEXT(lock->waiting_share),
		lock->threads == 1 ? "its" : "their", texts[lock->kind].lock);
	print_callers(tree, lock, out, stream);
	if (lock->work) {
		AUTO_FREE char *work = finding_frame(out, tree, lock->work);

		fprintf(stream, " Its holders worked mostly in %s.", work);
	}
	fclose(stream);
	out->advice = alloc_string(texts[lock->kind].advice);
	out->cost_s = lock->lost_s;
}

static void describe_go_mutex(const struct code_paths *tree, const struct go_contention *go,
			      struct fingerprint_finding *out)
{
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&out->summary, &size));

	if (go->is_serial)
		fputs("Goroutines took turns at a sync.Mutex", stream);
	else
		fprintf(stream, "Goroutines spent %s of their CPU time contending for a sync.Mutex",
			SHARE_TEXT(go->lock.waiting_share));
	print_callers(tree, &go->lock, out, stream);
	if (go->is_serial)
		fprintf(stream, " They kept only %.1f cores busy.", go->busy_cores);
	fclose(stream);
	out->advice = alloc_string(
		go->is_in_rand ? "The lock is that of math/rand's shared generator, so give each "
				 "goroutine its own with rand.New."
			       : "Do the work outside the lock: give each goroutine its own data "
				 "and merge it at the end, or split the lock by key.");
	out->cost_s = go->is_priced ? go->lock.lost_s : NAN;
}

static void describe_loop(const struct code_paths *tree, const struct uneven_loop *loop,
			  struct fingerprint_finding *out)
{
	AUTO_FREE char *place = finding_frame(out, tree, loop->frame);

	out->summary =
		alloc_printf("The OpenMP loop in %s is loaded unevenly: one thread worked for "
			     "%s and the mean was %s, so the others waited at its barrier.",
			     place, SECONDS_TEXT(loop->busiest_s), SECONDS_TEXT(loop->mean_s));
	out->advice = alloc_string("Add schedule(dynamic) to that loop, with a chunk size if an "
				   "iteration takes under about 10 microseconds.");
	out->cost_s = loop->lost_s;
}

static bool thread_waits_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct fingerprint *fingerprint = job->fingerprint;
	double least_s = LEAST_WAITING_LOSS * fingerprint_application_s(fingerprint);
	double cores = fmin(fingerprint->allocation.cpus, fingerprint->allocation.quota_cores);

	if (job->code->absence || fingerprint->threads < 2)
		return false;

	struct contention lock = contention_find(job->code, job->attribution, job->budget, cores);
	struct go_contention go = go_contention_find(job->code, job->budget, cores);
	struct uneven_loop loop = {0};

	/* Threads that share a core fill each other's gaps. */
	if (fingerprint->budget[PART_SYNCHRONIZATION] >= NOTABLE_SHARE &&
	    !(fingerprint->cpu.self_queued_s > fingerprint->cpu.user_s / 4))
		loop = uneven_loop_find(job->code);
	/* The loop's figures are CPU time, which other programs may have stretched. */
	loop.lost_s *=
		1 + fmax(fingerprint->cpu.run_queue_wait_s / fingerprint_cpu_s(fingerprint), 0);
	if (!(fmax(fmax(lock.lost_s, go.lock.lost_s), loop.lost_s) >= least_s))
		return false;
	if (go.lock.lost_s > fmax(lock.lost_s, loop.lost_s))
		describe_go_mutex(&job->code->tree, &go, out);
	else if (lock.lost_s >= loop.lost_s)
		describe_lock(&job->code->tree, &lock, out);
	else
		describe_loop(&job->code->tree, &loop, out);
	return true;
}

const struct finding_rule thread_waits_rule = {.id = "thread-waits", .detect = thread_waits_detect};
