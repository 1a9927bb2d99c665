/*
 * The Trace Event Format, an event to a line. Slices on a thread must nest, so only calls are put
 * there: they follow one another. Programs and files overlap freely, and are asynchronous slices.
 */
#include <string.h>

#include "base/clock.h"
#include "formats/exporter.h"
#include "formats/span_attributes.h"
#include "model/names.h"

/* The track for the job as a whole. Every Linux pid is lower. */
#define JOB_PID 4194304
#define MICROSECOND_DECIMALS 3
/* The event of a call up to its path: six numbers, and the names around them. */
#define CALL_BYTES (6 * DECIMAL_BYTES + 128)

struct perfetto {
	struct span_tree *tree;
	FILE *stream;
	const struct process_span *process;
	int64_t events, slices;
};

/* Pids repeat across nodes and Perfetto's have 32 bits, so a merged profile's are renumbered. */
static int64_t track_of(const struct perfetto *perfetto, const struct profile_process *row)
{
	const struct profile *profile = perfetto->tree->profile;

	while (row->node && row->origin == ORIGIN_EXEC && row->parent)
		row = &profile->processes.items[row->parent - 1];
	return row->node ? JOB_PID + row->id : row->pid;
}

/* The caller adds members, and closes the object. */
static void begin_event(struct perfetto *perfetto, char phase, const char *name, int64_t pid,
			int64_t tid, int64_t ns)
{
	FILE *stream = perfetto->stream;

	put(stream, perfetto->events++ ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	putc_unlocked(phase, stream);
	put(stream, "\",\"name\":");
	put_text(stream, name, NO_LIMIT);
	put_integer(stream, ",\"pid\":", pid);
	put_integer(stream, ",\"tid\":", tid);
	put(stream, ",\"ts\":");
	put_decimal(stream, ns, MICROSECOND_DECIMALS);
}

static void name_track(struct perfetto *perfetto, const char *what, int64_t pid, int64_t tid,
		       const char *name)
{
	begin_event(perfetto, 'M', what, pid, tid, 0);
	put(perfetto->stream, ",\"args\":{\"name\":");
	put_text(perfetto->stream, name, NO_LIMIT);
	put(perfetto->stream, "}}");
}

struct slice {
	const char *category, *name;
	int64_t pid;
	struct span_time time;
};

static void put_slice_edge(struct perfetto *perfetto, const struct slice *slice, char phase,
			   int64_t ns)
{
	begin_event(perfetto, phase, slice->name, slice->pid, slice->pid, ns);
	put(perfetto->stream, ",\"cat\":");
	put_text(perfetto->stream, slice->category, NO_LIMIT);
	/* A plain "id" would put the slice outside its process. */
	put_integer(perfetto->stream, ",\"id2\":{\"local\":\"", perfetto->slices);
	put(perfetto->stream, "\"}");
}

static struct attributes begin_slice(struct perfetto *perfetto, const struct slice *slice)
{
	perfetto->slices++;
	put_slice_edge(perfetto, slice, 'b', slice->time.start_ns);
	put(perfetto->stream, ",\"args\":{");
	return (struct attributes){.stream = perfetto->stream};
}

static void end_slice(struct perfetto *perfetto, const struct slice *slice)
{
	put(perfetto->stream, "}}");
	put_slice_edge(perfetto, slice, 'e', slice->time.end_ns);
	put(perfetto->stream, "}");
}

/* Perfetto names a counter by the event and the argument together. */
static void write_counter(struct perfetto *perfetto, const char *name, const char *argument,
			  double at_s, double value)
{
	if (!isfinite(value))
		return;
	begin_event(perfetto, 'C', name, JOB_PID, JOB_PID, llround(at_s * SECOND_NS));
	fprintf(perfetto->stream, ",\"args\":{\"%s\":%.15g}}", argument, value);
}

static void write_job(struct perfetto *perfetto)
{
	const struct span_tree *tree = perfetto->tree;
	struct slice slice = {"job", tree->name, JOB_PID, tree->time};
	struct attributes list;

	name_track(perfetto, "process_name", JOB_PID, JOB_PID, "whole job");
	list = begin_slice(perfetto, &slice);
	add_job_attributes(&list, tree);
	end_slice(perfetto, &slice);
	array_each (bin, &tree->fingerprint->timeline) {
		double at_s = bin->start_s, width_s = bin->end_s - at_s;

		write_counter(perfetto, "cores", "busy", at_s, bin->cores_busy);
		write_counter(perfetto, "memory", "bytes", at_s, bin->memory_bytes);
		write_counter(perfetto, "files read", "bytes/s", at_s,
			      round(bin->read_bytes / width_s));
		write_counter(perfetto, "files written", "bytes/s", at_s,
			      round(bin->write_bytes / width_s));
		write_counter(perfetto, "network sent", "bytes/s", at_s,
			      round(bin->sent_bytes / width_s));
		write_counter(perfetto, "network received", "bytes/s", at_s,
			      round(bin->received_bytes / width_s));
	}
}

static bool write_file(const struct file_span *file, const struct usage *usage, void *context)
{
	struct perfetto *perfetto = context;

	/* In a trace, each failed call has a slice of its own. */
	if (file->error && perfetto->tree->is_traced)
		return false;

	AUTO_FREE char *path = file_path(&perfetto->tree->files, file->name);
	struct slice slice = {file->error ? "failure" : "file", path,
			      track_of(perfetto, perfetto->process->row), file->time};
	struct attributes list = begin_slice(perfetto, &slice);

	add_file_attributes(&list, perfetto->tree, perfetto->process, file, usage);
	end_slice(perfetto, &slice);
	return !ferror_unlocked(perfetto->stream);
}

/*
 * Calls are most of the file, which a browser must hold, so their arguments have short names.
 * The line is put together in memory, which is quicker than a stdio call for each piece.
 */
static bool write_call(const struct trace_call *call, void *context)
{
	struct perfetto *perfetto = context;
	struct span_time time = span_time_of_call(call, perfetto->process->time);
	char line[CALL_BYTES], *end = stpcpy(line, ",\n{\"ph\":\"X\",\"name\":\"");

	end = stpcpy(end, names_get(NAMES_OPERATION, call->operation));
	end = append_decimal(stpcpy(end, "\",\"pid\":"), track_of(perfetto, perfetto->process->row),
			     0);
	end = append_decimal(stpcpy(end, ",\"tid\":"), call->tid, 0);
	end = append_decimal(stpcpy(end, ",\"ts\":"), time.start_ns, MICROSECOND_DECIMALS);
	end = append_decimal(stpcpy(end, ",\"dur\":"), time.end_ns - time.start_ns,
			     MICROSECOND_DECIMALS);
	end = stpcpy(end, ",\"args\":{");
	if (call->offset != NO_OFFSET)
		end = stpcpy(append_decimal(stpcpy(end, "\"offset\":"), call->offset, 0), ",");
	if (call->result < 0)
		end += sprintf(end, "\"error\":\"%s\",", errno_name(-call->result));
	else if (call->operation < DIRECTIONS)
		end = stpcpy(append_decimal(stpcpy(end, "\"bytes\":"), call->result, 0), ",");
	end = stpcpy(end, "\"path\":");
	fwrite_unlocked(line, 1, end - line, perfetto->stream);
	put(perfetto->stream, span_tree_quoted_path(perfetto->tree, call->name, NO_LIMIT));
	put(perfetto->stream, "}}");
	return !ferror_unlocked(perfetto->stream);
}

static bool write_process(struct perfetto *perfetto, const struct process_span *process,
			  struct error *error)
{
	struct span_tree *tree = perfetto->tree;
	const struct profile_process *row = process->row;
	struct slice slice = {"process", row->program, track_of(perfetto, row), process->time};
	struct attributes list;

	perfetto->process = process;
	name_track(perfetto, "process_name", track_of(perfetto, row), track_of(perfetto, row),
		   row->program);
	list = begin_slice(perfetto, &slice);
	add_process_attributes(&list, tree, process);
	end_slice(perfetto, &slice);
	return span_tree_each_file(tree, process, write_file, perfetto, error) &&
	       (!tree->is_traced ||
		trace_each_call(tree->trace, row->id, write_call, perfetto, error));
}

/* A timeline exists to show the calls, so they are written with or without --calls. */
static bool perfetto_write(struct span_tree *tree, bool with_calls __attribute__((unused)),
			   FILE *stream, struct error *error)
{
	const struct profile *profile = tree->profile;
	struct perfetto perfetto = {.tree = tree, .stream = stream};

	put(stream, "{\"traceEvents\":[");
	write_job(&perfetto);
	array_each (thread, &profile->threads)
		name_track(&perfetto, "thread_name",
			   track_of(&perfetto, &profile->processes.items[thread->process - 1]),
			   thread->tid, thread->name);
	array_each (process, &tree->processes)
		if (!ferror(stream) && !write_process(&perfetto, process, error))
			return false;
	put(stream, "\n]}\n");
	return true;
}

const struct exporter perfetto_exporter = {.name = "perfetto", .write = perfetto_write};
