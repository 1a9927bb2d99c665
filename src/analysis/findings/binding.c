#include "analysis/findings/binding.h"

#include "analysis/facts/launchers.h"
#include "analysis/findings/finding.h"
#include "analysis/findings/gromacs.h"
#include "base/text.h"

#define BINDING_TOOLS NAME_LIST("taskset", "numactl", "hwloc-bind", "likwid-pin")
/* A thread competes if it queues for this share as long as the one that queues most. */
#define COMPETING_SHARE 0.25

enum binder {
	BINDER_NONE,
	BINDER_PIN_OPTION,
	BINDER_TOOL,
	BINDER_LAUNCHER,
	BINDER_VARIABLES,
	BINDER_PROGRAM,
};

struct binding {
	enum binder binder;
	const struct profile_thread *thread; /* the bound one that queued most */
	const struct profile_process *process;
	const char *tool;
};

static bool is_bound(const struct diagnosis *job, const struct profile_thread *thread)
{
	return thread->allowed_cpus > 0 && thread->allowed_cpus * (job->profile->last_node + 1.0) <
						   job->fingerprint->allocation.cpus;
}

static double queued_s(const struct diagnosis *job, const struct profile_thread *thread)
{
	return thread ? job->attribution->threads[thread->id].runnable_s : 0;
}

static const char *variable_of(const struct profile_process *process, const char *name)
{
	return words_variable(&process->environment, name) ?: "";
}

/* The runtimes of Intel and LLVM obey it instead of the standard's variables. */
static bool has_kmp_affinity(const struct profile_process *process)
{
	return text_has_any(variable_of(process, "KMP_AFFINITY"),
			    NAME_LIST("compact", "scatter", "balanced", "explicit"));
}

static bool has_binding_variables(const struct profile_process *process)
{
	const char *policy = variable_of(process, "OMP_PROC_BIND");

	return has_kmp_affinity(process) || (strcasecmp(policy, "false") != 0 &&
					     (*policy || *variable_of(process, "OMP_PLACES") ||
					      *variable_of(process, "GOMP_CPU_AFFINITY")));
}

/* A mask is inherited, so it comes from one of the bound processes above, or from the program. */
static enum binder find_binder(const struct diagnosis *job, struct binding *binding)
{
	const struct profile *profile = job->profile;
	const struct profile_process *process = binding->process;
	AUTO_FREE bool *was_bound = alloc_zeroed(profile->processes.count + 1, sizeof(bool));
	int64_t above = process->parent;

	if (gromacs_insists_on_pinning(profile, process->id))
		return BINDER_PIN_OPTION;
	array_each (thread, &profile->threads)
		was_bound[thread->process] |= is_bound(job, thread);
	for (; was_bound[above]; above = profile->processes.items[above - 1].parent) {
		const struct profile_process *parent = &profile->processes.items[above - 1];

		for (const char *const *tool = BINDING_TOOLS; *tool; tool++)
			binding->tool = strcmp(parent->program, *tool) ? binding->tool : *tool;
		if (binding->tool)
			return BINDER_TOOL;
		if (launcher_of(parent))
			return BINDER_LAUNCHER;
	}
	if (has_binding_variables(process))
		return BINDER_VARIABLES;
	/* A launcher's daemon, such as slurmstepd, is outside the recording. */
	return !above && job->processes[process->id].rank != NO_RANK ? BINDER_LAUNCHER
								     : BINDER_PROGRAM;
}

static struct binding find_binding(const struct diagnosis *job)
{
	struct binding binding = {0};

	array_each (thread, &job->profile->threads)
		if (is_bound(job, thread) && queued_s(job, thread) > queued_s(job, binding.thread))
			binding.thread = thread;
	if (!binding.thread)
		return binding;
	binding.process = process_of(job->profile, binding.thread->id);
	binding.binder = find_binder(job, &binding);
	return binding;
}

/* Whether the process's own threads are too many for its CPUs. */
static bool crowds_itself(const struct diagnosis *job, const struct binding *binding)
{
	int threads = 0;

	array_each (thread, &job->profile->threads)
		threads += thread->process == binding->process->id &&
			   queued_s(job, thread) > COMPETING_SHARE * queued_s(job, binding->thread);
	return threads > binding->thread->allowed_cpus;
}

/* Whether the job's own commands set it, and so would override the user's environment. */
static bool is_overridden(const struct profile *profile, const struct profile_process *process,
			  const char *name)
{
	const char *value = variable_of(process, name);

	while (process->parent && !strcmp(variable_of(process, name), value))
		process = &profile->processes.items[process->parent - 1];
	words_each (word, &process->arguments)
		if (strstr(word, name))
			return true;
	return strcmp(variable_of(process, name), value) != 0;
}

/* Returns the words for it. If the variables would have no effect, the finding keeps no change. */
static char *unset_variables(const struct profile *profile, const struct profile_process *process,
			     bool may_change, struct fingerprint_finding *out)
{
	bool has_kmp = has_kmp_affinity(process);
	bool is_inside = is_overridden(profile, process, "OMP_PROC_BIND") ||
			 (has_kmp && is_overridden(profile, process, "KMP_AFFINITY"));

	if (is_inside) {
		finding_drop_change(out);
	} else if (may_change) {
		finding_set_variable(out, "OMP_PROC_BIND", "false");
		if (has_kmp)
			finding_set_variable(out, "KMP_AFFINITY", "none");
	}
	return alloc_printf("OMP_PROC_BIND=false%s%s", has_kmp ? " and KMP_AFFINITY=none" : "",
			    is_inside ? " in the job's own commands" : "");
}

static char *advice_for(const struct diagnosis *job, const struct binding *binding,
			struct fingerprint_finding *out)
{
	AUTO_FREE char *variables = NULL;

	switch (binding->binder) {
	case BINDER_PIN_OPTION:
		return alloc_string("Change -pin on to -pin off, or give each mdrun its own cores "
				    "with -pinoffset and -pinstride.");
	case BINDER_TOOL:
		return alloc_printf("Remove %s, or have it give each thread a core of its own.",
				    binding->tool);
	case BINDER_LAUNCHER:
		return alloc_string(
			crowds_itself(job, binding)
				? "Give each rank a core per thread (mpirun --map-by slot:PE=N, "
				  "srun --cpus-per-task=N)."
				: "Turn off the launcher's binding (mpirun --bind-to none, srun "
				  "--cpu-bind=none), which puts several ranks on one core.");
	case BINDER_VARIABLES:
		variables = unset_variables(job->profile, binding->process, true, out);
		return alloc_printf("Set %s: OpenMP's binding put the threads there.", variables);
	default:
		return alloc_string(
			binding->process && gromacs_is_mdrun(job->profile, binding->process->id)
				? "Add -pin off to mdrun."
				: "Turn off the program's own binding of threads to CPUs, or have "
				  "it give each thread a core of its own.");
	}
}

void binding_advise(const struct diagnosis *job, struct fingerprint_finding *out)
{
	struct binding binding = find_binding(job);

	out->advice = advice_for(job, &binding, out);
}

void binding_add_release(const struct diagnosis *job, struct fingerprint_finding *out)
{
	struct binding binding = find_binding(job);

	if (binding.binder != BINDER_PIN_OPTION && binding.binder != BINDER_VARIABLES)
		return;

	AUTO_FREE char *advice = out->advice;
	AUTO_FREE char *variables = binding.binder == BINDER_VARIABLES
					    ? unset_variables(job->profile, binding.process,
							      out->change.environment.count, out)
					    : NULL;

	out->advice =
		alloc_printf("%s Also %s%s, or the threads that remain may share a CPU.", advice,
			     variables ? "set " : "change -pin on to -pin off", variables ?: "");
}
