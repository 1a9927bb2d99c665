/* A pod for each worker, through kubectl. */
#include <string.h>

#include "control/scale/providers/provider.h"

#include "model/schema/declare.h"

#include "control/scale/providers/kubernetes.def"

#include "model/schema/define.h"

#include "control/scale/providers/kubernetes.def" /* NOLINT(readability-duplicate-include) */

#define POOL_KEY "whorl-pool"
/* Kubernetes kills a deleted pod, and its task, after this grace period. */
#define GRACE_S (7 * 86400)

static text_list kubectl(const struct provider *provider, const char *const arguments[])
{
	const struct kubernetes_provider_keys *keys = provider->keys;
	text_list command = text_list_of(NAME_LIST("kubectl"));

	array_each (option, &keys->options)
		text_list_add(&command, *option);
	text_list_extend(&command, arguments);
	return command;
}

/* Kubernetes expands $(NAME) in a command, and reads $$ as $. */
static json_t *escape_dollars(const text_list *words)
{
	json_t *escaped = json_array();

	array_each (word, words) {
		AUTO_FREE char *text = alloc_zeroed(2, strlen(*word) + 1);
		char *end = text;

		for (const char *at = *word; *at; at++)
			end = mempcpy(end, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
		json_array_append_new(escaped, json_text(text));
	}
	return escaped;
}

static bool start(const struct provider *provider, const char *label,
		  const text_list *worker_command, struct command_sequence *commands,
		  struct error *error)
{
	const struct kubernetes_provider_keys *keys = provider->keys;
	const struct resources *size = &provider->worker;
	AUTO_JSON json_t *pod = json_pack(
		"{s:s, s:s, s:{s:s, s:{s:s}}, s:{s:s, s:i, s:[{s:s, s:o, s:o, s:{s:{s:o, "
		"s:o*}}}]}}",
		"apiVersion", "v1", "kind", "Pod", "metadata", "name", label, "labels", POOL_KEY,
		provider->pool_label, "spec", "restartPolicy", "Never",
		"terminationGracePeriodSeconds", GRACE_S, "containers", "name", "worker", "image",
		json_text(keys->image), "command", escape_dollars(worker_command), "resources",
		"requests", "cpu", json_sprintf("%.0f", size->cores), "memory",
		size->memory_bytes > 0 ? json_sprintf("%.0f", size->memory_bytes) : NULL);
	AUTO_FREE char *text = alloc_checked(json_dumps(pod, 0));

	(void)error;
	return sequence_add(
		commands,
		kubectl(provider, NAME_LIST("create", "--validate=false", "--filename=-")), text);
}

static bool stop(const struct provider *provider, const char *label,
		 struct command_sequence *commands, struct error *error)
{
	(void)error;
	return sequence_add(commands,
			    kubectl(provider, NAME_LIST("delete", "pod", label, "--wait=false",
							"--ignore-not-found")),
			    NULL);
}

static text_list list_command(const struct provider *provider)
{
	AUTO_FREE char *selector = alloc_printf("--selector=" POOL_KEY "=%s", provider->pool_label);

	return kubectl(provider,
		       NAME_LIST("get", "pods", selector, "--no-headers",
				 "--output=custom-columns=:.metadata.name,:.status.phase"));
}

static bool read_listing(const struct provider *provider, char *output,
			 struct worker_listing *listing, struct error *error)
{
	(void)provider;
	(void)error;
	for (char *line; (line = strsep(&output, "\n")) && *line;) {
		const char *name = strsep(&line, " ");
		bool has_ended = line && text_is_in(line + strspn(line, " "),
						    NAME_LIST("Succeeded", "Failed"));

		text_list_add(has_ended ? &listing->ended : &listing->alive, name);
	}
	return true;
}

const struct provider_kind kubernetes_provider = {
	.variant = {.name = "kubernetes", .keys = kubernetes_provider_keys_schema},
	.start = start,
	.stop = stop,
	.list_command = list_command,
	.read_listing = read_listing,
};
