/* What the planning functions return. Their numbers are rounded as they will be printed. */
#pragma once

#include "model/fingerprint.h"

enum resource {
	RESOURCE_CPUS,	 /* of the whole job */
	RESOURCE_MEMORY, /* bytes on its fullest node */
	RESOURCE_TIME,	 /* seconds */
	RESOURCE_COUNT,
};

extern const char *const resource_names[RESOURCE_COUNT];

#include "model/schema/declare.h"

#include "plan/results.def"

__attribute__((format(printf, 3, 4))) void notes_add(struct result_note_list *notes, const char *id,
						     const char *format, ...);
bool notes_have(const struct result_note_list *notes, const char *id);

/* Each also takes a struct that is all zeroes. */
void size_advice_free(struct size_advice *advice);
void size_advice_list_free(struct size_advice_list *list);
void prediction_free(struct prediction *prediction);
void target_ranking_free(struct target_ranking *ranking);
void batch_schedule_free(struct batch_schedule *schedule);
