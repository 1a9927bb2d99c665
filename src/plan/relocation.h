/* What a job should ask for on the target that was chosen for it. */
#pragma once

#include "plan/outlook.h"

/*
 * As advice_for, with the name of the placement's first target as `target`; NULL if it has none.
 * `fingerprint` is that of the outlook's one run.
 */
json_t *relocation_advice(const struct outlook *outlook, const json_t *placement,
			  const json_t *fingerprint);
