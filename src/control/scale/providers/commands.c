/* The user's own start and stop scripts. Only the queue shows whether such a worker is alive. */
#include "control/scale/providers/provider.h"

#include "model/schema/declare.h"

#include "control/scale/providers/commands.def"

#include "model/schema/define.h"

#include "control/scale/providers/commands.def" /* NOLINT(readability-duplicate-include) */

static bool add_script(struct command_sequence *commands, const char *script, const char *label,
		       const char *input)
{
	AUTO_FREE char *variable = alloc_printf("WHORL_WORKER=%s", label);

	return sequence_add(commands, text_list_of(NAME_LIST("env", variable, "sh", "-ec", script)),
			    input);
}

static bool start(const struct provider *provider, const char *label,
		  const text_list *worker_command, struct command_sequence *commands,
		  struct error *error)
{
	const struct commands_provider_keys *keys = provider->keys;
	AUTO_FREE char *input = shell_exec_script(worker_command);

	(void)error;
	commands->description = "the script `start`";
	return add_script(commands, keys->start, label, input);
}

static bool stop(const struct provider *provider, const char *label,
		 struct command_sequence *commands, struct error *error)
{
	const struct commands_provider_keys *keys = provider->keys;

	(void)error;
	commands->description = "the script `stop`";
	return add_script(commands, keys->stop, label, NULL);
}

const struct provider_kind commands_provider = {
	.variant = {.name = "commands", .keys = commands_provider_keys_schema},
	.start = start,
	.stop = stop,
};
