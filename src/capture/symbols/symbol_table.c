#include "capture/symbols/symbol_table.h"

#include <lzma.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

#define SYMBOLS_PER_CHUNK 2048
#define TEXT_CHUNK_BYTES (64 << 10)
#define MAX_MARK_BYTES 32
#define MAX_PACKED_BYTES (8 << 20)
#define MAX_UNPACKED_BYTES (64 << 20)

/* Of aliases, a programmer writes the one with the fewest underscores before it, or the shortest.
 */
static bool is_better_alias(const char *name, const char *other)
{
	size_t length = strcspn(name, "@"), other_length = strcspn(other, "@");
	int order = ORDER(strspn(other, "_"), strspn(name, "_")) ?: ORDER(other_length, length);

	/* Lower case wins over the capitals that are there for old Fortran compilers. */
	if (!order && !strncasecmp(name, other, length))
		return strncmp(name, other, length) > 0;
	return order ? order > 0 : strcmp(name, other) < 0;
}

static bool is_code(const Elf64_Sym *symbol)
{
	int type = ELF64_ST_TYPE(symbol->st_info);

	return symbol->st_size && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

/* Where symbols nest, the inner one wins. */
static void take_symbol(const struct elf_file *file, const Elf64_Shdr *names,
			const Elf64_Sym *symbol, struct site_list *sites)
{
	const char *name = NULL;

	sites_each_within (site, sites, symbol->st_value, symbol->st_size) {
		if (site->symbol && site->symbol_start > symbol->st_value)
			continue;
		name = name ?: sites_keep_text(sites, elf_file_text(file, names, symbol->st_name));
		if (!name)
			return;
		if (site->symbol && site->symbol_start == symbol->st_value &&
		    !is_better_alias(name, site->symbol))
			continue;
		site->symbol = name;
		site->symbol_start = symbol->st_value;
	}
}

static void search_table(const struct elf_file *file, const Elf64_Shdr *table,
			 struct site_list *sites)
{
	const Elf64_Shdr *names = elf_file_linked_section(file, table);
	Elf64_Sym symbols[SYMBOLS_PER_CHUNK];

	for (uint64_t at = 0; names && at < table->sh_size; at += sizeof(symbols)) {
		size_t size = elf_file_read(file, table->sh_offset + at, symbols,
					    MIN(table->sh_size - at, sizeof(symbols)));

		for (size_t i = 0; i < size / sizeof(*symbols); i++)
			if (is_code(&symbols[i]))
				take_symbol(file, names, &symbols[i], sites);
	}
}

static const Elf64_Shdr *table_of_type(const struct elf_file *file, uint32_t type)
{
	array_each (section, &file->sections)
		if (section->sh_type == type)
			return section;
	return NULL;
}

static void search_tables(const struct elf_file *file, struct site_list *sites)
{
	search_table(file, table_of_type(file, SHT_SYMTAB), sites);
	search_table(file, table_of_type(file, SHT_DYNSYM), sites);
}

/* MiniDebugInfo is an ELF file, packed with xz. Running out of memory costs only its names. */
static bool open_mini_debug_info(const struct elf_file *file, struct elf_file *inner)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debugdata");
	AUTO_FREE char *packed = elf_file_contents(file, section, MAX_PACKED_BYTES), *image = NULL;
	CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;

	if (!packed)
		return false;

	lzma_ret status = lzma_stream_decoder(&stream, UINT64_MAX, 0);

	stream.next_in = (const uint8_t *)packed;
	stream.avail_in = section->sh_size;
	while (status == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
		size_t room = stream.total_out / 2 + TEXT_CHUNK_BYTES;
		char *larger = realloc(image, stream.total_out + room);

		if (!larger)
			return false;
		image = larger;
		stream.next_out = (uint8_t *)image + stream.total_out;
		stream.avail_out = room;
		status = lzma_code(&stream, LZMA_FINISH);
	}
	return status == LZMA_STREAM_END &&
	       elf_file_open_image(inner, TAKE(image), stream.total_out);
}

void symbol_table_search(const struct elf_file *file, struct site_list *sites)
{
	AUTO_ELF_FILE struct elf_file inner = {0};

	search_tables(file, sites);
	if (open_mini_debug_info(file, &inner))
		search_tables(&inner, sites);
}

static bool is_sign_of_fortran(const char *name, size_t length)
{
	static const char *const starts[] = {"_gfortran_", "libgfortran",  "libifcore", "libflang",
					     "_FortranA",  "for_rtl_init", "MAIN__"};
	const char *dot = memrchr(name, '.', length);

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (text_starts_with(name, starts[i]))
			return true;
	return dot &&
	       text_is_in(dot, NAME_LIST(".f", ".F", ".f90", ".F90", ".f03", ".f08", ".for"));
}

static bool mentions_fortran(const struct elf_file *file, const Elf64_Shdr *names)
{
	char chunk[TEXT_CHUNK_BYTES + MAX_MARK_BYTES + 1];

	for (uint64_t at = 0; names && at < names->sh_size; at += TEXT_CHUNK_BYTES) {
		size_t size = elf_file_read(file, names->sh_offset + at, chunk,
					    MIN(names->sh_size - at, sizeof(chunk) - 1));

		chunk[size] = '\0';
		for (size_t i = 0, length; i < size; i += length + 1) {
			length = strlen(chunk + i);
			if (i + length < size && is_sign_of_fortran(chunk + i, length))
				return true;
		}
	}
	return false;
}

bool symbol_table_mentions_fortran(const struct elf_file *file)
{
	return mentions_fortran(file,
				elf_file_linked_section(file, table_of_type(file, SHT_DYNSYM))) ||
	       mentions_fortran(file,
				elf_file_linked_section(file, table_of_type(file, SHT_SYMTAB)));
}
