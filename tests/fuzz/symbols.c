/* The same bytes as an ELF file, a perf map and a list of symbols. libdw is left out. */
#include <sys/mman.h>
#include <unistd.h>

#include "capture/symbols/debug_files.h"
#include "capture/symbols/perf_map.h"
#include "capture/symbols/resolver.h"
#include "common.h"

#define OFFSETS 256

static void check_answer(void *context, uint32_t index, const struct source_line *lines,
			 size_t count, bool has_symbol)
{
	(void)context, (void)has_symbol;
	assert(index < OFFSETS && count == 1 && *lines->function);
}

static void as_elf(int file, const uint64_t *offsets)
{
	CLEANUP(resolver_free) struct resolver resolver;

	if (!resolver_open(&resolver, (int[]){file, file, -1}))
		return;

	const struct elf_file *code = &resolver.files[PART_OF_CODE];
	CLEANUP(kept_file_free) struct kept_file copy = kept_file_of(file, getpid(), COPY_ALWAYS);

	resolver_find_functions(&resolver, "a.out", offsets, OFFSETS,
				(struct name_sink){check_answer, NULL});
	assert(copy.copied_bytes <= code->size);
	/* There is no root to look in. */
	assert(debug_files_open(-1, "/bin/a.out", code) < 0);
	assert(debug_files_open_shared(-1, "/bin/a.out", code) < 0);
}

static void as_symbols(const uint8_t *bytes, size_t size)
{
	AUTO_FREE char *text = alloc_copy(bytes, size);

	for (char *rest = text, *symbol; (symbol = strsep(&rest, "\n"));) {
		/* libiberty can take minutes over a symbol, and the helper's timer ends that. */
		if (strstr(symbol, "_Z") && strstr(symbol, "Dp"))
			continue;
		for (int dialect = DIALECT_OTHER; dialect <= DIALECT_GO; dialect++) {
			AUTO_FREE char *name = demangle(symbol, dialect);

			assert(*name || !*symbol);
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_CLOSE int file = memfd_create("input", MFD_CLOEXEC);
	uint64_t offsets[OFFSETS];

	if (write(file, bytes, size) != (ssize_t)size)
		return 0;
	for (size_t i = 0; i < OFFSETS; i++)
		offsets[i] = i * 11;
	as_elf(file, offsets);
	perf_map_search(file, offsets, OFFSETS, (struct name_sink){check_answer, NULL});
	as_symbols(bytes, size);
	return 0;
}
