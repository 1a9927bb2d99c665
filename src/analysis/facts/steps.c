#include "analysis/facts/steps.h"

#include <ctype.h>
#include <sys/param.h>

#include "analysis/facts/launchers.h"
#include "analysis/facts/program_names.h"
#include "base/map.h"
#include "base/text.h"

#define SHELLS NAME_LIST("sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "csh", "tcsh", "fish")
#define WORKFLOW_TOOLS                                                                             \
	NAME_LIST("make", "gmake", "ninja", "xargs", "parallel", "snakemake", "makeflow",          \
		  "nextflow", "cwltool", "work_queue_worker", "vine_worker")
/* These wait for a command. One that replaces itself by its command needs no entry. */
#define WRAPPERS                                                                                   \
	NAME_LIST("time", "timeout", "flock", "sudo", "su", "runuser", "setsid", "tini",           \
		  "docker-init", "dumb-init", "catatonit", "conda", "mamba", "micromamba")
/* Python's process pools start their workers as new interpreters, with these modules. */
#define POOL_MODULES NAME_LIST("from multiprocessing.", "loky.backend.")

/* An unknown program may be the job's driver if it lasts for this share of the job. */
#define WHOLE_JOB_SHARE 0.8
/* It is one if its commands use this much CPU time for each second of its own, */
#define DELEGATED_CPU_RATIO 0.25
/* or if it is busy for less than this share of the time that they run. */
#define WAITING_CPU_SHARE 0.25
#define MOST_COMPARED_WORDS 32
#define LONGEST_EXEC_NS 2e7
/* The clocks of merged nodes agree to about this. */
#define CLOCK_SLACK_NS 1e8

/* A program with its workers. The sums are kept in the entry of its first process. */
struct program_run {
	int64_t first, root;
	int64_t end_ns; /* of its last descendant */
	double own_cpu_ns, commands_cpu_ns, commands_ns;
	bool has_commands, has_application, is_wrapper, is_below_script;
	bool is_joined; /* a launcher whose tasks were found among the merged profiles */
};

/* The tasks or ranks of one launch, which were recorded apart from their launcher. */
struct task_group {
	uint64_t key;
	size_t tasks, step;
	bool has_step;
};

struct step_search {
	const struct profile *profile;
	const struct process_class *processes;
	const char *const *programs;
	struct program_run *runs;
	ARRAY(const struct profile_process *) launchers;
	struct map groups;
	struct command_steps steps;
};

static const struct profile_process *row_of(const struct step_search *search, int64_t id)
{
	return &search->profile->processes.items[id - 1];
}

static bool ends_with(const struct words *words, const struct words *end)
{
	if (!end->size || end->size > words->size)
		return false;

	const char *tail = words->bytes + words->size - end->size;

	return (tail == words->bytes || !tail[-1]) && !memcmp(tail, end->bytes, end->size);
}

static bool is_pool_worker(const struct words *arguments)
{
	words_each (word, arguments)
		for (const char *const *module = POOL_MODULES; *module; module++)
			if (strstr(word, *module))
				return true;
	return false;
}

/* Polling /proc and attaching do not see forks, but a fork has its parent's command line. */
static bool is_worker(const struct profile_process *row, const struct profile_process *first)
{
	if (!row->runtime != !first->runtime)
		return false;
	if (row->origin == ORIGIN_FORK)
		return true;
	return !strcmp(row->program, first->program) &&
	       ((row->arguments.size == first->arguments.size &&
		 ends_with(&first->arguments, &row->arguments)) ||
		is_pool_worker(&row->arguments));
}

static void find_workers(struct step_search *search)
{
	const struct profile *profile = search->profile;
	struct program_run *runs = search->runs;

	array_each (row, &profile->processes) {
		int64_t above = runs[row->parent].first;
		int64_t first = above && is_worker(row, row_of(search, above)) ? above : row->id;

		runs[row->id].first = first;
		runs[row->id].root = runs[row->parent].root ?: row->id;
		runs[first].end_ns = MAX(runs[first].end_ns, process_end_ns(profile, row));
		runs[first].has_application |= !row->runtime;
		if (first == row->id && search->processes[row->id].is_launcher)
			array_push(&search->launchers, {row});
	}
	array_each (thread, &profile->threads)
		runs[runs[thread->process].first].own_cpu_ns += thread->counters[COUNTER_CPU_NS];
}

static void sum_commands(struct step_search *search)
{
	for (int64_t id = search->profile->processes.count; id > 0; id--) {
		const struct profile_process *row = row_of(search, id);
		const struct program_run *run = &search->runs[id];

		if (run->first != id || !row->parent)
			continue;

		int64_t starter = search->runs[row->parent].first;
		struct program_run *above = &search->runs[starter];

		above->has_commands = true;
		above->has_application |= run->has_application;
		above->end_ns = MAX(above->end_ns, run->end_ns);
		above->commands_cpu_ns += run->own_cpu_ns + run->commands_cpu_ns;
		above->commands_ns += run->end_ns - row->start_ns;
		above->is_wrapper |=
			(row->origin == ORIGIN_EXEC && row->parent == starter) ||
			ends_with(&row_of(search, starter)->arguments, &row->arguments);
	}
}

/* BusyBox is known only by the name under which it was called. */
static bool is_named(const struct step_search *search, const struct profile_process *row,
		     const char *const names[])
{
	return text_is_in(row->program, names) || text_is_in(search->programs[row->id], names) ||
	       text_is_in(basename(words_at(&row->arguments, 0) ?: ""), names);
}

static bool runs_scripts(const struct step_search *search, const struct profile_process *row)
{
	return is_named(search, row, SHELLS) || is_named(search, row, WORKFLOW_TOOLS);
}

/*
 * A compiler starts programs too, and is still one step of a script. So within a script, only an
 * interpreter that is nearly the whole job is taken for a driver.
 */
static bool acts_as_driver(const struct step_search *search, const struct profile_process *row)
{
	const struct program_run *run = &search->runs[row->id];
	double wall_ns = run->end_ns - row->start_ns;
	bool is_interpreter = program_is_interpreter(row->program) ||
			      text_is_in(row->program, NAME_LIST("java", "R"));

	if (run->is_below_script &&
	    !(is_interpreter && wall_ns >= WHOLE_JOB_SHARE * search->profile->wall_ns))
		return false;
	return run->commands_cpu_ns >= DELEGATED_CPU_RATIO * run->own_cpu_ns ||
	       (run->own_cpu_ns < WAITING_CPU_SHARE * fmin(run->commands_ns, wall_ns) &&
		run->commands_ns > wall_ns / 2);
}

static bool is_driver(const struct step_search *search, const struct profile_process *row)
{
	const struct program_run *run = &search->runs[row->id];

	/* A runtime that starts no container, as when it builds an image, is the step itself. */
	if (row->runtime)
		return run->has_application || row->container ||
		       (row->parent && row_of(search, row->parent)->runtime);
	return run->has_commands &&
	       (run->is_wrapper || runs_scripts(search, row) || is_named(search, row, WRAPPERS) ||
		acts_as_driver(search, row));
}

/* Loading a program is a part of its time, so it starts with the fork that was made for it. */
static int64_t start_of(const struct step_search *search, const struct profile_process *row)
{
	const struct profile_process *forked =
		row->origin == ORIGIN_EXEC && row->parent ? row_of(search, row->parent) : row;

	return forked->origin == ORIGIN_FORK && row->start_ns - forked->start_ns < LONGEST_EXEC_NS
		       ? forked->start_ns
		       : row->start_ns;
}

static size_t add_step(struct step_search *search, const struct profile_process *row,
		       bool is_launch)
{
	array_push(&search->steps.list, {.first = row,
					 .is_driver = !is_launch && is_driver(search, row),
					 .is_launch = is_launch,
					 .start_ns = start_of(search, row)});
	return search->steps.list.count - 1;
}

/* NULL unless something outside the process's own profile launched it. */
static struct task_group *group_of(struct step_search *search, const struct profile_process *root)
{
	const struct profile *profile = search->profile;
	const struct process_class *process = &search->processes[root->id];
	const char *step = profile->parts.count ? profile->parts.items[root->part].step
						: profile_text(profile, "step");
	uint64_t key;

	if (step && isdigit((unsigned char)*step))
		key = key_of_name(step);
	else if (process->rank != NO_RANK && process->world_size != 1)
		key = process->launch;
	else if (process->is_launcher && profile->parts.count && !launcher_of(root)->options[0])
		key = ~(uint64_t)root->id; /* an MPI launcher's daemon on another node */
	else
		return NULL;
	return map_obtain(&search->groups, &key);
}

/* A launcher passes its last words on, though it may add a directory to the program's. */
static size_t common_last_words(const struct words *a, const struct words *b)
{
	size_t in_a = argz_count(a->bytes, a->size), in_b = argz_count(b->bytes, b->size);
	size_t count = 0;

	while (count < MIN(MIN(in_a, in_b), MOST_COMPARED_WORDS) &&
	       !strcmp(basename(words_at(a, in_a - 1 - count)),
		       basename(words_at(b, in_b - 1 - count))))
		count++;
	return count;
}

/* Nothing links a task to its srun, so they are matched by time and by command line. */
static const struct profile_process *find_launcher(const struct step_search *search,
						   const struct profile_process *task)
{
	const struct profile_process *best = NULL;
	size_t best_score = 0;

	array_each (item, &search->launchers) {
		const struct profile_process *launcher = *item;

		if (launcher->part == task->part || search->runs[launcher->id].is_joined ||
		    launcher->start_ns > task->start_ns + CLOCK_SLACK_NS ||
		    process_end_ns(search->profile, launcher) + CLOCK_SLACK_NS < task->start_ns ||
		    search->steps.of_process[launcher->id] == SIZE_MAX)
			continue;

		size_t score = common_last_words(&launcher->arguments, &task->arguments) +
			       search->processes[task->id].is_launcher;

		best = score > best_score ? launcher : best;
		best_score = MAX(best_score, score);
	}
	return best;
}

static size_t join_group(struct step_search *search, struct task_group *group,
			 const struct profile_process *task)
{
	if (group->has_step)
		return group->step;

	const struct profile_process *launcher = find_launcher(search, task);

	group->has_step = true;
	if (!launcher)
		return group->step = add_step(search, task,
					      group->tasks > 1 ||
						      search->processes[task->id].is_launcher);
	search->runs[launcher->id].is_joined = launcher_of(launcher)->starts_elsewhere;
	return group->step = search->steps.of_process[launcher->id];
}

static size_t step_of(struct step_search *search, const struct profile_process *row)
{
	struct program_run *run = &search->runs[row->id];
	struct task_group *group = row->parent ? NULL : group_of(search, row);

	if (group)
		return join_group(search, group, row);
	if (row->parent) {
		size_t above = search->steps.of_process[row->parent];
		int64_t starter = search->runs[row->parent].first;

		if (run->first != row->id || !search->steps.list.items[above].is_driver)
			return above;
		run->is_below_script =
			search->runs[starter].is_below_script ||
			runs_scripts(search, row_of(search, starter)) ||
			(!search->runs[starter].is_wrapper && !row_of(search, starter)->runtime &&
			 !is_named(search, row_of(search, starter), WRAPPERS));
	}
	return add_step(search, row, search->processes[row->id].is_launcher);
}

/* The launched tasks come last, so that their launchers have steps by then. */
static void assign_steps(struct step_search *search)
{
	const struct profile *profile = search->profile;
	AUTO_FREE bool *is_task = alloc_zeroed(profile->processes.count + 1, sizeof(bool));

	array_each (row, &profile->processes) {
		struct task_group *group = row->parent ? NULL : group_of(search, row);

		search->steps.of_process[row->id] = SIZE_MAX;
		is_task[row->id] = group;
		if (group)
			group->tasks++;
	}
	for (int of_tasks = 0; of_tasks <= 1; of_tasks++)
		array_each (row, &profile->processes)
			if (is_task[search->runs[row->id].root] == of_tasks)
				search->steps.of_process[row->id] = step_of(search, row);
}

static void sum_steps(const struct profile *profile, struct command_steps *steps)
{
	array_each (row, &profile->processes) {
		struct command_step *step = &steps->list.items[steps->of_process[row->id]];

		step->start_ns = MIN(step->start_ns, row->start_ns);
		step->end_ns = MAX(step->end_ns, process_end_ns(profile, row));
	}
	array_each (thread, &profile->threads) {
		struct command_step *step = &steps->list.items[steps->of_process[thread->process]];

		/* As in the job's CPU time, the runtime around a container is left out. */
		if (!process_of(profile, thread->id)->runtime ||
		    (step->first->runtime && !step->is_driver && !step->is_launch))
			step->cpu_ns += thread->counters[COUNTER_CPU_NS];
	}
}

struct command_steps steps_find(const struct profile *profile,
				const struct process_class *processes, const char *const *programs)
{
	size_t ids = profile->processes.count + 1;
	AUTO_FREE struct program_run *runs = alloc_zeroed(ids, sizeof(*runs));
	struct step_search search = {
		.profile = profile,
		.processes = processes,
		.programs = programs,
		.runs = runs,
		.groups = MAP_OF(struct task_group, key),
		.steps.list = {alloc_zeroed(ids, sizeof(struct command_step)), .capacity = ids},
		.steps.of_process = alloc_zeroed(ids, sizeof(size_t)),
	};

	find_workers(&search);
	sum_commands(&search);
	assign_steps(&search);
	sum_steps(profile, &search.steps);
	array_free(&search.launchers);
	map_clear(&search.groups);
	return search.steps;
}

void steps_free(struct command_steps *steps)
{
	array_free(&steps->list);
	free(TAKE(steps->of_process));
}
