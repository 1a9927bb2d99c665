/* A batch job for each worker, named by its label. */
#include "host/schedulers/slurm.h"

#include "control/scale/providers/provider.h"

static bool run(const struct provider *provider, text_list command, const char *input,
		struct error *error)
{
	AUTO_FREE char *output = pool_run(provider->settings, command, input, error);

	return output;
}

static bool start(const struct provider *provider, const char *label, json_t *words,
		  struct error *error)
{
	const struct size *size = &provider->settings->bounds.worker;
	AUTO_FREE char *script = provider_script(words);
	AUTO_TEXT_LIST text_list options = pool_options(provider->settings->provider);

	return run(provider,
		   slurm_submit_named_command(label, size->cores, size->memory_bytes, "workers.log",
					      &options),
		   script, error);
}

static bool stop(const struct provider *provider, const char *label, struct error *error)
{
	return run(provider, slurm_cancel_pending_command(label), NULL, error) &&
	       run(provider, slurm_terminate_running_command(label), NULL, error);
}

static bool list(const struct provider *provider, json_t *alive, struct error *error)
{
	AUTO_FREE char *output =
		pool_run(provider->settings, slurm_job_names_command(), NULL, error);
	AUTO_TEXT_LIST text_list names = slurm_parse_job_names(output);

	array_each (name, &names)
		json_object_set_new(alive, *name, json_true());
	return output;
}

const struct provider_kind slurm_provider = {"slurm", NULL, start, stop, list};
