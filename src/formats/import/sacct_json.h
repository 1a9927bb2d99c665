/* `sacct --json` from Slurm 21.08 on, as the rows that `sacct -P` would have printed. */
#pragma once

#include "formats/import/importer.h"

/* One of the "jobs" of `sacct --json`, with its steps. The importer's `finish` ends them all. */
bool sacct_take_json(const json_t *job, struct import_state *import, struct error *why);
