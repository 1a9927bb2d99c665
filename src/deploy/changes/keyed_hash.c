#include "deploy/changes/keyed_hash.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

#define KEY_BYTES 16

static uint64_t rotated(uint64_t word, int bits)
{
	return word << bits | word >> (64 - bits);
}

static void mix(uint64_t v[4], int rounds)
{
	static const int turns[2][2] = {{13, 16}, {17, 21}};

	/* The second half of a round is the first, with v[0] and v[2] exchanged. */
	for (int half = 0; half < 2 * rounds; half++) {
		uint64_t first = v[0] + v[1], second = v[2] + v[3];

		v[1] = rotated(v[1], turns[half % 2][0]) ^ first;
		v[3] = rotated(v[3], turns[half % 2][1]) ^ second;
		v[0] = second;
		v[2] = rotated(first, 32);
	}
}

uint64_t siphash(const uint64_t key[2], const char *text, size_t size)
{
	uint64_t v[4] = {key[0] ^ 0x736f6d6570736575, key[1] ^ 0x646f72616e646f6d,
			 key[0] ^ 0x6c7967656e657261, key[1] ^ 0x7465646279746573};

	for (size_t start = 0; start <= size; start += 8) {
		uint64_t word = size - start < 8 ? (uint64_t)size << 56 : 0;

		for (size_t i = 0; i < 8 && start + i < size; i++)
			word |= (uint64_t)(unsigned char)text[start + i] << 8 * i;
		v[3] ^= word;
		mix(v, 2);
		v[0] ^= word;
	}
	v[2] ^= 0xff;
	mix(v, 4);
	return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* A key that another user can read, or has put there, is no secret. */
static bool read_key(const char *path, uint64_t key[2])
{
	AUTO_CLOSE int file = file_open_regular(path, 0);
	struct stat status;

	return file >= 0 && !fstat(file, &status) && status.st_uid == geteuid() &&
	       !(status.st_mode & (S_IRWXG | S_IRWXO)) && read(file, key, KEY_BYTES) == KEY_BYTES;
}

/* If two processes create a key at once, the first link wins. */
static void make_key(const char *folder, const char *path)
{
	AUTO_FREE char *draft = alloc_printf("%s.XXXXXX", path);
	AUTO_CLOSE int file = file_make_folders(folder) ? mkostemp(draft, O_CLOEXEC) : -1;
	uint64_t key[2];

	if (file < 0)
		return;
	if (getrandom(key, KEY_BYTES, 0) == KEY_BYTES && write(file, key, KEY_BYTES) == KEY_BYTES &&
	    link(draft, path) && !read_key(path, key))
		rename(draft, path);
	unlink(draft);
}

bool keyed_hash(const char *text, bool creates, uint64_t *digest)
{
	const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	AUTO_FREE char *folder = cache && *cache ? alloc_printf("%s/whorl", cache)
				 : home		 ? alloc_printf("%s/.cache/whorl", home)
						 : NULL;
	AUTO_FREE char *path = folder ? alloc_printf("%s/key", folder) : NULL;
	uint64_t key[2];

	if (path && creates && !read_key(path, key))
		make_key(folder, path);
	if (!path || !read_key(path, key))
		return false;
	*digest = siphash(key, text, strlen(text));
	return true;
}
