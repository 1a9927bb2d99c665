/*
 * libbpf makes six copies of the kernel's types while it loads. In a heap that keeps freed pages,
 * and has huge ones, they take thousands of faults fewer.
 */
#pragma once

/* Returns the stretch to give to heap_narrow, which hands the pages back. That takes NULL too. */
void *heap_widen(void);
void heap_narrow(void *stretch);
