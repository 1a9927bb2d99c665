#include "capture/containers.h"

#include <string.h>

static struct runtime_launch *launch_of(const struct containers *containers,
					const struct container_position *position)
{
	return position && position->launch ? &containers->launches.items[position->launch - 1]
					    : NULL;
}

const char *containers_runtime(const struct containers *containers,
			       const struct container_position *position)
{
	const struct runtime_launch *launch = launch_of(containers, position);

	return launch ? launch->runtime->name : NULL;
}

static int64_t start_container(struct containers *containers, struct runtime_launch *launch,
			       const struct process_facts *payload)
{
	if (launch->container)
		return launch->container;
	launch->container = ++containers->count;
	launch->view.payload = payload;
	launch->image = launch->image ?: launch->runtime->image(&launch->view);
	profile_put_container(
		containers->writer,
		&(struct profile_container){launch->container, (char *)launch->runtime->name,
					    launch->image, launch->engine_id, launch->start_ns});
	container_view_free(&launch->view);
	free(TAKE(launch->image));
	return launch->container;
}

/* For a process whose launch was not seen. Those in one mount namespace are in one container. */
static int64_t recognise(struct containers *containers, const struct process_facts *process,
			 int64_t time_ns)
{
	struct runtime_launch found = {
		.view.payload = process,
		.found_namespace = process->mount_namespace,
		.found_pid = process->pid,
		.start_ns = time_ns,
	};

	array_each (launch, &containers->launches)
		if (launch->found_namespace &&
		    launch->found_namespace == process->mount_namespace &&
		    process_namespace(launch->found_pid, "mnt") == launch->found_namespace)
			return launch->container;
	found.runtime = runtime_around(&found.view);
	if (!found.runtime)
		return 0;
	return start_container(containers, array_push(&containers->launches, found), process);
}

static size_t find_tagged(const struct containers *containers, const char *tag)
{
	for (size_t number = containers->launches.count; tag && *tag && number; number--) {
		const char *id = containers->launches.items[number - 1].engine_id;

		if (id && !memcmp(id, tag, CONTAINER_TAG_BYTES))
			return number;
	}
	return 0;
}

static bool is_payload(const struct runtime_launch *launch,
		       const struct container_position *position,
		       const struct process_facts *process)
{
	if (launch->runtime->becomes_payload && process->pid == launch->first_pid)
		return true;
	return position->is_starter && !runtime_is_helper(process) &&
	       !runtime_is_starter(launch->runtime, process) &&
	       process->mount_namespace != launch->outside_namespace;
}

struct container_position containers_place(struct containers *containers,
					   const struct container_position *parent,
					   const struct process_facts *process, const char *tag,
					   int64_t time_ns)
{
	const struct runtime *own = runtime_of_program(process);
	struct container_position position = parent ? *parent : (struct container_position){0};
	size_t tagged = find_tagged(containers, tag);

	if (tagged) {
		position = (struct container_position){.launch = tagged, .is_starter = true};
	} else if (own && !position.launch) {
		array_push(&containers->launches, {.runtime = own,
						   .first_pid = process->pid,
						   .outside_namespace = process->mount_namespace,
						   .start_ns = time_ns});
		position.launch = containers->launches.count;
	}

	struct runtime_launch *launch = launch_of(containers, &position);

	if (!launch) {
		if (!parent || parent->mount_namespace != process->mount_namespace)
			position.container =
				recognise(containers, process, time_ns) ?: position.container;
	} else if (!own && is_payload(launch, &position, process)) {
		position = (struct container_position){
			.container = start_container(containers, launch, process)};
	} else {
		position.is_starter = runtime_is_starter(launch->runtime, process);
		if (own && !launch->container)
			array_push(&launch->view.commands,
				   words_copy(process->arguments.bytes, process->arguments.size));
	}
	position.mount_namespace = process->mount_namespace;
	return position;
}

void containers_expect(struct containers *containers, const struct container_position *client,
		       const struct container_record *request, int64_t time_ns)
{
	const struct runtime_launch *asking = launch_of(containers, client);
	AUTO_FREE char *socket = alloc_copy(request->socket_path, sizeof(request->socket_path));
	struct runtime_launch launch = {
		.runtime = &docker_runtime,
		.start_ns = asking ? asking->start_ns : time_ns,
		.engine_id = alloc_copy(request->id, sizeof(request->id)),
	};

	launch.image = docker_runtime.image(&(struct container_view){
		.engine_id = launch.engine_id,
		.engine_socket = *socket == '/' ? socket : NULL,
	});
	array_push(&containers->launches, launch);
}

void containers_free(struct containers *containers)
{
	array_each (launch, &containers->launches) {
		container_view_free(&launch->view);
		free(launch->engine_id);
		free(launch->image);
	}
	array_free(&containers->launches);
}
