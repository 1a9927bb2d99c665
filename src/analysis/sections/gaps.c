#include "analysis/sections/gaps.h"

#include "analysis/facts/launchers.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* A step of a running job shows itself only after 5 s, and looks for a request 5 s later. */
#define UNSEEN_STEP_NS (12 * SECOND_NS)

static bool is_running(const struct profile *profile)
{
	return profile_number(profile, "running_at") > 0;
}

static void add_gap(struct fingerprint *out, const char *id, const char *summary,
		    const char *advice)
{
	struct fingerprint_gap *gap = schema_append(fingerprint_gap, &out->gaps);

	text_set(&gap->id, id);
	text_set(&gap->summary, summary);
	text_set(&gap->advice, advice);
}

static const struct profile_process *process_by_id(const struct profile *profile, int64_t id)
{
	return &profile->processes.items[id - 1];
}

static bool has_any(const struct words *arguments, const char *const list[])
{
	words_each (word, arguments)
		if (text_is_in(word, list))
			return true;
	return false;
}

static bool only_asks_for_help(const struct profile_process *process)
{
	return text_is_in(words_at(&process->arguments, 1),
			  NAME_LIST("--help", "-h", "--usage", "--version", "-V", "--mpi=list"));
}

/*
 * Only Cray's launcher is really named mpiexec: in other MPIs, that is a link to another program.
 * If it has no children, the PALS daemon started even this node's ranks.
 */
static bool starts_ranks_outside_recording(const struct profile *profile,
					   const struct profile_process *row)
{
	if (!launcher_of(row) || only_asks_for_help(row))
		return false;
	if (strcmp(row->program, "mpiexec") != 0)
		return launcher_of(row)->starts_elsewhere;
	array_each (other, &profile->processes)
		if (other->parent == row->id)
			return false;
	return true;
}

/* The launcher that the user ran, which may have run more_nodes. */
static const struct profile_process *
outermost_launcher(const struct profile *profile, const struct process_class *classes, int64_t id)
{
	const struct profile_process *found = NULL;

	for (; id; id = process_by_id(profile, id)->parent)
		if (classes[id].is_launcher && process_by_id(profile, id)->origin != ORIGIN_FORK)
			found = process_by_id(profile, id);
	return found;
}

/* srun forks a helper. Polling /proc cannot tell that the child has not called exec. */
static bool is_launcher_helper(const struct profile *profile, const struct profile_process *row)
{
	return row->origin == ORIGIN_FOUND && row->parent &&
	       launcher_of(process_by_id(profile, row->parent)) == launcher_of(row);
}

/* Whether the step is too young to have answered, and too brief to change the verdict. */
static bool has_just_started(const struct profile *profile, const struct profile_process *launcher)
{
	int64_t age_ns = profile->wall_ns - launcher->start_ns;

	return is_running(profile) && age_ns < UNSEEN_STEP_NS && age_ns < profile->wall_ns / 3;
}

/* Whether the batch script and every srun in it have their own part in a merged profile. */
static bool has_every_slurm_step(const struct profile *profile)
{
	int expected_steps = profile_has_script(profile) ? 1 : 0;

	/*
	 * `whorl deploy` runs a serial job-file step as a recorded Slurm step. An srun inside it is
	 * not recorded, but the count would still come out right, so it proves nothing.
	 */
	array_each (row, &profile->processes)
		if (words_variable(&row->environment, "WHORL_SERIAL"))
			return false;
	array_each (row, &profile->processes)
		if (row->origin != ORIGIN_FORK && starts_ranks_outside_recording(profile, row) &&
		    !is_launcher_helper(profile, row) && !has_just_started(profile, row))
			expected_steps++;
	return profile_number(profile, "steps") >= expected_steps;
}

static const struct profile_process *launcher_of_unseen_ranks(const struct profile *profile,
							      const struct process_class *classes,
							      double seen_ranks, double active_s)
{
	bool has_steps = has_every_slurm_step(profile);
	const struct profile_process *found = NULL;

	array_each (row, &profile->processes) {
		const struct process_class *process = &classes[row->id];
		const struct launcher *launcher = launcher_of(row);
		bool goes_elsewhere =
			launcher ? !has_steps && starts_ranks_outside_recording(profile, row)
				 : process->rank == NO_RANK &&
					   text_is_in(row->program,
						      NAME_LIST("ssh", "rsh", "pbs_tmrsh"));
		/* Polling /proc can miss a rank that exits at once. */
		bool lacks_ranks =
			process->world_size > seen_ranks && (has_probes(profile) || active_s > 1);

		if (!found && row->origin != ORIGIN_FORK && (goes_elsewhere || lacks_ranks))
			found = outermost_launcher(profile, classes, row->id);
	}
	return found;
}

static char *advice_to_join(const struct profile *profile)
{
	const char *id = profile_text(profile, "job_id");
	AUTO_FREE char *word = text_shell_word(id ?: "");

	return alloc_printf("To report on the whole job, pass the folder that holds its "
			    "profiles:\nwhorl report FOLDER%s%s",
			    id ? " --job " : "", id ? word : "");
}

/* Like each report_* function that returns a bool, returns whether it added a gap. */
static bool report_missing_tasks(const struct profile *profile, const text_list *nodes,
				 struct fingerprint *out)
{
	double tasks = profile_number(profile, "tasks"),
	       all = profile_number(profile, "step_tasks");
	double missing = profile_number(profile, "missing_tasks");
	AUTO_FREE char *summary = NULL, *advice = NULL;

	if (tasks < all) {
		summary = alloc_printf("This profile has %s of the step's %s tasks.",
				       COUNT_TEXT(tasks), COUNT_TEXT(all));
		advice = advice_to_join(profile);
		add_gap(out, "one-node", summary, advice);
		return true;
	}
	if (nodes->count) {
		size_t more_nodes = nodes->count - 1;
		AUTO_FREE char *more =
			more_nodes ? alloc_printf(" and %s more", COUNT_TEXT(more_nodes)) : NULL;

		summary = alloc_printf("No %s came from %s%s.",
				       is_running(profile) ? "answer" : "profile", nodes->items[0],
				       more ?: "");
	} else if (missing > 0) {
		summary = alloc_printf("The profiles of %s of the tasks are missing.",
				       COUNT_TEXT(missing));
	}
	if (summary)
		add_gap(out, "nodes-missing", summary,
			is_running(profile) ? "A node does not answer if it is down, suspended or "
					      "out of memory, or if its step has only just started."
					    : "A node writes no profile while it is still running, "
					      "or if it crashed or "
					      "was killed.");
	return summary != NULL;
}

static bool report_unseen_ranks(const struct profile *profile, const struct process_class *classes,
				double seen_ranks, double active_s, struct fingerprint *out)
{
	const struct profile_process *process =
		launcher_of_unseen_ranks(profile, classes, seen_ranks, active_s);

	if (!process)
		return false;

	AUTO_FREE char *command = launcher_remedy(launcher_of(process), &process->arguments);
	AUTO_FREE char *summary =
		alloc_printf("%s started ranks outside this recording, so their work is missing.",
			     basename(words_at(&process->arguments, 0) ?: process->program));
	AUTO_FREE char *advice =
		profile_number(profile, "tasks") > 0
			? advice_to_join(profile)
			: alloc_printf("Put whorl in front of each rank:\n%s", command);

	add_gap(out, "ranks-outside", summary, advice);
	return true;
}

static bool report_submission(const struct profile *profile, struct fingerprint *out)
{
	array_each (process, &profile->processes) {
		if (process->origin == ORIGIN_FORK || only_asks_for_help(process) ||
		    !text_is_in(process->program, NAME_LIST("sbatch", "qsub", "bsub")))
			continue;
		add_gap(out, "job-submitted",
			"The command submitted a batch job, which runs outside this recording.",
			"Put whorl into the batch script, in front of the program:\nwhorl run -o "
			"profiles/ -- PROGRAM");
		return true;
	}
	return false;
}

/* By process id: whether a process of the application ran below it. */
static bool *mark_ancestors_of_application(const struct profile *profile)
{
	bool *has_application = alloc_zeroed(profile->processes.count + 1, sizeof(bool));

	for (size_t id = profile->processes.count; id; id--) {
		const struct profile_process *process = process_by_id(profile, id);
		bool is_application = !process->runtime;

		has_application[process->parent] |= has_application[id] || is_application;
	}
	return has_application;
}

static bool report_unseen_container(const struct profile *profile, struct uncounted_bytes uncounted,
				    struct fingerprint *out)
{
	AUTO_FREE bool *has_application = mark_ancestors_of_application(profile);
	/* Following a container needs the socket hooks, and a recorder other than the daemon's. */
	bool cannot_follow = uncounted.sockets || profile_text(profile, "via_daemon");

	array_each (process, &profile->processes) {
		bool is_outermost_runtime =
			!process->parent || !process_by_id(profile, process->parent)->runtime;

		if (!is_outermost_runtime || has_application[process->id] ||
		    !text_is_in(process->runtime, NAME_LIST("docker", "podman")) ||
		    !has_any(&process->arguments, NAME_LIST("run", "exec", "start", "up", "build")))
			continue;

		AUTO_FREE char *summary =
			alloc_printf("%s ran no container that whorl could follow, so any work in "
				     "a container is missing.",
				     process->runtime);

		add_gap(out, "container-outside", summary,
			cannot_follow ? "Run whorl with sudo and without --light, so "
					"that it can follow the container."
				      : "If a container did run, record it where it "
					"runs:\nwhorl attach --container NAME");
		return true;
	}
	return false;
}

static void report_leftovers(const struct profile *profile, const struct process_class *classes,
			     struct fingerprint *out)
{
	int count = 0;

	array_each (process, &profile->processes)
		count += process->end_ns == STILL_RUNNING && !process->runtime &&
			 !classes[process->id].is_launcher;
	if (!count)
		return;

	AUTO_FREE char *summary =
		alloc_printf("The command ended while %s of its processes were still running.",
			     COUNT_TEXT(count));

	add_gap(out, "left-running", summary,
		"Make it wait for them: end the script with `wait`, and run containers without "
		"-d.");
}

static void add_cut_short(const struct profile *profile, struct fingerprint *out)
{
	AUTO_FREE char *summary = alloc_printf("The recording was cut short: %s.",
					       profile_text(profile, "cut_short"));
	AUTO_FREE char *advice =
		profile->parts.count
			? alloc_string(
				  "The job kept running, so the figures cover only a part of it.")
			: alloc_printf(
				  "The job kept running, so the figures cover only its first %s.",
				  SECONDS_TEXT(seconds(profile->wall_ns)));

	add_gap(out, "cut-short", summary, advice);
}

/* The age is taken now, since merging a large job takes seconds. */
static void add_running(const struct profile *profile, struct fingerprint *out)
{
	double as_of_s = profile_number(profile, "running_at");
	double age_s = ceil(fmax(seconds(clock_read_ns(CLOCK_REALTIME)) - as_of_s, 1));
	AUTO_FREE char *summary = alloc_printf(
		"The job is still running, and these figures are %s s old.", COUNT_TEXT(age_s));

	add_gap(out, "unfinished", summary, "They cover it from its start.");
}

static void add_unseen_end(double error_s, struct fingerprint *out)
{
	AUTO_FREE char *summary = alloc_printf("whorl was stopped or delayed when the command "
					       "ended, so the run may have been up to %s shorter.",
					       SECONDS_TEXT(error_s));

	add_gap(out, "end-unseen", summary,
		"Record with sudo or through the daemon, to get the exact end from the kernel.");
}

/* The gaps in a recording that does hold the job's work. */
static void report_recording_gaps(const struct profile *profile,
				  const struct process_class *classes, struct fingerprint *out)
{
	bool attached = profile_number(profile, "attached") > 0;
	/* A process whose exit was lost seems to run on. */
	bool lost_records =
		profile_number(profile, "lost_threads") + profile_number(profile, "lost_events") >
		0;

	if (profile_text(profile, "cut_short"))
		add_cut_short(profile, out);
	else if (!is_running(profile) && !(profile_number(profile, "finished") > 0))
		add_gap(out, "unfinished", "The recording is still in progress, or was cut short.",
			"The figures cover the job up to the last save.");
	else if (!is_running(profile) && !attached && !lost_records)
		report_leftovers(profile, classes, out);
	if (profile_number(profile, "end_doubt_ns") > 0)
		add_unseen_end(seconds(profile_number(profile, "end_doubt_ns")), out);
	if (attached)
		add_gap(out, "attached",
			"whorl attached to a running job, so the figures cover only the time since "
			"then.",
			"To record the whole job, start it with `whorl run`.");
	if (profile_number(profile, "hidden_processes") > 0)
		add_gap(out, "processes-hidden",
			"This user may not inspect some processes, such as setuid programs, so "
			"their file I/O and libraries were not recorded.",
			"Run whorl as root to record those.");
	if (profile_number(profile, "lost_calls") > 0)
		add_gap(out, "calls-skipped",
			"The kernel skipped whorl's hook for some system calls on this node, so "
			"counts of calls and bytes may be too low.",
			"This happens when the hook is preempted. Leave a core free.");
	if (profile_absence(profile, "children"))
		add_gap(out, "children-unseen",
			"A process ignores SIGCHLD, so /proc does not show what its children used.",
			"Record it with sudo, or through the daemon.");
	if (lost_records)
		add_gap(out, "records-lost",
			"The job caused events faster than whorl could record them, so some "
			"processes may be missing.",
			"Leave a core free for whorl.");
}

static void withhold_cpu_time(const char *reason, struct fingerprint *out)
{
	fingerprint_withhold(out, cpu.total_s, reason);
	fingerprint_withhold(out, cpu.user_s, reason);
	fingerprint_withhold(out, cpu.system_s, reason);
	fingerprint_withhold(out, cpu.cores_busy, reason);
	fingerprint_withhold(out, cpu.cores_wanted, reason);
}

static void withhold_usage(const struct profile *profile, struct fingerprint *out)
{
	const char *reason = "the profile has no data on the job yet";

	fingerprint_withhold(out, bound, profile_absence(profile, "probes") ?: reason);
	fingerprint_withhold(out, cpu, reason);
	fingerprint_withhold(out, memory, reason);
	fingerprint_withhold(out, io, reason);
	fingerprint_withhold(out, files, reason);
	fingerprint_withhold(out, block_io, reason);
	fingerprint_withhold(out, network, reason);
	fingerprint_withhold(out, links, reason);
}

/* Nulls where the time went. It would describe the launcher, but be read as the job's. */
static void withhold_time_breakdown(struct fingerprint *out)
{
	const char *reason = "the job's work ran outside this recording";

	fingerprint_withhold(out, bound, reason);
	fingerprint_withhold(out, budget, reason);
	fingerprint_withhold(out, budget_s, reason);
	fingerprint_withhold(out, functions, reason);
	fingerprint_withhold(out, stacks, reason);
	fingerprint_withhold(out, phases, reason);
	fingerprint_withhold(out, timeline, reason);
	fingerprint_withhold(out, mpi, reason);
	fingerprint_withhold(out, per_node, reason);
}

bool describe_gaps(const struct profile *profile, const struct process_class *classes,
		   struct uncounted_bytes uncounted, const struct fingerprint_job *job,
		   double seen_ranks, double active_s, struct fingerprint *out)
{
	schema_start_list(&out->gaps);
	if (is_running(profile))
		add_running(profile, out);

	bool attached = profile_number(profile, "attached") > 0;
	bool lacks_tasks = report_missing_tasks(profile, &job->missing_nodes, out);
	/* Only the first of these causes is reported. */
	bool work_is_outside = (!lacks_tasks &&
				report_unseen_ranks(profile, classes, seen_ranks, active_s, out)) ||
			       (!profile_has_script(profile) && report_submission(profile, out)) ||
			       (!attached && report_unseen_container(profile, uncounted, out));

	report_recording_gaps(profile, classes, out);
	out->complete = flag_of(!out->gaps.count);
	return !work_is_outside;
}

void gaps_withhold(const struct profile *profile, bool has_work, struct fingerprint *fingerprint)
{
	const char *unseen_end = "whorl did not see when the command ended";

	if (profile_absence(profile, "children"))
		withhold_cpu_time(profile_absence(profile, "children"), fingerprint);
	if (!profile->threads.count)
		withhold_usage(profile, fingerprint);
	if (fingerprint_has_gap(fingerprint, NAME_LIST("end-unseen"))) {
		fingerprint_withhold(fingerprint, cpu.cores_busy, unseen_end);
		fingerprint_withhold(fingerprint, cpu.cores_wanted, unseen_end);
	}
	if (!has_work)
		withhold_time_breakdown(fingerprint);
}
