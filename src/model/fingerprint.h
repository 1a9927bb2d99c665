/* What a job needed, and where its time went. Its members are the rows of fingerprint.def. */
#pragma once

#include "base/error.h"
#include "model/json.h"
#include "model/names.h"
#include "model/schema/reasons.h"

#define FINGERPRINT_SCHEMA 1

/* The parts of the time budget. */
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

enum vector_width {
	VECTOR_64,
	VECTOR_128,
	VECTOR_256,
	VECTOR_512,
	VECTOR_SCALABLE,
	VECTOR_WIDTH_COUNT,
};

extern const char *const vector_width_names[VECTOR_WIDTH_COUNT];

/* GNU C defines this as 1, and it is the name of a key. */
#undef unix

#include "model/schema/declare.h"

#include "model/fingerprint.def"

#define AUTO_FINGERPRINT CLEANUP(fingerprint_free)

/* Every key but `schema` is null. */
struct fingerprint *fingerprint_new(void);
struct fingerprint *fingerprint_copy(const struct fingerprint *fingerprint);
void fingerprint_free(struct fingerprint **fingerprint);
/* Has every key. */
json_t *fingerprint_to_json(const struct fingerprint *fingerprint);

/* The fingerprint lasts only for the call. */
typedef void fingerprint_visitor(const struct fingerprint *fingerprint, void *context);

/* Warns of unknown keys. */
struct fingerprint *fingerprint_parse(const char *text, size_t size, const char *path,
				      struct error *error);
/* The text may also be a list, whose items are read one at a time. */
bool fingerprint_parse_each(const char *text, size_t size, const char *path,
			    fingerprint_visitor *visit, void *context, struct error *error);

double fingerprint_cpu_s(const struct fingerprint *fingerprint);
/* The same, but also from accounting records that give only the mean number of busy cores. */
double fingerprint_billed_cpu_s(const struct fingerprint *fingerprint);
/* The wall time, less what came after the recording was cut short. */
double fingerprint_seen_s(const struct fingerprint *fingerprint);
/* The same, less the time that containers took to start. */
double fingerprint_application_s(const struct fingerprint *fingerprint);
/* The wall time in one part. Unlike in `budget`, a moment with many threads weighs no more. */
double fingerprint_part_s(const struct fingerprint *fingerprint, enum part part);
/* `ids` ends with NULL. */
bool fingerprint_has_gap(const struct fingerprint *fingerprint, const char *const ids[]);
/* NULL if it has none with that id. */
const struct fingerprint_finding *fingerprint_find(const struct fingerprint *fingerprint,
						   const char *id);
/* For a shell, with only the file name of the program. */
char *fingerprint_command_line(const text_list *command);
/* The same for the job's command. An import has its name, or "". */
char *fingerprint_command(const struct fingerprint *fingerprint);

/* These name a key or section as C does, as in fingerprint_reason(fingerprint, cpu.user_s). */
#define FINGERPRINT_MEMBER(key)                                                                    \
	offsetof(struct fingerprint, key), sizeof(((struct fingerprint *)0)->key)
/* Why it is null. */
#define fingerprint_reason(fingerprint, key)                                                       \
	fingerprint_reason_at(fingerprint, FINGERPRINT_MEMBER(key))
/* Gives the reason to those parts of it that are null and have none yet. */
#define fingerprint_explain(fingerprint, key, reason)                                              \
	fingerprint_explain_at(fingerprint, FINGERPRINT_MEMBER(key), reason)
/* Gives the reason to a list of rows, if a member of any row is null. */
#define fingerprint_explain_rows(fingerprint, key, reason)                                         \
	fingerprint_explain_rows_at(fingerprint, FINGERPRINT_MEMBER(key), reason)
/* Makes it null, and says why. */
#define fingerprint_withhold(fingerprint, key, reason)                                             \
	fingerprint_withhold_at(fingerprint, FINGERPRINT_MEMBER(key), reason)

const char *fingerprint_reason_at(const struct fingerprint *fingerprint, size_t offset,
				  size_t size);
void fingerprint_explain_at(struct fingerprint *fingerprint, size_t offset, size_t size,
			    const char *reason);
void fingerprint_explain_rows_at(struct fingerprint *fingerprint, size_t offset, size_t size,
				 const char *reason);
void fingerprint_withhold_at(struct fingerprint *fingerprint, size_t offset, size_t size,
			     const char *reason);
/* Gives the reason to every null key that has none yet. */
void fingerprint_explain_rest(struct fingerprint *fingerprint, const char *reason);
