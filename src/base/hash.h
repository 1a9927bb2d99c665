/* Fast hashes for tables and identities. They are not safe against an adversary. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_number(uint64_t seed, uint64_t number)
{
	uint64_t hash = (seed ^ number) * 0x9e3779b97f4a7c15ULL + 1;

	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
	return hash ^ hash >> 32;
}

/* The hash of a name within the directory whose hash is `seed`. */
static inline uint64_t hash_name(uint64_t seed, const char *name, size_t length)
{
	for (size_t i = 0; i < length; i++)
		seed = (seed ^ (unsigned char)name[i]) * 0x100000001b3ULL;
	return hash_number(seed, length);
}

/* The same, through each name of a path in turn. */
uint64_t hash_path(uint64_t seed, const char *path);
