#include "capture/symbols/resolver.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit.h"

#define MAX_SYMBOLS 5000
#define CODE_BYTES 200000
#define LOAD_ADDRESS 0x400000
#define QUERIES 500

struct built_elf {
	Elf64_Ehdr header;
	Elf64_Phdr segment;
	Elf64_Shdr sections[3];
	Elf64_Sym symbols[MAX_SYMBOLS];
	char names[MAX_SYMBOLS][32];
	size_t count;
};

static struct built_elf *new_elf(void)
{
	struct built_elf *elf = alloc_zeroed(1, sizeof(*elf));

	elf->header = (Elf64_Ehdr){{0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
				   .e_phoff = offsetof(struct built_elf, segment),
				   .e_shoff = offsetof(struct built_elf, sections),
				   .e_shentsize = sizeof(Elf64_Shdr),
				   .e_phnum = 1,
				   .e_shnum = COUNT_OF(elf->sections)};
	elf->segment = (Elf64_Phdr){PT_LOAD, .p_vaddr = LOAD_ADDRESS, .p_filesz = CODE_BYTES};
	elf->sections[1] = (Elf64_Shdr){.sh_type = SHT_SYMTAB,
					.sh_offset = offsetof(struct built_elf, symbols),
					.sh_size = sizeof(elf->symbols),
					.sh_link = 2};
	elf->sections[2] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
					.sh_offset = offsetof(struct built_elf, names),
					.sh_size = sizeof(elf->names)};
	return elf;
}

static void add_symbol(struct built_elf *elf, const char *name, uint64_t offset, uint64_t size)
{
	snprintf(elf->names[elf->count], sizeof(*elf->names), "%s", name);
	elf->symbols[elf->count] = (Elf64_Sym){
		elf->count * sizeof(*elf->names), STT_FUNC, 0, 1, LOAD_ADDRESS + offset, size};
	elf->count++;
}

static void note_name(void *context, uint32_t index, const struct source_line *lines, size_t count,
		      bool has_symbol)
{
	assert_int_equal(count, 1);
	assert_int_equal(has_symbol, !strchr(lines->function, '+'));
	((char **)context)[index] = alloc_string(lines->function);
}

static void resolve(const struct built_elf *elf, const uint64_t *offsets, size_t count,
		    char **names)
{
	AUTO_CLOSE int file = memfd_create("elf", MFD_CLOEXEC);
	CLEANUP(resolver_free) struct resolver resolver;

	assert_int_equal(write(file, elf, sizeof(*elf)), sizeof(*elf));
	assert_true(resolver_open(&resolver, (int[]){file, -1, -1}));
	resolver_find_functions(&resolver, "a.out", offsets, count,
				(struct name_sink){note_name, names});
}

static char *name_by_search(const struct built_elf *elf, uint64_t address)
{
	const Elf64_Sym *best = NULL;

	for (const Elf64_Sym *symbol = elf->symbols; symbol < elf->symbols + elf->count; symbol++)
		if (symbol->st_value <= address && address < symbol->st_value + symbol->st_size &&
		    (!best || symbol->st_value > best->st_value))
			best = symbol;
	return best ? alloc_string(elf->names[best - elf->symbols])
		    : alloc_printf("a.out+0x%" PRIx64, address);
}

TEST(an_address_gets_the_innermost_symbol_around_it_and_never_a_neighbour)
{
	AUTO_FREE struct built_elf *elf = new_elf();
	struct seed seed = {{18}};
	uint64_t offsets[QUERIES];
	char *names[QUERIES] = {0};

	for (int i = 0; i < MAX_SYMBOLS; i++) {
		uint64_t start = random_below(&seed, CODE_BYTES);
		AUTO_FREE char *name = alloc_printf("at_%" PRIu64, start);

		add_symbol(elf, name, start, random_below(&seed, 80));
	}
	for (int i = 0; i < QUERIES; i++) {
		const Elf64_Sym *near = &elf->symbols[random_below(&seed, MAX_SYMBOLS)];

		offsets[i] = (near->st_value - LOAD_ADDRESS + (i % 2 ? near->st_size : 0) +
			      CODE_BYTES - random_below(&seed, 2)) %
			     CODE_BYTES;
	}
	resolve(elf, offsets, QUERIES, names);
	for (int i = 0; i < QUERIES; i++) {
		AUTO_FREE char *expected = name_by_search(elf, LOAD_ADDRESS + offsets[i]);

		assert_made(names[i], expected);
	}
}

TEST(of_aliases_the_one_that_a_programmer_writes_wins_in_any_order)
{
	static const char *const groups[][4] = {
		{"read", "__read", "__GI___libc_read", "__libc_read"},
		{"MPI_Allreduce", "PMPI_Allreduce", "PMPI_Allreduce", "_mpi"},
		{"mpi_wait", "MPI_WAIT", "ompi_wait_f", "pmpi_wait"},
		{"free@@GLIBC_2.2.5", "cfree", "__libc_free", "cfree@GLIBC_2.2.5"}};

	for (size_t group = 0; group < COUNT_OF(groups); group++) {
		for (int first = 0; first < 4; first++) {
			AUTO_FREE struct built_elf *elf = new_elf();
			AUTO_FREE char *expected =
				alloc_copy(groups[group][0], strcspn(groups[group][0], "@"));
			char *name = NULL;

			for (int i = 0; i < 4; i++)
				add_symbol(elf, groups[group][(first + i) % 4], 16, 16);
			resolve(elf, (uint64_t[]){20}, 1, &name);
			assert_made(name, expected);
		}
	}
}

TEST(an_offset_that_is_not_loaded_gets_no_name)
{
	AUTO_FREE struct built_elf *elf = new_elf();
	char *name = NULL;

	add_symbol(elf, "vast", 0, UINT64_MAX);
	resolve(elf, (uint64_t[]){CODE_BYTES}, 1, &name);
	assert_null(name);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_address_gets_the_innermost_symbol_around_it_and_never_a_neighbour),
		cmocka_unit_test(of_aliases_the_one_that_a_programmer_writes_wins_in_any_order),
		cmocka_unit_test(an_offset_that_is_not_loaded_gets_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
