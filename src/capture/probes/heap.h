/*
 * libbpf makes six copies of the kernel's types while it loads. In a heap that keeps freed pages,
 * and has huge ones, they take thousands of faults fewer.
 */
#pragma once

/* Returns the stretch to give to heap_trim, which hands the pages back. That takes NULL too. */
void *heap_expand(void);
void heap_trim(void *region);
