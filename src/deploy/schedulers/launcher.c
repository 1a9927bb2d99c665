/* What starts a step's ranks. */
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "deploy/schedulers/scheduler.h"
#include "deploy/script/shell.h"

#define HYDRA_LIBRARIES NAME_LIST("mpich", "mvapich", "intelmpi")

struct launch {
	int ranks, threads, nodes, each;
	int cpus; /* of a rank: its share of all that the job has on a node */
	bool is_crowded, is_open;
	const char *binding;
	char *library; /* in small letters, without signs */
};

bool scheduler_uses_srun(const struct plan *plan)
{
	return plan->scheduler == &slurm_scheduler &&
	       !strcmp(basename(json_text_at(plan->partition, "mpi.launcher") ?: "srun"), "srun");
}

/*
 * A serial step too, so that the script outlives it if Slurm kills it for its memory. One that
 * starts steps itself does not: before 22.05 they would wait for what it holds.
 */
bool scheduler_starts_with_srun(const struct plan *plan, const json_t *step)
{
	if (document_flag(step, "mpi"))
		return scheduler_uses_srun(plan);

	AUTO_FREE char *own = scheduler_own_launcher(plan->job, step);

	return plan->scheduler == &slurm_scheduler &&
	       !(own && (!strcmp(own, "srun") || plan->layout.nodes > 1));
}

static char *plain_name(const char *name)
{
	char *plain = alloc_string(name), *end = plain;

	for (; *name; name++)
		if ((*name | ' ') >= 'a' && (*name | ' ') <= 'z')
			*end++ = *name | ' ';
	*end = '\0';
	return plain;
}

static void write_srun(const struct plan *plan, const struct launch *launch, bool has_mpi,
		       FILE *script)
{
	const struct layout *layout = &plan->layout;
	bool is_told = !has_mpi || json_at(plan->partition, "mpi.options");

	fprintf(script, "srun --ntasks=%d", launch->ranks);
	if (!layout->is_loose || launch->ranks == 1)
		fprintf(script, " --nodes=%d --ntasks-per-node=%d", launch->nodes, launch->each);
	/* Without it the step has all that Slurm gave the job, which may be more than it asked for.
	 */
	if (!launch->is_open)
		fprintf(script, " --cpus-per-task=%d", launch->is_crowded ? 1 : launch->cpus);
	fprintf(script, " --cpu-bind=%s", strcmp(launch->binding, "none") ? "cores" : "none");
	if (!strcmp(launch->binding, "spread"))
		fputs(" --distribution=block:cyclic", script);
	fputs(launch->is_crowded ? " --overcommit" : "", script);
	fputs(has_mpi ? " --kill-on-bad-exit" : " --mpi=none", script);
	/* With the wrong one, each rank may take itself for a job of its own. */
	if (!is_told && !strcmp(launch->library, "openmpi"))
		fputs(" --mpi=pmix", script);
	else if (!is_told && text_is_in(launch->library, HYDRA_LIBRARIES))
		fputs(" --mpi=pmi2", script);
}

static void write_open_mpi(const struct plan *plan, const struct launch *launch, FILE *script)
{
	bool is_bound = strcmp(launch->binding, "none") != 0 && !launch->is_crowded;

	if (!strcmp(launch->binding, "spread") || plan->layout.is_loose)
		fprintf(script, " --map-by %s", plan->layout.is_loose ? "slot" : "socket");
	else
		fprintf(script, " --map-by ppr:%d:node", launch->each);
	if (is_bound)
		fprintf(script, ":PE=%d --bind-to core", launch->cpus);
	else
		fputs(" --bind-to none --oversubscribe", script);
}

static void write_hydra(const struct plan *plan, const struct launch *launch, FILE *script)
{
	if (!plan->layout.is_loose)
		fprintf(script, " -ppn %d", launch->each);
	if (!strcmp(launch->binding, "none") || launch->is_crowded ||
	    !strcmp(launch->library, "intelmpi"))
		return;
	fprintf(script, " -bind-to core:%d%s", launch->cpus,
		strcmp(launch->binding, "spread") ? "" : " -map-by socket");
}

/*
 * Left alone, these libraries bind from the node's first core, and some give a rank one core
 * however many threads it has. Each ignores the others' variables. Returns whether there are any.
 */
static bool write_unbinding(const struct plan *plan, const struct launch *launch, bool has_mpi,
			    bool has_srun, FILE *script)
{
	bool is_bound = strcmp(launch->binding, "none") != 0,
	     is_unknown = has_mpi && !has_srun && strcmp(launch->library, "openmpi") != 0 &&
			  !text_is_in(launch->library, HYDRA_LIBRARIES);
	const struct {
		bool applies;
		const char *setting;
	} rows[] = {
		/* It then holds nothing that a step of its own making would wait for. */
		{has_srun && !has_mpi, "SLURM_OVERLAP=1"},
		{plan->layout.frees_threads, "OMP_PROC_BIND=false"},
		{is_unknown, "OMPI_MCA_hwloc_base_binding_policy=none"},
		{is_unknown, "PRTE_MCA_hwloc_default_binding_policy=none"},
		{is_unknown || (has_mpi && !strcmp(launch->library, "mvapich")),
		 "MV2_ENABLE_AFFINITY=0"},
		{!is_bound && (is_unknown ||
			       (has_mpi && !has_srun && !strcmp(launch->library, "intelmpi"))),
		 "I_MPI_PIN=off"},
	};
	bool has_any = false;

	for (size_t i = 0; i < COUNT_OF(rows); i++) {
		if (rows[i].applies)
			fprintf(script, "%s%s", has_any ? " " : "env ", rows[i].setting);
		has_any |= rows[i].applies;
	}
	if (has_any && (has_mpi || has_srun))
		fputc(' ', script);
	return has_any;
}

bool scheduler_write_launcher(const struct plan *plan, const json_t *step, FILE *script)
{
	const struct layout *layout = &plan->layout;
	AUTO_FREE char *library = plain_name(plan_mpi_library(plan));
	struct launch launch = {plan_step_ranks(plan, step), plan_step_threads(plan, step),
				.binding = layout->binding, .library = library};
	bool has_mpi = document_flag(step, "mpi");
	double node_cpus = fmin((double)layout->slots * layout->slot_cpus,
				plan->scheduler->write_directives ? NAN : plan->target->cores);

	launch.nodes = MIN(layout->nodes, launch.ranks);
	launch.each = (launch.ranks + launch.nodes - 1) / launch.nodes;
	launch.is_crowded = (double)launch.each * launch.threads > node_cpus;
	launch.cpus = fmax(launch.threads, floor(node_cpus / launch.each));
	launch.is_open = plan_leaves_threads_open(plan, step);

	bool has_settings = write_unbinding(plan, &launch, has_mpi,
					    scheduler_starts_with_srun(plan, step), script);

	if (scheduler_starts_with_srun(plan, step)) {
		write_srun(plan, &launch, has_mpi, script);
	} else if (has_mpi) {
		const char *launcher = json_text_at(plan->partition, "mpi.launcher");

		fprintf(script, "%s -np %d",
			shell_word(launcher && strcmp(launcher, "srun") != 0 ? launcher : "mpirun"),
			launch.ranks);
		if (!strcmp(library, "openmpi"))
			write_open_mpi(plan, &launch, script);
		else if (text_is_in(library, HYDRA_LIBRARIES))
			write_hydra(plan, &launch, script);
	}
	/* A site's options are for its own scheduler's launcher. */
	if (has_mpi && (!strcmp(json_text_at(plan->partition, "scheduler"), "slurm") ==
			(plan->scheduler == &slurm_scheduler)))
		shell_put_words(script, json_at(plan->partition, "mpi.options"));
	return has_settings || has_mpi || scheduler_starts_with_srun(plan, step);
}
