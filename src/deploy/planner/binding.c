/*
 * Binding gains a few percent, but two ranks that are bound to one core lose most of their time. So
 * by default whorl binds only where that cannot happen.
 */
#include "deploy/planner/binding.h"

#include <unistd.h>

static struct plan_binding bind_with_reason(enum cpu_binding binding, const char *reason,
					    struct plan_notes *notes)
{
	plan_set_reason(notes, Binding, "%s, %s", cpu_binding_names[binding], reason);
	return (struct plan_binding){.rank_binding = binding};
}

/* mpirun binds from the node's first core, whoever else uses it. srun keeps to the job's CPUs. */
static bool may_share_cores(const struct plan_candidate *on, const struct plan_layout *layout)
{
	bool fills_nodes = layout_node_cpus(layout) >= on->target->cores;

	if (!has_queue(on->scheduler))
		return !fills_nodes || !(on->target->cpus >= sysconf(_SC_NPROCESSORS_ONLN));
	return !fills_nodes && !launches_with_srun(on->scheduler, on->partition);
}

/* Searches all earlier runs, since the later ones went well only because they were not bound. */
static const struct earlier_run *find_badly_bound(const struct history *history)
{
	array_each (past, &history->runs)
		if (past->was_badly_bound)
			return past;
	return NULL;
}

/*
 * Threads are pinned only if this holds. OpenMP assigns places from a rank's first CPU, so ranks
 * that the launcher did not bind would share the same places.
 */
static bool has_cpus_of_its_own(const struct plan_candidate *on, const struct plan_layout *layout)
{
	return layout->tasks_per_node == 1 &&
	       (!has_queue(on->scheduler) || layout->cpus_per_task >= on->target->cores);
}

struct plan_binding choose_binding(const struct plan_candidate *on,
				   const struct plan_layout *layout, struct plan_notes *notes)
{
	enum cpu_binding requested = on->job->resources.binding;
	const struct earlier_run *badly_bound = find_badly_bound(on->request->history);

	if (requested != BINDING_UNSET) {
		struct plan_binding binding = bind_with_reason(requested, "as requested", notes);

		if (requested != BINDING_NONE && !layout->is_oversubscribed &&
		    has_cpus_of_its_own(on, layout))
			binding.thread_binding = THREADS_PINNED;
		return binding;
	}
	if (badly_bound) {
		plan_set_reason(notes, Binding,
				"none, since bound threads queued for their CPUs in %s",
				badly_bound->name);
		return (struct plan_binding){BINDING_NONE, THREADS_UNPINNED};
	}
	if (layout->is_oversubscribed)
		return bind_with_reason(BINDING_NONE, "since there are more threads than cores",
					notes);
	if (on->baseline && history_has_extra_threads(on->baseline))
		return bind_with_reason(BINDING_NONE,
					"since the job starts more threads than OMP_NUM_THREADS",
					notes);
	if (may_share_cores(on, layout))
		return bind_with_reason(
			BINDING_NONE,
			has_queue(on->scheduler)
				? "since other jobs on its nodes would take the same cores"
				: "since other jobs on this machine would take the same cores",
			notes);
	if (!job_has_mpi(on->job))
		return (struct plan_binding){.rank_binding = BINDING_NONE};
	if (on->baseline && on->baseline->fingerprint->bound == PART_MEMORY)
		return bind_with_reason(
			BINDING_SPREAD,
			"since the job is memory-bound, and each socket adds bandwidth", notes);
	return bind_with_reason(BINDING_CORES, "so that each rank keeps its caches", notes);
}
