/*
 * Control groups: v1, hybrid and v2. A directory, taken or returned, already begins with `root`.
 * The caller frees returned strings; lists start zeroed and are appended to.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "host/process.h"

/* The counts run from the creation of the cgroup. */
struct cgroup_quota {
	char *directory;
	double cores;
	uint64_t periods, throttled_periods;
	double throttled_s; /* summed over CPUs, so it can exceed the wall time */
};

typedef ARRAY(struct cgroup_quota) cgroup_quota_list;

/* The cgroup of `pid` in the hierarchy that has the cpu controller. */
char *cgroup_cpu_directory(const char *root, pid_t pid, struct error *error);
/* Those of `directory` and its visible ancestors that have a CPU quota, innermost first. */
void cgroup_quotas(const char *directory, cgroup_quota_list *quotas);
void cgroup_quotas_free(cgroup_quota_list *quotas);
/* Reads the figures of quota->directory again. Once it or its quota is gone, they stay as they
 * were. */
bool cgroup_quota_refresh(struct cgroup_quota *quota, struct error *error);

char *cgroup_memory_directory(const char *root, pid_t pid, struct error *error);
/* The tightest limit on the memory of `pid`, in bytes, or NAN if none is visible. */
double cgroup_memory_limit(const char *root, pid_t pid);

/* The lines of /proc/PID/cgroup. */
char *cgroup_paths(const char *root, pid_t pid, struct error *error);

/*
 * `name` is a directory of a cgroup file system, or a path as /proc/PID/cgroup shows it. Of several
 * hierarchies that have the path, the one with the most processes under it is taken.
 */
char *cgroup_resolve(const char *root, const char *name, struct error *error);
/* The cgroup of a Docker or Podman container, by its id or the first 12 or more digits of it. */
char *cgroup_find_container(const char *root, const char *id, struct error *error);
/* The processes in `directory` and below, ascending, each once. */
bool cgroup_pids(const char *directory, pid_list *pids, struct error *error);

/* The rest deals in paths as /proc/PID/cgroup shows them. A controller of "" is version 2 itself.
 */
char *cgroup_cpu_path(const char *root, pid_t pid, struct error *error);
char *cgroup_path_of(const char *root, const char *directory);
/* The path's directory in the hierarchy that has the controller, or NULL. */
char *cgroup_directory(const char *root, const char *path, const char *controller);
/* Cuts the path after the name of a container's own cgroup. False if it has none. */
bool cgroup_cut_at_container(char *path);
