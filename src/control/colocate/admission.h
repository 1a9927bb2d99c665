/* Whether a best-effort job may start, by its fingerprint. */
#pragma once

#include "model/schema/document.h"

/* NAN, or false, where it is not known. */
struct appetite {
	double cores, peak_bytes, cpu_s, off_cpu_s;
	double memory_share; /* of the time in its own code and the kernel */
	bool is_memory_bound, is_memory_sensitive;
};

struct room {
	double cores, memory_bytes;
	const char *sensitive; /* a running container that needs its cache, or NULL */
	bool has_fence;
};

enum admission {
	ADMISSION_FREE,
	ADMISSION_TRIAL,
	ADMISSION_FENCED,
	ADMISSION_KEPT_AWAY,
	ADMISSION_NO_MEMORY,
	ADMISSION_NO_CORES,
};

/* The fingerprint may be NULL. */
struct appetite appetite_of(const json_t *fingerprint);
bool appetite_load(struct appetite *appetite, const char *path, struct error *error);
/* From the file that the section's key `fingerprint` names, if it has one. */
bool appetite_of_section(struct appetite *appetite, const struct document *document,
			 const json_t *section, struct error *error);
enum admission admission_judge(const struct appetite *appetite, const struct room *room);
