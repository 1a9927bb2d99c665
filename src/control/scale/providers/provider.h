/* Where workers come from. A new one is a file here and a row in provider.c. */
#pragma once

#include "base/text.h"
#include "control/scale/tools.h"

/* A worker is known by a label, which no other has had, and which begins with its pool's. */
struct provider {
	const struct pool_settings *settings;
	const char *pool_label, *state_folder;
};

struct provider_kind {
	const char *name;
	const char *const *needed_keys;
	/* `words` are the worker's command. */
	bool (*start)(const struct provider *provider, const char *label, json_t *words,
		      struct error *error);
	/* Sends it SIGTERM and nothing harder, or withdraws one that has not begun. */
	bool (*stop)(const struct provider *provider, const char *label, struct error *error);
	/* Sets the labels of those that live as keys of `alive`. NULL if it cannot tell. */
	bool (*list)(const struct provider *provider, json_t *alive, struct error *error);
};

extern const struct provider_kind local_provider, slurm_provider, kubernetes_provider,
	commands_provider;

const struct provider_kind *provider_kind_named(const char *name);
/* As pool_ask, where the output does not matter. */
bool provider_run(const struct provider *provider, json_t *words, const char *input,
		  struct error *error);
/* The words as a script for sh, whose process becomes theirs. */
char *provider_script(const json_t *words);
