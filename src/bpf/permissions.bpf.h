/* What each user may see and use when one set of probes serves many users. */
#pragma once

#include "bpf/atomics.bpf.h"
#include "bpf/kernel.h"
#include "bpf/options.bpf.h"
#include "bpf/records.h"

const volatile __u32 max_entries_per_user[SHARED_TABLE_COUNT];

__s64 held[ACCOUNTS][SHARED_TABLE_COUNT];
/* Set while the tables use all the memory that the recorder can spare. */
volatile __u32 tables_are_full;
/* Set earlier than that. Mapped libraries then get no entry, which leaves room for opened files. */
volatile __u32 tables_are_crowded;

#define MAX_USER_NAMESPACE_DEPTH 8
#define DUMPABLE_BITS 3

static __always_inline __s64 *entry_count_of(__u64 owner, enum shared_table kind)
{
	return &held[ACCOUNT_OF(owner)][kind];
}

static __always_inline bool has_room(__u32 owner, enum shared_table kind)
{
	return is_shared ? !owner || *entry_count_of(owner, kind) < max_entries_per_user[kind]
			 : !tables_are_full;
}

static __always_inline void count_entries(__u32 owner, enum shared_table kind, __s64 change)
{
	if (is_shared)
		atomic_add(entry_count_of(owner, kind), change);
}

/* A user has root's rights over a user namespace that they created, as in a rootless container. */
__noinline int was_made_by(__u64 address, __u32 user)
{
	struct user_namespace *namespace = (void *)address;

	for (int i = 0; i < MAX_USER_NAMESPACE_DEPTH && BPF_CORE_READ(namespace, level) > 1; i++)
	namespace = BPF_CORE_READ(namespace, parent);
	return BPF_CORE_READ(namespace, level) == 1 && BPF_CORE_READ(namespace, owner.val) == user;
}

static __always_inline __u64 first_word(const void *address)
{
	__u64 word;

	bpf_probe_read_kernel(&word, sizeof(word), address);
	return word;
}

#define FIRST_WORD_OF(pointer, member)                                                             \
	first_word((char *)(pointer) + bpf_core_field_offset((pointer)->member))

/* Ambient capabilities come with a login, and not from a program. */
static __always_inline bool is_plain_user(struct cred *rights, __u32 user)
{
	__u32 group = BPF_CORE_READ(rights, gid.val);

	return !((BPF_CORE_READ(rights, uid.val) ^ user) |
		 (BPF_CORE_READ(rights, euid.val) ^ user) |
		 (BPF_CORE_READ(rights, suid.val) ^ user) |
		 (BPF_CORE_READ(rights, egid.val) ^ group) |
		 (BPF_CORE_READ(rights, sgid.val) ^ group) |
		 (FIRST_WORD_OF(rights, cap_permitted) & ~FIRST_WORD_OF(rights, cap_ambient)));
}

/* If a kernel keeps the dumpable flag in an unknown place, access is denied. */
static __always_inline bool has_open_memory(struct task_struct *task, __u32 user)
{
	if (bpf_core_field_exists(task->exec_state))
		return BPF_CORE_READ(task, exec_state, dumpable) == DUMPABLE_BY_OWNER ||
		       was_made_by((__u64)BPF_CORE_READ(task, exec_state, user_ns), user);

	struct mm_struct___word *word = (void *)BPF_CORE_READ(task, mm);
	struct mm_struct___bitmap *bitmap = (void *)word;
	__u64 flags = 0;

	if (bpf_core_field_exists(word->flags))
		flags = BPF_CORE_READ(word, flags);
	else if (bpf_core_field_exists(bitmap->flags))
		flags = FIRST_WORD_OF(bitmap, flags);
	return (flags & DUMPABLE_BITS) == DUMPABLE_BY_OWNER ||
	       (bpf_core_field_exists(word->user_ns) &&
		was_made_by((__u64)BPF_CORE_READ(word, user_ns), user));
}

__noinline int could_debug(__u64 task_address, __u32 user)
{
	struct task_struct *task = (void *)task_address;
	struct cred *rights = BPF_CORE_READ(task, real_cred);

	return (is_plain_user(rights, user) ||
		was_made_by((__u64)BPF_CORE_READ(rights, user_ns), user)) &&
	       has_open_memory(task, user);
}

/* The rule is that of ptrace, so the probes show a user nothing that a debugger could not. */
static __always_inline bool may_see(__u64 task_address, __u32 user)
{
	return !is_shared || !user || could_debug(task_address, user);
}
