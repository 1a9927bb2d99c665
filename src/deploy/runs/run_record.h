/* run.json. Its members are the rows of run_record.def. */
#pragma once

#include "deploy/config/job.h"

#define RUN_SCHEMA 1
/* Stands for the digest of something that has too many files to compare. It is stored as null. */
#define DIGEST_UNKNOWN ""

enum run_purpose {
	PURPOSE_JOB,
	PURPOSE_PILOT, /* pilots and trials stage out nothing, and send no mail */
	PURPOSE_TRIAL,
	PURPOSE_COUNT,
};

extern const char *const run_purpose_names[PURPOSE_COUNT];

enum run_stage {
	RUN_FIRST_STAGE,
	RUN_SECOND_STAGE,
	RUN_SINGLE_STAGE,
};

extern const char *const run_stage_names[RUN_SINGLE_STAGE];

#include "model/schema/declare.h"

#include "deploy/runs/run_record.def"

/* Clear the record afterwards, whatever the outcome. */
bool run_record_read(struct run_record *record, const char *path, struct error *error);
json_t *run_record_to_json(const struct run_record *record, bool has_digests);
void run_record_clear(struct run_record *record);

/* A trial's configuration, with ranks and threads as numbers. */
json_t *run_configuration_to_json(const variable_list *configuration);
/* Prints each reason on a line of its own, after the prefix. */
void run_reasons_print(const struct run_reasons *reasons, const char *prefix, FILE *stream);
