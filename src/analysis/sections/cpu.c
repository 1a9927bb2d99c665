#include "analysis/sections/cpu.h"

#include "analysis/sections/run_queue.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "base/text_index.h"

#define KERNEL_OBJECT "[kernel]"
#define UNKNOWN_OBJECT "[unknown]"
/* The kernel splits CPU time by where its clock ticks fall, and one tick can be this long. */
#define LEAST_SPLIT_S 0.01
#define TOO_FEW_TICKS "the job ran for too few clock ticks to split user and system time"
/* If a larger share could not be decoded, the decoded instructions cannot represent it. */
#define MOST_UNDECODED 0.1
#define UNDECODED "much of the code could not be read or decoded, as in a 32-bit program"

struct object_time {
	const char *path;
	double cpu_s, scalar_s, vector_s, undecoded_s;
};

/* Polling /proc misses short processes, so getrusage's figure is taken if it is larger. */
static struct cpu_time application_cpu_time(const struct profile *profile)
{
	struct cpu_time cpu = cpu_time_of(profile, false), runtime = cpu_time_of(profile, true);
	double user_s = profile_reading(profile, "rusage", "", "user_s") - runtime.user_s;
	double system_s = profile_reading(profile, "rusage", "", "system_s") - runtime.system_s;

	if (!has_probes(profile) && user_s + system_s > cpu.user_s + cpu.system_s)
		return (struct cpu_time){fmax(user_s, 0), fmax(system_s, 0)};
	return cpu;
}

static void describe_split(struct cpu_time cpu, struct fingerprint *out)
{
	out->cpu.total_s = cpu.user_s + cpu.system_s;
	if (out->cpu.total_s >= LEAST_SPLIT_S) {
		out->cpu.user_s = cpu.user_s;
		out->cpu.system_s = cpu.system_s;
	}
	fingerprint_explain(out, cpu.user_s, TOO_FEW_TICKS);
	fingerprint_explain(out, cpu.system_s, TOO_FEW_TICKS);
}

static void describe_time(const struct attribution *attribution, double active_s,
			  struct fingerprint *out)
{
	const struct profile *profile = attribution->profile;
	double waiting_s = 0, running_s = 0, allowed_s = 0;

	describe_split(application_cpu_time(profile), out);
	array_each (thread, &profile->threads) {
		const struct thread_time *time = &attribution->threads[thread->id];

		if (process_of(profile, thread->id)->runtime)
			continue;
		waiting_s += time->runnable_s;
		running_s += time->running_s;
		allowed_s += time->running_s * thread->allowed_cpus;
	}
	if (profile_absence(profile, "queueing"))
		waiting_s = NAN;

	/* The kernel's own total lags by up to a tick, which matters in a short job. */
	double cpu_s = has_probes(profile)
			       ? running_s
			       : fmin(out->cpu.total_s, active_s * profile_number(profile, "cpus") *
								(profile->last_node + 1));

	out->cpu.cores_busy = cpu_s / active_s;
	out->cpu.cores_wanted = (cpu_s + waiting_s) / active_s;
	out->cpu.run_queue_wait_s = waiting_s;
	out->allocation.cpus_per_thread = allowed_s / running_s;
	out->cpu.voluntary_switches = counter_total(profile, COUNTER_VOLUNTARY_SWITCHES);
	out->cpu.involuntary_switches = counter_total(profile, COUNTER_INVOLUNTARY_SWITCHES);
	if (!has_probes(profile))
		return;
	out->cpu.migrations = counter_total(profile, COUNTER_MIGRATIONS);
	out->cpu.samples = attribution->sample_count;
	describe_run_queue(attribution, waiting_s, out);
}

static void describe_quota(const struct profile *profile, struct fingerprint *out)
{
	const char *absence = profile_absence(profile, "quota");
	double cores = NAN, throttled_s = 0, share = 0;

	if (absence) {
		fingerprint_explain(out, cpu.throttled_s, absence);
		fingerprint_explain(out, cpu.throttled_period_share, absence);
		fingerprint_explain(out, allocation.quota_cores, absence);
		return;
	}
	array_each (reading, &profile->readings) {
		if (strcmp(reading->source, "quota") != 0 || strcmp(reading->metric, "cores") != 0)
			continue;

		const char *cgroup = reading->device;

		cores = fmin(cores, reading->value);
		throttled_s =
			fmax(throttled_s, profile_reading(profile, "quota", cgroup, "throttled_s"));
		share = fmax(share, profile_reading(profile, "quota", cgroup, "throttled_periods") /
					    profile_reading(profile, "quota", cgroup, "periods"));
	}
	out->cpu.throttled_s = throttled_s;
	out->cpu.throttled_period_share = fmin(share, 1);
	out->allocation.quota_cores = cores * (profile->last_node + 1);
	fingerprint_explain(out, allocation.quota_cores, "the job has no CPU quota");
}

/* The shares are of the application's own code, because a library that spins would dilute them. */
static void describe_instruction_mix(const struct attribution *attribution,
				     const struct process_class *processes, struct fingerprint *out)
{
	static const enum work widths[VECTOR_WIDTH_COUNT] = {WORK_VECTOR_64, WORK_VECTOR_128,
							     WORK_VECTOR_256, WORK_VECTOR_512,
							     WORK_VECTOR_SCALABLE};
	const struct profile *profile = attribution->profile;
	double by_work[WORK_COUNT] = {0}, total = 0, vector = 0;

	for (size_t row = 0; row < profile->times.count; row++) {
		const struct time_key *key = &profile->times.items[row].key;

		if (key->state != TIME_SAMPLED ||
		    part_of_time(attribution->stacks, key) != PART_COMPUTE ||
		    processes[process_of(profile, key->thread)->id].is_launcher)
			continue;
		by_work[key->work] += attribution->sample_s[row];
		total += attribution->sample_s[row];
	}
	if (by_work[WORK_UNSEEN] > MOST_UNDECODED * total) {
		fingerprint_explain(out, cpu.vector_share, UNDECODED);
		fingerprint_explain(out, cpu.scalar_share, UNDECODED);
		fingerprint_explain(out, cpu.vector_share_by_bits, UNDECODED);
		return;
	}
	total -= by_work[WORK_UNSEEN];
	for (int width = 0; width < VECTOR_WIDTH_COUNT; width++) {
		out->cpu.vector_share_by_bits[width] = by_work[widths[width]] / total;
		vector += by_work[widths[width]];
	}
	out->cpu.vector_share = vector / total;
	out->cpu.scalar_share = by_work[WORK_SCALAR] / total;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Another machine has its own launcher and container runtime, so theirs do not count. */
static void list_instruction_sets(const struct profile *profile,
				  const struct process_class *processes, text_list *list)
{
	AUTO_TEXT_INDEX struct text_index listed = {0};

	schema_start_list(list);
	array_each (process, &profile->processes) {
		if (process->runtime || processes[process->id].is_launcher)
			continue;
		words_each (name, &process->instruction_sets)
			if (text_index_add(&listed, name) == list->count)
				text_list_add(list, name);
	}
	array_sort(list, compare_names);
}

static int compare_cpu(const void *a, const void *b)
{
	const struct object_time *first = a, *second = b;

	return ORDER(second->cpu_s, first->cpu_s) ?: strcmp(first->path ?: "", second->path ?: "");
}

struct object_name {
	uint64_t key;
	int64_t id;
};

/*
 * For a short-lived process only an object's file name is known. This maps each object's id to that
 * of an object with the same name and a whole path, if there is one.
 */
static int64_t *join_by_file_name(const struct profile *profile)
{
	int64_t *joined = alloc_zeroed(profile->objects.count + 1, sizeof(*joined));
	CLEANUP(map_clear) struct map names = MAP_OF(struct object_name, key);

	array_each (object, &profile->objects) {
		const char *forms[] = {object->path, basename(object->path)};

		for (size_t i = 0; i < COUNT_OF(forms) && strchr(object->path, '/'); i++)
			((struct object_name *)map_obtain(&names,
							  &(uint64_t){key_of_name(forms[i])}))
				->id = object->id;
	}
	array_each (object, &profile->objects) {
		const struct object_name *name =
			map_find(&names, &(uint64_t){key_of_name(object->path)});

		joined[object->id] = name ? name->id : object->id;
	}
	return joined;
}

static void list_objects(const struct attribution *attribution,
			 struct fingerprint_object_list *list)
{
	const struct profile *profile = attribution->profile;
	size_t kernel = profile->objects.count + 1;
	AUTO_FREE struct object_time *times = alloc_zeroed(kernel + 1, sizeof(*times));
	AUTO_FREE int64_t *joined = join_by_file_name(profile);
	double total_s = 0;

	times[0].path = UNKNOWN_OBJECT;
	times[kernel].path = KERNEL_OBJECT;
	array_each (object, &profile->objects)
		times[object->id].path = object->path;
	for (size_t row = 0; row < profile->times.count; row++) {
		const struct time_key *key = &profile->times.items[row].key;
		size_t object = joined[attribution->stacks->by_id[key->stack].object];
		struct object_time *time = &times[key->call == CALL_NONE ? object : kernel];
		double cpu_s = attribution->sample_s[row];

		total_s += cpu_s;
		time->cpu_s += cpu_s;
		time->undecoded_s += key->work == WORK_UNSEEN && key->call == CALL_NONE ? cpu_s : 0;
		time->scalar_s += key->work == WORK_SCALAR ? cpu_s : 0;
		time->vector_s += key->work >= WORK_VECTOR_64 ? cpu_s : 0;
	}
	for (struct object_time *time = times; time < times + kernel; time++)
		if (time->undecoded_s > MOST_UNDECODED * time->cpu_s)
			time->scalar_s = time->vector_s = NAN;
	qsort(times, kernel + 1, sizeof(*times), compare_cpu);
	schema_start_list(list);
	for (const struct object_time *time = times; time <= times + kernel && time->cpu_s > 0;
	     time++) {
		struct fingerprint_object *row = schema_append(fingerprint_object, list);

		text_set(&row->path, time->path);
		row->cpu_s = time->cpu_s;
		row->share = time->cpu_s / total_s;
		row->scalar_s = time->scalar_s;
		row->vector_s = time->vector_s;
	}
}

static void describe_overhead(const struct attribution *attribution, struct fingerprint *out)
{
	const struct profile *profile = attribution->profile;
	double interrupts_ns = attribution->sample_count * profile_number(profile, "interrupt_ns");

	out->cpu.recording_s = seconds(counter_total(profile, COUNTER_PROBE_NS) + interrupts_ns);
	fingerprint_explain(out, cpu.recording_s,
			    "the run was too short to measure the cost of a sample");
}

double describe_cpu(const struct attribution *attribution, const struct process_class *processes,
		    double active_s, struct fingerprint *out)
{
	describe_time(attribution, active_s, out);
	describe_quota(attribution->profile, out);
	if (!attribution->absence) {
		describe_instruction_mix(attribution, processes, out);
		describe_overhead(attribution, out);
		list_instruction_sets(attribution->profile, processes, &out->cpu.instruction_sets);
		list_objects(attribution, &out->cpu.objects);
	}
	schema_normalize(fingerprint_cpu_schema(), &out->cpu);
	fingerprint_explain(out, cpu,
			    attribution->absence ?: "no sample fell in the application's own code");
	return fingerprint_cpu_s(out);
}
