#include "formats/otlp/span_writer.h"

#include "base/hash.h"
#include "formats/span_attributes.h"

/* Measured as JSON. Tempo's limit of 5 MB applies to protobuf, which is smaller. */
#define MAX_TRACE_BYTES 4000000
#define MAX_REQUEST_BYTES 1000000
#define SPAN_KIND_INTERNAL "1"
#define STATUS_CODE_ERROR "2"

void span_writer_open(struct span_writer *writer)
{
	writer->stream = alloc_checked(open_memstream(&writer->request, &writer->request_size));
	writer->trace = 1;
}

void span_writer_close(struct span_writer *writer)
{
	close_stream(&writer->stream);
	free(writer->request);
	json_decref(writer->resource);
}

static struct attributes *begin_attributes(struct span_writer *writer)
{
	put(writer->stream, "\"attributes\":[");
	writer->attributes = (struct attributes){.stream = writer->stream, .is_otlp = true};
	return &writer->attributes;
}

static void begin_request(struct span_writer *writer)
{
	put(writer->stream, "{\"resourceSpans\":[{\"resource\":{");
	attributes_from(begin_attributes(writer), writer->resource);
	put(writer->stream, "]},\"scopeSpans\":[{\"scope\":{\"name\":\"whorl\",\"version\":"
			    "\"" WHORL_VERSION "\"},\"spans\":[");
}

void span_writer_flush(struct span_writer *writer)
{
	if (!ftell(writer->stream))
		return;
	put(writer->stream, "]}]}]}");
	/* A stream in memory can fail only for lack of memory. */
	alloc_checked(fflush(writer->stream) || ferror(writer->stream) ? NULL : writer->request);
	writer->has_failed =
		writer->has_failed ||
		!writer->deliver(writer->request, writer->request_size, writer->context);
	if (!writer->has_failed)
		writer->delivered = writer->count;
	writer->trace_bytes += writer->request_size;
	rewind(writer->stream);
}

/* An id of 0 is invalid. */
static void put_span_id(FILE *stream, const struct span_node *node, uint32_t trace)
{
	put_hex(stream,
		(trace == node->first_trace ? node->id : hash_number(node->id, trace)) ?: 1);
}

static void put_ids(struct span_writer *writer, const struct span_node *node, uint32_t trace)
{
	uint64_t low = writer->job_id[1];

	put(writer->stream, "{\"traceId\":\"");
	put_hex(writer->stream, writer->job_id[0]);
	put_hex(writer->stream,
		trace == 1 ? low : hash_number(hash_number(low, writer->variant), trace));
	put(writer->stream, "\",\"spanId\":\"");
	put_span_id(writer->stream, node, trace);
}

static struct attributes *begin_span(struct span_writer *writer, struct span_node *node,
				     bool is_first)
{
	FILE *stream = writer->stream;

	if (node->parent && node->parent->last_trace != writer->trace) {
		struct attributes *list = begin_span(writer, node->parent, is_first);

		attribute_text(list, SPAN_TYPE_KEY, "continuation");
		attribute_integer(list, "whorl.trace.number", writer->trace);
		span_writer_end(writer, NULL);
		is_first = false;
	}
	writer->count++;
	node->last_trace = writer->trace;
	node->first_trace = node->first_trace ?: writer->trace;
	put(stream, is_first ? "" : ",");
	put_ids(writer, node, writer->trace);
	if (node->parent) {
		put(stream, "\",\"parentSpanId\":\"");
		put_span_id(stream, node->parent, writer->trace);
	}
	put(stream, "\",\"name\":");
	put_text(stream, *node->name ? node->name : "unnamed", OTLP_TEXT_BYTES);
	put_integer(stream, ",\"kind\":" SPAN_KIND_INTERNAL ",\"startTimeUnixNano\":\"",
		    writer->started_ns + node->time.start_ns);
	put_integer(stream, "\",\"endTimeUnixNano\":\"", writer->started_ns + node->time.end_ns);
	put(stream, "\",");
	if (node->first_trace != writer->trace) {
		put(stream, "\"links\":[");
		put_ids(writer, node, node->first_trace);
		put(stream, "\"}],");
	}
	return begin_attributes(writer);
}

struct attributes *span_writer_begin(struct span_writer *writer, struct span_node *node)
{
	size_t bytes = ftell(writer->stream);
	bool trace_is_full = writer->trace_bytes + bytes >= MAX_TRACE_BYTES;
	bool is_first = !bytes || trace_is_full || bytes >= MAX_REQUEST_BYTES;

	if (is_first) {
		span_writer_flush(writer);
		begin_request(writer);
	}
	if (trace_is_full) {
		writer->trace++;
		writer->trace_bytes = 0;
	}
	return begin_span(writer, node, is_first);
}

void span_writer_end(struct span_writer *writer, const char *failure)
{
	put(writer->stream, "]");
	if (failure) {
		put(writer->stream, ",\"status\":{\"code\":" STATUS_CODE_ERROR ",\"message\":");
		put_text(writer->stream, failure, OTLP_TEXT_BYTES);
		put(writer->stream, "}");
	}
	put(writer->stream, "}");
}
