#include "model/unfinished.h"

#include "model/reader.h"

#define MAX_PROCESSES 256

static void read_process(struct reader *reader)
{
	array_push(&reader->profile->processes, {.id = reader_amount(reader, 0),
						 .pid = reader_integer(reader, 1, 0, INT32_MAX),
						 .resident_bytes = reader_amount(reader, 2)});
}

struct profile *unfinished_read(const char *path, struct error *error)
{
	static const struct reader_table table = {
		"processes",
		"SELECT id, pid, resident_bytes FROM processes WHERE end_ns = -1 AND pid"
		" ORDER BY resident_bytes DESC LIMIT ?",
		read_process};
	CLEANUP(reader_close) struct reader reader;
	CLEANUP(profile_free)
	struct profile *profile = reader_open(&reader, path, error)
					  ? reader_profile(&reader, READ_HEAD, error)
					  : NULL;

	return profile && reader_each(&reader, &table, MAX_PROCESSES, error) ? TAKE(profile) : NULL;
}
