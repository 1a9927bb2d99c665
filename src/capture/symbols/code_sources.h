/* The binaries and perf maps that names come from, each with the locations that wait for one. */
#pragma once

#include "base/map.h"
#include "capture/symbols/kept_binary.h"
#include "capture/symbols/perf_map_file.h"
#include "capture/symbols/protocol.h"

/* Why a location lacks its name, or a part of it. */
enum naming_gap {
	GAP_OF_SYMBOL,
	GAP_OF_LINES,
	GAP_OF_PERF_MAP,
	GAP_OF_FILE,
	GAP_BY_CHANGE,
	GAP_BY_DAMAGE,
	GAP_BY_LIMIT,
	NAMING_GAP_COUNT
};

struct name_request {
	uint64_t offset;
	int32_t location;
	bool has_function, has_symbol; /* from an earlier answer */
};

typedef ARRAY(struct name_request) name_request_list;

struct code_source {
	struct code_source_key {
		uint64_t kind; /* an enum naming_kind */
		uint64_t id;   /* of the object in the profile, or the key of a process */
	} key;
	name_request_list waiting;
	/* These are tried again when the job has ended, or when the perf map has grown. */
	name_request_list postponed;
	bool is_in_batch;

	/* Of a binary. */
	char *name;
	struct kept_binary binary;
	uint64_t last_use;
	bool postpones_lines, postpones_all; /* since they failed once */

	/* Of a process with generated code. */
	struct perf_map_file perf_map;
	bool has_ended;
	int last_map; /* opened as it ended, or -1 */
	off_t read_map_bytes;
};

struct code_sources {
	struct map all;
	uint64_t uses;
	size_t requests, generated_requests;
	size_t descriptors, max_descriptors;
	uint64_t disk_bytes, memory_bytes; /* of copies */
	uint64_t gaps[NAMING_GAP_COUNT];
	bool is_urgent; /* something is held only until its locations are named */
};

void code_sources_init(struct code_sources *sources);
void code_sources_free(struct code_sources *sources);

/* The source of an object in the profile. It lasts as long as `sources`. */
struct code_source *code_sources_add_binary(struct code_sources *sources, int64_t object,
					    const char *path);
/* Takes over the files. It drops them if it holds too many. */
void code_sources_keep(struct code_sources *sources, struct code_source *source,
		       struct kept_binary *binary);
/* Without a source, the location is only counted. */
void code_sources_ask(struct code_sources *sources, struct code_source *source, int32_t location,
		      uint64_t offset);
/* `tid` is a thread of the process, which should be alive at the first call for it. */
void code_sources_ask_generated(struct code_sources *sources, uint64_t process, pid_t tid,
				int32_t location, uint64_t address);
void code_sources_end_process(struct code_sources *sources, uint64_t process);

/* The request is off its list, and has been answered or given up. */
void code_sources_settle(struct code_sources *sources, const struct code_source *source);
/* Gives up all requests of the source. Those that have no function yet are counted under `gap`. */
void code_sources_give_up(struct code_sources *sources, struct code_source *source,
			  enum naming_gap gap);
/* Lets go of what no request needs: ended processes, and binaries beyond the limits. */
void code_sources_trim(struct code_sources *sources);
