/* The ways in which a recording can fall short of the whole job. */
#include <string.h>

#include "analysis/launchers.h"
#include "analysis/study.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

static void add_gap(struct study *study, const char *id, const char *summary, const char *advice)
{
	json_array_append_new(json_at(study->fingerprint, "gaps"),
			      json_pack("{s:s, s:o, s:o}", "id", id, "summary", json_text(summary),
					"advice", json_text(advice)));
}

static bool has_any(const struct words *arguments, const char *const list[])
{
	words_each (word, arguments)
		if (text_is_in(word, list))
			return true;
	return false;
}

static bool only_asks(const struct profile_process *process)
{
	return text_is_in(words_at(&process->arguments, 1),
			  NAME_LIST("--help", "-h", "--usage", "--version", "-V", "--mpi=list"));
}

/* Cray's mpiexec has a daemon start even this node's ranks. Other MPIs' are links by that name. */
static bool starts_elsewhere(const struct profile *profile, const struct profile_process *row)
{
	if (!launcher_of(row) || only_asks(row))
		return false;
	if (strcmp(row->program, "mpiexec") != 0)
		return launcher_of(row)->starts_elsewhere;
	array_each (other, &profile->processes)
		if (other->parent == row->id)
			return false;
	return true;
}

/* The launcher that the user ran, which may have run others. */
static const struct profile_process *outermost_launcher(const struct study *study, int64_t id)
{
	const struct profile_process *found = NULL;

	for (; id; id = study->profile->processes.items[id - 1].parent)
		if (study->processes[id].is_launcher &&
		    study->profile->processes.items[id - 1].origin != ORIGIN_FORK)
			found = &study->profile->processes.items[id - 1];
	return found;
}

/* Whether a merged profile has a step for each launcher that starts one. */
static bool has_every_step(const struct study *study)
{
	const struct profile *profile = study->profile;
	double launches = profile_has_script(profile);

	/* Steps that a deployed serial step starts have no recorder, and it would count for one. */
	array_each (row, &profile->processes)
		if (words_variable(&row->environment, "WHORL_SERIAL"))
			return false;
	/* srun forks a helper, and /proc does not tell a fork from a program. */
	array_each (row, &profile->processes)
		launches += row->origin != ORIGIN_FORK && starts_elsewhere(profile, row) &&
			    !(row->origin == ORIGIN_FOUND && row->parent &&
			      launcher_of(&profile->processes.items[row->parent - 1]) ==
				      launcher_of(row));
	return profile_number(profile, "steps") >= launches;
}

static const struct profile_process *launcher_of_unseen_ranks(const struct study *study)
{
	bool has_steps = has_every_step(study);
	double seen = json_number_at(study->fingerprint, "mpi.ranks");
	const struct profile_process *found = NULL;

	array_each (row, &study->profile->processes) {
		const struct process_study *process = &study->processes[row->id];
		const struct launcher *launcher = launcher_of(row);
		bool goes_elsewhere =
			launcher ? !has_steps && starts_elsewhere(study->profile, row)
				 : process->rank == NO_RANK &&
					   text_is_in(row->program,
						      NAME_LIST("ssh", "rsh", "pbs_tmrsh"));
		/* Looks at /proc can miss a rank that is gone in a moment. */
		bool lacks_ranks =
			process->world_size > seen && (study->has_probes || study->active_s > 1);

		if (!found && row->origin != ORIGIN_FORK && (goes_elsewhere || lacks_ranks))
			found = outermost_launcher(study, row->id);
	}
	return found;
}

static char *advice_to_join(const struct profile *profile)
{
	const char *id = profile_text(profile, "job_id");
	AUTO_FREE char *word = text_shell_word(id ?: "");

	return alloc_printf(
		"For the whole job, name the folder of its profiles:\nwhorl report FOLDER%s%s",
		id ? " --job " : "", id ? word : "");
}

/* Tells whether tasks are missing that no launcher is to blame for. */
static bool find_missing_tasks(struct study *study)
{
	const struct profile *profile = study->profile;
	const json_t *nodes = json_at(study->fingerprint, "job.missing_nodes");
	double tasks = profile_number(profile, "tasks"),
	       all = profile_number(profile, "step_tasks");
	double missing = profile_number(profile, "missing_tasks");
	size_t others = json_array_size(nodes) - 1;
	AUTO_FREE char *summary = NULL, *advice = NULL;

	if (tasks < all) {
		summary =
			alloc_printf("This profile has %.0f of the step's %.0f tasks.", tasks, all);
		advice = advice_to_join(profile);
		add_gap(study, "one-node", summary, advice);
	} else if (json_array_size(nodes)) {
		advice = others ? alloc_printf(" and %zu more (job.missing_nodes)", others) : NULL;
		summary = alloc_printf("No profile came from %s%s.",
				       json_string_value(json_array_get(nodes, 0)), advice ?: "");
		add_gap(study, "nodes-missing", summary,
			"A node that still runs, crashed or was killed hands in none.");
	} else if (missing > 0) {
		summary = alloc_printf("No profile has %.0f of the tasks.", missing);
		add_gap(study, "nodes-missing", summary,
			"A node that still runs, crashed or was killed hands in none.");
	}
	return summary;
}

static bool find_unseen_ranks(struct study *study)
{
	const struct profile_process *process = launcher_of_unseen_ranks(study);

	if (!process)
		return false;

	AUTO_FREE char *command = launcher_remedy(launcher_of(process), &process->arguments);
	AUTO_FREE char *summary =
		alloc_printf("%s started ranks outside this recording, so their work is missing.",
			     basename(words_at(&process->arguments, 0) ?: process->program));
	AUTO_FREE char *advice =
		profile_number(study->profile, "tasks") > 0
			? advice_to_join(study->profile)
			: alloc_printf("Put whorl in front of each rank:\n%s", command);

	add_gap(study, "ranks-outside", summary, advice);
	return true;
}

static bool find_submission(struct study *study)
{
	array_each (process, &study->profile->processes) {
		if (process->origin == ORIGIN_FORK || only_asks(process) ||
		    !text_is_in(process->program, NAME_LIST("sbatch", "qsub", "bsub")))
			continue;
		add_gap(study, "job-submitted",
			"The command submitted a batch job, which runs outside this recording.",
			"Put whorl into the batch script, in front of the program:\nwhorl run -o "
			"profiles/ -- PROGRAM");
		return true;
	}
	return false;
}

/* Marks each runtime's process below which an application ran. */
static bool *mark_fruitful(const struct profile *profile)
{
	bool *fruitful = alloc_zeroed(profile->processes.count + 1, sizeof(bool));

	for (size_t id = profile->processes.count; id; id--) {
		const struct profile_process *process = &profile->processes.items[id - 1];

		fruitful[process->parent] |= fruitful[id] || !process->runtime;
	}
	return fruitful;
}

static bool find_unseen_container(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE bool *fruitful = mark_fruitful(profile);

	array_each (process, &profile->processes) {
		bool is_first =
			!process->parent || !profile->processes.items[process->parent - 1].runtime;

		if (!is_first || fruitful[process->id] ||
		    !text_is_in(process->runtime, NAME_LIST("docker", "podman")) ||
		    !has_any(&process->arguments, NAME_LIST("run", "exec", "start", "up", "build")))
			continue;

		AUTO_FREE char *summary = alloc_printf("%s ran no container that whorl could "
						       "follow, so any work in one is missing.",
						       process->runtime);

		add_gap(study, "container-outside", summary,
			without_socket_bytes(study) || profile_text(profile, "via_daemon")
				? "Run whorl with sudo and without --light, so "
				  "that it can follow the container."
				: "If a container did run, record it where it "
				  "runs:\nwhorl attach --container NAME");
		return true;
	}
	return false;
}

static void find_leftovers(struct study *study)
{
	int count = 0;

	array_each (process, &study->profile->processes)
		count += process->end_ns == STILL_RUNNING && !process->runtime &&
			 !study->processes[process->id].is_launcher;
	if (!count)
		return;

	AUTO_FREE char *summary =
		alloc_printf("The command ended while %d of its processes still ran.", count);

	add_gap(study, "left-running", summary,
		"Make it wait for them: end a script with `wait`, and run containers without -d.");
}

static void note_cut(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE char *summary = alloc_printf("The recording was cut short: %s.",
					       profile_text(profile, "cut_short"));
	AUTO_FREE char *advice =
		profile->parts.count
			? alloc_string("The job went on, and the figures cover only a part of it.")
			: alloc_printf("The job went on, and the figures cover its first %s.",
				       SECONDS_TEXT(seconds(profile->wall_ns)));

	add_gap(study, "cut-short", summary, advice);
}

static void note_unseen_end(struct study *study, double doubt_s)
{
	static const char *const rates[] = {"cpu.cores_busy", "cpu.cores_wanted"};
	AUTO_FREE char *summary = alloc_printf("whorl was stopped or held up when the command "
					       "ended, so the run may have been up to %s shorter.",
					       SECONDS_TEXT(doubt_s));

	add_gap(study, "end-unseen", summary,
		"With its probes, whorl takes the end from the kernel.");
	for (size_t i = 0; i < COUNT_OF(rates); i++)
		legacy_withhold(study->fingerprint, rates[i], "the command's end was not seen");
}

bool describe_gaps(struct study *study)
{
	const struct profile *profile = study->profile;
	bool attached = profile_number(profile, "attached") > 0;
	/* A process whose exit was lost seems to run on. */
	bool lost_records =
		profile_number(profile, "lost_threads") + profile_number(profile, "lost_events") >
		0;

	legacy_set(study->fingerprint, "gaps", json_array());

	bool lacks_tasks = find_missing_tasks(study);
	bool work_is_outside = (!lacks_tasks && find_unseen_ranks(study)) ||
			       (!profile_has_script(profile) && find_submission(study)) ||
			       (!attached && find_unseen_container(study));

	if (profile_text(profile, "cut_short"))
		note_cut(study);
	else if (!(profile_number(profile, "finished") > 0))
		add_gap(study, "unfinished", "The recording is still going on, or was cut short.",
			"The figures cover the job up to the last save.");
	else if (!attached && !lost_records)
		find_leftovers(study);
	if (profile_number(profile, "end_doubt_ns") > 0)
		note_unseen_end(study, seconds(profile_number(profile, "end_doubt_ns")));
	if (attached)
		add_gap(study, "attached",
			"whorl joined a running job, and the figures cover only the time it "
			"watched.",
			"For all of it, start the job with `whorl run`.");
	if (profile_number(profile, "hidden_processes") > 0)
		add_gap(study, "processes-hidden",
			"Some processes were not open to this user, as when one gains privilege, "
			"so their files and code are missing.",
			"Only root can record those.");
	if (profile_number(profile, "lost_calls") > 0)
		add_gap(study, "calls-skipped",
			"The kernel skipped whorl's hook at some system calls on this node, so "
			"counts of calls and bytes may be short.",
			"It does so when it preempts the hook; leave a core free.");
	if (profile_absence(profile, "children"))
		add_gap(study, "children-unseen",
			"A process ignores SIGCHLD, so what its children used is missing from "
			"/proc.",
			"Record it with sudo, or through the daemon.");
	if (lost_records)
		add_gap(study, "records-lost",
			"Processes came faster than they could be recorded, so some are missing.",
			"Leave a core free for whorl.");
	legacy_set(study->fingerprint, "complete",
		   json_boolean(!json_array_size(json_at(study->fingerprint, "gaps"))));
	return !work_is_outside;
}
