#include "deploy/script/launcher.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "deploy/scan/launcher_call.h"
#include "deploy/script/shell.h"

struct step_launch {
	int ranks, threads, nodes, per_node;
	int cpus; /* per rank: its share of the job's CPUs on a node */
	bool is_oversubscribed, uses_all_cpus;
	enum cpu_binding binding;
	char *library; /* in lower case, with letters only */
};

/*
 * A serial step also runs under srun, so that the script survives if Slurm kills the step for its
 * memory use. A step that calls srun itself does not: before Slurm 22.05, its own steps would wait
 * for the resources that it holds.
 */
bool launcher_is_srun(const struct plan *plan, const struct job_step *step)
{
	if (step->mpi.is_true)
		return launches_with_srun(plan->scheduler, plan->partition);

	AUTO_FREE char *own = launcher_called_by(plan->request.job, step);

	return plan->scheduler == &slurm_scheduler &&
	       !(own && (!strcmp(own, "srun") || plan->layout.nodes > 1));
}

/* srun talks to the image's MPI library, but mpirun is the site's own. "" if it is not known. */
static char *mpi_library(const struct plan *plan)
{
	const struct site_image *entry = plan->container.entry;
	bool is_images =
		entry && entry->mpi.library && launches_with_srun(plan->scheduler, plan->partition);
	const char *name = (is_images ? entry->mpi.library : plan->partition->mpi.library) ?: "";

	return site_plain_mpi_name(name);
}

static void write_srun(const struct plan *plan, const struct step_launch *launch, bool has_mpi,
		       FILE *script)
{
	const struct plan_layout *layout = &plan->layout;
	bool skips_plugin = !has_mpi || plan->partition->mpi.options.items;

	fprintf(script, "srun --ntasks=%d", launch->ranks);
	if (!layout->scheduler_places_ranks || launch->ranks == 1)
		fprintf(script, " --nodes=%d --ntasks-per-node=%d", launch->nodes,
			launch->per_node);
	/* Without this option the step gets the whole allocation, which may exceed the request. */
	if (!launch->uses_all_cpus)
		fprintf(script, " --cpus-per-task=%d",
			launch->is_oversubscribed ? 1 : launch->cpus);
	fprintf(script, " --cpu-bind=%s", launch->binding != BINDING_NONE ? "cores" : "none");
	if (launch->binding == BINDING_SPREAD)
		fputs(" --distribution=block:cyclic", script);
	fputs(launch->is_oversubscribed ? " --overcommit" : "", script);
	fputs(has_mpi ? " --kill-on-bad-exit" : " --mpi=none", script);
	/* With the wrong plug-in, each rank may run as a separate one-rank job. */
	if (!skips_plugin && !strcmp(launch->library, "openmpi"))
		fputs(" --mpi=pmix", script);
	else if (!skips_plugin && text_is_in(launch->library, HYDRA_LIBRARIES))
		fputs(" --mpi=pmi2", script);
}

static void write_open_mpi(const struct plan *plan, const struct step_launch *launch, FILE *script)
{
	bool is_bound = launch->binding != BINDING_NONE && !launch->is_oversubscribed;

	if (launch->binding == BINDING_SPREAD || plan->layout.scheduler_places_ranks)
		fprintf(script, " --map-by %s",
			plan->layout.scheduler_places_ranks ? "slot" : "socket");
	else
		fprintf(script, " --map-by ppr:%d:node", launch->per_node);
	if (is_bound)
		fprintf(script, ":PE=%d --bind-to core", launch->cpus);
	else
		fputs(" --bind-to none --oversubscribe", script);
}

static void write_hydra(const struct plan *plan, const struct step_launch *launch, FILE *script)
{
	if (!plan->layout.scheduler_places_ranks)
		fprintf(script, " -ppn %d", launch->per_node);
	if (launch->binding == BINDING_NONE || launch->is_oversubscribed ||
	    !strcmp(launch->library, "intelmpi"))
		return;
	fprintf(script, " -bind-to core:%d%s", launch->cpus,
		launch->binding != BINDING_SPREAD ? "" : " -map-by socket");
}

/*
 * By default, these libraries bind from the node's first core, and some give a rank one core
 * however many threads it has. Each ignores the others' variables. Returns whether there are any.
 */
static bool write_unbinding(const struct plan *plan, const struct step_launch *launch, bool has_mpi,
			    bool has_srun, FILE *script)
{
	bool is_bound = launch->binding != BINDING_NONE,
	     is_unknown = has_mpi && !has_srun && strcmp(launch->library, "openmpi") != 0 &&
			  !text_is_in(launch->library, HYDRA_LIBRARIES);
	const struct {
		bool applies;
		const char *setting;
	} rows[] = {
		/* Steps that it starts itself then do not wait for its resources. */
		{has_srun && !has_mpi, "SLURM_OVERLAP=1"},
		{plan->binding.thread_binding == THREADS_UNPINNED, "OMP_PROC_BIND=false"},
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

bool launcher_write(const struct plan *plan, const struct job_step *step, FILE *script)
{
	const struct plan_layout *layout = &plan->layout;
	AUTO_FREE char *library = mpi_library(plan);
	struct step_launch launch = {layout_step_ranks(&plan->layout, step),
				     layout_step_threads(&plan->layout, step),
				     .binding = plan->binding.rank_binding, .library = library};
	bool has_mpi = step->mpi.is_true, has_srun = launcher_is_srun(plan, step);
	double node_cpus = fmin(layout_node_cpus(layout),
				has_queue(plan->scheduler) ? NAN : plan->partition->machine->cores);

	launch.nodes = MIN(layout->nodes, launch.ranks);
	launch.per_node = (launch.ranks + launch.nodes - 1) / launch.nodes;
	launch.is_oversubscribed = (double)launch.per_node * launch.threads > node_cpus;
	launch.cpus = fmax(launch.threads, floor(node_cpus / launch.per_node));
	launch.uses_all_cpus = layout_step_uses_all_cpus(&plan->layout, step);

	bool has_settings = write_unbinding(plan, &launch, has_mpi, has_srun, script);

	if (has_srun) {
		write_srun(plan, &launch, has_mpi, script);
	} else if (has_mpi) {
		const char *launcher = plan->partition->mpi.launcher;

		fprintf(script, "%s -np %d",
			shell_word(launcher && strcmp(launcher, "srun") != 0 ? launcher : "mpirun"),
			launch.ranks);
		if (!strcmp(library, "openmpi"))
			write_open_mpi(plan, &launch, script);
		else if (text_is_in(library, HYDRA_LIBRARIES))
			write_hydra(plan, &launch, script);
	}
	/* The site's options only suit the launcher of the site's own scheduler. */
	if (has_mpi && ((plan->partition->scheduler == SCHEDULER_SLURM) ==
			(plan->scheduler == &slurm_scheduler)))
		shell_put_words(script, &plan->partition->mpi.options);
	return has_settings || has_mpi || has_srun;
}
