/* One cgroup in each hierarchy that has it, whatever the version: its meters and its settings. */
#pragma once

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
void controls_close(struct controls *controls);

/* False once the cgroup has gone. */
bool controls_read(const struct controls *controls, struct cpu_reading *reading);
/* INFINITY for none. */
double controls_quota_cores(const struct controls *controls);
/* The CPUs that it (".") or its parent ("..") may use, as a list, or NULL. */
char *controls_cpus(const struct controls *controls, const char *whose);
/* Its processes; none once it has gone. */
pid_list controls_pids(const struct controls *controls);
/* For a child, before exec. Sets errno. */
bool controls_enter(const struct controls *controls);

struct setting setting_of_quota(const struct controls *controls, double cores);
struct setting setting_of_idle_class(const struct controls *controls);
struct setting setting_of_cpus(const struct controls *controls, const char *list);
struct setting setting_of_freezer(const struct controls *controls, bool is_frozen);
