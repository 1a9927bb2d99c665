/* What rows are made from: a run's summary or an accounting record, with the file that it is from.
 */
#pragma once

#include "model/schema/packed.h"
#include "store/jobs/assemble.h"

enum source_kind {
	SOURCE_RUN,
	SOURCE_RECORD,
	SOURCE_UNREADABLE, /* a file that gave neither, kept so that it is not read again */
};

struct index_source {
	int64_t number; /* follows from the key. The index is ordered by it. */
	char *key;
	enum source_kind kind;
	char *origin, *name; /* its folder and file; NULL if it is from no file */
	uint64_t stamp;	     /* of that file */
	packed_bytes bytes;  /* for an unreadable file, the reason as a C string */
};

typedef ARRAY(struct index_source) source_list;

/* The job id that the key or file name starts with. Others get numbers above all ids. */
int64_t source_number(const char *key);
struct index_source *sources_add_run(source_list *sources, const struct run_summary *run);
struct index_source *sources_add_record(source_list *sources, const struct job_record *record);
struct index_source *sources_add_unreadable(source_list *sources, const char *name,
					    const char *reason);
/* By number and key. The order does not depend on that in which they were added. */
void sources_sort(source_list *sources);
/* The count of the sorted sources, from the first, that have its key. */
size_t sources_with_key(const struct index_source *first, size_t count);
/* Visits the rows of sources that have one key. */
void sources_assemble(const struct index_source *first, size_t count, job_visitor *visit,
		      void *context);
void source_clear(struct index_source *source);
void sources_free(source_list *sources);
