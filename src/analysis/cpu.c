#include <string.h>

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"

#define KERNEL_OBJECT "[kernel]"
#define UNKNOWN_OBJECT "[unknown]"
/* The kernel splits CPU time by where its clock ticks fall, and one tick can be this long. */
#define LEAST_SPLIT_S 0.01
#define SPLIT_KEYS NAME_LIST("cpu.user_s", "cpu.system_s")
/* With more, the instructions that were decoded cannot stand for the rest. */
#define MOST_UNDECODED 0.1
#define UNDECODED "much of the code could not be read or decoded, as in a 32-bit program"

struct object_time {
	const char *path;
	double cpu_s, scalar_s, vector_s, undecoded_s;
};

static const char *const width_keys[WORK_COUNT] = {
	[WORK_VECTOR_64] = "cpu.vector_share_by_bits.64",
	[WORK_VECTOR_128] = "cpu.vector_share_by_bits.128",
	[WORK_VECTOR_256] = "cpu.vector_share_by_bits.256",
	[WORK_VECTOR_512] = "cpu.vector_share_by_bits.512",
	[WORK_VECTOR_SCALABLE] = "cpu.vector_share_by_bits.scalable",
};

static void describe_split(json_t *fingerprint, struct cpu_time cpu)
{
	legacy_set(fingerprint, "cpu.total_s", json_figure(cpu.user_s + cpu.system_s));
	legacy_set(fingerprint, "cpu.user_s", json_figure(cpu.user_s));
	legacy_set(fingerprint, "cpu.system_s", json_figure(cpu.system_s));
	if (cpu.user_s + cpu.system_s >= LEAST_SPLIT_S)
		return;
	for (const char *const *key = SPLIT_KEYS; *key; key++)
		legacy_withhold(fingerprint, *key,
				"the job met too few clock ticks to tell user from system time");
}

static void describe_time(struct study *study)
{
	const struct profile *profile = study->profile;
	json_t *fingerprint = study->fingerprint;
	struct cpu_time cpu = cpu_time_of(study, false), runtime = cpu_time_of(study, true);
	double waiting_s = 0, running_s = 0, allowed_s = 0;

	if (!study->has_probes) {
		struct cpu_time usage = {
			profile_reading(profile, "rusage", "", "user_s") - runtime.user_s,
			profile_reading(profile, "rusage", "", "system_s") - runtime.system_s};

		if (usage.user_s + usage.system_s > cpu.user_s + cpu.system_s)
			cpu = (struct cpu_time){fmax(usage.user_s, 0), fmax(usage.system_s, 0)};
		study->active_s =
			fmax(study->active_s,
			     json_number_at(fingerprint, "wall_s") -
				     fmax(json_number_at(fingerprint, "runtime.startup_s"), 0));
	}
	array_each (row, &profile->threads) {
		const struct thread_study *thread = &study->threads[row->id];

		if (process_of(profile, row->id)->runtime)
			continue;
		waiting_s += thread->runnable_s;
		running_s += thread->running_s;
		allowed_s += thread->running_s * row->allowed_cpus;
	}
	if (profile_absence(profile, "queueing"))
		waiting_s = NAN;

	/* The kernel's own total lags by up to a tick, which matters in a brief job. */
	double cpu_s = study->has_probes ? running_s
					 : fmin(cpu.user_s + cpu.system_s,
						study->active_s * profile_number(profile, "cpus") *
							(profile->last_node + 1));

	describe_split(fingerprint, cpu);
	legacy_set(fingerprint, "cpu.cores_busy", json_figure(cpu_s / study->active_s));
	legacy_set(fingerprint, "cpu.cores_wanted",
		   json_figure((cpu_s + waiting_s) / study->active_s));
	legacy_set(fingerprint, "cpu.run_queue_wait_s", json_figure(waiting_s));
	legacy_set(fingerprint, "allocation.cpus_per_thread", json_figure(allowed_s / running_s));
	legacy_set(fingerprint, "cpu.voluntary_switches",
		   json_count(counter_total(study, COUNTER_VOLUNTARY_SWITCHES)));
	legacy_set(fingerprint, "cpu.involuntary_switches",
		   json_count(counter_total(study, COUNTER_INVOLUNTARY_SWITCHES)));
	if (!study->has_probes)
		return;
	legacy_set(fingerprint, "cpu.migrations",
		   json_count(counter_total(study, COUNTER_MIGRATIONS)));
	describe_queueing(study, waiting_s);
}

static void describe_quota(const struct profile *profile, json_t *fingerprint)
{
	double cores = NAN, throttled_s = 0, share = 0;

	if (profile_absence(profile, "quota")) {
		legacy_explain(fingerprint, "cpu.throttled_s", profile_absence(profile, "quota"));
		legacy_explain(fingerprint, "cpu.throttled_period_share",
			       profile_absence(profile, "quota"));
		legacy_explain(fingerprint, "allocation.quota_cores",
			       profile_absence(profile, "quota"));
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
	legacy_set(fingerprint, "cpu.throttled_s", json_figure(throttled_s));
	legacy_set(fingerprint, "cpu.throttled_period_share", json_figure(fmin(share, 1)));
	legacy_set(fingerprint, "allocation.quota_cores",
		   json_figure(cores * (profile->last_node + 1)));
	legacy_explain(fingerprint, "allocation.quota_cores", "the job has no CPU quota");
}

/* Of the time in the application's own code, since a spinning library would water it down. */
static void describe_work(struct study *study)
{
	const struct profile *profile = study->profile;
	double by_work[WORK_COUNT] = {0}, total = 0, vector = 0;

	for (size_t i = 0; i < profile->times.count; i++) {
		const struct time_key *key = &profile->times.items[i].key;

		if (key->state != TIME_SAMPLED || part_of_time(study, key) != PART_COMPUTE ||
		    study->processes[process_of(profile, key->thread)->id].is_launcher)
			continue;
		by_work[key->work] += study->sample_s[i];
		total += study->sample_s[i];
	}
	if (by_work[WORK_UNSEEN] > MOST_UNDECODED * total) {
		for (const char *const *key = NAME_LIST("cpu.vector_share", "cpu.scalar_share",
							"cpu.vector_share_by_bits");
		     *key; key++)
			legacy_explain(study->fingerprint, *key, UNDECODED);
		return;
	}
	total -= by_work[WORK_UNSEEN];
	for (int work = WORK_VECTOR_64; work < WORK_COUNT; work++) {
		legacy_set(study->fingerprint, width_keys[work],
			   json_figure(by_work[work] / total));
		vector += by_work[work];
	}
	legacy_set(study->fingerprint, "cpu.vector_share", json_figure(vector / total));
	legacy_set(study->fingerprint, "cpu.scalar_share",
		   json_figure(by_work[WORK_SCALAR] / total));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static json_t *instruction_sets(const struct profile *profile)
{
	ARRAY(const char *) names = {0};
	json_t *list = json_array();

	array_each (process, &profile->processes)
		words_each (name, &process->instruction_sets)
			array_push(&names, {name});
	array_sort(&names, compare_names);
	array_each (name, &names)
		if (name == names.items || strcmp(name[-1], name[0]) != 0)
			json_array_append_new(list, json_text(*name));
	array_free(&names);
	return list;
}

static int compare_cpu(const void *a, const void *b)
{
	const struct object_time *first = a, *second = b;

	return ORDER(second->cpu_s, first->cpu_s) ?: strcmp(first->path ?: "", second->path ?: "");
}

/* A short-lived process gives only a file's name. That joins an object with the whole path. */
static int64_t *join_namesakes(const struct profile *profile)
{
	int64_t *joined = alloc_zeroed(profile->objects.count + 1, sizeof(*joined));
	AUTO_JSON json_t *ids = json_object();

	array_each (object, &profile->objects) {
		if (!strchr(object->path, '/'))
			continue;
		json_object_set_new_nocheck(ids, object->path, json_integer(object->id));
		json_object_set_new_nocheck(ids, basename(object->path), json_integer(object->id));
	}
	array_each (object, &profile->objects)
		joined[object->id] =
			json_integer_value(json_object_get(ids, object->path)) ?: object->id;
	return joined;
}

static json_t *objects(const struct study *study)
{
	const struct profile *profile = study->profile;
	size_t kernel = profile->objects.count + 1;
	AUTO_FREE struct object_time *times = alloc_zeroed(kernel + 1, sizeof(*times));
	AUTO_FREE int64_t *joined = join_namesakes(profile);
	json_t *list = json_array();
	double total_s = 0;

	times[0].path = UNKNOWN_OBJECT;
	times[kernel].path = KERNEL_OBJECT;
	array_each (object, &profile->objects)
		times[object->id].path = object->path;
	for (size_t i = 0; i < profile->times.count; i++) {
		const struct time_key *key = &profile->times.items[i].key;
		struct object_time *time =
			&times[key->call == CALL_NONE
				       ? (size_t)joined[study->stacks[key->stack].object]
				       : kernel];

		total_s += study->sample_s[i];
		time->cpu_s += study->sample_s[i];
		time->undecoded_s +=
			key->work == WORK_UNSEEN && key->call == CALL_NONE ? study->sample_s[i] : 0;
		time->scalar_s += key->work == WORK_SCALAR ? study->sample_s[i] : 0;
		time->vector_s += key->work >= WORK_VECTOR_64 ? study->sample_s[i] : 0;
	}
	for (struct object_time *time = times; time < times + kernel; time++)
		if (time->undecoded_s > MOST_UNDECODED * time->cpu_s)
			time->scalar_s = time->vector_s = NAN;
	qsort(times, kernel + 1, sizeof(*times), compare_cpu);
	for (const struct object_time *time = times; time <= times + kernel && time->cpu_s > 0;
	     time++)
		json_array_append_new(list, json_pack("{s:o, s:o, s:o, s:o, s:o}", "path",
						      json_text(time->path), "cpu_s",
						      json_figure(time->cpu_s), "share",
						      json_figure(time->cpu_s / total_s),
						      "scalar_s", json_figure(time->scalar_s),
						      "vector_s", json_figure(time->vector_s)));
	return list;
}

static void describe_recording(const struct study *study)
{
	double interrupts_ns = study->samples * profile_number(study->profile, "interrupt_ns");

	legacy_set(study->fingerprint, "cpu.recording_s",
		   json_figure(seconds(counter_total(study, COUNTER_PROBE_NS) + interrupts_ns)));
	legacy_explain(study->fingerprint, "cpu.recording_s",
		       "the cost of a sample was not timed, as in a very short run");
}

void describe_cpu(struct study *study)
{
	json_t *fingerprint = study->fingerprint;

	describe_time(study);
	describe_quota(study->profile, fingerprint);
	if (study->has_probes)
		legacy_set(fingerprint, "cpu.samples", json_count(study->samples));
	if (!study->without_samples) {
		describe_work(study);
		describe_recording(study);
		legacy_set(fingerprint, "cpu.instruction_sets", instruction_sets(study->profile));
		legacy_set(fingerprint, "cpu.objects", objects(study));
	}
	legacy_explain(fingerprint, "cpu",
		       study->without_samples ?: "no sample fell in the application's own code");
}
