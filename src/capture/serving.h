/* The probes that time servers' requests and their waits for a CPU. */
#pragma once

#include "bpf/served.h"
#include "host/ports.h"

struct serving_bpf;

/* A zeroed one is not loaded. */
struct serving {
	struct serving_bpf *object;
	struct served *servers; /* by slot, and shared with the kernel */
	uint64_t cgroups[MOST_SERVERS];
};

bool serving_load(struct serving *serving, struct error *error);
void serving_unload(struct serving *serving);
/* `cgroup` is the inode of a directory in the hierarchy of the cpu controller. A slot, or -1. */
int serving_watch(struct serving *serving, uint64_t cgroup, double max_pause_s);
/* Replaces the slot's ports. Returns how many it has; one that another slot has is left out. */
size_t serving_set_ports(struct serving *serving, int slot, const struct ports *ports);
void serving_forget(struct serving *serving, int slot);
