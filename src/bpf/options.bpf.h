/* The loader sets these, so the verifier drops the side of a test that is not taken. */
#pragma once

#include <stdbool.h>

#include "bpf/reads.bpf.h"

const volatile bool use_task_storage, use_task_registers, use_find_vma, use_loop;
const volatile bool is_counting_files, is_counting_pages, is_tracing;
const volatile bool is_shared;	     /* one set of probes serves many users */
const volatile __s32 opted_in_scope; /* negative if the daemon does not offer opting in */

/*
 * The verifier spends time even on code that it drops, so one build has the usual values fixed. It
 * still mentions each option, because clang lays out variables in the order of their first use.
 */
#ifdef USUAL_OPTIONS
static __always_inline int fixed(const volatile void *option __attribute__((unused)), int value)
{
	return value;
}

#define use_task_storage fixed(&use_task_storage, true)
#define use_task_registers fixed(&use_task_registers, true)
#define use_find_vma fixed(&use_find_vma, true)
#define use_loop fixed(&use_loop, true)
#define is_counting_files fixed(&is_counting_files, true)
#define is_counting_pages fixed(&is_counting_pages, true)
#define is_tracing fixed(&is_tracing, false)
#define is_shared fixed(&is_shared, false)
#define opted_in_scope fixed(&opted_in_scope, -1)
#endif
