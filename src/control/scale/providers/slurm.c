/* A batch job for each worker, named by its label. */
#include <string.h>
#include <unistd.h>

#include "base/units.h"
#include "control/scale/providers/provider.h"
#include "host/slurm_options.h"

static json_t *own_user(void)
{
	return json_sprintf("--user=%u", geteuid());
}

static bool start(const struct provider *provider, const char *label, json_t *words,
		  struct error *error)
{
	const struct size *size = &provider->settings->bounds.worker;
	AUTO_FREE char *script = provider_script(words);
	json_t *command = json_pack(
		"[s, s, s, s, s, s, o, o*]", "sbatch", "--nodes=1", "--ntasks=1", "--no-requeue",
		"--open-mode=append", "--output=workers.log",
		json_sprintf("--cpus-per-task=%.0f", size->cores),
		size->memory_bytes > 0 ? json_sprintf("--mem=%.0fM", ceil(size->memory_bytes / MIB))
				       : NULL);
	bool counts_cores = true;

	/* A CPU of Slurm's is a hardware thread, unless it is told to count cores. */
	each_item (option, json_at(provider->settings->provider, "options"))
		counts_cores &= !slurm_option_counts_threads(json_string_value(option));
	if (counts_cores)
		json_array_append_new(command, json_string("--threads-per-core=1"));
	json_array_append_new(pool_add_words(command, provider->settings->provider, "options"),
			      json_sprintf("--job-name=%s", label));
	return provider_run(provider, command, script, error);
}

/* In this order, a job that starts in between still gets its signal. */
static bool stop(const struct provider *provider, const char *label, struct error *error)
{
	return provider_run(provider,
			    json_pack("[s, o, s, s, s]", "scancel", own_user(), "--name", label,
				      "--state=PENDING"),
			    NULL, error) &&
	       provider_run(provider,
			    json_pack("[s, o, s, s, s, s, s]", "scancel", own_user(), "--name",
				      label, "--state=RUNNING", "--batch", "--signal=TERM"),
			    NULL, error);
}

static bool list(const struct provider *provider, json_t *alive, struct error *error)
{
	AUTO_FREE char *names = pool_ask(provider->settings,
					 json_pack("[s, o, s, s, s]", "squeue", own_user(), "--all",
						   "--noheader", "--format=%j"),
					 NULL, error);

	for (char *rest = names, *name; (name = strsep(&rest, "\n"));)
		json_object_set_new(alive, name, json_true());
	return names;
}

const struct provider_kind slurm_provider = {"slurm", NULL, start, stop, list};
