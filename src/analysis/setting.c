/* What was run, where, and in which containers. */
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"

#define NOT_TRACED "the job was not recorded with --trace"

static const struct {
	const char *key, *fact;
	bool is_text;
} copied_facts[] = {
	{"exit_code", "exit_code", false},
	{"signal", "signal", true},
	{"mode", "mode", true},
	{"mode_advice", "probes_remedy", true},
	{"level", "level", true},
	{"machine.architecture", "architecture", true},
	{"machine.kernel", "kernel", true},
	{"machine.cpu_model", "cpu_model", true},
	{"machine.vector_bits", "vector_bits", false},
	{"machine.cpus", "cpus", false},
	{"machine.cores", "cores", false},
	{"machine.numa_nodes", "numa_nodes", false},
	{"machine.memory_bytes", "memory_bytes", false},
	{"allocation.cpus", "allocated_cpus", false},
	{"allocation.cores", "allocated_cores", false},
	{"dropped.samples", "lost_samples", false},
	{"dropped.events", "lost_events", false},
	{"dropped.threads", "lost_threads", false},
	{"dropped.calls", "lost_calls", false},
	{"dropped.file_records", "lost_file_records", false},
	{"dropped.trace_events", "lost_trace_events", false},
	{"trace_events", "trace_events", false},
};

static void describe_run(const struct profile *profile, json_t *fingerprint)
{
	const struct words *command = profile_words(profile, "command");
	double command_ns = profile_number(profile, "command_ns");
	time_t started = fmin(fmax(profile_number(profile, "started_at"), 0), 0x1p40);
	json_t *words = json_array();

	if (command)
		words_each (word, command)
			json_array_append_new(words, json_text(word));
	legacy_set(fingerprint, "command", words);
	legacy_set(fingerprint, "started_at", json_moment(started));
	legacy_set(fingerprint, "wall_s",
		   json_figure(seconds(command_ns >= 0 ? command_ns : profile->wall_ns)));
	legacy_set(fingerprint, "redacted", json_false());
	for (size_t i = 0; i < COUNT_OF(copied_facts); i++)
		legacy_set(fingerprint, copied_facts[i].key,
			   copied_facts[i].is_text
				   ? json_text(profile_text(profile, copied_facts[i].fact))
				   : json_count(profile_number(profile, copied_facts[i].fact)));
	legacy_explain(fingerprint, "signal", "no signal was seen to end the command");
	legacy_explain(fingerprint, "mode_advice", "there is none to give");
	legacy_explain(fingerprint, "exit_code", "the recording did not see the command end");
	if (file_table_absence(profile))
		legacy_withhold(fingerprint, "dropped.file_records", file_table_absence(profile));

	const char *untraced = text_is_in(profile_text(profile, "level"), NAME_LIST("trace"))
				       ? profile_absence(profile, "call-starts")
				       : NOT_TRACED;

	if (untraced) {
		legacy_withhold(fingerprint, "trace_events", untraced);
		legacy_withhold(fingerprint, "dropped.trace_events", untraced);
	}
}

static void describe_machine(const struct profile *profile, json_t *fingerprint)
{
	const char *reason = profile_absence(profile, "machine")
				     ?: profile->parts.count
					? "the nodes differ, or their kernels do not tell"
					: "the kernel does not tell";
	json_t *caches = json_array();

	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "cache") && !strcmp(reading->metric, "bytes"))
			json_array_append_new(caches,
					      json_pack("{s:o, s:o}", "level",
							json_count(strtod(reading->device, NULL)),
							"bytes", json_count(reading->value)));
	legacy_set(fingerprint, "machine.caches", caches);
	legacy_explain(fingerprint, "machine", reason);
	legacy_explain(fingerprint, "allocation.cpus", reason);
	legacy_explain(fingerprint, "allocation.cores", reason);
}

/* A thousand ranks in one image are one entry. */
static void describe_containers(const struct profile *profile, json_t *fingerprint)
{
	AUTO_JSON json_t *seen = json_object();
	json_t *containers = json_array();

	array_each (container, &profile->containers) {
		AUTO_FREE char *name =
			alloc_printf("%s %s", container->runtime, container->image ?: "");

		if (json_object_get(seen, name))
			continue;
		json_object_set_new_nocheck(seen, name, json_true());
		json_array_append_new(containers, json_pack("{s:o, s:o}", "runtime",
							    json_text(container->runtime), "image",
							    json_text(container->image)));
	}
	legacy_set(fingerprint, "containers", containers);
}

/* Ranks start their containers side by side, so this is the longest start, not the sum. */
static double startup_s(const struct profile *profile)
{
	AUTO_FREE bool *started = alloc_zeroed(profile->containers.count + 1, sizeof(bool));
	int64_t longest_ns = 0;

	array_each (process, &profile->processes) {
		if (!process->container || started[process->container])
			continue;
		started[process->container] = true;
		longest_ns =
			MAX(longest_ns,
			    process->start_ns -
				    profile->containers.items[process->container - 1].asked_ns);
	}
	return seconds(longest_ns);
}

static void describe_runtime(const struct study *study)
{
	const struct profile *profile = study->profile;
	struct cpu_time cpu = cpu_time_of(study, true);
	AUTO_JSON json_t *by_name = json_object();
	json_t *programs = json_array(), *cpu_s;
	const char *name;

	array_each (thread, &profile->threads) {
		const struct profile_process *process = process_of(profile, thread->id);
		double before = json_number_value(json_object_get(by_name, process->program));

		if (process->runtime)
			json_object_set_new_nocheck(
				by_name, process->program,
				json_real(before + seconds(thread->counters[COUNTER_CPU_NS])));
	}
	json_object_foreach (by_name, name, cpu_s)
		json_array_append_new(programs,
				      json_pack("{s:o, s:o}", "name", json_text(name), "cpu_s",
						json_figure(json_number_value(cpu_s))));
	legacy_set(study->fingerprint, "runtime.programs", programs);
	legacy_set(study->fingerprint, "runtime.cpu_s", json_figure(cpu.user_s + cpu.system_s));
	legacy_set(study->fingerprint, "runtime.startup_s", json_figure(startup_s(profile)));
	if (profile->containers.count && !json_array_size(programs))
		legacy_withhold(study->fingerprint, "runtime",
				"the container's start was not seen");
}

static void count_tasks(struct study *study)
{
	const struct profile *profile = study->profile;
	int64_t first_ns = profile->wall_ns, last_ns = 0, processes = 0, threads = 0;

	array_each (process, &profile->processes) {
		if (process->runtime)
			continue;

		bool continues = process->origin == ORIGIN_EXEC && process->parent &&
				 !profile->processes.items[process->parent - 1].runtime;

		processes += !continues;
		threads -= continues;
		first_ns = MIN(first_ns, process->start_ns);
		last_ns = MAX(last_ns, process->end_ns == STILL_RUNNING ? profile->wall_ns
									: process->end_ns);
	}
	array_each (thread, &profile->threads)
		threads += !process_of(profile, thread->id)->runtime;
	study->active_s = fmin(seconds(MAX(last_ns - first_ns, 0)),
			       fmax(seconds(last_ns) - startup_s(profile), 0));
	if (!study->has_probes)
		return;
	legacy_set(study->fingerprint, "processes", json_count(processes));
	legacy_set(study->fingerprint, "threads", json_count(MAX(threads, processes)));
}

#define WRAPPERS NAME_LIST("env", "timeout", "nice", "nohup", "taskset", "numactl", "time")

/* The command is often a runtime or a launcher. Where no program stands out, the script is named.
 */
static void name_program(const struct study *study)
{
	AUTO_JSON json_t *by_name = json_object();
	const char *first = NULL, *busiest = NULL;
	double most_ns = 0, all_ns = 0;

	array_each (thread, &study->profile->threads) {
		const char *name = study->files.steps[thread->process];
		double cpu_ns = json_number_value(json_object_get(by_name, name)) +
				thread->counters[COUNTER_CPU_NS];

		if (!is_in_budget(study, thread->id))
			continue;
		json_object_set_new_nocheck(by_name, name, json_real(cpu_ns));
		all_ns += thread->counters[COUNTER_CPU_NS];
		first = !first || text_is_in(first, WRAPPERS) ? name : first;
		busiest = cpu_ns > most_ns ? name : busiest;
		most_ns = fmax(most_ns, cpu_ns);
	}
	legacy_set(study->fingerprint, "program",
		   json_name(2 * most_ns > all_ns && !text_is_in(busiest, WRAPPERS) ? busiest
										    : first));
}

void describe_setting(struct study *study)
{
	describe_run(study->profile, study->fingerprint);
	describe_machine(study->profile, study->fingerprint);
	describe_containers(study->profile, study->fingerprint);
	describe_runtime(study);
	count_tasks(study);
	name_program(study);
}
