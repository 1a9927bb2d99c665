/*
 * Reading a kernel word through the helper takes ten times as long as a direct load, and a file
 * call needs a dozen reads. From Linux 6.2, an address can be cast to a type and loaded from, and a
 * bad address still reads as 0. Older kernels reject any use of the cast, so the object is built
 * both with and without it.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/placeholders.h"

#ifdef DIRECT_READS
static void *(*const rdonly_cast)(const void *address, __u32 type)
	__attribute__((const)) = (void *)PLACEHOLDER_CAST;

/* What is loaded through this is a number to the verifier. Casts of one address are merged. */
#define READABLE(pointer) ((__typeof__(pointer))rdonly_cast(pointer, PLACEHOLDER_BLOCK_TYPE))

static __always_inline long read_kernel(void *into, __u32 size, const void *address)
{
	if (size == 8)
		__builtin_memcpy(into, &(__u64){*(volatile __u64 *)READABLE(address)}, 8);
	else if (size == 4)
		__builtin_memcpy(into, &(__u32){*(volatile __u32 *)READABLE(address)}, 4);
	else if (size == 2)
		__builtin_memcpy(into, &(__u16){*(volatile __u16 *)READABLE(address)}, 2);
	else if (size == 1)
		*(__u8 *)into = *(volatile __u8 *)READABLE(address);
	else
		return bpf_probe_read_kernel(into, size, address);
	return 0;
}

#undef bpf_core_read
#define bpf_core_read(into, size, address)                                                         \
	read_kernel(into, size, (const void *)__builtin_preserve_access_index(address))

#define READ_1(pointer, member)                                                                    \
	({                                                                                         \
		__auto_type whole = READABLE(pointer);                                             \
		__auto_type field = __builtin_preserve_access_index(&whole->member);               \
		*(volatile __typeof__(*field) *)field;                                             \
	})
#define READ_2(pointer, member, ...) READ_1(READ_1(pointer, member), __VA_ARGS__)
#define READ_3(pointer, member, ...) READ_2(READ_1(pointer, member), __VA_ARGS__)
#define READ_4(pointer, member, ...) READ_3(READ_1(pointer, member), __VA_ARGS__)
#define READ_5(pointer, member, ...) READ_4(READ_1(pointer, member), __VA_ARGS__)
#define READ_BY_COUNT(a, b, c, d, e, read, ...) read

#undef BPF_CORE_READ
#define BPF_CORE_READ(pointer, ...)                                                                \
	READ_BY_COUNT(__VA_ARGS__, READ_5, READ_4, READ_3, READ_2, READ_1, 0)(pointer, __VA_ARGS__)

#define FIELD_INFO(pointer, member, what)                                                          \
	__builtin_preserve_field_info((pointer)->member, BPF_FIELD_##what)

/* On a little-endian processor, the shifts also discard what lies beyond a narrower field. */
#undef BPF_CORE_READ_BITFIELD_PROBED
#define BPF_CORE_READ_BITFIELD_PROBED(pointer, member)                                             \
	({                                                                                         \
		char *at = (char *)READABLE(pointer) + FIELD_INFO(pointer, member, BYTE_OFFSET);   \
		/* Otherwise libbpf would fit the load to the field's size. */                     \
		barrier_var(at);                                                                   \
		*(volatile __u64 *)at << FIELD_INFO(pointer, member, LSHIFT_U64) >>                \
			FIELD_INFO(pointer, member, RSHIFT_U64);                                   \
	})
#else
#define read_kernel bpf_probe_read_kernel
#endif
