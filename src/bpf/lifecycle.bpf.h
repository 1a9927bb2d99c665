/* Decides which threads belong to a recording: the claimed ones, and their descendants. */
#pragma once

#include "bpf/address_spaces.bpf.h"
#include "bpf/containers.bpf.h"
#include "bpf/oom.bpf.h"
#include "bpf/open_files.bpf.h"
#include "bpf/opt_in.bpf.h"

#define CLONE_THREAD 0x10000

/* Keyed by the id that the loader sees. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4096);
	__type(key, __u32);
	__type(value, struct process_claim);
} claims SEC(".maps");

/* The kernel clears clear_child_tid before the task ends, so the address is saved here. */
static __always_inline void remember_exit_word(struct thread *thread, struct task_struct *task)
{
	struct exit_word word = {thread->who.process, (__u64)BPF_CORE_READ(task, clear_child_tid)};
	__u8 present = 1;

	thread->exit_word = word.address;
	bpf_map_update_elem(&exit_words, &word, &present, BPF_ANY);
}

static __always_inline void forget_exit_word(const struct thread *thread)
{
	struct exit_word word = {thread->who.process, thread->exit_word};

	if (word.address)
		bpf_map_delete_elem(&exit_words, &word);
}

static __always_inline __u64 first_stack_top(struct task_struct *task)
{
	return bpf_core_field_exists(struct mm_struct, start_stack)
		       ? BPF_CORE_READ(task, mm, start_stack)
		       : 0;
}

static __always_inline void thread_end(struct thread *thread, struct task_struct *task)
{
	forget_exit_word(thread);
	thread->oom_limit = oom_limit_of(task);
	record_plain(RECORD_EXIT, thread, task);
	thread_forget(task);
}

/* The recording that has claimed the current thread in that way, or 0. */
__noinline __u32 take_claim(enum claim_kind kind)
{
	__u32 id = visible_id(bpf_get_current_task(), own_pid_namespace);
	struct process_claim *claim = bpf_map_lookup_elem(&claims, &id);

	if (!claim || claim->kind != kind)
		return 0;

	__u32 recording = claim->recording;
	const struct recording_settings *settings =
		bpf_map_lookup_elem(&settings_table, &recording);

	bpf_map_delete_elem(&claims, &id);
	/* The PID may have been reused by another user's process. */
	return settings && may_see(bpf_get_current_task(), settings->owner) ? recording : 0;
}

/* A thread belongs to one recording. The daemon forwards its records to any enclosing recording. */
static __always_inline void nest(struct thread *thread, const struct thread *parent)
{
	struct recording_losses *losses = bpf_map_lookup_elem(&recordings, &parent->who.recording);

	if (thread->id_namespace == parent->id_namespace &&
	    (thread->owner == parent->owner || !parent->owner)) {
		thread->outer = parent->who.recording;
		thread->scope |= parent->scope;
		thread->who.parent = parent->who.process;
	} else if (losses) {
		atomic_add(&losses->threads, 1);
	}
}

/* Unlike sched_process_fork, this also sees io_uring's worker threads. */
SEC("tp_btf/task_newtask")
int on_new_task(__u64 *context)
{
	struct task_struct *child = (void *)context[0];
	struct thread *parent = thread_find(current_task());

	bool may_be_claimed = (!parent || is_shared) && !(context[1] & CLONE_THREAD);
	__u32 claimant = may_be_claimed ? take_claim(CLAIM_NEXT_CHILD) : 0;
	__u32 recording = claimant ?: parent ? parent->who.recording : 0;
	struct thread *thread = recording ? thread_create(child, recording, STATE_PREEMPTED) : NULL;

	if (!thread)
		return 0;
	if (claimant || !parent) {
		thread->before_exec = true;
		if (is_shared && parent)
			nest(thread, parent);
		return 0;
	}
	thread->outer = parent->outer;
	thread->scope = parent->scope;
	thread->pages.group = parent->pages.group;
	thread_show(thread, !parent->is_hidden);
	thread->who.is_born_inside = true;
	thread->stack.top = parent->stack.top;
	if (context[1] & CLONE_THREAD) {
		thread->who.process = parent->who.process;
		thread->who.parent = parent->who.parent;
		remember_exit_word(thread, child);

		struct pt_regs *registers = user_registers(child);

		thread->stack.top = BPF_CORE_READ(registers, sp);
	} else {
		thread->who.parent = parent->who.process;
		address_space_note(thread, child);
	}
	record_plain(RECORD_START, thread, child);
	return 0;
}

/* A ring buffer reservation needs a constant size. Most programs fit the smaller one. */
#define SMALL_WORDS_BYTES 8192

/* The environment follows the arguments in the program's memory too. */
static __always_inline void copy_words(struct exec_record *record, const char *words,
				       __u64 argument_size, __u64 size, const __u32 capacity)
{
	barrier_var(size);
	if (size <= capacity) {
		bpf_probe_read_user(record->words, size, words);
		record->argument_bytes = argument_size;
		record->environment_bytes = size - argument_size;
	}
}

static __always_inline void copy_long_words(struct exec_record *record, const char *words,
					    __u64 argument_size, __u64 size)
{
	const __u32 half = ENVIRONMENT_BYTES / 2;
	__u64 kept = argument_size, environment_size = size - argument_size;

	barrier_var(kept);
	if (kept > ARGUMENT_BYTES)
		kept = ARGUMENT_BYTES;
	bpf_probe_read_user(record->words, kept, words);
	record->argument_bytes = kept;
	barrier_var(environment_size);
	if (environment_size <= ENVIRONMENT_BYTES) {
		bpf_probe_read_user(record->words + kept, environment_size, words + argument_size);
		record->environment_bytes = environment_size;
		return;
	}
	bpf_probe_read_user(record->words + kept, half, words + argument_size);
	record->words[kept + half - 1] = '\0';
	bpf_probe_read_user(record->words + kept + half, half, words + size - half);
	record->environment_bytes = ENVIRONMENT_BYTES;
}

static __always_inline void send_exec(struct thread *thread, const char *container_tag, __u64 size,
				      const __u32 capacity)
{
	struct task_struct *task = (void *)thread->task;
	struct mm_struct *mm = BPF_CORE_READ(task, mm);
	const char *words = (char *)BPF_CORE_READ(mm, arg_start);
	__u64 argument_size = size ? BPF_CORE_READ(mm, env_start) - (__u64)words : 0;
	struct exec_record *record =
		record_begin(RECORD_EXEC, sizeof(*record) + capacity, thread, task);

	if (!record) {
		if (opted_in_scope >= 0 && !thread->who.parent)
			end_if_opted_in(thread->who.recording);
		return;
	}
	__builtin_memcpy(record->container_tag, container_tag, CONTAINER_TAG_BYTES);
	record->mount_namespace = BPF_CORE_READ(task, nsproxy, mnt_ns, ns.inum);
	/* A hidden program gets only the name that `ps` shows to everyone. */
	bpf_probe_read_kernel_str(
		record->program, sizeof(record->program),
		thread->is_hidden ? (void *)record->base.name
				  : BPF_CORE_READ(mm, exe_file, f_path.dentry, d_name.name));
	record->argument_bytes = record->environment_bytes = 0;
	if (capacity <= SMALL_WORDS_BYTES)
		copy_words(record, words, argument_size, size, capacity);
	else
		copy_long_words(record, words, argument_size, size);
	/* Wake the daemon, which has to start a recorder. */
	if (opted_in_scope >= 0 && !thread->who.parent)
		bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
	else
		record_end(record);
}

/*
 * Each size has a function of its own. Where reservations of two sizes meet in one function, recent
 * kernels verify the whole program a second time.
 */
__noinline int send_small_exec(struct thread *thread, struct expected_container *container,
			       __u64 size)
{
	if (thread && container)
		send_exec(thread, container->tag, size, SMALL_WORDS_BYTES);
	return 0;
}

__noinline int send_large_exec(struct thread *thread, struct expected_container *container,
			       __u64 size)
{
	if (thread && container)
		send_exec(thread, container->tag, size, ARGUMENT_BYTES + ENVIRONMENT_BYTES);
	return 0;
}

/* Returns the recording that the current program belongs to, if it is not followed yet, or 0. */
__noinline __u32 recording_of_new_program(struct expected_container *expected)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (!expected)
		return 0;
	if (!is_expected_container(task, expected))
		return take_claim(CLAIM_NEXT_PROGRAM)
			       ?: opted_in_scope >= 0 ? begin_if_opted_in()
						      : 0;

	__u32 recording = expected->client.recording;
	const struct recording_settings *settings =
		bpf_map_lookup_elem(&settings_table, &recording);

	/* Anyone can write a request that names another user's container. */
	return settings && may_see((__u64)task, settings->owner) ? recording : 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *context)
{
	struct task_struct *task = (void *)context[0];
	struct thread *thread = thread_find(task);
	struct expected_container expected = {};

	if (thread) {
		if (is_counting_files)
			end_open_files(thread, 0, -1);
		pages_leave(thread);
		/* The thread keeps its key, which ties the new program to the old one. */
		thread->in_exec = true;
		if (!thread->before_exec)
			thread->who.parent = thread->who.process;
		thread->before_exec = false;
		thread_identify(thread, bpf_get_current_task());
		thread->named.end = 0;
		__builtin_memset(thread->wait_stacks, 0, sizeof(thread->wait_stacks));
	} else {
		__u32 recording = recording_of_new_program(&expected);

		thread = recording ? thread_create(task, recording, STATE_RUNNING) : NULL;
		if (!thread)
			return 0;
		thread->in_exec = true;
		thread->who.parent = expected.client.process;
	}
	thread->stack.top = first_stack_top(task);
	thread_show(thread, may_see(bpf_get_current_task(), thread->owner));
	address_space_note(thread, task);

	__u64 size = thread->is_hidden ? 0
				       : BPF_CORE_READ(task, mm, env_end) -
						 BPF_CORE_READ(task, mm, arg_start);

	if (size <= SMALL_WORDS_BYTES)
		send_small_exec(thread, &expected, size);
	else
		send_large_exec(thread, &expected, size);
	thread->in_exec = false;
	return 0;
}

static __always_inline struct thread *adopt_if_claimed(struct task_struct *task)
{
	__u32 id = visible_id((__u64)BPF_CORE_READ(task, group_leader), own_pid_namespace);
	struct process_claim *claim = bpf_map_lookup_elem(&claims, &id);
	__u32 state = task_state(task);

	if (!claim || claim->kind != CLAIM_PROCESS || BPF_CORE_READ(task, flags) & PF_EXITING)
		return NULL;

	const struct recording_settings *settings =
		bpf_map_lookup_elem(&settings_table, &claim->recording);

	if (!settings || !may_see(as_number(task), settings->owner))
		return NULL;

	struct thread *thread = thread_create(task, claim->recording, STATE_PREEMPTED);

	if (!thread)
		return NULL;
	thread_show(thread, true);
	if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu)) {
		thread->state = STATE_RUNNING;
	} else if (state) {
		thread->state = STATE_BLOCKED;
		thread->wait_bucket =
			WAIT_STACKS +
			(awaits_io(task) ? CALL_FILE : blocking_call_of(thread, state));
	}
	thread->who.parent = process_key(BPF_CORE_READ(task, real_parent));
	if (thread->who.tid != thread->who.pid)
		remember_exit_word(thread, task);
	/* A thread library keeps that word just above the stack. */
	thread->stack.top = thread->exit_word ?: first_stack_top(task);
	return thread;
}

/* Only one reader walks the tasks at a time. */
struct record walk_record;

static __always_inline void read_frame_registers(struct record *record, struct task_struct *task)
{
	const __u64 *registers = (const __u64 *)as_number(user_registers(task));

	record->frame_pointer = first_word(registers + SAVED_FRAME_POINTER);
#ifdef SAVED_LINK
	record->link = first_word(registers + SAVED_LINK);
#endif
}

static __always_inline __u64 add_to_fifo_key(__u64 key, struct dentry *dentry)
{
	struct fifo_name name = {};

	bpf_probe_read_kernel_str(&name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
	return fifo_key_add(key, &name);
}

/* For a task that waits at a pipe. `descriptor` is its call's first argument. */
static __always_inline __u64 fifo_key_of(struct task_struct *task, __u32 descriptor)
{
	struct nameidata *lookup = BPF_CORE_READ(task, nameidata);
	struct file *file = descriptor_file(task, descriptor);
	struct dentry *dentry =
		lookup ? BPF_CORE_READ(lookup, path.dentry) : BPF_CORE_READ(file, f_path.dentry);
	struct vfsmount *mount =
		lookup ? BPF_CORE_READ(lookup, path.mnt) : BPF_CORE_READ(file, f_path.mnt);
	struct dentry *parent = BPF_CORE_READ(dentry, d_parent);

	/* An anonymous pipe is its own parent. */
	if (parent == dentry)
		return 0;

	__u64 key = add_to_fifo_key(0, dentry);

	return parent == BPF_CORE_READ(mount, mnt_root) ? key : add_to_fifo_key(key, parent);
}

static __always_inline void read_call_registers(struct call_registers *call,
						struct task_struct *task)
{
	struct pt_regs *registers = user_registers(task);

	call->is_known = true;
	call->number = BPF_CORE_READ(registers, CALL_NUMBER);
	call->arguments[0] = BPF_CORE_READ(registers, ARGUMENT_0);
	call->arguments[1] = BPF_CORE_READ(registers, ARGUMENT_1);
	call->arguments[2] = BPF_CORE_READ(registers, ARGUMENT_2);
	call->arguments[3] = BPF_CORE_READ(registers, ARGUMENT_3);
	call->arguments[4] = BPF_CORE_READ(registers, ARGUMENT_4);
	call->stack_pointer = BPF_CORE_READ(registers, sp);
}

static __always_inline int report_progress(struct bpf_iter__task *context, bool adopts)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	struct thread *thread = thread_find(task);

	/* The thread has outlived its recording, and should cost nothing from here on. */
	if (is_shared && thread && !bpf_map_lookup_elem(&settings_table, &thread->who.recording)) {
		thread->counts_calls = false;
		forget_exit_word(thread);
		thread_forget(task);
		if (use_task_storage)
			bpf_task_storage_delete(&thread_storage, task);
		return 0;
	}
	if (!thread && adopts)
		thread = adopt_if_claimed(task);
	if (!thread || thread->before_exec || task_state(task) & TASK_DEAD)
		return 0;
	walk_record.type = RECORD_PROGRESS;
	walk_record.size = sizeof(walk_record);

	__u32 changes = thread->changes;

	record_fill(&walk_record, thread, as_number(task));
	if (walk_record.blocked_since_ns && may_see(as_number(task), thread->owner)) {
		read_frame_registers(&walk_record, task);
		read_call_registers(&walk_record.blocked_in, task);
		if (thread->wait_call == CALL_PIPE && can_read_lookups())
			walk_record.blocked_in.fifo =
				fifo_key_of(task, walk_record.blocked_in.arguments[0]);
	}
	/* A thread that changes state just now will be reported the next time. */
	if (changes % 2 == 0 && changes == thread->changes)
		bpf_seq_write(context->meta->seq, &walk_record, sizeof(walk_record));
	return 0;
}

/* Reports every followed thread, even one that sleeps throughout. */
SEC("iter/task")
int on_walk(struct bpf_iter__task *context)
{
	return report_progress(context, false);
}

/* This is a separate program because it is slow to verify, and most recordings adopt nothing. */
SEC("iter/task")
int on_adoption(struct bpf_iter__task *context)
{
	return report_progress(context, true);
}
