/* Separates the processes of container runtimes from those that run inside the containers. */
#pragma once

#include "bpf/records.h"
#include "host/runtimes/table.h"
#include "model/profile_writer.h"

/* A process's relation to containers. A forked child inherits its parent's. */
struct container_position {
	size_t launch; /* from 1, for a part of a runtime */
	bool is_starter;
	int64_t container;
	uint32_t mount_namespace;
};

struct runtime_launch {
	const struct runtime *runtime;
	pid_t first_pid;
	struct container_view view;
	uint32_t outside_namespace; /* where the runtime began */
	/* Of a container that was already running. The number is reused once it has ended. */
	uint32_t found_namespace;
	pid_t found_pid;
	int64_t start_ns;
	int64_t container;
	char *engine_id, *image;
};

struct containers {
	struct profile_writer *writer;
	ARRAY(struct runtime_launch) launches;
	int64_t count;
};

/* `parent` is NULL when it is not in the job. `tag` is as in struct exec_record, or NULL. */
struct container_position containers_place(struct containers *containers,
					   const struct container_position *parent,
					   const struct process_facts *process, const char *tag,
					   int64_t time_ns);
void containers_expect(struct containers *containers, const struct container_position *client,
		       const struct container_record *request, int64_t time_ns);
/* The name of the runtime that the process is a part of, or NULL. */
const char *containers_runtime(const struct containers *containers,
			       const struct container_position *position);
void containers_free(struct containers *containers);
