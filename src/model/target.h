/* What one kind of node offers a job. Its members are the rows of target.def. */
#pragma once

#include "model/fingerprint.h"

/* The figures that predictions scale by, numbered so that the model can loop over them. */
enum node_supply {
	SUPPLY_SCALAR, /* of one core; the same with all cores busy comes directly after it */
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

enum storage_supply {
	STORAGE_READ,
	STORAGE_WRITE,
	STORAGE_CACHED_WRITE,
	STORAGE_SMALL_REQUESTS,
	STORAGE_METADATA,
	STORAGE_SYNC, /* a time, where the others are rates */
	STORAGE_SUPPLIES,
};

#include "model/schema/declare.h"

#include "model/target.def"

#define TARGET_SCHEMA 1

/* Makes every key but `schema` null. */
void target_init(struct target *target);
/* Rounds `nodes` up, lets `cores` and `cpus` stand in for each other, and fills in `spreads`. */
void target_complete(struct target *target);
void target_free(struct target *target);
void targets_free(struct target_list *targets);
json_t *target_to_json(const struct target *target);
bool targets_are_equal(const struct target *first, const struct target *second);

/* Gives a completed target, and warns of unknown keys. After a failure there is nothing to free. */
bool target_parse(struct target *target, const char *text, const char *path, struct error *error);
/* Adds the target in a file, or those in a folder's *.json. No two may share a name. */
bool targets_load(struct target_list *targets, const char *path, struct error *error);
/* The same, for a caller that overrides some keys and then calls target_complete itself. */
bool targets_load_as_written(struct target_list *targets, const char *path, struct error *error);

/* These two return a row of null figures if the target lists none. */
const struct target_cache *target_last_cache(const struct target *target);
const struct target_gpu *target_first_gpu(const struct target *target);
/* The size of all instances of the last cache level together. */
double target_cache_bytes(const struct target *target);
/* The storage that holds that path, or NULL. */
const struct target_storage *target_storage_at(const struct target *target, const char *path);
bool target_is_surveyed(const struct target *target);

/* Each returns the address of the member. As with strchr, the caller keeps track of const. */
double *node_supply(const struct target *target, enum node_supply supply);
double *storage_supply(const struct target_storage *storage, enum storage_supply supply);

#define TARGET_KEY_BYTES 80
/* The key of a member of the target or of one of its rows, as in "caches[1].latency_s". */
const char *target_key(const struct target *target, const double *member,
		       char key[TARGET_KEY_BYTES]);
/* How much that figure's measurements varied, as a share of it. NAN unless it was surveyed. */
double target_spread(const struct target *target, const double *member);
/* Why that member is null, or NULL. */
const char *target_reason(const struct target *target, const double *member);

enum target_match {
	TARGET_MATCH_NONE,
	TARGET_MATCH_HOSTS, /* one of its patterns matches the run's first node */
	TARGET_MATCH_NAME,  /* it has the name of that node, or of the run's partition */
};

/* How strong the evidence is that a run was on this target. */
enum target_match target_match(const struct target *target, const struct fingerprint *fingerprint);
