/* The user's own two scripts. Only the queue tells whether such a worker lives. */
#include "control/scale/providers/provider.h"

static bool run(const struct provider *provider, const char *key, const char *label,
		const char *input, struct error *error)
{
	return provider_run(provider,
			    json_pack("[s, o, s, s, O]", "env",
				      json_sprintf("WHORL_WORKER=%s", label), "sh", "-ec",
				      json_at(provider->settings->provider, key)),
			    input, error) ||
	       error_wrap(error, "the script `%s`", key);
}

static bool start(const struct provider *provider, const char *label, json_t *words,
		  struct error *error)
{
	AUTO_FREE char *script = provider_script(words);

	return run(provider, "start", label, script, error);
}

static bool stop(const struct provider *provider, const char *label, struct error *error)
{
	return run(provider, "stop", label, NULL, error);
}

const struct provider_kind commands_provider = {"commands", NAME_LIST("start", "stop"), start, stop,
						NULL};
