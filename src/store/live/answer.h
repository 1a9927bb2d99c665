/* The file in which a recording answers a request: a header, and a compressed snapshot. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_SNAPSHOT_BYTES (256 << 20)

enum answer_outcome {
	ANSWER_HAS_SNAPSHOT,
	ANSWER_NOT_SAVED,
	ANSWER_TOO_LARGE,
	ANSWER_OUTCOME_COUNT
};

struct answer_header {
	int64_t request; /* the size that the file of requests had */
	int64_t lag_ms;	 /* from the snapshot's last moment until this was written */
	int64_t outcome;
};

bool answer_write_header(int file, struct answer_header header);
bool answer_read_header(int file, struct answer_header *header);
/* Each copies from the position of one descriptor to another, and leaves both open. */
bool answer_compress(int from, int to);
/* It fails rather than write more than `*room` bytes, and takes what it wrote from that. */
bool answer_expand(int from, int to, int64_t *room);
