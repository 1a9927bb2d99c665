#include "base/alloc.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void (*failure_handler)(void);

void alloc_on_failure(void (*handler)(void))
{
	failure_handler = handler;
}

void alloc_fail(void)
{
	if (failure_handler)
		failure_handler();
	abort();
}

void *alloc_checked(void *pointer)
{
	if (!pointer)
		alloc_fail();
	return pointer;
}

void *alloc_zeroed(size_t count, size_t size)
{
	return alloc_checked(calloc(count ? count : 1, size ? size : 1));
}

void *alloc_resize(void *pointer, size_t count, size_t size)
{
	return alloc_checked(reallocarray(pointer, count ? count : 1, size));
}

void *alloc_copy(const void *bytes, size_t size)
{
	void *copy = alloc_zeroed(size + 1, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *alloc_string(const char *text)
{
	return text ? alloc_copy(text, strlen(text)) : NULL;
}

char *alloc_printf(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	return alloc_checked(text);
}

void free_pointer(void *address_of_pointer)
{
	free(*(void **)address_of_pointer);
}

void close_descriptor(const int *descriptor)
{
	if (*descriptor >= 0)
		close(*descriptor);
}

void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}
