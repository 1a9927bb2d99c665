/* Steps that cost a recorder much more than they cost the job. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "work.h"

#define TURNS 3000000
#define STACK_BYTES (128 * KIB)

/* Counts its first argument down to 0. */
#ifdef __x86_64__
static const uint8_t countdown[] = {0x48, 0x83, 0xef, 0x01, 0x75, 0xfa, 0xc3};
#else
static const uint32_t countdown[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#endif

void step_lookups(struct call *call)
{
	char path[64];

	for (size_t i = 0; i < call->count; i++) {
		snprintf(path, sizeof(path), "nowhere/a-rather-long-name-%zu.dat", i);
		if (!stat(path, &(struct stat){0}) || errno != ENOENT)
			err(1, "%s", path);
	}
}

/* Neighbours differ in their rights, or the kernel would join them. */
void step_mappings(struct call *call)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *start = map_anonymous(call->count * page, MAP_PRIVATE | MAP_NORESERVE);

	for (size_t i = 0; i < call->count; i += 2)
		CHECK(mprotect(start + i * page, page, PROT_READ));
}

void step_generated(struct call *call)
{
	size_t page = sysconf(_SC_PAGESIZE);
	char *start = map_anonymous(call->count * page, MAP_PRIVATE | MAP_NORESERVE);

	for (char *code = start; code < start + call->count * page; code += page) {
		memcpy(code, countdown, sizeof(countdown));
		CHECK(mprotect(code, page, PROT_READ | PROT_EXEC));
		__builtin___clear_cache(code, code + sizeof(countdown));
		((void (*)(long))code)(TURNS);
		CHECK(munmap(code, page));
	}
}

static void *doze(void *call)
{
	usleep(((struct call *)call)->seconds * 1e6);
	return NULL;
}

void step_parked(struct call *call)
{
	pthread_t *threads = allocate(call->count, sizeof(*threads));
	pthread_attr_t settings;

	pthread_attr_init(&settings);
	pthread_attr_setstacksize(&settings, STACK_BYTES);
	for (size_t i = 0; i < call->count; i++)
		if (pthread_create(&threads[i], &settings, doze, call))
			errx(1, "cannot start thread %zu", i);
	for (size_t i = 0; i < call->count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}
