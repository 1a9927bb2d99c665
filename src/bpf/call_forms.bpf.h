/* The system calls that are counted, and what their arguments mean. */
#pragma once

#include "bpf/calls.bpf.h"

#define CALL_TABLE_SIZE 512
#define NO_ARGUMENT 7

/* A call that is counted has one of the first three. */
enum form_trait {
	FORM_TRANSFER = 0x1, /* through the descriptor in its first argument */
	FORM_METADATA = 0x2,
	FORM_RARE = 0x4,
	FORM_ON_FILE = 0x8,    /* its samples belong to the file that it names */
	FORM_AT_OFFSET = 0x10, /* which is its fourth argument */
	FORM_MAY_PEEK = 0x20,
};

/* Which arguments hold the descriptor and the name. A rename has a second pair after them. */
struct call_form {
	__u8 traits, operation, descriptor, name;
};

/* clang-format off */
#define TRANSFER(operation, traits) {FORM_TRANSFER | (traits), OPERATION_##operation, 0, NO_ARGUMENT}
#define COPY_TO(descriptor) {FORM_RARE | FORM_ON_FILE, OPERATION_WRITE, descriptor, NO_ARGUMENT}
#define RARE {.traits = FORM_RARE}
#define METADATA(operation, descriptor, name) {FORM_METADATA | FORM_ON_FILE, operation, descriptor, name}
#define ON_DESCRIPTOR(operation) METADATA(OPERATION_##operation, 0, NO_ARGUMENT)
#define ON_NAME(operation, name) METADATA(OPERATION_##operation, NO_ARGUMENT, name)
#define ON_NAME_AT(operation, descriptor) METADATA(OPERATION_##operation, descriptor, (descriptor) + 1)
/* clang-format on */

static const struct call_form call_forms[CALL_TABLE_SIZE] = {
	[__NR_read] = TRANSFER(READ, FORM_ON_FILE),
	[__NR_readv] = TRANSFER(READ, FORM_ON_FILE),
	[__NR_pread64] = TRANSFER(READ, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_preadv] = TRANSFER(READ, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_preadv2] = TRANSFER(READ, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_recvfrom] = TRANSFER(READ, FORM_MAY_PEEK),
	[__NR_recvmsg] = TRANSFER(READ, FORM_MAY_PEEK),
	[__NR_write] = TRANSFER(WRITE, FORM_ON_FILE),
	[__NR_writev] = TRANSFER(WRITE, FORM_ON_FILE),
	[__NR_pwrite64] = TRANSFER(WRITE, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_pwritev] = TRANSFER(WRITE, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_pwritev2] = TRANSFER(WRITE, FORM_ON_FILE | FORM_AT_OFFSET),
	[__NR_sendto] = TRANSFER(WRITE, 0),
	[__NR_sendmsg] = TRANSFER(WRITE, 0),
	[__NR_sendfile] = COPY_TO(0),
	[__NR_copy_file_range] = COPY_TO(2),
	[__NR_splice] = RARE,
	[__NR_dup3] = RARE,
	[__NR_close_range] = RARE,
	[__NR_msync] = RARE,
	[__NR_sendmmsg] = RARE,
	[__NR_recvmmsg] = RARE,
	[__NR_io_submit] = RARE,
	[__NR_io_getevents] = RARE,
	[__NR_io_pgetevents] = RARE,
	[__NR_io_uring_setup] = RARE,
	[__NR_io_uring_enter] = RARE,
	[__NR_process_vm_readv] = RARE,
	[__NR_process_vm_writev] = RARE,
#ifdef __TARGET_ARCH_x86
	[__NR_dup2] = RARE,
	[__NR_open] = ON_NAME(OPEN, 0),
	[__NR_creat] = ON_NAME(OPEN, 0),
	[__NR_stat] = ON_NAME(STAT, 0),
	[__NR_lstat] = ON_NAME(STAT, 0),
	[__NR_access] = ON_NAME(STAT, 0),
	[__NR_getdents] = ON_DESCRIPTOR(LIST),
	[__NR_rename] = ON_NAME(RENAME, 0),
	[__NR_unlink] = ON_NAME(UNLINK, 0),
	[__NR_rmdir] = ON_NAME(UNLINK, 0),
	[__NR_mkdir] = ON_NAME(MKDIR, 0),
	[__NR_mknod] = ON_NAME(OTHER, 0),
	[__NR_link] = ON_NAME(OTHER, 1),
	[__NR_symlink] = ON_NAME(OTHER, 1),
	[__NR_readlink] = ON_NAME(OTHER, 0),
	[__NR_chmod] = ON_NAME(OTHER, 0),
	[__NR_chown] = ON_NAME(OTHER, 0),
	[__NR_lchown] = ON_NAME(OTHER, 0),
#endif
	[__NR_openat] = ON_NAME_AT(OPEN, 0),
	[__NR_openat2] = ON_NAME_AT(OPEN, 0),
	[__NR_close] = ON_DESCRIPTOR(CLOSE),
	[__NR_fstat] = ON_DESCRIPTOR(STAT),
	[__NR_newfstatat] = ON_NAME_AT(STAT, 0),
	[__NR_statx] = ON_NAME_AT(STAT, 0),
	[__NR_faccessat] = ON_NAME_AT(STAT, 0),
	[__NR_faccessat2] = ON_NAME_AT(STAT, 0),
	[__NR_getdents64] = ON_DESCRIPTOR(LIST),
	[__NR_lseek] = ON_DESCRIPTOR(SEEK),
	[__NR_renameat] = ON_NAME_AT(RENAME, 0),
	[__NR_renameat2] = ON_NAME_AT(RENAME, 0),
	[__NR_unlinkat] = ON_NAME_AT(UNLINK, 0),
	[__NR_mkdirat] = ON_NAME_AT(MKDIR, 0),
	[__NR_fsync] = ON_DESCRIPTOR(SYNC),
	[__NR_fdatasync] = ON_DESCRIPTOR(SYNC),
	[__NR_sync_file_range] = ON_DESCRIPTOR(SYNC),
	[__NR_syncfs] = ON_DESCRIPTOR(SYNC),
	[__NR_mknodat] = ON_NAME_AT(OTHER, 0),
	[__NR_linkat] = ON_NAME_AT(OTHER, 2),
	[__NR_symlinkat] = ON_NAME_AT(OTHER, 1),
	[__NR_readlinkat] = ON_NAME_AT(OTHER, 0),
	[__NR_fchmodat] = ON_NAME_AT(OTHER, 0),
	[__NR_fchownat] = ON_NAME_AT(OTHER, 0),
	[__NR_utimensat] = ON_NAME_AT(OTHER, 0),
	[__NR_truncate] = ON_NAME(OTHER, 0),
	[__NR_statfs] = ON_NAME(OTHER, 0),
	[__NR_fchmod] = ON_DESCRIPTOR(OTHER),
	[__NR_fchown] = ON_DESCRIPTOR(OTHER),
	[__NR_ftruncate] = ON_DESCRIPTOR(OTHER),
	[__NR_fallocate] = ON_DESCRIPTOR(OTHER),
	[__NR_fadvise64] = ON_DESCRIPTOR(OTHER),
	[__NR_readahead] = ON_DESCRIPTOR(OTHER),
};

/* The table's last row is empty. */
static __always_inline const struct call_form *form_of_call(__u32 number)
{
	__u64 row = number;

	barrier_var(row);
	if (row >= CALL_TABLE_SIZE)
		row = CALL_TABLE_SIZE - 1;
	return &call_forms[row];
}
