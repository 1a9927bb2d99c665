/* A batch job for each worker. The job's name is the worker's label. */
#include "host/schedulers/slurm.h"

#include "control/scale/providers/provider.h"

#include "model/schema/declare.h"

#include "control/scale/providers/slurm.def"

#include "model/schema/define.h"

#include "control/scale/providers/slurm.def" /* NOLINT(readability-duplicate-include) */

static bool start(const struct provider *provider, const char *label,
		  const text_list *worker_command, struct command_sequence *commands,
		  struct error *error)
{
	const struct slurm_provider_keys *keys = provider->keys;
	AUTO_FREE char *script = shell_exec_script(worker_command);

	(void)error;
	return sequence_add(commands,
			    slurm_submit_named_command(label, provider->worker.cores,
						       provider->worker.memory_bytes, "workers.log",
						       &keys->options),
			    script);
}

/* In this order, a job that starts between the two commands still gets its signal. */
static bool stop(const struct provider *provider, const char *label,
		 struct command_sequence *commands, struct error *error)
{
	(void)provider;
	(void)error;
	sequence_add(commands, slurm_cancel_pending_command(label), NULL);
	return sequence_add(commands, slurm_terminate_running_command(label), NULL);
}

static text_list list_command(const struct provider *provider)
{
	(void)provider;
	return slurm_job_names_command();
}

static bool read_listing(const struct provider *provider, char *output,
			 struct worker_listing *listing, struct error *error)
{
	(void)provider;
	(void)error;
	listing->alive = slurm_parse_job_names(output);
	return true;
}

const struct provider_kind slurm_provider = {
	.variant = {.name = "slurm", .keys = slurm_provider_keys_schema},
	.start = start,
	.stop = stop,
	.list_command = list_command,
	.read_listing = read_listing,
};
