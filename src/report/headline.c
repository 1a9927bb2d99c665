#include "report/headline.h"

#include <string.h>

#include "base/units.h"

#define LONGEST_IMAGE 36
#define NOTABLE_SETUP 0.01
#define LEAST_GPU_WORK 0.5

static const struct {
	const char *verdict, *description;
} parts[PART_COUNT] = {
	[PART_COMPUTE] = {"Compute-bound: %s of the time went to computing.",
			  "running the program's own code"},
	[PART_MEMORY] = {"Memory-bound: %s of the time went to data that does not fit in cache.",
			 "on data that does not fit in cache"},
	[PART_COMMUNICATION] =
		{"Communication-bound: %s of the time went to messages and waiting for them.",
		 "in MPI, or on sockets and pipes"},
	[PART_SYNCHRONIZATION] =
		{"Synchronization-bound: %s of the time went to threads waiting for each other.",
		 "at locks and barriers"},
	[PART_IO] = {"I/O-bound: %s of the time went to file I/O.",
		     "reading, writing and opening files"},
	[PART_GPU] = {"GPU-bound: %s of the time went to the GPU and its driver.",
		      "in the driver, or waiting for a GPU"},
	[PART_SYSTEM] = {"System-bound: %s of the time went to the kernel.",
			 "page faults and other kernel work"},
	[PART_CPU_WAIT] = {"Short of CPUs: %s of the time went to waiting in the run queue.",
			   "runnable, but waiting for a CPU"},
	[PART_IDLE] = {"Idle: %s of the time went to sleeping.", "sleeping"},
	[PART_UNKNOWN] = {NULL, "not attributable"},
};

#define PART_BIT(part) (1U << PART_##part)
#define WAITING (PART_BIT(SYNCHRONIZATION) | PART_BIT(COMMUNICATION) | PART_BIT(IDLE))
#define ANY_PART (~0U)
/* A cause that costs less does not decide what kind of job it is. */
#define LEADING_SHARE 0.2

/* If the first finding is one of these, the largest part of the budget is only its symptom. */
static const struct {
	const char *id, *verdict;
	unsigned symptoms;
} causes[] = {
	{"hang", "Hung: the job stopped making progress", ANY_PART},
	{"oversubscription", "Short of CPUs: threads queued for them", WAITING},
	{"throttling", "Short of CPUs: a quota held the threads up", WAITING},
	{"thread-waits", "Limited by threads that wait for each other", PART_BIT(CPU_WAIT)},
	{"gil", "Limited by Python's global lock", ANY_PART},
	{"garbage-collection", "Limited by garbage collection", ANY_PART},
	{"starved-consumer", "Limited by its slowest stage", WAITING | PART_BIT(COMPUTE)},
	{"false-sharing", "Limited by threads that share a cache line", ANY_PART},
	{"serial-phase", "Limited by a serial part", WAITING},
	{"straggler", "Limited by one late task", WAITING},
	{"process-churn", "Limited by starting processes", WAITING | PART_BIT(COMPUTE)},
	{"page-faults", "Limited by page faults", WAITING | PART_BIT(COMPUTE) | PART_BIT(MEMORY)},
	{"strided-access", "Limited by strided access to memory", PART_BIT(COMPUTE)},
	{"repeated-read", "Limited by reading the same data again", PART_BIT(COMPUTE)},
};

static char *cause_verdict(const struct fingerprint *fingerprint)
{
	const struct fingerprint_finding *first = fingerprint->findings.items;
	bool is_revised =
		fingerprint->bound == PART_CPU_WAIT &&
		fingerprint->budget[PART_SYNCHRONIZATION] > fingerprint->budget[PART_CPU_WAIT];
	enum part largest = is_revised ? PART_SYNCHRONIZATION : fingerprint->bound;

	for (size_t i = 0; fingerprint->findings.count && i < COUNT_OF(causes); i++) {
		double share = fmin(first->cost_s / fingerprint->wall_s, 1);

		if (strcmp(first->id ?: "", causes[i].id) != 0 || share < LEADING_SHARE ||
		    !(causes[i].symptoms >> largest & 1))
			continue;
		return isnan(first->cost_s) ? alloc_printf("%s.", causes[i].verdict)
					    : alloc_printf("%s, which cost %s of the run.",
							   causes[i].verdict, SHARE_TEXT(share));
	}
	return NULL;
}

static char *oom_verdict(const struct fingerprint *fingerprint)
{
	double limit_bytes = fingerprint->memory.oom_limit_bytes;
	const char *victim = (fingerprint->killed.count ? fingerprint->killed.items->program : NULL)
				     ?: "a process";

	return isnan(limit_bytes)
		       ? alloc_printf(
				 "Out of memory: the kernel killed %s when the node had none left.",
				 victim)
		       : alloc_printf("Out of memory: the kernel killed %s at the limit of %s.",
				      victim, BYTES_TEXT(limit_bytes));
}

/* Whether the time went to driver start-up and kernel launches rather than to running kernels. */
static bool were_gpus_idle(const struct fingerprint *fingerprint, double share)
{
	double busy_s = fingerprint->gpu.devices.count ? 0 : NAN;

	array_each (device, &fingerprint->gpu.devices)
		busy_s += device->busy_share * device->held_s;
	return busy_s < LEAST_GPU_WORK * share * fingerprint->wall_s;
}

char *headline_verdict(const struct fingerprint *fingerprint)
{
	if (fingerprint->memory.oom_kills > 0)
		return oom_verdict(fingerprint);

	char *cause = cause_verdict(fingerprint);

	if (cause)
		return cause;

	enum part part = fingerprint->bound;
	const char *reason = part == PART_COUNT ? fingerprint_reason(fingerprint, bound)
						: fingerprint_reason(fingerprint, cpu.objects);

	if (part >= PART_UNKNOWN)
		return alloc_printf("No verdict: %s.",
				    reason ?: "most of the time cannot be attributed");

	double share = fingerprint->budget[part];

	if (part == PART_GPU && were_gpus_idle(fingerprint, share))
		return alloc_printf(
			"Driver-bound: %s of the time went to the driver of a mostly idle GPU.",
			SHARE_TEXT(share));
	return alloc_printf(parts[part].verdict, share >= 0 ? SHARE_TEXT(share) : "most");
}

char *headline_outcome(const struct fingerprint *fingerprint)
{
	const struct fingerprint_container_list *containers = &fingerprint->containers;
	const char *node = fingerprint->nodes.count ? fingerprint->nodes.items[0] : NULL;
	int others = (int)fingerprint->nodes.count - 1;
	const char *runtime = containers->count ? containers->items->runtime : NULL;
	const char *image = containers->count ? containers->items->image : NULL;
	static const char *const endings[JOB_STATE_COUNT] = {
		[JOB_TIMED_OUT] = "Ran out of time after ",
		[JOB_OUT_OF_MEMORY] = "Ran out of memory after ",
		[JOB_CANCELLED] = "Cancelled after ",
		[JOB_RUNNING] = "Still running after "};
	enum job_state state = fingerprint->job.state;
	double exit_code = fingerprint->exit_code;
	char *line;
	size_t size;
	FILE *stream = alloc_checked(open_memstream(&line, &size));

	/* A script may run on long after an OOM kill, so the kill is not how the job ended. */
	if (state != JOB_STATE_COUNT && endings[state] && !(fingerprint->memory.oom_kills > 0))
		fputs(endings[state], stream);
	else if (fingerprint->signal)
		fprintf(stream, "Ended by a signal (%s) after ", fingerprint->signal);
	else if (exit_code > 0)
		fprintf(stream, "Failed with exit code %.0f after ", exit_code);
	fputs(SECONDS_TEXT(fingerprint->wall_s), stream);
	if (node)
		fprintf(stream, " on %.*s", (int)strcspn(node, "."), node);
	if (others > 0)
		fprintf(stream, " and %s other node%s", COUNT_TEXT(others), PLURAL(others));
	if (runtime)
		fprintf(stream, ", under %s", runtime);
	if (image)
		fprintf(stream, " in %s",
			strlen(image) > LONGEST_IMAGE && *basename(image) ? basename(image)
									  : image);
	if (containers->count > 1)
		fprintf(stream, " and %zu more", containers->count - 1);
	fclose(stream);
	return line;
}

/* MPI setup is named here because the MPI line leaves it out, and would seem to disagree. */
char *headline_describe_part(const struct fingerprint *fingerprint, enum part part)
{
	if (!fingerprint)
		return alloc_string(parts[part].description);

	double setup_s = fingerprint->mpi.setup_s;

	if (part == PART_COMMUNICATION && setup_s >= NOTABLE_SETUP * fingerprint->wall_s)
		return alloc_printf("incl. MPI_Init/Finalize: %s", SECONDS_TEXT(setup_s));
	if (part == PART_CPU_WAIT &&
	    2 * fingerprint->cpu.recorder_queued_s > fingerprint->cpu.run_queue_wait_s)
		return alloc_string("mostly waiting for whorl's recorder");
	return alloc_string(parts[part].description);
}
