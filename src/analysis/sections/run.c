#include "analysis/sections/run.h"

#include <sys/param.h>

#include "analysis/facts/program_names.h"
#include "analysis/facts/uncounted_io.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/secret.h"
#include "base/text.h"
#include "base/text_index.h"
#include "base/units.h"

#define NOT_TRACED "the job was not recorded with --trace"
#define WRAPPERS NAME_LIST("env", "timeout", "nice", "nohup", "taskset", "numactl", "time")
#define SHELLS NAME_LIST("sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh")
/* In naming a batch job, a second of waiting counts for this much CPU time. */
#define WAITING_WEIGHT 0.01
#define SHELL_START_NS (20.0 * MILLISECOND_NS)

struct program_time {
	uint64_t key;
	double cpu_ns;
};

static void describe_command(const struct profile *profile, struct fingerprint *out)
{
	const struct words *command = profile_words(profile, "command");
	double command_ns = profile_number(profile, "command_ns");

	schema_start_list(&out->command);
	if (command)
		words_each (word, command)
			text_list_add(&out->command, word);
	text_set(&out->started_at, UTC_TEXT(profile_number(profile, "started_at")));
	out->wall_s = schema_rounded(seconds(command_ns >= 0 ? command_ns : profile->wall_ns));
	out->redacted = flag_of(false);
	out->exit_code = profile_number(profile, "exit_code");
	text_set(&out->signal, profile_text(profile, "signal"));
	text_set(&out->mode, profile_text(profile, "mode"));
	text_set(&out->mode_advice, profile_text(profile, "probes_remedy"));
	text_set(&out->level, profile_text(profile, "level"));
	fingerprint_explain(out, signal, "the command was not seen to end by a signal");
	fingerprint_explain(out, mode_advice, "no advice applies");
	fingerprint_explain(out, exit_code, "the recording did not see the command end");
}

static void describe_dropped(const struct profile *profile, struct fingerprint *out)
{
	const char *untraced = text_is_in(profile_text(profile, "level"), NAME_LIST("trace"))
				       ? profile_absence(profile, "call-starts")
				       : NOT_TRACED;

	out->trace_events = profile_number(profile, "trace_events");
	out->dropped = (struct fingerprint_dropped){
		.samples = profile_number(profile, "lost_samples"),
		.events = profile_number(profile, "lost_events"),
		.threads = profile_number(profile, "lost_threads"),
		.calls = profile_number(profile, "lost_calls"),
		.file_records = profile_number(profile, "lost_file_records"),
		.trace_events = profile_number(profile, "lost_trace_events"),
	};
	if (system_calls_absence(profile))
		fingerprint_withhold(out, dropped.file_records, system_calls_absence(profile));
	if (untraced) {
		fingerprint_withhold(out, trace_events, untraced);
		fingerprint_withhold(out, dropped.trace_events, untraced);
	}
}

/* What the recorder itself used, and what it skipped to stay within its limits. */
static void describe_recorder(const struct profile *profile, struct fingerprint *out)
{
	double cpu_ns = NAN;

	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "recorder") && !strcmp(reading->metric, "cpu_ns"))
			cpu_ns = either(cpu_ns, 0) + reading->value;
	out->recorder.peak_bytes = profile_number(profile, "recorder_peak_bytes");
	out->recorder.budget_bytes = profile_number(profile, "recorder_budget_bytes");
	out->recorder.optional_cpu_s = seconds(cpu_ns);
	out->recorder.skipped = (struct fingerprint_skipped){
		.samples = profile_reading(profile, "recorder", "samples", "skipped"),
		.waits = profile_reading(profile, "recorder", "waits", "skipped"),
		.mappings = profile_reading(profile, "recorder", "mappings", "skipped"),
		.binaries = profile_reading(profile, "recorder", "binaries", "skipped"),
		.wait_samples = profile_reading(profile, "recorder", "wait_samples", "skipped"),
		.names = profile_reading(profile, "recorder", "names", "skipped"),
		.smaps = profile_reading(profile, "recorder", "smaps", "skipped"),
		.numa_maps = profile_reading(profile, "recorder", "numa_maps", "skipped"),
	};
	out->recorder.unnamed = (struct fingerprint_unnamed){
		.no_symbol = profile_reading(profile, "recorder", "no_symbol", "unnamed"),
		.no_lines = profile_reading(profile, "recorder", "no_lines", "unnamed"),
		.no_perf_map = profile_reading(profile, "recorder", "no_perf_map", "unnamed"),
		.unreadable = profile_reading(profile, "recorder", "unreadable", "unnamed"),
		.overwritten = profile_reading(profile, "recorder", "overwritten", "unnamed"),
		.damaged = profile_reading(profile, "recorder", "damaged", "unnamed"),
		.over_limit = profile_reading(profile, "recorder", "over_limit", "unnamed"),
		.pending = profile_reading(profile, "recorder", "pending", "unnamed"),
	};
	fingerprint_explain(out, recorder.unnamed, "the recorder took no call stacks");
	fingerprint_explain(out, recorder, "the recorder did not store its own resource use");
}

static void describe_machine(const struct profile *profile, struct fingerprint *out)
{
	const char *unreported = profile->parts.count
					 ? "the nodes differ, or their kernels do not report it"
					 : "the kernel does not report it";
	const char *reason = profile_absence(profile, "machine") ?: unreported;
	struct fingerprint_machine *machine = &out->machine;

	text_set(&machine->architecture, profile_text(profile, "architecture"));
	text_set(&machine->kernel, profile_text(profile, "kernel"));
	text_set(&machine->cpu_model, profile_text(profile, "cpu_model"));
	machine->vector_bits = profile_number(profile, "vector_bits");
	machine->cpus = profile_number(profile, "cpus");
	machine->cores = profile_number(profile, "cores");
	machine->numa_nodes = profile_number(profile, "numa_nodes");
	machine->memory_bytes = profile_number(profile, "memory_bytes");
	schema_start_list(&machine->caches);
	array_each (reading, &profile->readings)
		if (!strcmp(reading->source, "cache") && !strcmp(reading->metric, "bytes"))
			array_push(&machine->caches, {.level = strtod(reading->device, NULL),
						      .bytes = reading->value});
	out->allocation.cpus = profile_number(profile, "allocated_cpus");
	out->allocation.cores = profile_number(profile, "allocated_cores");
	fingerprint_explain(out, machine, reason);
	fingerprint_explain(out, allocation.cpus, reason);
	fingerprint_explain(out, allocation.cores, reason);
}

struct container_time {
	const struct profile_container *container;
	double cpu_ns;
};

static int compare_container_times(const void *first, const void *second)
{
	const struct container_time *a = first, *b = second;

	return ORDER(b->cpu_ns, a->cpu_ns) ?: ORDER(a->container, b->container);
}

/* Containers of the same runtime and image are one entry, however many ranks use them. */
static void describe_containers(const struct profile *profile, struct fingerprint *out)
{
	AUTO_TEXT_INDEX struct text_index seen = {0};
	AUTO_FREE size_t *entries = alloc_zeroed(profile->containers.count + 1, sizeof(*entries));
	AUTO_FREE struct container_time *times =
		alloc_zeroed(profile->containers.count + 1, sizeof(*times));

	array_each (container, &profile->containers) {
		AUTO_FREE char *name =
			alloc_printf("%s %s", container->runtime, container->image ?: "");
		size_t entry = text_index_add(&seen, name);

		entries[container - profile->containers.items + 1] = entry;
		times[entry].container = times[entry].container ?: container;
	}
	array_each (thread, &profile->threads) {
		const struct profile_process *process = process_of(profile, thread->id);

		if (process->container)
			times[entries[process->container]].cpu_ns +=
				thread->counters[COUNTER_CPU_NS];
	}
	qsort(times, seen.count, sizeof(*times), compare_container_times);
	schema_start_list(&out->containers);
	for (size_t i = 0; i < seen.count; i++) {
		struct fingerprint_container *row =
			schema_append(fingerprint_container, &out->containers);

		text_set(&row->runtime, times[i].container->runtime);
		text_set(&row->image, times[i].container->image);
	}
}

/* Ranks start their containers at the same time, so this is the longest start, not the sum. */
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

static void describe_runtime(const struct profile *profile, struct fingerprint *out)
{
	struct fingerprint_runtime *runtime = &out->runtime;
	struct cpu_time cpu = cpu_time_of(profile, true);
	AUTO_TEXT_INDEX struct text_index programs = {0};

	schema_start_list(&runtime->programs);
	array_each (thread, &profile->threads) {
		const struct profile_process *process = process_of(profile, thread->id);

		if (!process->runtime)
			continue;

		size_t row = text_index_add(&programs, process->program);

		if (row == runtime->programs.count)
			array_push(&runtime->programs,
				   {.name = alloc_string(process->program), .cpu_s = 0});
		runtime->programs.items[row].cpu_s += seconds(thread->counters[COUNTER_CPU_NS]);
	}
	runtime->cpu_s = schema_rounded(cpu.user_s + cpu.system_s);
	runtime->startup_s = schema_rounded(startup_s(profile));
	if (profile->containers.count && !runtime->programs.count)
		fingerprint_withhold(out, runtime, "whorl did not see the container start");
}

/* An exec has a row of its own in the profile, but is no new process or thread. */
static void count_tasks(const struct profile *profile, struct fingerprint *out)
{
	int64_t processes = 0, threads = 0;

	array_each (process, &profile->processes) {
		if (process->runtime)
			continue;

		bool continues = process->origin == ORIGIN_EXEC && process->parent &&
				 !profile->processes.items[process->parent - 1].runtime;

		processes += !continues;
		threads -= continues;
	}
	array_each (thread, &profile->threads)
		threads += !process_of(profile, thread->id)->runtime;
	out->processes = processes;
	out->threads = MAX(threads, processes);
}

static double active_s(const struct profile *profile)
{
	int64_t first_ns = profile->wall_ns, last_ns = 0;

	array_each (process, &profile->processes) {
		if (process->runtime)
			continue;
		first_ns = MIN(first_ns, process->start_ns);
		last_ns = MAX(last_ns, process->end_ns == STILL_RUNNING ? profile->wall_ns
									: process->end_ns);
	}
	return fmin(seconds(MAX(last_ns - first_ns, 0)),
		    fmax(seconds(last_ns) - startup_s(profile), 0));
}

/* `whorl deploy` starts a step through a shell that only exports the job's `environment`. */
static bool exports_secrets(const struct profile_process *process)
{
	const char *script = words_at(&process->arguments, 2);

	return script && strstr(script, "=\"${" SECRET_PREFIX);
}

/*
 * The command is often a container runtime or a launcher, so this is the program with over half of
 * the CPU time. If there is none, it is the first one that is no wrapper, which is often a script.
 */
static const char *main_program(const struct profile *profile,
				const struct process_class *processes, const char *const *programs)
{
	CLEANUP(map_clear) struct map times = MAP_OF(struct program_time, key);
	const char *first = NULL, *busiest = NULL;
	double most_ns = 0, all_ns = 0;

	array_each (thread, &profile->threads) {
		if (!is_in_budget(profile, processes, thread->id))
			continue;

		const char *name = exports_secrets(process_of(profile, thread->id))
					   ? "env"
					   : programs[thread->process];
		struct program_time *time = map_obtain(&times, &(uint64_t){key_of_name(name)});

		time->cpu_ns += thread->counters[COUNTER_CPU_NS];
		all_ns += thread->counters[COUNTER_CPU_NS];
		first = !first || text_is_in(first, WRAPPERS) ? name : first;
		busiest = time->cpu_ns > most_ns ? name : busiest;
		most_ns = fmax(most_ns, time->cpu_ns);
	}
	return 2 * most_ns > all_ns && !text_is_in(busiest, WRAPPERS) ? busiest : first;
}

/*
 * A batch script says nothing of its job, so this is the program that used the most time, however
 * little. A process that starts others only waits for them, so its own waiting does not count.
 */
static const char *busiest_command(const struct profile *profile,
				   const struct process_class *processes,
				   const char *const *programs)
{
	CLEANUP(map_clear) struct map times = MAP_OF(struct program_time, key);
	AUTO_FREE double *own_ns = alloc_zeroed(profile->processes.count + 1, sizeof(*own_ns));
	AUTO_FREE bool *is_parent = alloc_zeroed(profile->processes.count + 1, sizeof(*is_parent));
	const char *busiest = NULL;
	double most_ns = -1;

	array_each (thread, &profile->threads)
		own_ns[thread->process] += thread->counters[COUNTER_CPU_NS];
	array_each (process, &profile->processes)
		is_parent[process->parent] = true;
	array_each (process, &profile->processes) {
		const char *name = programs[process->id];
		double life_ns = process_end_ns(profile, process) - process->start_ns;

		if (process->runtime || processes[process->id].is_launcher ||
		    exports_secrets(process))
			continue;

		struct program_time *time = map_obtain(&times, &(uint64_t){key_of_name(name)});

		/* A shell takes longer to start than many a command takes to run. */
		if (!is_parent[process->id])
			time->cpu_ns += own_ns[process->id] + WAITING_WEIGHT * life_ns;
		else
			time->cpu_ns += fmax(own_ns[process->id] - SHELL_START_NS, 0);
		busiest = time->cpu_ns > most_ns ? name : busiest;
		most_ns = fmax(most_ns, time->cpu_ns);
	}
	return busiest;
}

static const char *name_run(const struct profile *profile, const struct process_class *processes,
			    const char *const *programs)
{
	const char *program = main_program(profile, processes, programs);
	bool says_nothing = profile_has_script(profile) ||
			    (profile_text(profile, "job_id") && text_is_in(program, SHELLS));

	if (says_nothing)
		program = busiest_command(profile, processes, programs) ?: program;

	/* The batch script is itself the application. By default, its job has its name. */
	if (profile_has_script(profile) && program && program_is_interpreter(program) &&
	    !text_is_in(program, SHELLS) && profile->processes.count &&
	    !strcmp(program, profile->processes.items->program))
		return profile_text(profile, "job_name") ?: program;
	return program;
}

struct run_times describe_run(const struct profile *profile, const struct process_class *processes,
			      const char *const *programs, struct fingerprint *out)
{
	const char *program = name_run(profile, processes, programs);

	out->program = program ? text_reversible(program) : NULL;
	describe_command(profile, out);
	describe_dropped(profile, out);
	describe_recorder(profile, out);
	describe_machine(profile, out);
	describe_containers(profile, out);
	describe_runtime(profile, out);

	struct run_times times = {out->wall_s, active_s(profile), fmax(out->runtime.startup_s, 0),
				  out->runtime.cpu_s};

	/* Polling /proc misses short processes, and the start and end of the others. */
	if (has_probes(profile))
		count_tasks(profile, out);
	else
		times.active_s = fmax(times.active_s, times.wall_s - times.startup_s);
	return times;
}
