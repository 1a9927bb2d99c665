/*
 * One file as the rules see it: what each process did with it, and how much of that is
 * unattributed.
 */
#pragma once

#include "analysis/facts/queries.h"
#include "analysis/files/table.h"
#include "analysis/findings/files/call_wrappers.h"
#include "base/units.h"

#define BLOCK_BYTES (4 * KIB)
#define CACHE_BYTES_PER_S (8192 * MIB)

/* The time of a metadata call all counts as running. */
struct io_load {
	double calls, bytes, running_s, waiting_s;
};

/* What one process did with the file under one of its names. */
struct file_access {
	const struct profile_use *use;
	struct usage usage;
	struct io_load unattributed[OPERATION_COUNT]; /* what no rule has explained yet */
	double lost_s; /* the sum of what the rules have found so far */
};

struct used_file {
	const struct file_table *table;
	const struct call_wrappers *wrappers; /* by process */
	const struct profile_mount *mount;    /* may be NULL */
	bool is_directory;
	bool is_nameless; /* made with O_TMPFILE, so it may stand for many in turn */
	bool is_folded;	  /* it stands for many files */
	ARRAY(struct file_access) accesses, failures;
	struct usage total; /* of the accesses */
};

/* Replaces what `file` held. */
void used_file_start(struct used_file *file, const struct file_row *row);
/* Adds another of its names. */
void used_file_add(struct used_file *file, const struct file_row *row);
void used_file_free(struct used_file *file);
/* Whether this node's kernel alone caches and locks the file. */
bool used_file_is_local(const struct used_file *file);

/* Fills in the rest from `use`. */
void access_unpack(struct file_access *access, const struct profile *profile);
/* Takes a part of an operation away from later rules. */
void access_take(struct file_access *access, int operation, struct io_load part);
/* Takes the metadata calls that normally come with this many opens, and returns their time. */
double access_take_opens(struct file_access *access, double opens);
/* The unattributed reads or writes that have a trait. */
struct io_load access_unattributed(const struct file_access *access, int direction,
				   enum request_pattern pattern);
/* Whether each request goes to storage as it is, without the kernel's merging and read-ahead. */
bool access_is_unbuffered(const struct used_file *file, const struct file_access *access);
/* Whether the file is a standard stream that another process redirected. */
bool access_is_inherited_stream(const struct file_access *access);
struct span process_life(const struct profile *profile, int64_t process);

struct io_load load_part(struct io_load load, double share);
/* The share of the load that `calls` of its calls are, up to all of it. */
struct io_load load_of_calls(struct io_load load, double calls);
/* The time that the same bytes would no longer take in large requests. */
double load_overhead_s(struct io_load load);

static inline double load_s(struct io_load load)
{
	return load.running_s + load.waiting_s;
}

static inline double span_length(struct span span)
{
	return span.to > span.from ? span.to - span.from : 0;
}

/* 0 if the whole is 0. */
static inline double ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}
