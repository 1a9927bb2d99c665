/*
 * A shrunk profile has its facts and some fingerprints, and none of its measurements. Besides its
 * own fingerprint, it may have those of merges, such as its step's or its job's.
 */
#pragma once

#include "model/fingerprint.h"
#include "model/merge/input.h"

#define SHRUNK_OWN "own"

struct keyed_fingerprint {
	char *key;
	char *json;
};

typedef ARRAY(struct keyed_fingerprint) keyed_fingerprint_list;

/* Names the merge of exactly these profiles, in any order. */
char *shrunk_key(const struct merge_input *const inputs[], size_t count);
/* The JSON text. If the file only lacks that key, the error's number is ENOKEY. */
char *shrunk_read(const char *path, const char *key, struct error *error);
/* Writes a shrunk form of the profile at `path` to the descriptor. */
bool shrunk_write(const char *path, const keyed_fingerprint_list *fingerprints, int file,
		  struct error *error);
void keyed_fingerprints_free(keyed_fingerprint_list *fingerprints);
