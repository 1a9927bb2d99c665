/* Where workers come from. A new provider is a file here, its keys, and a row in table.c. */
#pragma once

#include "base/text.h"
#include "control/scale/commands.h"
#include "control/scale/forecast.h"
#include "control/scale/variant.h"

struct provider {
	const struct provider_kind *kind;
	void *keys; /* the struct of the kind's own table */
	struct resources worker;
	const char *config_folder, *state_folder;
	const char *pool_label; /* each worker's label starts with this, and is never reused */
};

struct worker_listing {
	text_list alive;
	text_list ended; /* labels that stay listed until they get `stop` */
};

/* No hook may block. It adds whatever takes time to `commands`, which the pool then runs. */
struct provider_kind {
	struct section_variant variant;
	bool (*start)(const struct provider *provider, const char *label,
		      const text_list *worker_command, struct command_sequence *commands,
		      struct error *error);
	/* Sends the worker SIGTERM and no other signal, or cancels it if it has not begun. */
	bool (*stop)(const struct provider *provider, const char *label,
		     struct command_sequence *commands, struct error *error);
	/* The command whose output read_listing needs. May be NULL. */
	text_list (*list_command)(const struct provider *provider);
	/* NULL if the provider cannot tell which workers are alive. */
	bool (*read_listing)(const struct provider *provider, char *output,
			     struct worker_listing *listing, struct error *error);
	bool shares_this_machine; /* so its cores and memory are the default `capacity` */
};
