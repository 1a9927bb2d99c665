/* The CPU time in which each process decompressed data, from the stack samples. */
#pragma once

#include "analysis/files/table.h"

struct decompressor {
	uint32_t process;
	int32_t function; /* the user's that asked for it, or 0 */
	double time_s;
	bool is_hdf5;
};

struct decompression {
	ARRAY(struct decompressor) decompressors; /* by process and function */
	double *read_bytes;			  /* by process */
};

struct decompression *decompression_find(const struct file_table *table);
void decompression_free(struct decompression *decompression);

/*
 * The decompression that belongs to `bytes` of a process's reads of one file. No stack says which
 * file's data it works on, so it is divided by the bytes read. What other functions decompress than
 * those which read the file is left out.
 */
struct decompressor decompression_of(const struct decompression *decompression,
				     const struct file_table *table, const struct profile_use *use,
				     double bytes);
