/* Writes one Protocol Buffers message, compressed with gzip, a field at a time. */
#pragma once

#include <stdio.h>

#include "base/packing.h"

/* Each appends a field to a message in memory. A number that is 0 is the default, and left out. */
void protobuf_add_number(byte_list *message, int field, uint64_t number);
void protobuf_add_bytes(byte_list *message, int field, const void *bytes, size_t size);
/* Also for packed numbers. It empties `inner`. */
void protobuf_add_message(byte_list *message, int field, byte_list *inner);

struct protobuf_file {
	byte_list fields; /* add the outermost message's here */
	struct z_stream_s *zipper;
	FILE *stream;
};

struct protobuf_file protobuf_open(FILE *stream);
/* Writes the fields if many have gathered. The caller checks the stream for errors. */
void protobuf_flush(struct protobuf_file *file);
void protobuf_close(struct protobuf_file *file);
