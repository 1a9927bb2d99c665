#include "capture/recorder.h"

#include <math.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "capture/job/records.h"
#include "capture/job/save.h"
#include "capture/job/tasks.h"
#include "capture/outcome.h"

/* Ticks start close together, to see short-lived processes in /proc, and spread out. */
#define MIN_TICK_NS (10 * MILLISECOND_NS)
#define MAX_TICK_NS (100 * MILLISECOND_NS)
#define MAX_PROC_TICK_NS (200 * MILLISECOND_NS)
#define TICKS_PER_AGE 20
/* Each tick starts with cold caches, so a job that is old and steady gets fewer still. */
#define MAX_STEADY_TICK_NS (250 * MILLISECOND_NS)
#define STEADY_TICKS_PER_AGE 100
#define TICKS_PER_STEADY_TIME 10
#define FIRST_SAVE_NS (250 * MILLISECOND_NS)
#define SAVE_INTERVAL_NS (1500 * MILLISECOND_NS)
#define MAX_SILENCE_NS (5 * SECOND_NS)
/* Sweeps overlap by this much, since the time of a call can be a clock tick old. */
#define SWEEP_OVERLAP_NS (100 * MILLISECOND_NS)
#define LAST_SAVE_TIMEOUT_MS 1000
/*
 * The sampling period grows with the job's CPU time. However long the job runs, its samples are
 * then worth up to twice this many of equal weight. docs/method.md derives it from the error of a
 * share.
 */
#define PERIODS_PER_AGE 1000
/* Each rank needs samples of its own too, so N busy threads count as the root of N, up to this. */
#define MAX_AGEING 4
/* Nor does the time that it takes to fill new memory, since a large working set needs many samples.
 */
#define FILLING_NS_PER_BYTE 4
/* Idle time counts less towards the job's age, so work after a long wait is still sampled well. */
#define IDLE_AGEING 10
/* How long to wait for a thread's last record, which can come after its parent has woken. */
#define LAST_RECORD_NS (5 * MILLISECOND_NS)
/* How long to wait for helper processes that outlive the command. */
#define GRACE_NS (200 * MILLISECOND_NS)
#define FIRST_STEP_NS (300 * MICROSECOND_NS)

static void stop_after_failure(struct recorder *recorder)
{
	recorder->failed = true;
	log_warning("recording has stopped, but the job keeps running: %s",
		    recorder->failure.cause);
	source_close(&recorder->source);
}

static void use_proc(struct recorder *recorder, const struct error *refusal)
{
	recorder->uses_proc = true;
	recorder->job.has_stacks = false;
	recorder->job.footprint.counts_pages = recorder->job.tmpfs_inodes.sees_calls = false;
	source_close(&recorder->source);
	profile_put_text(recorder->writer, "mode", "proc");
	profile_put_text(recorder->writer, "level", NULL);
	profile_put_absence(recorder->writer, "probes", refusal->cause);
	profile_put_text(recorder->writer, "probes_remedy", refusal->remedy);
	if (!proc_source_sees_queueing())
		profile_put_absence(recorder->writer, "queueing",
				    "this kernel has no schedstat files");
}

static void save_absences(struct recorder *recorder)
{
	const struct record_source *source = &recorder->source;

	for (int hook = 0; hook < HOOK_COUNT; hook++)
		if (source_absence(source, hook))
			profile_put_absence(recorder->writer, hooks[hook].name,
					    source_absence(source, hook));
}

static void use_probes(struct recorder *recorder)
{
	const struct record_source *source = &recorder->source;

	profile_put_text(recorder->writer, "mode", "ebpf");
	profile_put_text(recorder->writer, "level", level_names[source->level]);
	profile_put_number(recorder->writer, "counts_other_sockets", true);
	save_absences(recorder);
	recorder->job.has_stacks = true;
	recorder->job.footprint.counts_pages = !source_absence(source, HOOK_PAGES);
	recorder->job.tmpfs_inodes.sees_calls = !source_absence(source, HOOK_CALLS);
	recorder->job.files.is_tracing = !source_absence(source, HOOK_CALL_STARTS);
	if (!source_absence(source, HOOK_MAPS_QUERY))
		stacks_allow_queries(recorder->job.samples.stacks);
	if (!source->remote)
		return;
	profile_put_number(recorder->writer, "via_daemon", true);
	metering_start(&recorder->metering, &recorder->job);
}

static void init(struct recorder *recorder, const struct recorder_options *options)
{
	*recorder = (struct recorder){.options = options,
				      .next_save_ns = FIRST_SAVE_NS,
				      .niceness = getpriority(PRIO_PROCESS, 0)};
	if (options->has_own_process)
		node_facts_read_ahead(&recorder->node, options->user);
	batch_read_own(&recorder->batch);
}

static bool create_profile(struct recorder *recorder, const char *label, struct error *error)
{
	const struct recorder_options *options = recorder->options;
	const char *spooled = options->delivery->spooled;

	recorder->label = label;
	recorder->writer = profile_create(spooled, spooled, options->user, error);
	if (!recorder->writer)
		return false;
	job_init(&recorder->job, recorder->writer, options->libraries);
	limiter_start(&recorder->limiter, &recorder->job, &recorder->source, spooled);
	proc_source_init(&recorder->proc, job_sink(&recorder->job));
	return files_read_limit(&recorder->job.files, error);
}

bool recorder_open(struct recorder *recorder, const struct recorder_options *options,
		   const char *label, bool adopts, struct error *error)
{
	struct error refusal = {0};
	unsigned switched_off;

	init(recorder, options);
	if (!hooks_switched_off(&switched_off, error) ||
	    !memory_limit_init(&recorder->limiter.memory_limit, error))
		return false;

	bool has_probes = source_open(&recorder->source, options->level, adopts,
				      memory_limit_for_probes(&recorder->limiter.memory_limit),
				      job_sink(&recorder->job), &refusal);

	if (!create_profile(recorder, label, error))
		return false;
	if (has_probes)
		use_probes(recorder);
	else
		use_proc(recorder, &refusal);
	return true;
}

static void start_clock(struct recorder *recorder, int64_t start_ns, bool is_late)
{
	job_start_at(&recorder->job, recorder->proc.start_ns = start_ns);
	recorder->collectors.context =
		(struct collector_context){&recorder->job, &recorder->node.machine, is_late};
	collectors_open(&recorder->collectors, false);
	profile_put_text(recorder->writer, "whorl_version", WHORL_VERSION);
	timeline_save(&recorder->job.timeline);
}

void recorder_begin(struct recorder *recorder, bool attached)
{
	profile_put_number(recorder->writer, "attached", attached);
	start_clock(recorder, clock_now_ns(), attached);
}

bool recorder_take_over(struct recorder *recorder, const struct recorder_options *options,
			int socket, struct record_sink sink, struct error *error)
{
	init(recorder, options);
	if (!memory_limit_init(&recorder->limiter.memory_limit, error) ||
	    !create_profile(recorder, "", error) ||
	    !source_take_over(&recorder->source, socket, sink, error))
		return false;
	use_probes(recorder);
	profile_put_number(recorder->writer, "attached", false);
	start_clock(recorder, recorder->source.remote->answer.start_ns, true);
	return true;
}

void recorder_expect(struct recorder *recorder, pid_t pid, enum claim_kind kind)
{
	struct error refusal;

	collectors_expect(&recorder->collectors, pid);
	if (source_claim(&recorder->source, pid, kind, &refusal))
		return;
	if (recorder->job.process_count)
		recorder->job.hidden_processes++;
	else
		use_proc(recorder, &refusal);
}

void recorder_publish(struct recorder *recorder, pid_t pid)
{
	AUTO_FREE char *name =
		output_name(&recorder->batch, recorder->options->name ?: recorder->label);

	/* This comes after the job's start, since the job would inherit the priority. */
	if (!recorder->uses_proc)
		thread_raise_priority();
	node_facts_read(&recorder->node, pid, recorder->options->user);
	node_facts_store(recorder->writer, &recorder->node);
	node_facts_store_batch(recorder->writer, &recorder->batch);
	if (recorder->options->name)
		profile_put_text(recorder->writer, "name", recorder->options->name);
	collectors_open(&recorder->collectors, true);
	/* What has been collected may refer to rows that only a save writes. */
	job_save(&recorder->job);
	if (profile_commit(recorder->writer, 0, &recorder->failure))
		delivery_set_destination(recorder->options->delivery, name);
	else
		stop_after_failure(recorder);
}

static const char *why_stopped(const struct recorder *recorder)
{
	return recorder->stop_reason ?: source_failure(&recorder->source);
}

bool recorder_is_live(const struct recorder *recorder)
{
	return !recorder->failed && !why_stopped(recorder);
}

int64_t recorder_now_ns(const struct recorder *recorder)
{
	return clock_now_ns() - recorder->job.start_ns;
}

static int64_t longest_tick_ns(const struct recorder *recorder)
{
	int64_t age_ns = recorder->last_tick_ns;
	int64_t steady_ns = MIN(age_ns / STEADY_TICKS_PER_AGE,
				(age_ns - recorder->job.steady_since_ns) / TICKS_PER_STEADY_TIME);

	if (limiter_is_memory_tight(&recorder->limiter))
		return MIN_TICK_NS;
	if (recorder->uses_proc)
		return MAX_PROC_TICK_NS;
	steady_ns = MIN(steady_ns, memory_limit_safe_ns(&recorder->limiter.memory_limit));
	return MIN(MAX(steady_ns, MAX_TICK_NS), MAX_STEADY_TICK_NS);
}

static int64_t next_tick_ns(const struct recorder *recorder)
{
	int64_t last = recorder->last_tick_ns;

	return last + MIN(MAX(last / TICKS_PER_AGE, MIN_TICK_NS), longest_tick_ns(recorder));
}

void recorder_wait(struct recorder *recorder, int descriptor, int64_t until_ns)
{
	int64_t wait_ns =
		MAX(MIN(next_tick_ns(recorder), until_ns) - recorder_now_ns(recorder), 0) /
		CLOCK_RATE;
	struct pollfd watched[] = {
		{.fd = descriptor, .events = POLLIN},
		{.fd = source_descriptor(&recorder->source), .events = POLLIN},
	};

	ppoll(watched, COUNT_OF(watched),
	      &(struct timespec){wait_ns / SECOND_NS, wait_ns % SECOND_NS}, NULL);
}

/* Once no more records can come, ends the profile at the last one. The job keeps running. */
static void save_if_stopped(struct recorder *recorder)
{
	struct job *job = &recorder->job;

	if (!why_stopped(recorder) || job->end_ns != INT64_MAX)
		return;
	job_end_at(job, 0);
	profile_put_text(recorder->writer, "cut_short", why_stopped(recorder));
	job_save(job);
	collectors_save(&recorder->collectors);
	profile_commit(recorder->writer, 0, &recorder->failure);
}

void recorder_collect(struct recorder *recorder, const pid_list *pids)
{
	source_collect(&recorder->source);
	save_if_stopped(recorder);
	if (recorder->uses_proc && recorder_is_live(recorder))
		proc_source_poll(&recorder->proc, pids);
}

static void adjust_period(struct recorder *recorder, int64_t now_ns)
{
	int64_t running_ns = recorder->job.running_ns - recorder->running_seen_ns;
	int64_t new_bytes = MAX(recorder->job.footprint.peak - recorder->peak_seen_bytes, 0);

	recorder->running_seen_ns = recorder->job.running_ns;
	recorder->peak_seen_bytes += new_bytes;
	running_ns = MAX(running_ns - new_bytes * FILLING_NS_PER_BYTE, 0);

	double elapsed_ns = now_ns - recorder->last_tick_ns, threads = running_ns / elapsed_ns;

	recorder->busy_ns += elapsed_ns * fmin(fmin(threads, sqrt(threads)), MAX_AGEING);
	source_set_period(&recorder->source,
			  MAX(recorder->busy_ns, now_ns / IDLE_AGEING) / PERIODS_PER_AGE);
}

/*
 * If the end of a thread or an open file was lost, a full sweep reveals it by having no record for
 * it.
 */
static void catch_up(struct recorder *recorder)
{
	int64_t now_ns = recorder_now_ns(recorder), silent_since_ns = now_ns - MAX_SILENCE_NS;
	struct recording_losses lost = source_losses(&recorder->source);
	int64_t swept_ns = recorder->swept_ns;

	if (lost.file_records != recorder->lost_file_records)
		recorder->file_loss_ns = now_ns;
	recorder->lost_file_records = lost.file_records;
	recorder->swept_ns = clock_now_ns();
	if (!recorder->has_last_records)
		source_update(&recorder->source,
			      recorder->file_loss_ns ? 0 : swept_ns - SWEEP_OVERLAP_NS);
	if (source_failure(&recorder->source))
		return;
	/* Every walk reports every live thread. */
	if (lost.events && !source_absence(&recorder->source, HOOK_WALK))
		job_end_silent(&recorder->job, silent_since_ns);
	if (recorder->file_loss_ns && recorder->job.end_ns == INT64_MAX)
		files_end_silent(&recorder->job.files, silent_since_ns);
	if (recorder->file_loss_ns < silent_since_ns)
		recorder->file_loss_ns = 0;
}

static void save_losses(struct recorder *recorder)
{
	struct profile_writer *writer = recorder->writer;
	struct recording_losses lost = source_losses(&recorder->source);

	profile_put_number(writer, "lost_file_records",
			   lost.file_records + recorder->job.files.lost_records);
	if (recorder->job.files.is_tracing)
		profile_put_number(writer, "lost_trace_events",
				   lost.traced_calls + recorder->job.files.dropped_calls);
	profile_put_number(writer, "lost_threads", lost.threads);
	profile_put_number(writer, "lost_events", lost.events);
	profile_put_number(writer, "lost_samples", lost.samples + recorder->job.samples.skipped);
	profile_put_number(writer, "lost_calls", source_skipped_calls(&recorder->source));
}

static void bring_up_to_date(struct recorder *recorder)
{
	if (recorder->uses_proc || recorder->stop_reason)
		return;
	catch_up(recorder);
	save_losses(recorder);
	/* The kernel may have refused a hook that was loaded late. */
	if (recorder->source.probes)
		save_absences(recorder);
	connections_forget_ended(&recorder->job.connections);
	save_if_stopped(recorder);
}

static void store(struct recorder *recorder)
{
	if (recorder->uses_proc)
		proc_source_save(&recorder->proc, recorder->writer);
	job_save(&recorder->job);
	limiter_save(&recorder->limiter);
	if (recorder_is_live(recorder))
		collectors_save(&recorder->collectors);
	if (recorder->source.remote)
		metering_publish(&recorder->metering, &recorder->batch, &recorder->source);
}

static void save(struct recorder *recorder)
{
	bring_up_to_date(recorder);
	store(recorder);
}

/*
 * The recorder inherits the job's hard limit on CPU time, so it stops before the kernel would kill
 * it.
 */
static void stop_near_cpu_rlimit(struct recorder *recorder)
{
	struct rlimit limit;

	if (!recorder_is_live(recorder) || getrlimit(RLIMIT_CPU, &limit) ||
	    limit.rlim_max == RLIM_INFINITY ||
	    seconds(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID)) <
		    RECORDER_CPU_LIMIT_SHARE * limit.rlim_max)
		return;
	save(recorder);
	recorder->stop_reason = "the recorder was close to the CPU time limit (ulimit -t)";
	save_if_stopped(recorder);
	source_close(&recorder->source);
}

void recorder_tick(struct recorder *recorder)
{
	int64_t now_ns = recorder_now_ns(recorder);

	if (now_ns < next_tick_ns(recorder))
		return;
	adjust_period(recorder, now_ns);
	recorder->last_tick_ns = now_ns;
	command_end_note_poll(&recorder->job.command_end, now_ns, next_tick_ns(recorder));
	stop_near_cpu_rlimit(recorder);
	if (!recorder_is_live(recorder))
		return;
	limiter_run(&recorder->limiter);
	if (recorder->job.processes.count && recorder->job.end_ns == INT64_MAX)
		job_tick(&recorder->job, now_ns, recorder->node.machine.allocated_cpus);
	collectors_tick(&recorder->collectors, now_ns);
	if (now_ns < recorder->next_save_ns)
		return;
	recorder->next_save_ns = now_ns + MIN(now_ns, SAVE_INTERVAL_NS);
	save(recorder);

	/* This is not measured at the start, where it would delay a short job. */
	double interrupt_ns =
		recorder->has_interrupt_cost ? NAN : source_interrupt_ns(&recorder->source);

	recorder->has_interrupt_cost |= !isnan(interrupt_ns);
	if (!isnan(interrupt_ns))
		profile_put_number(recorder->writer, "interrupt_ns", interrupt_ns);
	if (!profile_commit(recorder->writer, 0, &recorder->failure))
		stop_after_failure(recorder);
}

void recorder_stop_counting(struct recorder *recorder)
{
	/*
	 * Polling /proc gives no exit time, so the command counts as running until its end was
	 * noticed.
	 */
	bool is_end_known = !recorder->uses_proc || !recorder->is_draining;
	bool has_ended = recorder->job.process_count && !recorder->job.processes.count;

	source_update(&recorder->source, 0);
	recorder->has_last_records = has_ended && !recorder->job.processes.count;
	save_if_stopped(recorder);
	job_end_at(&recorder->job,
		   is_end_known && !recorder->job.processes.count ? 0 : recorder_now_ns(recorder));
}

static void await_remaining(struct recorder *recorder, int64_t until_ns, void (*collect)(void *),
			    void *context)
{
	for (int64_t step_ns = FIRST_STEP_NS;; step_ns += step_ns / 4) {
		source_flush(&recorder->source);
		collect(context);
		if (!recorder->job.live_application_processes || !recorder_is_live(recorder) ||
		    recorder_now_ns(recorder) >= until_ns)
			return;
		usleep(step_ns / MICROSECOND_NS);
	}
}

void recorder_drain(struct recorder *recorder, void (*collect)(void *context), void *context)
{
	int64_t ended_ns = recorder_now_ns(recorder);

	recorder->is_draining = true;
	await_remaining(recorder, ended_ns + LAST_RECORD_NS, collect, context);
	recorder_stop_counting(recorder);
	await_remaining(recorder, ended_ns + GRACE_NS, collect, context);
}

static int64_t determine_end(struct recorder *recorder, int64_t noticed_ns)
{
	struct job *job = &recorder->job;
	int64_t earliest_ns = command_end_earliest_ns(&job->command_end, noticed_ns);

	if (!recorder->uses_proc && command_end_exit_ns(&job->command_end) >= 0)
		return command_end_exit_ns(&job->command_end);
	if (earliest_ns >= 0)
		profile_put_number(recorder->writer, "end_doubt_ns", noticed_ns - earliest_ns);
	if (!job->processes.count)
		job_end_at(job, noticed_ns);
	return noticed_ns;
}

void recorder_store_outcome(struct recorder *recorder, int64_t ended_ns, int wait_status,
			    const struct rusage *usage)
{
	outcome_store(recorder->writer,
		      recorder->is_draining ? determine_end(recorder, ended_ns) : ended_ns,
		      wait_status, usage);
}

bool recorder_finish(struct recorder *recorder, struct error *error)
{
	if (recorder->failed) {
		*error = recorder->failure;
		return false;
	}
	bring_up_to_date(recorder);
	limiter_start_last_names(&recorder->limiter);
	store(recorder);
	/* The names take longer to come than the probes take to unload. */
	if (recorder->source.probes)
		source_close(&recorder->source);
	limiter_finish_names(&recorder->limiter);
	profile_put_number(recorder->writer, "finished", true);
	if (!profile_commit(recorder->writer, LAST_SAVE_TIMEOUT_MS, error))
		return false;
	if (profile_is_saved(recorder->writer))
		return true;

	AUTO_FREE char *spare = delivery_spare(recorder->options->delivery, error);

	return spare && profile_replace(recorder->writer, spare, error);
}

void recorder_close(struct recorder *recorder)
{
	source_close(&recorder->source);
	batch_free(&recorder->batch);
	collectors_close(&recorder->collectors);
	proc_source_free(&recorder->proc);
	job_free(&recorder->job);
	memory_limit_free(&recorder->limiter.memory_limit);
	node_facts_free(&recorder->node);
	profile_close(recorder->writer);
	if (recorder->options)
		setpriority(PRIO_PROCESS, 0, recorder->niceness);
}
