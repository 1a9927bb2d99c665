#include "capture/probes/hooks.h"

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "host/maps_query.h"

const struct hook_description hooks[HOOK_COUNT] = {
	[HOOK_TASKS] = {"tasks",
			"every process and thread of the job",
			"whorl falls back on /proc",
			{"on_new_task", "on_exec"},
			"Linux 5.13 with BTF."},
	[HOOK_SCHEDULER] = {"scheduler",
			    "time on a CPU, in the run queue and blocked",
			    "whorl falls back on /proc",
			    {"on_switch", "on_waking", "on_wakeup", "on_first_wakeup"},
			    "Linux 5.13 with BTF."},
	[HOOK_SAMPLES] = {"samples",
			  "MPI time, vector use and working set",
			  "there is no verdict",
			  {"on_sample"},
			  "perf events, and CAP_PERFMON."},
	[HOOK_PAGES] = {"pages",
			"the memory of forked processes, shared memory and tmpfs",
			"the peak is found from resident sizes, and may be only a bound",
			{"on_page_release", "on_cache_removal", "on_page_allocation"},
			"Linux 5.13 with BTF."},
	[HOOK_CALLS] = {"calls",
			"file access, socket bytes and Docker containers",
			"file bytes are not counted",
			{"on_exit_begin", "on_call_return"},
			"CONFIG_FTRACE_SYSCALLS."},
	[HOOK_CALL_STARTS] = {"call-starts",
			      "the duration of each call, with --trace",
			      "there is no trace",
			      {"on_call_entry"},
			      "CONFIG_FTRACE_SYSCALLS."},
	[HOOK_RINGS] = {"io-uring",
			"file access through io_uring",
			"a job that uses it gets null totals",
			{"on_ring_result", "on_ring_request"},
			"Linux 6.1, with io_uring allowed."},
	[HOOK_FAULTS] = {"faults",
			 "page faults by mapped file",
			 "mapped files show only as opened",
			 {"on_fault"},
			 "Linux 6.1, and perf events."},
	[HOOK_SOCKET_LENGTHS] = {"socket-lengths",
				 "socket bytes and Docker containers with --light",
				 "these need the default level",
				 {"on_socket_send", "on_socket_receive"},
				 "Linux 6.3."},
	[HOOK_WALK] = {"walk",
		       "up-to-date times of sleeping threads, and the memory of pipes and sockets",
		       "a thread's totals lag while it sleeps, and that memory is left out",
		       {"on_walk", "on_buffer_walk"},
		       "BPF task iterators."},
	[HOOK_ADOPTION] = {"adoption",
			   "`whorl attach`",
			   "`whorl attach` falls back on /proc",
			   {"on_adoption"},
			   "BPF task iterators."},
	[HOOK_TASK_STORAGE] = {"task-storage",
			       "the cheapest way to follow threads",
			       "a table of up to 16,384 threads is used instead",
			       {0},
			       "Linux 5.13."},
	[HOOK_TASK_REGISTERS] = {"task-registers",
				 "the system call that a thread is in",
				 "it is read from the kernel stack",
				 {0},
				 "Linux 5.15."},
	[HOOK_FIND_VMA] = {"find-vma",
			   "library names in very short processes",
			   "their time goes to an unknown library",
			   {0},
			   "Linux 5.17."},
	[HOOK_MAPS_QUERY] = {"maps-query",
			     "the cheapest way to find a sample's library",
			     "all of a process's mappings are read, less often",
			     {0},
			     "Linux 6.11."},
	[HOOK_LOOP] = {"loop",
		       "quick loading, and long lists",
		       "a list ends after 1,024 items",
		       {0},
		       "Linux 5.17."},
	[HOOK_DIRECT_READS] = {"direct-reads",
			       "the cheapest way to inspect a system call",
			       "each file call costs more",
			       {0},
			       "Linux 6.2."},
};

bool hooks_switched_off(unsigned *set, struct error *error)
{
	AUTO_FREE char *list = alloc_string(getenv("WHORL_WITHOUT") ?: "");
	char *rest = list;

	*set = 0;
	for (char *name; (name = strtok_r(rest, ", ", &rest));) {
		int hook = 0;

		while (hook < HOOK_COUNT && strcasecmp(name, hooks[hook].name) != 0)
			hook++;
		if (hook == HOOK_COUNT) {
			error_set(error, "WHORL_WITHOUT names '%s', which is not a hook", name);
			return error_remedy(error,
					    "`whorl doctor` lists the hooks first, down to %s.",
					    hooks[HOOK_COUNT - 1].name);
		}
		*set |= HOOK_BIT(hook);
	}
	return true;
}

/* Helpers of tracing programs cannot be probed for, but perf_event programs have the same ones. */
static bool has_helper(enum bpf_func_id helper)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, helper, NULL) > 0;
}

unsigned hooks_supported_features(void)
{
	return has_helper(BPF_FUNC_task_storage_get) << HOOK_TASK_STORAGE |
	       has_helper(BPF_FUNC_task_pt_regs) << HOOK_TASK_REGISTERS |
	       has_helper(BPF_FUNC_find_vma) << HOOK_FIND_VMA |
	       maps_query_is_supported() << HOOK_MAPS_QUERY |
	       has_helper(BPF_FUNC_loop) << HOOK_LOOP;
}

/* The BPF memory allocator cannot be probed for, but this map type came in the same release. */
bool hooks_may_allocate(void)
{
	return libbpf_probe_bpf_map_type(BPF_MAP_TYPE_USER_RINGBUF, NULL) > 0;
}
