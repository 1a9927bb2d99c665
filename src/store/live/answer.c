#include "store/live/answer.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define MAGIC "whorl-a1"
#define CHUNK_BYTES 65536

struct stored_answer {
	char magic[sizeof(MAGIC) - 1];
	uint64_t request, lag_ms, outcome;
};

bool answer_write_header(int file, struct answer_header header)
{
	struct stored_answer stored = {.request = htole64(header.request),
				       .lag_ms = htole64(header.lag_ms),
				       .outcome = htole64(header.outcome)};

	memcpy(stored.magic, MAGIC, sizeof(stored.magic));
	return write(file, &stored, sizeof(stored)) == sizeof(stored);
}

bool answer_read_header(int file, struct answer_header *header)
{
	struct stored_answer stored;

	if (read(file, &stored, sizeof(stored)) != sizeof(stored) ||
	    memcmp(stored.magic, MAGIC, sizeof(stored.magic)) != 0)
		return false;
	*header = (struct answer_header){le64toh(stored.request), le64toh(stored.lag_ms),
					 le64toh(stored.outcome)};
	return header->lag_ms >= 0 && header->outcome >= 0 &&
	       header->outcome < ANSWER_OUTCOME_COUNT;
}

bool answer_compress(int from, int to)
{
	gzFile stream = gzdopen(fcntl(to, F_DUPFD_CLOEXEC, 0), "wb1");
	char chunk[CHUNK_BYTES];
	ssize_t size = -1;

	while (stream && (size = read(from, chunk, sizeof(chunk))) > 0 &&
	       gzwrite(stream, chunk, size) == size)
		continue;
	return gzclose(stream) == Z_OK && !size;
}

bool answer_expand(int from, int to, int64_t *room)
{
	gzFile stream = gzdopen(fcntl(from, F_DUPFD_CLOEXEC, 0), "rb");
	char chunk[CHUNK_BYTES];
	int size = -1;

	if (stream)
		gzbuffer(stream, CHUNK_BYTES);
	while (stream && (size = gzread(stream, chunk, sizeof(chunk))) > 0 && size <= *room &&
	       write(to, chunk, size) == size)
		*room -= size;
	return gzclose(stream) == Z_OK && !size;
}
