#include "capture/stacks/binary.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "model/libraries.h"

/* Larger tables belong to applications. */
#define MAX_READ_TABLE (32 << 20)
/* Tables are read one chunk at a time. */
#define CHUNK_BYTES (4 << 20)
#define SYMBOLS_PER_CHUNK 4096
#define MAX_NAME_BYTES 1024
#define MAX_EVALUATOR_PARTS 8

struct load_segment {
	uint64_t offset, size, address;
};

struct symbol {
	uint64_t start, end;
	char *name;
};

struct binary {
	ARRAY(struct load_segment) segments;
	ARRAY(struct symbol) symbols;
	ARRAY(struct symbol) evaluators; /* without names */
	bool is_program, is_stripped, imports_mpi, hides_mpi;
};

static int compare_symbols(const void *a, const void *b)
{
	return ORDER(((const struct symbol *)a)->start, ((const struct symbol *)b)->start);
}

struct section_chunk {
	char *bytes;
	uint64_t start, size; /* in its section */
};

/* It overlaps the next chunk, so that a name which starts in this one is complete. */
static bool read_chunk(int descriptor, const GElf_Shdr *section, struct section_chunk *chunk)
{
	if (chunk->start >= section->sh_size)
		return false;

	ssize_t size = pread(descriptor, chunk->bytes,
			     MIN(section->sh_size - chunk->start, CHUNK_BYTES + MAX_NAME_BYTES),
			     section->sh_offset + chunk->start);

	chunk->size = MAX(size, 0);
	chunk->bytes[chunk->size] = '\0';
	return size > 0;
}

static char *room_for_chunk(const GElf_Shdr *section)
{
	return alloc_resize(NULL, MIN(section->sh_size, CHUNK_BYTES) + MAX_NAME_BYTES + 1, 1);
}

/* A compiler adds a suffix, such as .cold, to each part that it splits off. */
static bool is_python_evaluator(const char *name)
{
	return text_starts_with(name, "_PyEval_EvalFrameDefault") ||
	       text_starts_with(name, "PyEval_EvalFrameEx");
}

static void take_symbol(struct binary *binary, const Elf64_Sym *symbol,
			const struct section_chunk *names)
{
	uint64_t offset = symbol->st_name - names->start;

	if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || offset >= MIN(names->size, CHUNK_BYTES))
		return;

	const char *name = names->bytes + offset;
	enum role role = libraries_symbol_role(name);

	if (role != ROLE_APPLICATION && symbol->st_shndx != SHN_UNDEF)
		array_push(&binary->symbols, {symbol->st_value, symbol->st_value + symbol->st_size,
					      alloc_string(name)});
	else if (role >= ROLE_MPI)
		binary->imports_mpi = true;
	else if (symbol->st_shndx != SHN_UNDEF && binary->evaluators.count < MAX_EVALUATOR_PARTS &&
		 is_python_evaluator(name))
		array_push(&binary->evaluators,
			   {symbol->st_value, symbol->st_value + symbol->st_size, NULL});
}

static void read_symbols(struct binary *binary, Elf *elf, int descriptor, const GElf_Shdr *table)
{
	GElf_Shdr texts;

	if (!gelf_getshdr(elf_getscn(elf, table->sh_link), &texts))
		return;

	AUTO_FREE char *bytes = room_for_chunk(&texts);
	AUTO_FREE Elf64_Sym *symbols = alloc_resize(NULL, SYMBOLS_PER_CHUNK, sizeof(*symbols));
	const size_t step = SYMBOLS_PER_CHUNK * sizeof(*symbols);

	for (struct section_chunk names = {bytes, 0, 0}; read_chunk(descriptor, &texts, &names);
	     names.start += CHUNK_BYTES) {
		for (uint64_t at = 0; at < table->sh_size; at += step) {
			ssize_t size = pread(descriptor, symbols, MIN(table->sh_size - at, step),
					     table->sh_offset + at);

			for (ssize_t i = 0; i < size / (ssize_t)sizeof(*symbols); i++)
				take_symbol(binary, &symbols[i], &names);
		}
	}
}

static Elf_Scn *find_section(Elf *elf, const char *wanted, uint64_t limit, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, header)
					   ? elf_strptr(elf, names, header->sh_name)
					   : NULL;

		if (name && !strcmp(name, wanted))
			return header->sh_size <= limit ? section : NULL;
	}
	return NULL;
}

static bool mentions_mpi(Elf *elf, int descriptor)
{
	static const char call[] = "MPI_Comm_rank";
	GElf_Shdr header;

	if (!find_section(elf, ".rodata", MAX_READ_TABLE, &header))
		return false;

	AUTO_FREE char *bytes = room_for_chunk(&header);

	for (struct section_chunk texts = {bytes, 0, 0}; read_chunk(descriptor, &header, &texts);
	     texts.start += CHUNK_BYTES)
		if (memmem(texts.bytes, texts.size, call, strlen(call)))
			return true;
	return false;
}

static void read_segments(struct binary *binary, Elf *elf)
{
	GElf_Phdr segment;
	GElf_Ehdr header;
	bool has_interpreter = false;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
			array_push(&binary->segments,
				   {segment.p_offset, segment.p_filesz, segment.p_vaddr});
		has_interpreter |= segment.p_type == PT_INTERP;
	}
	binary->is_program =
		has_interpreter || (gelf_getehdr(elf, &header) && header.e_type == ET_EXEC);
}

static void read_names(struct binary *binary, Elf *elf, int descriptor)
{
	GElf_Shdr header;
	Elf_Scn *table = find_section(elf, ".symtab", MAX_READ_TABLE, &header);

	binary->is_stripped = !table;
	table = table ?: find_section(elf, ".dynsym", MAX_READ_TABLE, &header);
	if (table)
		read_symbols(binary, elf, descriptor, &header);
	array_sort(&binary->symbols, compare_symbols);
	read_segments(binary, elf);
	binary->hides_mpi = binary->is_program && binary->is_stripped && !binary->imports_mpi &&
			    mentions_mpi(elf, descriptor);
}

static Elf *open_elf(int descriptor)
{
	elf_version(EV_CURRENT);
	return elf_begin(descriptor, ELF_C_READ, NULL);
}

static void close_elf(Elf **elf)
{
	elf_end(*elf);
}

/* The size is hashed too, since a stripped copy has the same build id. */
uint64_t binary_identity(int descriptor)
{
	CLEANUP(close_elf) Elf *elf = open_elf(descriptor);
	const void *id;
	ssize_t size = gelf_getclass(elf) == ELFCLASS64 ? dwelf_elf_gnu_build_id(elf, &id) : 0;

	return size > 0 ? hash_name(lseek(descriptor, 0, SEEK_END), id, size) : 0;
}

struct binary *binary_read(int descriptor)
{
	CLEANUP(close_elf) Elf *elf = open_elf(descriptor);

	if (gelf_getclass(elf) != ELFCLASS64)
		return NULL;

	struct binary *binary = alloc_zeroed(1, sizeof(*binary));

	read_names(binary, elf, descriptor);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	array_each (symbol, &binary->symbols)
		free(symbol->name);
	array_free(&binary->symbols);
	array_free(&binary->evaluators);
	array_free(&binary->segments);
	free(binary);
}

static const char *symbol_at(const struct binary *binary, uint64_t address)
{
	size_t low = 0, high = binary->symbols.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (binary->symbols.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < binary->symbols.items[low - 1].end
		       ? binary->symbols.items[low - 1].name
		       : NULL;
}

const char *binary_role_symbol(const struct binary *binary, uint64_t file_offset)
{
	array_each (segment, &binary->segments)
		if (file_offset - segment->offset < segment->size)
			return symbol_at(binary, segment->address + file_offset - segment->offset);
	return NULL;
}

bool binary_evaluates_python(const struct binary *binary, uint64_t file_offset)
{
	array_each (evaluator, &binary->evaluators) {
		array_each (segment, &binary->segments) {
			uint64_t inside = file_offset - segment->offset;
			uint64_t address = segment->address + inside;

			if (inside < segment->size && address >= evaluator->start &&
			    address < evaluator->end)
				return true;
		}
	}
	return false;
}

bool binary_has_roles(const struct binary *binary)
{
	return binary->symbols.count;
}

bool binary_hides_mpi(const struct binary *binary)
{
	return binary->hides_mpi;
}

bool binary_is_program(const struct binary *binary)
{
	return binary->is_program;
}
