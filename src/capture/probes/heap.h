/*
 * libbpf makes six copies of the kernel's BTF while it loads. A heap that keeps freed pages and
 * uses huge pages saves thousands of page faults.
 */
#pragma once

/*
 * Returns a region to pass to heap_trim, which gives the pages back. heap_trim also accepts NULL.
 */
void *heap_expand(void);
void heap_trim(void *region);
