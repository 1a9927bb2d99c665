/*
 * The one file that says what the index consists of. Renaming a new one into place switches from
 * one consistent index to another, so commands that update it at once need no lock: the last wins.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "base/units.h"

/* A folder of profiles, or a file of accounting records, as it was when it was last read. */
struct index_origin {
	char *path;	  /* within the store, and ends with a slash; "" for the store itself */
	uint64_t stamp;	  /* 0 if it must be listed again */
	uint64_t listing; /* a sum over its files' names and stamps; 0 if some are yet to be read */
	uint64_t salt;	  /* goes into those stamps. Changing it has all its files read again. */
	bool has_subfolders;
	int64_t low, high; /* its sources' numbers; low is above high if it has none */
};

/* The jobs whose numbers run from `low` up to the next segment's. */
struct index_segment {
	int64_t low;
	uint64_t id; /* names its files; 0 if it has none */
	char first_start[UNITS_TEXT_BYTES], last_start[UNITS_TEXT_BYTES];
	char first_batch_start[UNITS_TEXT_BYTES]; /* of a job with an id and a profile, or "" */
	int64_t unreadable_files;
	bool has_profiles, has_joined_job;
	bool is_new; /* no catalog on the disk names it yet */
};

typedef ARRAY(struct index_origin) origin_list;
typedef ARRAY(struct index_segment) segment_list;

struct catalog {
	origin_list origins;   /* sorted by path */
	segment_list segments; /* sorted, and the first starts at 0 */
};

enum segment_part {
	SEGMENT_JOBS,	 /* the single values of each row */
	SEGMENT_DETAILS, /* its lists */
	SEGMENT_SOURCES,
	SEGMENT_PART_COUNT,
};

#define SEGMENT_NAME_BYTES 40
#define SEGMENT_NAME(id, part) catalog_segment_name((char[SEGMENT_NAME_BYTES]){0}, id, part)

const char *catalog_segment_name(char name[SEGMENT_NAME_BYTES], uint64_t id,
				 enum segment_part part);
/* It is never 0. */
uint64_t catalog_new_id(void);

/* Gives an empty catalog if the folder has no sound one, or is negative. */
void catalog_read(struct catalog *catalog, int folder);
/* Also removes the files that no command has needed for a while. */
bool catalog_publish(struct catalog *catalog, int folder);
/* Has the segment's files removed, once the commands that may be reading them have finished. */
void catalog_retire(const struct index_segment *segment, int folder);
void catalog_free(struct catalog *catalog);

struct index_origin *catalog_origin(const struct catalog *catalog, const char *path);
void catalog_sort_origins(struct catalog *catalog);
/* The index of the segment that the number belongs in. */
size_t catalog_segment_of(const struct catalog *catalog, int64_t number);
/* Empties a segment, so that the next update reads again everything that it was made from. */
void catalog_forget(struct catalog *catalog, size_t index);
