/* What `--set NAME=VALUE` changes in a job file, and the parameters in its paths. */
#pragma once

#include "base/words.h"
#include "model/schema/document.h"

/* NAME is a parameter, a variable of `environment`, or a key such as resources.ranks. */
bool overrides_apply(struct document *job, const struct value_rule *rules,
		     const struct words *settings, struct error *error);
/* Replaces each ${NAME} of a parameter in the inputs and outputs. */
bool overrides_fill_paths(struct document *job, struct error *error);
