/* Reads and sets the CPU controls of one cgroup, in each v1 or v2 hierarchy that has it. */
#pragma once

#include "base/user.h"
#include "host/cgroup.h"

enum hierarchy {
	HIERARCHY_CPU,
	HIERARCHY_ACCOUNT,
	HIERARCHY_CPUSET,
	HIERARCHY_FREEZER,
	HIERARCHY_UNIFIED,
	HIERARCHY_COUNT,
};

/* The descriptors are kept open, since they are read several times a second. */
struct controls {
	char *path;			    /* NULL while it is closed */
	char *directories[HIERARCHY_COUNT]; /* NULL where it has none */
	bool is_v1;
	uint64_t id, period_us;
	int stat, usage, pressure;
};

/* Since the cgroup was made. */
struct cpu_reading {
	double used_s;
	double throttled_s; /* the length of the periods in which it ran out of quota */
	double pressure_s;  /* in which some thread waited for a CPU, or NAN */
};

/* A text for one of the cgroup's files. The directory is NULL where it has no such setting. */
struct setting {
	const char *directory, *file;
	char text[256];
};

bool controls_open(struct controls *controls, const char *root, const char *path,
		   struct error *error);
/* Makes it in each hierarchy that has its parent, unless it is there. */
bool controls_make(struct controls *controls, const char *root, const char *parent,
		   const char *name, struct error *error);
/*
 * Lets the user create cgroups below it, as a rootless runtime must. The user cannot change its
 * limits.
 */
void controls_delegate(const struct controls *controls, const struct user *user);
void controls_close(struct controls *controls);

/* False once the cgroup has gone. */
bool controls_read(const struct controls *controls, struct cpu_reading *reading);
/* INFINITY for none. It reads the period anew, since others may change that. */
double controls_quota_cores(struct controls *controls);
/* The CPUs that it (".") or its parent ("..") may use, as a list, or NULL. */
char *controls_cpus(const struct controls *controls, const char *whose);
/* Its processes; none once it has gone. */
pid_list controls_pids(const struct controls *controls);
/* For a child, before exec. Sets errno. */
bool controls_enter(const struct controls *controls);

/* What the file holds, in a form that can be written back; or NULL, with errno set. */
char *setting_read(const char *directory, const char *file);
/* Whether that value of the file imposes no restriction. */
bool setting_is_lifted(const char *directory, const char *file, const char *value);
/* What the file will hold once the setting is written over `value`. */
char *setting_result(const struct setting *setting, const char *value);
struct setting setting_of_quota(const struct controls *controls, double cores);
struct setting setting_of_idle_class(const struct controls *controls);
struct setting setting_of_cpus(const struct controls *controls, const char *list);
struct setting setting_of_freezer(const struct controls *controls, bool is_frozen);
