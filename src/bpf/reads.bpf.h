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

/* The kernel's id of any structure that begins with a 64-bit number. */
const volatile __u32 word_type;

#ifdef DIRECT_READS
extern void *bpf_rdonly_cast(const void *address, __u32 type) __ksym;

static __always_inline long read_kernel(void *into, __u32 size, const void *address)
{
	if (size == 8)
		__builtin_memcpy(into, &(__u64){*(__u64 *)bpf_rdonly_cast(address, word_type)}, 8);
	else if (size == 4)
		__builtin_memcpy(into, &(__u32){*(__u32 *)bpf_rdonly_cast(address, word_type)}, 4);
	else if (size == 2)
		__builtin_memcpy(into, &(__u16){*(__u16 *)bpf_rdonly_cast(address, word_type)}, 2);
	else if (size == 1)
		*(__u8 *)into = *(__u8 *)bpf_rdonly_cast(address, word_type);
	else
		return bpf_probe_read_kernel(into, size, address);
	return 0;
}

/* BPF_CORE_READ is built on this. */
#undef bpf_core_read
#define bpf_core_read(into, size, address)                                                         \
	read_kernel(into, size, (const void *)__builtin_preserve_access_index(address))
#else
#define read_kernel bpf_probe_read_kernel
#endif
