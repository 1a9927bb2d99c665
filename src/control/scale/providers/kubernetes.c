/* A pod for each worker, through kubectl. */
#include <string.h>

#include "control/scale/providers/provider.h"

#define POOL_KEY "whorl-pool"
/* After this, a pod that was told to end is killed with its task. */
#define GRACE_S (7 * 86400)

static json_t *kubectl(const struct provider *provider, json_t *words)
{
	json_t *command = pool_add_words(json_pack("[s]", "kubectl"), provider->settings->provider,
					 "options");

	json_array_extend(command, words);
	json_decref(words);
	return command;
}

/* Kubernetes fills in $(NAME), and reads $$ as $. */
static json_t *with_plain_dollars(json_t *words)
{
	json_t *plain = json_array();

	each_item (word, words) {
		AUTO_FREE char *text = alloc_zeroed(2, json_string_length(word) + 1);
		char *end = text;

		for (const char *at = json_string_value(word); *at; at++)
			end = mempcpy(end, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
		json_array_append_new(plain, json_string(text));
	}
	return plain;
}

static bool start(const struct provider *provider, const char *label, json_t *words,
		  struct error *error)
{
	const struct size *size = &provider->settings->bounds.worker;
	AUTO_JSON json_t *pod =
		json_pack("{s:s, s:s, s:{s:s, s:{s:s}}, s:{s:s, s:i, s:[{s:s, s:O, s:o, s:{s:{s:o, "
			  "s:o*}}}]}}",
			  "apiVersion", "v1", "kind", "Pod", "metadata", "name", label, "labels",
			  POOL_KEY, provider->pool_label, "spec", "restartPolicy", "Never",
			  "terminationGracePeriodSeconds", GRACE_S, "containers", "name", "worker",
			  "image", json_at(provider->settings->provider, "image"), "command",
			  with_plain_dollars(words), "resources", "requests", "cpu",
			  json_sprintf("%.0f", size->cores), "memory",
			  size->memory_bytes > 0 ? json_sprintf("%.0f", size->memory_bytes) : NULL);
	AUTO_FREE char *text = alloc_checked(json_dumps(pod, 0));

	return provider_run(provider,
			    kubectl(provider, json_pack("[s, s, s]", "create", "--validate=false",
							"--filename=-")),
			    text, error);
}

static bool stop(const struct provider *provider, const char *label, struct error *error)
{
	return provider_run(provider,
			    kubectl(provider, json_pack("[s, s, s, s, s]", "delete", "pod", label,
							"--wait=false", "--ignore-not-found")),
			    NULL, error);
}

/* A pod that has ended stays until it is deleted. */
static bool list(const struct provider *provider, json_t *alive, struct error *error)
{
	AUTO_FREE char *text = pool_ask(
		provider->settings,
		kubectl(provider,
			json_pack("[s, s, o, s, s]", "get", "pods",
				  json_sprintf("--selector=" POOL_KEY "=%s", provider->pool_label),
				  "--no-headers",
				  "--output=custom-columns=:.metadata.name,:.status.phase")),
		NULL, error);

	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		const char *name = strsep(&line, " ");

		if (line && text_is_in(line + strspn(line, " "), NAME_LIST("Succeeded", "Failed")))
			stop(provider, name, &(struct error){0});
		else
			json_object_set_new(alive, name, json_true());
	}
	return text;
}

const struct provider_kind kubernetes_provider = {"kubernetes", NAME_LIST("image"), start, stop,
						  list};
