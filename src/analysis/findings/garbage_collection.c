#include "analysis/code/tally.h"
#include "analysis/findings/heap_advice.h"
#include "analysis/findings/sampled_time.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* Every runtime collects, and a tenth of the time is usual. */
#define LEAST_SHARE 0.2
/* While it marks, Go takes a quarter of the CPUs, and any that are idle. */
#define GO_RESERVED 0.25
/* Even on idle CPUs it slows the program, whose cache lines it takes. */
#define GO_SLOWDOWN 0.5

struct process_time {
	enum heap_collector collector;
	double sampled_s[ACTIVITY_COUNT]; /* running, and in a pause also waiting */
	double running_s, queued_s;
	double vm_thread_s, busiest_worker_s;
};

/* These stop the whole program, and then wait for their own helper threads. */
static bool pauses(enum heap_collector collector)
{
	return collector == COLLECTOR_JAVA || collector == COLLECTOR_V8;
}

static const char *const collector_names[COLLECTOR_COUNT] = {
	[COLLECTOR_JAVA] = "Java", [COLLECTOR_V8] = "Node",	  [COLLECTOR_GO] = "Go",
	[COLLECTOR_R] = "R",	   [COLLECTOR_PYTHON] = "Python",
};

/* By the frame at which the collection begins. */
static enum heap_collector collector_at(const struct diagnosis *job, int32_t node)
{
	const struct profile_node *nodes = job->profile->call_tree.nodes.items;

	while (job->code->activity_of_node[nodes[node - 1].parent] >= ACTIVITY_COLLECTING)
		node = nodes[node - 1].parent;

	const struct code_function *function =
		function_of_node(job->profile, &job->code->tree, node);

	return function->is_interpreter			  ? COLLECTOR_PYTHON
	       : function_is_of_r(function)		  ? COLLECTOR_R
	       : text_starts_with(function->name, "VM_")  ? COLLECTOR_JAVA
	       : text_starts_with(function->name, "v8::") ? COLLECTOR_V8
							  : COLLECTOR_GO;
}

static bool is_collecting(const struct diagnosis *job, const struct profile_stack_sample *sample)
{
	return sample_activity(job, sample) >= ACTIVITY_COLLECTING &&
	       is_in_budget(job->profile, job->processes, sample->thread);
}

static void add_samples(const struct diagnosis *job, struct process_time *times)
{
	array_each (sample, &job->profile->call_tree.samples) {
		struct process_time *time = &times[process_of(job->profile, sample->thread)->id];

		if (!is_collecting(job, sample))
			continue;
		time->collector = time->collector ?: collector_at(job, sample->node);

		/* In Python and R, the kernel's time there is the allocator's. */
		bool counts = pauses(time->collector) ||
			      (sample->state == TIME_SAMPLED &&
			       (time->collector == COLLECTOR_GO || sample->call == CALL_NONE));

		time->sampled_s[sample_activity(job, sample)] += counts ? seconds(sample->ns) : 0;
	}
}

static void add_threads(const struct diagnosis *job, struct process_time *times)
{
	array_each (thread, &job->profile->threads) {
		const struct thread_time *own = &job->attribution->threads[thread->id];
		struct process_time *time = &times[thread->process];
		double busy_s = own->running_s + own->runnable_s;

		if (!is_in_budget(job->profile, job->processes, thread->id))
			continue;
		time->running_s += own->running_s;
		time->queued_s += own->runnable_s;
		if (text_starts_with(thread->name, "GC Thread#"))
			time->busiest_worker_s = fmax(time->busiest_worker_s, busy_s);
		if (text_is_in(thread->name, NAME_LIST("VM Thread"))) {
			time->vm_thread_s = busy_s;
			time->collector = COLLECTOR_JAVA;
		}
	}
}

static double life_s(const struct profile *profile, const struct profile_process *process)
{
	return seconds(process_end_ns(profile, process) - process->start_ns);
}

static struct collections collections_of(const struct process_time *time, double life, double cores)
{
	const double *sampled_s = time->sampled_s;
	double own_s = sampled_s[ACTIVITY_COLLECTING] + sampled_s[ACTIVITY_COLLECTING_YOUNG] +
		       sampled_s[ACTIVITY_COLLECTING_ON_REQUEST];
	double beside_s = sampled_s[ACTIVITY_COLLECTING_BESIDE];
	double program_s = fmax(time->running_s - beside_s, 1e-9);
	double scale =
		pauses(time->collector) ? 1 : fmin(life, program_s + time->queued_s) / program_s;
	struct collections collections = {time->collector, own_s * scale,
					  sampled_s[ACTIVITY_COLLECTING_YOUNG] * scale,
					  sampled_s[ACTIVITY_COLLECTING_ON_REQUEST] * scale};

	/* The threads' names tell the pauses of a JVM that has no symbols. */
	if (time->collector == COLLECTOR_JAVA)
		collections.lost_s = fmax(own_s, time->vm_thread_s + time->busiest_worker_s);
	if (beside_s > 0 && cores > 0)
		collections.lost_s +=
			beside_s / cores *
			(time->running_s > (1 - GO_RESERVED) * cores * life ? 1 : GO_SLOWDOWN);
	collections.lost_s = fmin(collections.lost_s, life);
	return collections;
}

/* Python collects in the thread that allocates, so the stack says who does. */
static char *allocating_place(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct code_paths *tree = &job->code->tree;
	TALLY(paths, tree->paths.count);

	array_each (sample, &job->profile->call_tree.samples)
		if (is_collecting(job, sample) && sample->state == TIME_SAMPLED)
			paths.seconds[sample_path(job, sample)] += seconds(sample->ns);

	int32_t frame = busiest_users_line(tree, paths.seconds).frame;

	return frame ? finding_frame(out, tree, frame) : NULL;
}

struct runtime_loss {
	double lost_s, life_s; /* summed over its processes */
	const struct profile_process *worst;
	struct collections of_worst;
};

/* Processes that run side by side lose the same wall time together. */
static double wall_s(const struct runtime_loss *loss, double application_s)
{
	return loss->worst ? loss->lost_s * fmin(application_s / loss->life_s, 1) : 0;
}

static bool garbage_collection_detect(const struct diagnosis *job, struct fingerprint_finding *out)
{
	const struct profile *profile = job->profile;
	double application_s = fingerprint_application_s(job->fingerprint);
	AUTO_FREE struct process_time *times =
		alloc_zeroed(profile->processes.count + 1, sizeof(*times));
	struct runtime_loss losses[COLLECTOR_COUNT] = {0};
	const struct runtime_loss *most = losses;

	add_threads(job, times);
	add_samples(job, times);
	array_each (process, &profile->processes) {
		double life = life_s(profile, process);
		struct collections own =
			collections_of(&times[process->id], life, usable_cores(job));
		struct runtime_loss *loss = &losses[own.collector];

		if (!own.collector || !(own.lost_s > NOTABLE_SHARE * life))
			continue;
		loss->lost_s += own.lost_s;
		loss->life_s += life;
		if (own.lost_s > loss->of_worst.lost_s) {
			loss->worst = process;
			loss->of_worst = own;
		}
	}
	for (int collector = 0; collector < COLLECTOR_COUNT; collector++)
		if (wall_s(&losses[collector], application_s) > wall_s(most, application_s))
			most = &losses[collector];

	double lost_s = wall_s(most, application_s);

	if (!most->worst || !(lost_s >= LEAST_SHARE * application_s))
		return false;

	enum heap_collector collector = most->of_worst.collector;
	AUTO_FREE char *place = collector == COLLECTOR_PYTHON ? allocating_place(job, out) : NULL;

	out->cost_s = lost_s * heap_advise(job, most->worst, &most->of_worst, out);
	out->summary =
		alloc_printf("%s's garbage collector held up the job for %s of the run%s%s.",
			     collector_names[collector],
			     lost_s < application_s ? SHARE_TEXT(lost_s / application_s) : "most",
			     place ? ", most of all in " : "", place ?: "");
	return out->advice;
}

const struct finding_rule garbage_collection_rule = {
	.id = "garbage-collection",
	.detect = garbage_collection_detect,
	.explains = NAME_LIST("thread-waits", "serial-phase", "idle-cores", "starved-consumer",
			      "false-sharing", "strided-access"),
};
