#include "analysis/findings/fewer_threads.h"

#include <sys/param.h>

#include "analysis/findings/binding.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/gromacs.h"
#include "analysis/findings/parallel_work.h"
#include "analysis/findings/task_pools.h"
#include "base/text.h"
#include "base/units.h"

#define OPENMP_VARIABLE "OMP_NUM_THREADS"
/* Each overrides OPENMP_VARIABLE for its library. */
#define BLAS_VARIABLES NAME_LIST("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
#define THREAD_OPTIONS                                                                             \
	NAME_LIST("-ntomp", "-nt", "-t", "-T", "-@", "-threads", "--threads", "--nthreads",        \
		  "--num-threads", "--num_threads", "-num_threads", "--thread", "--runThreadN",    \
		  "--cpu", "--cpus")
#define WORKER_OPTIONS                                                                             \
	NAME_LIST("-j", "-P", "--jobs", "--cores", "--max-procs", "--workers", "--processes")
#define RANK_OPTIONS NAME_LIST("-n", "-np", "--np", "--ntasks")
/* GROMACS refuses to start if one of these disagrees with OPENMP_VARIABLE. */
#define EXCLUSIVE_OPTIONS NAME_LIST("-ntomp", "-ntomp_pme", "-nt")
#define MOST_CPUS (1 << 24)
/* Of the saving. The rest of the job needs its teams if it would lose more. */
#define MOST_LOST_ELSEWHERE 0.5
#define MOSTLY_POLLING 0.5
/* Beside its pool, a process may have a main thread and a monitor. */
#define EXTRA_THREADS 2

/* An option that gives a count, as `-t 4`, `-t4` or `--threads=4` does. */
struct count_option {
	const char *name, *separator;
};

static bool is_number(const char *text, int number)
{
	char *end;

	return text && strtol(text, &end, 10) == number && !*end;
}

static struct count_option find_option(const struct words *arguments, const char *const names[],
				       int count)
{
	words_each (word, arguments)
		for (const char *const *name = names; *name; name++) {
			if (!text_starts_with(word, *name))
				continue;

			const char *rest = word + strlen(*name);

			if (!*rest && is_number(words_after(arguments, word), count))
				return (struct count_option){*name, " "};
			if (*rest && is_number(rest + (*rest == '='), count))
				return (struct count_option){*name, *rest == '=' ? "=" : ""};
		}
	return (struct count_option){0};
}

static struct count_option find_option_above(const struct profile *profile, int64_t process,
					     const char *const names[], int count)
{
	struct count_option option = {0};

	for (; process && !option.name; process = profile->processes.items[process - 1].parent)
		option =
			find_option(&profile->processes.items[process - 1].arguments, names, count);
	return option;
}

static char *change_option(struct count_option option, int from, int to)
{
	return alloc_printf("Change %s%s%d to %s%s%d", option.name, option.separator, from,
			    option.name, option.separator, to);
}

char *count_option_change(const struct words *arguments, const char *const names[], int from,
			  int to)
{
	struct count_option option = find_option(arguments, names, from);

	return option.name ? change_option(option, from, to) : NULL;
}

char *thread_option_change(const struct profile *profile, int64_t process, int from, int to)
{
	return count_option_change(command_line_of(profile, process), THREAD_OPTIONS, from, to);
}

/* 0 if it is not set. */
static long variable_count(const struct profile_process *process, const char *name)
{
	return strtol(words_variable(&process->environment, name) ?: "0", NULL, 10);
}

/* Whether the job sets it for that process, and so would override the user's environment. */
static bool is_set_inside(const struct profile *profile, const struct profile_process *process,
			  const char *name)
{
	const struct profile_process *setter = NULL;
	int settings = 0;

	for (; process->parent; process = &profile->processes.items[process->parent - 1]) {
		const struct profile_process *parent =
			&profile->processes.items[process->parent - 1];

		if (variable_count(parent, name) != variable_count(process, name)) {
			setter = parent;
			settings++;
		}
	}
	/* whorl deploy starts each step with env, and sets there what a change asks for. */
	if (setter && profile_number(profile, "deployed") > 0 &&
	    text_is_in(setter->program, NAME_LIST("env", "busybox", "coreutils")))
		return settings > 1;
	words_each (word, &process->arguments)
		if (strstr(word, name))
			return true;
	return settings;
}

static int cpus_of(const struct diagnosis *job)
{
	return fmin(fmax(usable_cpus(job), 1), MOST_CPUS);
}

/* 0 if smaller teams are not the remedy. */
static int fitting_team_size(const struct diagnosis *job, const struct crowding *crowding)
{
	int size = crowding->team ? MAX(cpus_of(job) / crowding->leaders, 1) : 0;

	return size < crowding->team_size ? size : 0;
}

int fewer_threads_count(const struct diagnosis *job, const struct crowding *crowding)
{
	int size = fitting_team_size(job, crowding);

	return size ? crowding->threads - crowding->leaders * (crowding->team_size - size)
		    : cpus_of(job);
}

static bool variable_harms_a_step(const struct diagnosis *job, const struct crowding *crowding)
{
	array_each (process, &job->profile->processes) {
		if (gromacs_has_thread_mpi(job, process->id) &&
		    !gromacs_has_thread_mpi(job, crowding->process))
			return true;
		words_each (word, &process->arguments)
			if (text_is_in(word, EXCLUSIVE_OPTIONS))
				return true;
	}
	return false;
}

/* Where to set the variables, or NULL if the environment of the whole job will do. */
static const char *narrower_scope(const struct diagnosis *job, const struct crowding *crowding,
				  int size, bool is_inside)
{
	if (is_inside)
		return " in the job's own commands";
	if (variable_harms_a_step(job, crowding) ||
	    crowding_loss_elsewhere_s(crowding, size) >
		    MOST_LOST_ELSEWHERE *
			    crowding_saving_s(crowding, fewer_threads_count(job, crowding)))
		return " for that step only";
	return NULL;
}

/* NULL if the variables do not account for the team's size, so the program must have chosen it. */
static char *set_variables(const struct diagnosis *job, const struct crowding *crowding, int size,
			   struct fingerprint_finding *out)
{
	const struct profile_process *process =
		&job->profile->processes.items[crowding->process - 1];
	AUTO_FREE char *value = alloc_printf("%d", size);
	ARRAY(const char *) names = {0};
	long allowed = variable_count(process, OPENMP_VARIABLE);
	bool is_inside = false;
	char *text = NULL;

	if (!allowed || allowed > size)
		array_push(&names, {OPENMP_VARIABLE});
	allowed = allowed ?: (long)fmin(job->fingerprint->allocation.cpus, MOST_CPUS);
	for (const char *const *name = BLAS_VARIABLES; *name; name++) {
		if (variable_count(process, *name) > size)
			array_push(&names, {*name});
		allowed = MAX(allowed, variable_count(process, *name));
	}
	if (crowding->team_size > allowed)
		names.count = 0;
	array_each (name, &names)
		is_inside |= is_set_inside(job->profile, process, *name);

	const char *scope = narrower_scope(job, crowding, size, is_inside);

	array_each (name, &names) {
		AUTO_FREE char *before = text;
		bool is_last = name + 1 == names.items + names.count;

		text = alloc_printf("%s%s%s=%s%s", before ?: "Set", before ? " and " : " ", *name,
				    value, is_last && scope ? scope : "");
		if (!scope)
			finding_set_variable(out, *name, value);
	}
	array_free(&names);
	return text;
}

/* NULL if no option gives the size of a team, or the threads of the whole process. */
static char *change_team_option(const struct diagnosis *job, const struct crowding *crowding,
				int size)
{
	const struct words *arguments = command_line_of(job->profile, crowding->process);
	int local_leaders = MAX(crowding->leaders / crowding->leading_processes, 1);
	bool has_variable = variable_count(&job->profile->processes.items[crowding->process - 1],
					   OPENMP_VARIABLE) > size;

	for (int teams = 1; teams; teams = teams < local_leaders ? local_leaders : 0) {
		struct count_option option =
			find_option(arguments, THREAD_OPTIONS, teams * crowding->team_size);

		if (!option.name || crowding->team != TEAM_OPENMP)
			continue;

		AUTO_FREE char *change =
			change_option(option, teams * crowding->team_size, teams * size);

		return has_variable
			       ? alloc_printf("%s, and set " OPENMP_VARIABLE "=%d", change, size)
			       : TAKE(change);
	}
	return NULL;
}

/* A count that differs from that of the CPUs and equals the variable is no coincidence. */
static bool follows_variable(const struct diagnosis *job, const struct crowding *crowding)
{
	const struct profile_process *process =
		&job->profile->processes.items[crowding->process - 1];

	return variable_count(process, OPENMP_VARIABLE) == crowding->team_size &&
	       crowding->team_size != job->fingerprint->allocation.cpus;
}

/*
 * Threads that sleep as they wait give their CPU to those that they wait for, whoever chose their
 * number. OMP_THREAD_LIMIT would cut any team, but a program that divides its work by the count
 * that it asked for would then skip a part, or hang.
 */
static bool should_sleep(const struct crowding *crowding)
{
	return crowding->team == TEAM_OPENMP &&
	       crowding->polling_s > MOSTLY_POLLING * crowding->spinning_s &&
	       crowding->roomy_s < crowding->wall_s;
}

/* Sets `note` to a further sentence, if the program may not follow the variables. */
static char *shrink_teams(const struct diagnosis *job, const struct crowding *crowding, int size,
			  const char **note, struct fingerprint_finding *out)
{
	char *option = change_team_option(job, crowding, size);
	char *variables = option ? NULL : set_variables(job, crowding, size, out);

	if (variables && follows_variable(job, crowding))
		return variables;
	/* Teams that fit their cores are faster if they spin, but a team of one never waits. */
	if (should_sleep(crowding) &&
	    (!variables || (size == 1 && out->change.environment.count))) {
		finding_set_variable(out, "OMP_WAIT_POLICY", "passive");
		*note = variables ? " If the program sets its own count, OMP_WAIT_POLICY=passive "
				    "stops the spinning."
				  : " Until then, OMP_WAIT_POLICY=passive stops the spinning.";
	} else if (variables) {
		*note = " If the program sets its own count, lower that.";
	}
	return option ?: variables
		       ?: alloc_printf("Set the thread count to %d in the program or its input, "
				       "which overrides " OPENMP_VARIABLE,
				       size);
}

static char *describe_teams(const struct crowding *crowding)
{
	const char *kind = crowding->team == TEAM_BLAS ? "BLAS" : "OpenMP";
	const char *leaders = crowding->leaders > crowding->leading_processes ? "threads"
			      : crowding->ranks > 1			      ? "ranks"
									      : "workers";

	if (crowding->leaders == 1)
		return alloc_printf("the program starts %d %s threads", crowding->team_size, kind);
	return alloc_printf("%d %s each start %d %s threads", crowding->leaders, leaders,
			    crowding->team_size, kind);
}

/* NULL if no option gives the number of the process's threads. */
static char *change_thread_option(const struct diagnosis *job, const struct crowding *crowding,
				  int size)
{
	int threads = crowding->process_threads;
	char *change = NULL;

	/* The main thread may compete without being counted in the option. */
	for (int count = threads; !change && count >= threads - 1 && count > size; count--)
		change = thread_option_change(job->profile, crowding->process, count, size);
	return change;
}

/* NULL if the threads are not those of a known pool. */
static char *shrink_pool(const struct diagnosis *job, const struct crowding *crowding, int size,
			 struct fingerprint_finding *out)
{
	const struct pool_runtime *pool = task_pool_of(job, crowding->process);

	if (!pool)
		return NULL;

	const struct profile_process *process =
		&job->profile->processes.items[crowding->process - 1];
	long count = pool->variable ? variable_count(process, pool->variable) : 0;
	double allowed = count > 0 ? (double)count : job->fingerprint->allocation.cpus;

	if (!pool->variable || allowed <= size ||
	    crowding->process_threads > allowed + EXTRA_THREADS)
		return alloc_printf("Limit the pool to %d thread%s with %s", size, PLURAL(size),
				    pool->call);

	/* At worst, the rest of the run kept the whole pool busy. */
	double rest_s = fingerprint_application_s(job->fingerprint) - crowding->wall_s;
	double loss_s = rest_s * (fmin(allowed, cpus_of(job)) / size - 1);
	const char *scope =
		is_set_inside(job->profile, process, pool->variable) ? " in the job's own commands"
		: loss_s > MOST_LOST_ELSEWHERE * crowding_saving_s(crowding, cpus_of(job))
			? " for that step only"
			: "";
	AUTO_FREE char *value = alloc_printf("%d", size);

	if (!*scope)
		finding_set_variable(out, pool->variable, value);
	return alloc_printf("Set %s=%s%s", pool->variable, value, scope);
}

/* For threads and processes that the program, a pool or a launcher starts. */
static char *shrink_others(const struct diagnosis *job, const struct crowding *crowding,
			   struct fingerprint_finding *out)
{
	const struct profile *profile = job->profile;
	int cpus = cpus_of(job), threads = crowding->process_threads;
	int fitting = MAX(cpus / MAX(crowding->processes, 1), 1);
	bool has_ranks = crowding->ranks > cpus;
	char *of_threads =
		crowding->processes <= cpus ? change_thread_option(job, crowding, fitting) : NULL;

	if (!of_threads && threads > fitting && !has_ranks)
		of_threads = shrink_pool(job, crowding, fitting, out);
	if (of_threads)
		return of_threads;
	if (crowding->processes > cpus) {
		int count = has_ranks ? crowding->ranks : crowding->processes;
		struct count_option option =
			find_option_above(profile, crowding->process,
					  has_ranks ? RANK_OPTIONS : WORKER_OPTIONS, count);

		return option.name ? change_option(option, count, cpus)
				   : alloc_printf("Run %d %s%s", cpus,
						  has_ranks ? "rank" : "worker", PLURAL(cpus));
	}
	if (threads <= fitting)
		return alloc_printf("Run at most %d thread%s at once", cpus, PLURAL(cpus));
	return alloc_printf("Start %d thread%s%s", fitting, PLURAL(fitting),
			    crowding->processes > 1 ? " in each process" : "");
}

static char *describe_others(const struct crowding *crowding)
{
	if (crowding->processes == 1)
		return alloc_printf("the program runs %d threads", crowding->threads);

	const char *processes = crowding->ranks == crowding->processes ? "ranks" : "processes";

	return crowding->threads == crowding->processes
		       ? alloc_printf("the job runs %d %s", crowding->processes, processes)
		       : alloc_printf("%d %s run %d threads", crowding->processes, processes,
				      crowding->threads);
}

/* NULL if that is not the program, or the usual remedies work for it. */
static char *shrink_thread_mpi(const struct diagnosis *job, const struct crowding *crowding)
{
	int cpus = cpus_of(job), copies = MAX(crowding->processes, 1);

	if (!crowding->process || !gromacs_has_thread_mpi(job, crowding->process) ||
	    (copies > cpus && crowding->process_threads == 1))
		return NULL;

	AUTO_FREE char *change =
		gromacs_limit_threads(job->profile, crowding->process, MAX(cpus / copies, 1),
				      copies == 1 && cpus == job->fingerprint->allocation.cpus);
	AUTO_FREE char *reason = describe_others(crowding);
	AUTO_FREE char *further =
		copies > cpus ? alloc_printf(" Also run only %d of them.", cpus) : NULL;

	return change ? alloc_printf("%s: %s, on %d core%s.%s", change, reason, cpus, PLURAL(cpus),
				     further ?: "")
		      : NULL;
}

static char *shrink(const struct diagnosis *job, const struct crowding *crowding,
		    struct fingerprint_finding *out)
{
	int size = fitting_team_size(job, crowding), cpus = cpus_of(job);
	const char *note = "";
	AUTO_FREE char *change = size ? shrink_teams(job, crowding, size, &note, out)
				      : shrink_others(job, crowding, out);
	AUTO_FREE char *reason = size ? describe_teams(crowding) : describe_others(crowding);
	AUTO_FREE char *further = size && crowding->leaders > cpus
					  ? alloc_printf(" Also run only %d of them.", cpus)
					  : NULL;

	return alloc_printf("%s: %s, on %d core%s.%s%s", change, reason, cpus, PLURAL(cpus),
			    further ?: "", note);
}

void fewer_threads_advise(const struct diagnosis *job, const struct crowding *crowding,
			  struct fingerprint_finding *out)
{
	out->advice = shrink_thread_mpi(job, crowding) ?: shrink(job, crowding, out);
	if (crowding->processes > 1)
		binding_add_release(job, out);
}
