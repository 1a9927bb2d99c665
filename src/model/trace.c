#include "model/trace.h"

#include "model/reader.h"

struct trace {
	struct reader reader; /* first, since the readers of rows get its address */
	struct profile *profile;
	bool (*visit_open_file)(const struct trace_open_file *open_file, void *context);
	bool (*visit_call)(const struct trace_call *call, void *context);
	void *context;
};

/* Each number is stored as its difference from a prediction based on the previous call. */
static uint64_t expected_offset(const struct trace_call *last)
{
	return (uint64_t)last->offset + (last->result > 0 ? last->result : 0);
}

void trace_chunk_add(struct trace_chunk *chunk, const struct trace_call *call)
{
	const struct trace_call *last = &chunk->last;

	pack_number(&chunk->bytes, call->operation);
	pack_step(&chunk->bytes, last->tid, call->tid);
	pack_step(&chunk->bytes, last->name, call->name);
	pack_step(&chunk->bytes, last->open_file, call->open_file);
	pack_step(&chunk->bytes, last->start_ns, call->start_ns);
	pack_number(&chunk->bytes, call->duration_ns);
	pack_step(&chunk->bytes, expected_offset(last), call->offset);
	pack_step(&chunk->bytes, last->result, call->result);
	chunk->last = *call;
}

void trace_chunk_free(struct trace_chunk *chunk)
{
	array_free(&chunk->bytes);
	chunk->last = (struct trace_call){0};
}

static bool is_within(int64_t value, int64_t low, int64_t high)
{
	return value >= low && value <= high;
}

static bool unpack_call(struct trace *trace, struct unpacker *source, struct trace_call *call)
{
	uint64_t stored = unpack_number(source);
	int operation =
		stored < NAMES_PER_KIND_LIMIT ? trace->reader.numbers[NAMES_OPERATION][stored] : -1;

	call->operation = operation < 0 ? OPERATION_OTHER : operation;
	call->tid = unpack_step(source, call->tid);
	call->name = unpack_step(source, call->name);
	call->open_file = unpack_step(source, call->open_file);
	call->start_ns = unpack_step(source, call->start_ns);
	call->duration_ns = unpack_number(source);
	call->offset = unpack_step(source, expected_offset(call));
	call->result = unpack_step(source, call->result);
	return !source->failed && is_within(call->tid, 0, INT32_MAX) &&
	       is_within(call->name, 1, trace->profile->names.count) &&
	       is_within(call->open_file, 0, MAX_TIME_NS) &&
	       is_within(call->start_ns, 0, MAX_TIME_NS) &&
	       is_within(call->duration_ns, 0, MAX_TIME_NS) && call->offset >= NO_OFFSET &&
	       is_within(call->result, -MAX_ERRNO, INT32_MAX);
}

static void read_calls(struct reader *reader)
{
	struct trace *trace = (struct trace *)reader;
	const uint8_t *bytes = sqlite3_column_blob(reader->row, 0);
	struct unpacker source = unpacker_of(bytes, sqlite3_column_bytes(reader->row, 0));
	struct trace_call call = {0};

	while (source.next != source.end && !reader->out_of_range && !reader->is_stopped) {
		reader->out_of_range = !unpack_call(trace, &source, &call);
		reader->is_stopped =
			!reader->out_of_range && !trace->visit_call(&call, trace->context);
	}
}

static void read_open_file(struct reader *reader)
{
	struct trace *trace = (struct trace *)reader;
	struct trace_open_file open_file = {
		.process = reader_amount(reader, 0),
		.id = reader_integer(reader, 1, 1, MAX_TIME_NS),
		.name = reader_integer(reader, 2, 1, trace->profile->names.count),
		.tid = reader_integer(reader, 3, 0, INT32_MAX),
	};

	reader_usage(reader, 4, &open_file.usage);
	reader->out_of_range |= open_file.usage.time.from > open_file.usage.time.to ||
				open_file.usage.time.to > MAX_TIME_NS;
	reader->is_stopped =
		!reader->out_of_range && !trace->visit_open_file(&open_file, trace->context);
}

struct trace *trace_open(const char *path, bool with_address_samples, struct error *error)
{
	CLEANUP(trace_close) struct trace *trace = alloc_zeroed(1, sizeof(*trace));

	if (reader_open(&trace->reader, path, error))
		trace->profile = reader_profile(
			&trace->reader,
			with_address_samples ? READ_ALL : READ_ALL_BUT_ADDRESS_SAMPLES, error);
	if (!trace->profile || (!(profile_number(trace->profile, "finished") > 0) &&
				!(profile_number(trace->profile, "snapshot") > 0) &&
				!reader_switch_to_copy(&trace->reader, error)))
		return NULL;
	return TAKE(trace);
}

void trace_close(struct trace **address)
{
	struct trace *trace = TAKE(*address);

	if (!trace)
		return;
	profile_free(&trace->profile);
	reader_close(&trace->reader);
	free(trace);
}

const struct profile *trace_profile(const struct trace *trace)
{
	return trace->profile;
}

bool trace_each_open_file(struct trace *trace, int64_t process,
			  bool (*visit)(const struct trace_open_file *open_file, void *context),
			  void *context, struct error *error)
{
	static const struct reader_table table = {"openings",
						  "SELECT process, id, path, tid, figures FROM "
						  "openings WHERE process = ? ORDER BY id",
						  read_open_file};

	trace->visit_open_file = visit;
	trace->context = context;
	trace->reader.is_stopped = false;
	return reader_each(&trace->reader, &table, process, error);
}

bool trace_each_call(struct trace *trace, int64_t process,
		     bool (*visit)(const struct trace_call *call, void *context), void *context,
		     struct error *error)
{
	static const struct reader_table table = {
		"calls", "SELECT packed FROM calls WHERE process = ? ORDER BY rowid", read_calls};

	trace->visit_call = visit;
	trace->context = context;
	trace->reader.is_stopped = false;
	return reader_each(&trace->reader, &table, process, error);
}
