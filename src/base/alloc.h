/* Allocation that does not return NULL, and the cleanup attributes of the ownership rule. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(close_descriptor)
#define AUTO_FCLOSE CLEANUP(close_stream)

/* Moves a pointer out of a variable that has a cleanup attribute. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken = (pointer);                                             \
		(pointer) = NULL;                                                                  \
		taken;                                                                             \
	})

/* The handler must not return. Without one, running out of memory aborts. */
void alloc_on_failure(void (*handler)(void));
/* Calls that handler, or aborts. */
__attribute__((noreturn)) void alloc_fail(void);

/* Passes on what another library allocated, unless that is NULL. */
void *alloc_checked(void *pointer) __attribute__((returns_nonnull));
void *alloc_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *alloc_resize(void *pointer, size_t count, size_t size) __attribute__((returns_nonnull));
/* The copy is followed by a NUL. */
void *alloc_copy(const void *bytes, size_t size) __attribute__((returns_nonnull));
/* NULL gives NULL. */
char *alloc_string(const char *text);
char *alloc_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

void free_pointer(void *address_of_pointer);
void close_descriptor(const int *descriptor);
void close_stream(FILE **stream);
