/* Snakemake's benchmark files, which have a row or an object for each repeat of one job. */
#pragma once

#include "formats/import/importer.h"

/* A line of a file whose name ends in .jsonl. */
bool snakemake_take_json(const json_t *record, struct import_state *import, struct error *why);
