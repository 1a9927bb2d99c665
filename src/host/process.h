/*
 * Reads a process's files in /proc. It may exit at any moment, so every reader can fail silently.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/words.h"

typedef ARRAY(pid_t) pid_list;

struct process_facts {
	pid_t pid;
	char *program; /* the executable's file name; never NULL */
	struct words arguments, environment;
	uint32_t mount_namespace; /* 0 where unknown */
};

struct task_stat {
	char name[16];
	char state;
	pid_t parent;
	uint64_t minor_faults, major_faults;
	uint64_t faults_of_children; /* minor ones, of those that it has waited for */
	uint64_t user_ns, system_ns;
	uint64_t start_ns; /* since boot */
	bool has_program;  /* not in the middle of an exec, nor a zombie */
	bool is_forked;	   /* and has not called exec since */
};

struct process_sharing {
	/* A page that N processes have counts 1/N for each. The first includes swap. */
	uint64_t anonymous_bytes, shared_bytes;
	uint64_t private_huge_bytes, shared_huge_bytes;
};

/* As the mounted /proc numbers it, which in a new PID namespace may differ from getpid. */
pid_t process_self(void);
pid_t process_parent(void);
/* `kind` as in /proc/PID/ns. 0 where unknown. */
uint32_t process_namespace(pid_t pid, const char *kind);
/* The PID namespace that the mounted /proc belongs to; 0 where unknown. */
uint32_t process_visible_namespace(void);
struct words process_arguments(pid_t pid);
/* Takes off what /proc adds to the path of a file that has been removed. */
void process_trim_deleted(char *path);
void process_describe(pid_t pid, struct process_facts *facts);
void process_facts_free(struct process_facts *facts);

bool process_stat(pid_t pid, pid_t tid, struct task_stat *stat);
bool process_parse_stat(const char *text, struct task_stat *stat);
/* Tells a process from a later one with its id. 0 once it has ended. */
uint64_t process_start_ns(pid_t pid);
/* Walks the page tables, which takes milliseconds for each gigabyte. */
bool process_sharing(pid_t pid, struct process_sharing *sharing);
uint64_t process_resident_bytes(pid_t pid);
/* Whether the two have one address space, as after vfork. */
bool process_shares_memory(pid_t pid, pid_t other);

/* Each appends to the list. */
void process_list_all(pid_list *pids);
void process_list_threads(pid_t pid, pid_list *tids);
/* Parents come before their children. */
void process_list_descendants(pid_t pid, pid_list *pids);
