/* The facts of one recording. Times are nanoseconds since its start; ids count from 1. */
#pragma once

#include <stdint.h>

#include "base/array.h"
#include "base/error.h"
#include "base/words.h"
#include "model/call_tree.h"
#include "model/names.h"
#include "model/usage.h"

#define PROFILE_APPLICATION_ID 0x5748524c /* "WHRL" */
#define PROFILE_FORMAT_VERSION 4
#define PROFILE_MAX_BINS 256
#define EMPTY_PROFILE_BYTES (128 << 10)
#define STILL_RUNNING (-1)
#define NOT_YET (-1)

/* The range of the most anonymous and shared memory that a program and its forks held at once. */
struct profile_group_peak {
	int64_t least_bytes, most_bytes;
};

/* One program in one process. */
struct profile_process {
	int64_t id, parent, pid;
	enum origin origin;
	int64_t start_ns, end_ns;
	char *program; /* the executable's file name */
	struct words arguments;
	struct words environment; /* only the variables of launchers and runtimes */
	int64_t container;
	char *runtime; /* set when the process is a part of that container runtime */
	struct words instruction_sets;
	int64_t resident_bytes; /* at most, shared pages and mapped files included */
	int32_t signal;		/* that ended it, or 0 */
	int32_t exit_code;	/* 0 also where it is unknown */
	bool is_oom_victim;
	int64_t oom_limit_bytes;	      /* 0 where the node ran out */
	struct profile_group_peak group_peak; /* of the fork group that it began, or zeroes */
	int32_t part, node;		      /* indices in a merged profile, and otherwise 0 */
};

/* One of the profiles that were merged. Its processes and paths follow one another. */
struct profile_part {
	char *node_name, *step;
	int64_t node;	/* counts from 0 */
	int64_t kernel; /* equal where device numbers mean the same */
	int64_t first_process, first_name;
	int64_t clock_lead_ns; /* of its node's clock, which has been taken out */
	double node_peak_bytes;
	bool has_address_samples;
};

struct profile_container {
	int64_t id;
	char *runtime, *image, *engine_id;
	int64_t asked_ns; /* when its runtime started */
};

struct profile_thread {
	int64_t id, process, tid;
	int64_t start_ns, end_ns;
	int64_t allowed_cpus;
	char name[16];
	uint64_t counters[COUNTER_COUNT];
};

struct profile_object {
	int64_t id;
	char *path;
	bool hides_mpi; /* it contains MPI's strings, but has no symbols to identify that code */
	char *build_id; /* in hexadecimal, or NULL */
};

/*
 * A stack here is the chain of libraries that classifies time. Its frames run from the innermost
 * outwards, and neighbours of one library are merged. Whole call stacks are in call_tree.h.
 */
struct profile_frame {
	int64_t stack, object;
	char *symbol;
};

struct profile_time {
	struct time_key {
		int32_t thread, stack;
		int32_t bin;
		uint8_t state, call, work, unused;
	} key;
	int64_t ns, samples;
};

/* The waits of a thread, at locks, pipes and sockets, that another thread of the job ended. */
struct profile_waker {
	struct waker_key {
		int32_t thread;
		int32_t waker; /* 0 if it is not known which */
		enum wake wake;
	} key;
	int64_t ns, count;
};

/* The latest of a thread's waits that lasted long. */
struct profile_long_wait {
	int32_t thread;
	enum awaited awaited;
	int64_t from_ns, to_ns; /* the end may be STILL_RUNNING */
	/* Of a wait for a thread, or else 0. The holder is a tid, if this is a mutex or a join. */
	int64_t lock, holder;
};

#define ADDRESS_SAMPLE_PAGES 4
#define SAMPLED_PAGE_BYTES 4096
/* In place of the first page, it means that the code also used an unknown address. */
#define UNKNOWN_PAGE 1

#define CACHE_LINE_BYTES 64

/* The numbers are stored. */
enum store_kind {
	STORE_NONE,
	STORE_PLAIN,
	STORE_UPDATE, /* of a word that was just loaded */
	STORE_ATOMIC,
	STORE_AMONG_OTHERS, /* a plain one, in a loop that also stores to another line */
};

/* A store that is close enough to the sampled instruction to have stalled it. */
struct profile_store {
	uint64_t address;
	enum store_kind kind;
	/* Unless it is 0, it stands for some shared memory, and the address is an offset in that.
	 */
	uint64_t file;
};

/* In place of a stride: each turn of the loop follows the pointer to another row. */
#define STRIDE_OF_ROWS (-1)

/*
 * An access as close as that, which moves by a cache line or more in each turn of its loop. Of
 * several, it is the one that uses least of a line. All zeroes if there is none.
 */
struct profile_stride {
	int32_t bytes;
	int32_t used_bytes; /* of each line */
	int32_t steps_left; /* until the loop ends; 0 if that is not known */
};

/*
 * An address sample: the data pages that the code around one CPU sample uses. Unused pages are 0.
 */
struct profile_address_sample {
	int64_t random; /* a random number, by which samples are thinned */
	int64_t thread, time_ns, stack;
	uint64_t pages[ADDRESS_SAMPLE_PAGES];
	/*
	 * This many of the first pages are used close enough to the instruction to have stalled it.
	 */
	int32_t near;
	int32_t location; /* of the instruction, or 0 */
	struct profile_store store;
	struct profile_stride stride;
};

/*
 * One name in a tree of paths. Each set of mounts that the job's processes saw has a tree, whose
 * root has no parent. A parent's id is below its children's.
 */
struct profile_name {
	uint32_t parent;
	uint32_t renamed_from; /* the name whose file last took this one */
	/* Stands for the inode, so a file's other names have it too. 0 where unknown. */
	uint64_t identity;
	bool was_opened, is_directory, is_deleted;
	char *text; /* "" in a root, and in the row for a directory's folded names */
};

struct profile_mount {
	int64_t name;
	char *type;
	int64_t device;
	char *root;	     /* the directory of the file system that is mounted */
	char *host_path;     /* where that is outside the container, or NULL */
	bool is_unaccounted; /* the kernel counted no bytes from storage; read, and not stored */
};

/* What one process did with one file. Calls that failed have a row for each errno. */
struct profile_use {
	uint32_t name, process, error;
	uint32_t packed_size;
	size_t packed_start; /* see profile_use_usage */
};

/* What one process moved over one connection. The peer's row has the ends the other way round. */
struct profile_link {
	int64_t process;
	enum transport transport;
	char *own, *other;
	int64_t start_ns, sent_bytes, received_bytes;
	int64_t first_sent_ns, first_received_ns; /* or NOT_YET */
};

/* A figure from outside the threads. `device` is "" where a source has only one. */
struct profile_reading {
	char *source, *device, *metric;
	double value;
};

struct profile_fact {
	char *name;
	double number; /* NAN for a text */
	struct words words;
};

struct profile {
	ARRAY(struct profile_fact) facts;
	ARRAY(struct profile_fact) absences;	/* why a source gave nothing */
	ARRAY(struct profile_reading) readings; /* by source, device and metric */
	/* The item with id N is at index N - 1. */
	ARRAY(struct profile_container) containers;
	ARRAY(struct profile_process) processes;
	ARRAY(struct profile_thread) threads;
	ARRAY(struct profile_object) objects;
	ARRAY(struct profile_frame) frames; /* by stack, then depth */
	int64_t stack_count;
	struct call_tree call_tree;
	ARRAY(struct profile_waker) wakers;		      /* by thread */
	ARRAY(struct profile_long_wait) long_waits;	      /* by thread */
	ARRAY(struct profile_time) times;		      /* by thread, then bin */
	ARRAY(struct profile_address_sample) address_samples; /* by time */
	double series[SERIES_COUNT][PROFILE_MAX_BINS];	      /* NAN where a bin has none */
	ARRAY(struct profile_name) names;
	ARRAY(struct profile_mount) mounts; /* by name */
	ARRAY(struct profile_use) uses;	    /* by name, process and error */
	byte_list packed_uses;
	ARRAY(struct profile_link) links;
	ARRAY(struct profile_part) parts; /* none unless it is merged */
	int last_node;
	int64_t wall_ns, bin_ns;
	int bins;
};

/* Tells by its first bytes whether a file is meant to be read with profile_read. */
bool profile_is_database(const char *start, size_t size);
/* Every id in the result is in range. */
struct profile *profile_read(const char *path, struct error *error);
/* One text among the facts, without the rest of the file. NULL after any failure. */
char *profile_read_text(const char *path, const char *name);
/* Spares SQLite a lock at every allocation. It works only before the first profile is opened. */
void profile_configure_sqlite(void);
void profile_free(struct profile **address);
void profile_process_free(struct profile_process *process);

void profile_use_usage(const struct profile *profile, const struct profile_use *use,
		       struct usage *usage);

/* In Unix time. */
int64_t profile_started_ns(const struct profile *profile);
/* Whether it has a batch job's script from its first line, and so spans the whole job. */
bool profile_has_script(const struct profile *profile);
/* NULL unless the profile is merged. */
const struct profile_part *profile_part_of_name(const struct profile *profile, int64_t name);
const char *profile_node_name(const struct profile *profile, const struct profile_process *process);
/* Whether only the node itself can reach that end of a link. */
bool profile_link_is_local(enum transport transport, const char *end);

/* NAN or NULL where the profile has none. */
double profile_number(const struct profile *profile, const char *name);
const char *profile_text(const struct profile *profile, const char *name);
const struct words *profile_words(const struct profile *profile, const char *name);
const char *profile_absence(const struct profile *profile, const char *source);
double profile_reading(const struct profile *profile, const char *source, const char *device,
		       const char *metric);
