/*
 * A handle on one cgroup, in each v1 or v2 hierarchy that has it. It reads the cgroup's CPU use and
 * limits. The setting_for_ functions only describe a change: control/undo.c writes it, so that it
 * can be undone.
 */
#pragma once

#include "base/user.h"
#include "host/cgroup.h"

enum hierarchy {
	HIERARCHY_CPU,
	HIERARCHY_CPUACCT,
	HIERARCHY_CPUSET,
	HIERARCHY_FREEZER,
	HIERARCHY_UNIFIED,
	HIERARCHY_COUNT,
};

/* The descriptors are kept open, since they are read several times a second. */
struct cpu_cgroup {
	char *path;			    /* NULL while it is closed */
	char *directories[HIERARCHY_COUNT]; /* NULL for a hierarchy without the cgroup */
	bool is_v1;
	uint64_t inode; /* of its directory in the CPU hierarchy */
	uint64_t period_us;
	int stat_fd, pressure_fd;
	int usage_fd; /* -1 on cgroup v2, where cpu.stat has the CPU time */
};

/* Totals since the cgroup was created. */
struct cpu_reading {
	double used_s;
	/*
	 * The number of periods in which the quota ran out, times their length. The kernel's
	 * throttled_usec is summed over CPUs, so it is not a share of the wall time.
	 */
	double throttled_periods_s;
	double pressure_s; /* the time in which some thread waited for a CPU, or NAN */
};

/* A value to write to a cgroup file. `directory` is NULL if the cgroup has no such file. */
struct setting {
	const char *directory, *file;
	char text[256];
};

bool cpu_cgroup_open(struct cpu_cgroup *cgroup, const char *root, const char *path,
		     struct error *error);
/* Creates the cgroup, if it is missing, in each hierarchy that has the parent. Then opens it. */
bool cpu_cgroup_create(struct cpu_cgroup *cgroup, const char *root, const char *parent,
		       const char *name, struct error *error);
/*
 * Lets a user other than the caller create cgroups below this one, as a rootless runtime must, but
 * not change its limits. It does nothing on cgroup v1, and ignores failures.
 */
void cpu_cgroup_delegate(const struct cpu_cgroup *cgroup, const struct user *user);
void cpu_cgroup_close(struct cpu_cgroup *cgroup);

/* False once the cgroup has gone. */
bool cpu_cgroup_read(const struct cpu_cgroup *cgroup, struct cpu_reading *reading);
/* INFINITY without a quota. It also reads the period again, since others may change that. */
double cpu_cgroup_quota_cores(struct cpu_cgroup *cgroup);
/* The list of CPUs that the cgroup, or its parent, may use. NULL without a cpuset. */
char *cpu_cgroup_cpus(const struct cpu_cgroup *cgroup);
char *cpu_cgroup_parent_cpus(const struct cpu_cgroup *cgroup);
/* The processes in the cgroup and below it. The list is empty once the cgroup has gone. */
pid_list cpu_cgroup_pids(const struct cpu_cgroup *cgroup);
/* Moves the calling process into the cgroup. Sets errno. */
bool cpu_cgroup_enter(const struct cpu_cgroup *cgroup);

/* What the file holds, in a form that can be written back; or NULL, with errno set. */
char *setting_read(const char *directory, const char *file);
/* Whether that value of the file imposes no restriction. */
bool setting_is_unlimited(const char *directory, const char *file, const char *value);
/*
 * What the file will show once the setting replaces `value`. For example, writing "50000" over "max
 * 100000" in cpu.max gives "50000 100000".
 */
char *setting_expected_readback(const struct setting *setting, const char *value);
struct setting setting_for_quota(const struct cpu_cgroup *cgroup, double cores);
struct setting setting_for_idle_class(const struct cpu_cgroup *cgroup);
struct setting setting_for_cpus(const struct cpu_cgroup *cgroup, const char *list);
struct setting setting_for_freezer(const struct cpu_cgroup *cgroup, bool is_frozen);
