/* The programs and libraries that stacks pass through, and a cache of their unwind tables. */
#pragma once

#include "base/map.h"
#include "capture/stacks/binary.h"
#include "capture/stacks/mappings.h"
#include "capture/stacks/unwind_table.h"
#include "capture/symbols/code_sources.h"
#include "model/libraries.h"
#include "model/profile_writer.h"

struct code_object {
	struct object_key {
		struct object_place {
			uint64_t inode, path_hash;
		} place;
		uint64_t version; /* see mapped_file_version */
	} key;
	int64_t id;
	char name[32]; /* the start of the file's, for messages */
	enum role role;
	bool adapts_to_cpu, is_generated;
	struct code_source *source; /* of its names, or NULL */
	struct build *build;	    /* NULL until the file has been read */
	int failures;		    /* to read it */
	bool was_refused;	    /* by the CPU limit, at the last try */
	bool is_mappable;	    /* its kept file is not one that the job may want to unmount */
};

struct objects {
	struct profile_writer *writer;
	const struct libraries *libraries;
	struct cpu_limit *cpu_limit;
	struct code_sources *sources;
	struct map by_key, latest, builds;
	ARRAY(struct build *) with_tables;
	size_t table_bytes, max_table_bytes;
	uint64_t uses;
};

enum object_state {
	OBJECT_READY,
	OBJECT_UNREADABLE,
	OBJECT_REFUSED, /* by the CPU limit */
};

void objects_init(struct objects *objects, struct profile_writer *writer,
		  const struct libraries *libraries, struct cpu_limit *cpu_limit,
		  struct code_sources *sources);
void objects_free(struct objects *objects);
/* Drops the tables that were used longest ago, until the rest fit. */
void objects_limit_tables(struct objects *objects, size_t bytes);
/* The mapping's object, which is then in the profile. NULL once there are too many. */
struct code_object *objects_obtain(struct objects *objects, pid_t pid,
				   const struct mapping *mapping);
/* Reads the binary and the unwind table of the mapping's object. */
enum object_state objects_prepare(struct objects *objects, pid_t pid, struct mapping *mapping);

/* Each may be NULL. */
struct binary *object_binary(const struct code_object *object);
struct unwind_table *object_unwind_table(const struct code_object *object);
/*
 * Whether it is an application with no known library linked in, so its callers cannot change its
 * role.
 */
bool object_is_plain_program(const struct code_object *object);
