/*
 * Packs spans into requests, and requests into traces small enough for Tempo. A span whose
 * parent is in an earlier trace gets a continuation of that parent, which links to the original.
 */
#pragma once

#include "formats/attributes.h"
#include "formats/span_tree.h"

struct span_node {
	uint64_t id;
	struct span_node *parent;
	const char *name;
	struct span_time time;
	uint32_t first_trace, last_trace; /* count from 1; 0 until it is written */
};

struct span_writer {
	/* Set by the caller. */
	uint64_t job_id[2]; /* the id of the first trace */
	uint64_t variant;   /* keeps the later trace ids distinct with and without --calls */
	int64_t started_ns;
	json_t *resource; /* taken over */
	/* Gets each ExportTraceServiceRequest. Once it fails, the rest is discarded. */
	bool (*deliver)(const char *json, size_t size, void *context);
	void *context;

	bool has_failed;
	uint32_t trace;
	int64_t count, delivered;
	size_t trace_bytes; /* of the requests already delivered */
	FILE *stream;
	char *request;
	size_t request_size;
	struct attributes attributes;
};

void span_writer_open(struct span_writer *writer);
/* The parent must have been written. Add the span's attributes to the result, then end it. */
struct attributes *span_writer_begin(struct span_writer *writer, struct span_node *node);
/* A `failure` that is not NULL gives the span the status of an error. */
void span_writer_end(struct span_writer *writer, const char *failure);
void span_writer_flush(struct span_writer *writer);
void span_writer_close(struct span_writer *writer);
