#include "formats/protobuf.h"

#include <zlib.h>

#define CHUNK_BYTES 16384
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define DEFAULT_MEMORY_LEVEL 8

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_LENGTH = 2,
};

void protobuf_add_number(byte_list *message, int field, uint64_t number)
{
	if (!number)
		return;
	pack_number(message, field << 3 | WIRE_VARINT);
	pack_number(message, number);
}

void protobuf_add_bytes(byte_list *message, int field, const void *bytes, size_t size)
{
	pack_number(message, field << 3 | WIRE_LENGTH);
	pack_number(message, size);
	for (size_t i = 0; i < size; i++)
		array_push(message, {((const uint8_t *)bytes)[i]});
}

void protobuf_add_message(byte_list *message, int field, byte_list *inner)
{
	protobuf_add_bytes(message, field, inner->items, inner->count);
	array_free(inner);
}

struct protobuf_file protobuf_open(FILE *stream)
{
	z_stream *zipper = alloc_zeroed(1, sizeof(*zipper));

	if (deflateInit2(zipper, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 DEFAULT_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		alloc_fail();
	return (struct protobuf_file){.zipper = zipper, .stream = stream};
}

static void compress_fields(struct protobuf_file *file, int flush)
{
	uint8_t chunk[CHUNK_BYTES];

	file->zipper->next_in = file->fields.items;
	file->zipper->avail_in = file->fields.count;
	do {
		file->zipper->next_out = chunk;
		file->zipper->avail_out = sizeof(chunk);
		deflate(file->zipper, flush);
		fwrite(chunk, 1, sizeof(chunk) - file->zipper->avail_out, file->stream);
	} while (!file->zipper->avail_out);
	file->fields.count = 0;
}

void protobuf_flush(struct protobuf_file *file)
{
	if (file->fields.count >= CHUNK_BYTES)
		compress_fields(file, Z_NO_FLUSH);
}

void protobuf_close(struct protobuf_file *file)
{
	compress_fields(file, Z_FINISH);
	deflateEnd(file->zipper);
	free(file->zipper);
	array_free(&file->fields);
}
