/* A machine's supply. What its file does not tell is NAN or NULL. */
#pragma once

#include "base/array.h"
#include "model/legacy_schema.h"

extern const struct legacy_table legacy_target_schema;

#define TARGET_SCHEMA 1

struct supply {
	double value;
	double spread; /* as a share of it; NAN unless it was surveyed */
};

enum node_supply {
	SUPPLY_SCALAR, /* of one core, alone and with all of them busy */
	SUPPLY_LOADED_SCALAR,
	SUPPLY_VECTOR,
	SUPPLY_LOADED_VECTOR,
	SUPPLY_MEMORY_BANDWIDTH,
	SUPPLY_CORE_BANDWIDTH,
	SUPPLY_MEMORY_LATENCY,
	SUPPLY_LOCAL_BANDWIDTH, /* between the ranks of a node */
	SUPPLY_LOCAL_LATENCY,
	SUPPLY_NETWORK_BANDWIDTH,
	SUPPLY_NETWORK_LATENCY,
	NODE_SUPPLIES,
};

extern const char *const target_supply_keys[NODE_SUPPLIES];

enum storage_supply {
	STORAGE_READ,
	STORAGE_WRITE,
	STORAGE_CACHED_WRITE,
	STORAGE_SMALL_REQUESTS,
	STORAGE_METADATA,
	STORAGE_SYNC, /* a time, where the others are rates */
	STORAGE_SUPPLIES,
};

struct storage {
	const char *path, *fs_type;
	struct supply of[STORAGE_SUPPLIES];
};

/* All but `nodes` is of one node. Texts belong to `document`. */
struct target {
	json_t *document;
	const char *name, *architecture, *cpu_model;
	const json_t *instruction_sets, *hosts;
	double nodes, cores, cpus, quota_cores, vector_bits;
	struct supply of[NODE_SUPPLIES];
	double cache_bytes, cache_bytes_per_s; /* the last level: in all, and to one core */
	double memory_bytes;
	double gpus, gpu_memory_bytes, gpu_flops_per_s; /* the count is never NAN */
	double price_per_hour, watts;
	ARRAY(struct storage) storage;
};

typedef ARRAY(struct target) target_list;

/* Warns of unknown keys. */
bool target_parse(struct target *target, const char *text, const char *path, struct error *error);
/* Adds the target in a file, or those in a folder's *.json. Two may not share a name. */
bool targets_load(target_list *targets, const char *path, struct error *error);
void target_free(struct target *target);
void targets_free(target_list *targets);

enum kinship {
	KINSHIP_NONE,
	KINSHIP_PATTERN, /* its hosts match the run's first node */
	KINSHIP_NAME,	 /* it is named as that node, or as the run's partition */
};

/* How sure it is that a run was on it. */
enum kinship target_kinship(const struct target *target, const json_t *fingerprint);
/* The storage that holds that path, or NULL. */
const struct storage *target_storage(const struct target *target, const char *path);
