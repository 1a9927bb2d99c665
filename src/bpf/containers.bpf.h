/*
 * The Docker engine starts a container as its own child, not as the client's. The client's request
 * names the container, and its cgroup has the same name. So the first program in that cgroup
 * belongs to the job, and no other job's program is mistaken for it.
 */
#pragma once

#include "bpf/sending.bpf.h"

struct container_id {
	char digits[CONTAINER_ID_BYTES];
};

struct expected_container {
	struct task_identity client;
	char tag[CONTAINER_TAG_BYTES];
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, struct container_id);
	__type(value, struct expected_container);
} expected_containers SEC(".maps");

bool any_container_expected;

static __always_inline bool starts_with(const char *text, const char *prefix, const __u32 length)
{
	__u8 difference = 0;

#pragma unroll
	for (__u32 i = 0; i < length; i++)
		difference |= text[i] ^ prefix[i];
	return !difference;
}

#define STARTS_WITH(text, literal) starts_with(text, literal, sizeof(literal) - 1)

struct start_request {
	char method[sizeof("POST /v1.41") - 1];
	char collection[sizeof("/containers/") - 1];
	struct container_id id;
	char action[sizeof("/start") - 1];
};

/* Called for what the job writes to a Unix socket. */
__noinline int notice_container_start(__u64 buffer, __u64 size, __u64 socket)
{
	struct start_request request;

	if (size < sizeof(request) ||
	    bpf_probe_read_user(&request, sizeof(request), (void *)buffer))
		return 0;
	if (!STARTS_WITH(request.method, "POST /v") ||
	    !STARTS_WITH(request.collection, "/containers/") ||
	    !STARTS_WITH(request.action, "/start"))
		return 0;

	struct task_struct *task = current_task();
	struct thread *thread = thread_find(task);

	if (!thread)
		return 0;

	struct expected_container expected = {.client = thread->who};

	__builtin_memcpy(expected.tag, &request.id, sizeof(expected.tag));
	any_container_expected = true;
	bpf_map_update_elem(&expected_containers, &request.id, &expected, BPF_ANY);

	struct container_record *record =
		record_begin(RECORD_CONTAINER, sizeof(*record), thread, task);

	if (!record)
		return 0;
	bpf_probe_read_kernel(record->id, sizeof(record->id), &request.id);
	record->socket_path[0] = '\0';
	if (bpf_core_type_exists(struct unix_sock)) {
		struct unix_sock *engine = (void *)BPF_CORE_READ((struct unix_sock *)socket, peer);
		struct unix_address *address = BPF_CORE_READ(engine, addr);
		/* The path follows the address family. */
		char *path = (char *)address + bpf_core_field_offset(address->name) + sizeof(__u16);

		bpf_probe_read_kernel_str(record->socket_path, sizeof(record->socket_path), path);
	}
	/* The engine forgets a short-lived container, so it must be asked at once. */
	bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	return 0;
}

#define SCOPE_PREFIX "docker-"

__noinline int take_expected(__u64 cgroup, struct expected_container *out)
{
	char name[sizeof(SCOPE_PREFIX) + CONTAINER_ID_BYTES] = {};

	bpf_probe_read_kernel_str(name, sizeof(name),
				  BPF_CORE_READ((struct cgroup *)cgroup, kn, name));

	__u64 skipped = STARTS_WITH(name, SCOPE_PREFIX) ? sizeof(SCOPE_PREFIX) - 1 : 0;

	/*
	 * Otherwise clang 20 turns the addition into an OR, which the verifier forbids on a
	 * pointer.
	 */
	barrier_var(skipped);

	const char *id = name + skipped;
	struct expected_container *expected = bpf_map_lookup_elem(&expected_containers, id);

	if (!expected || !out)
		return false;
	*out = *expected;
	bpf_map_delete_elem(&expected_containers, id);
	return true;
}

/* A process that `docker exec` adds to a running container is never its PID 1. */
static __always_inline bool may_be_first(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u32 level = BPF_CORE_READ(pid, level);
	struct upid *innermost = pid_at_level(pid, level);

	return level == 0 || BPF_CORE_READ(innermost, nr) == 1;
}

/* Returns whether the task is the first of a container that a job asked for, and who asked. */
static __always_inline bool is_expected_container(struct task_struct *task,
						  struct expected_container *out)
{
	if (!any_container_expected || !may_be_first(task))
		return false;

	struct css_set *set = BPF_CORE_READ(task, cgroups);

	if (take_expected((__u64)BPF_CORE_READ(set, dfl_cgrp), out))
		return true;
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, pids_cgrp_id))
		return false;

	/* Under cgroup v1 the unified hierarchy may be unused. */
	void **controllers = (void *)((char *)set + bpf_core_field_offset(set->subsys));
	struct cgroup_subsys_state *pids;

	bpf_probe_read_kernel(&pids, sizeof(void *),
			      controllers +
				      bpf_core_enum_value(enum cgroup_subsys_id, pids_cgrp_id));
	return take_expected((__u64)BPF_CORE_READ(pids, cgroup), out);
}
