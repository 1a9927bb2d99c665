/*
 * A fingerprint is a JSON object whose keys are those of the table in fingerprint_keys.c. A key is
 * named by its path, as in "cpu.user_s". A figure that is null there is NAN here.
 */
#pragma once

#include "base/error.h"
#include "model/json.h"

#define FINGERPRINT_SCHEMA 1

enum part {
	PART_COMPUTE,
	PART_MEMORY,
	PART_COMMUNICATION,
	PART_SYNCHRONIZATION,
	PART_IO,
	PART_GPU,
	PART_SYSTEM,
	PART_CPU_WAIT,
	PART_IDLE,
	PART_UNKNOWN,
	PART_COUNT,
};

extern const char *const part_names[PART_COUNT];

/* PART_COUNT for any other name, or NULL. */
enum part part_named(const char *name);

/* How a scheduler says that a job ended. */
enum job_state {
	JOB_COMPLETED,
	JOB_FAILED,
	JOB_TIMED_OUT,
	JOB_OUT_OF_MEMORY,
	JOB_CANCELLED,
	JOB_RUNNING,
	JOB_STATE_COUNT,
};

extern const char *const job_state_names[JOB_STATE_COUNT];

/* JOB_STATE_COUNT for any other name, or NULL. */
enum job_state job_state_named(const char *name);

typedef void fingerprint_visitor(const json_t *fingerprint, void *context);

/* Has every key, each null. */
json_t *fingerprint_new(void);
/* Warns of unknown keys. */
json_t *fingerprint_parse(const char *text, size_t size, const char *path, struct error *error);
/* The text may also be a list, whose items are read one at a time and have only their own keys. */
bool fingerprint_parse_each(const char *text, size_t size, const char *path,
			    fingerprint_visitor *visit, void *context, struct error *error);

double fingerprint_cpu_s(const json_t *fingerprint);
/* The wall time, less what came after the recording was cut short. */
double fingerprint_seen_s(const json_t *fingerprint);
/* The same, but also from accounts that do not divide it into user and system time. */
double fingerprint_billed_cpu_s(const json_t *fingerprint);
/* Why the key, or the section that holds it, is null. */
const char *fingerprint_reason(const json_t *fingerprint, const char *key);
/* `ids` ends with NULL. */
bool fingerprint_has_gap(const json_t *fingerprint, const char *const ids[]);

/* For a shell, with only the file name of the program. An import has its name, or "". */
char *fingerprint_command(const json_t *fingerprint);

/* Takes over `value`. The key must be in the table. */
void fingerprint_set(json_t *fingerprint, const char *key, json_t *value);
/* Makes a key or a whole section null, and says why. */
void fingerprint_withhold(json_t *fingerprint, const char *key, const char *reason);
/* Gives the reason for those parts of a key or section that are null and have none yet. */
void fingerprint_explain(json_t *fingerprint, const char *key, const char *reason);
void fingerprint_explain_rest(json_t *fingerprint, const char *reason);
