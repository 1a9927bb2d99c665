/* Whether ranks are bound to cores. Binding gains a few per cent, and two ranks that are bound to
 * one core lose most of their time, so the default binds only where that cannot happen. */
#include <string.h>
#include <unistd.h>

#include "deploy/choices/parts.h"
#include "deploy/files/job_file.h"
#include "deploy/schedulers/scheduler.h"

static void bind_as(struct plan *plan, const char *binding, const char *reason)
{
	plan->layout.binding = binding;
	plan_explain(plan, "Binding", "%s, %s", binding, reason);
}

/* mpirun counts cores from the node's first, whoever else has them. srun keeps to the job's own. */
static bool may_meet_other_jobs(const struct plan *plan)
{
	const struct layout *layout = &plan->layout;
	bool fills_nodes = (double)layout->slots * layout->slot_cpus >= plan->target->cores;

	if (!plan->scheduler->write_directives)
		return !fills_nodes || !(plan->target->cpus >= sysconf(_SC_NPROCESSORS_ONLN));
	return !fills_nodes && !scheduler_uses_srun(plan);
}

/* Of all runs, since the one after it went well only for being unbound. */
static const struct earlier_run *find_hampered(const struct plan *plan)
{
	array_each (past, &plan->history->runs)
		if (past->was_hampered)
			return past;
	return NULL;
}

/* OpenMP deals out places from the first of a rank's CPUs, and a launcher may have bound none. */
static bool has_cpus_of_its_own(const struct plan *plan)
{
	return plan->layout.slots == 1 && (!plan->scheduler->write_directives ||
					   plan->layout.slot_cpus >= plan->target->cores);
}

void choose_binding(struct plan *plan, bool has_room)
{
	const char *stated = json_text_at(plan->job->root, "resources.binding");
	const struct earlier_run *base = plan->base, *hampered = find_hampered(plan);
	bool has_mpi = job_file_has_mpi(plan->job->root);

	if (stated) {
		bind_as(plan, stated, "as stated");
		plan->layout.pins_threads =
			strcmp(stated, "none") != 0 && has_room && has_cpus_of_its_own(plan);
	} else if (hampered) {
		AUTO_FREE char *reason = alloc_printf(
			"since bound threads queued for their CPUs in %s", hampered->name);

		bind_as(plan, "none", reason);
		plan->layout.frees_threads = true;
	} else if (!has_room) {
		bind_as(plan, "none", "since there are more threads than cores");
	} else if (base && history_outnumbers_threads(base)) {
		bind_as(plan, "none", "since the job starts more threads than it is told to");
	} else if (may_meet_other_jobs(plan)) {
		bind_as(plan, "none",
			plan->scheduler->write_directives
				? "since other jobs on its nodes would take the same cores"
				: "since other jobs on this machine would take the same cores");
	} else if (has_mpi && base &&
		   !strcmp(json_text_at(base->fingerprint, "bound") ?: "", "memory")) {
		bind_as(plan, "spread",
			"since the job waits for memory, and each socket has its own");
	} else if (has_mpi) {
		bind_as(plan, "cores", "so that each rank keeps its caches");
	} else {
		plan->layout.binding = "none";
	}
}
