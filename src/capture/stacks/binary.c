/* Files are read, not mapped: a mapping would fault once a container's FUSE server has gone. */
#include "capture/stacks/binary.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/hash.h"
#include "model/libraries.h"

#ifdef __x86_64__
#define DWARF_FRAME_POINTER 6
#define DWARF_STACK_POINTER 7
#else
#define DWARF_FRAME_POINTER 29
#define DWARF_STACK_POINTER 31
#endif

/* Tables above these sizes belong to applications, which need not be unwound. */
#define MAX_KEPT_TABLE (4 << 20)
#define MAX_READ_TABLE (32 << 20)
/* Other tables are read one chunk at a time. */
#define CHUNK_BYTES (1 << 20)
#define SYMBOLS_PER_CHUNK 4096
#define MAX_NAME_BYTES 1024
#define HANDLE_BYTES (16 << 10)

struct load_segment {
	uint64_t offset, size, address;
};

struct symbol {
	uint64_t start, end;
	char *name;
};

struct binary {
	Elf *elf;
	void *image;
	Dwarf_CFI *frames;
	ARRAY(struct load_segment) segments;
	ARRAY(struct symbol) symbols;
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

/* Returns its size. */
static size_t read_frames(struct binary *binary)
{
	GElf_Shdr header;

	if (!find_section(binary->elf, ".eh_frame", MAX_KEPT_TABLE, &header))
		return 0;
	binary->frames = dwarf_getcfi_elf(binary->elf);
	return header.sh_size;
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

/* The table's index, and the entries that libdw keeps once it has parsed them, add about half. */
size_t binary_load_unwind_table(struct binary *binary, int descriptor)
{
	binary->elf = open_elf(descriptor);

	size_t bytes = read_frames(binary);

	elf_cntl(binary->elf, ELF_C_FDDONE);
	return HANDLE_BYTES + bytes + bytes / 2;
}

void binary_drop_unwind_table(struct binary *binary)
{
	dwarf_cfi_end(TAKE(binary->frames));
	elf_end(TAKE(binary->elf));
}

struct binary *binary_of_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;

	struct binary *binary = alloc_zeroed(1, sizeof(*binary));
	size_t size = header->e_shoff + header->e_shnum * header->e_shentsize;

	elf_version(EV_CURRENT);
	binary->image = alloc_copy(header, size);
	binary->elf = elf_memory(binary->image, size);
	read_segments(binary, binary->elf);
	read_frames(binary);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	binary_drop_unwind_table(binary);
	array_each (symbol, &binary->symbols)
		free(symbol->name);
	array_free(&binary->symbols);
	array_free(&binary->segments);
	free(binary->image);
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

/* Returns whether the register is saved at a fixed distance from the frame's base. */
static bool saved_at(Dwarf_Frame *frame, int number, int32_t *offset)
{
	Dwarf_Op space[3], *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, space, &steps, &count) || count == 0 || count > 2 ||
	    steps[0].atom != DW_OP_call_frame_cfa ||
	    (count == 2 && steps[1].atom != DW_OP_plus_uconst))
		return false;
	*offset = count == 2 ? (int32_t)steps[1].number : 0;
	return true;
}

static void read_rule(Dwarf_CFI *frames, uint64_t address, struct frame_rule *rule)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *base;
	size_t count;

	if (!frames || dwarf_cfi_addrframe(frames, address, &frame) ||
	    dwarf_frame_cfa(frame, &base, &count) || count != 1 || base->atom != DW_OP_bregx)
		return;
	rule->from_frame_pointer = base->number == DWARF_FRAME_POINTER;
	rule->known = rule->from_frame_pointer || base->number == DWARF_STACK_POINTER;
	rule->base_offset = (int32_t)base->number2;
	rule->return_is_saved =
		saved_at(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &rule->return_offset);
	rule->frame_pointer_is_saved =
		saved_at(frame, DWARF_FRAME_POINTER, &rule->frame_pointer_offset);
}

struct frame_rule binary_rule(struct binary *binary, uint64_t file_offset)
{
	struct frame_rule rule = {0};

	array_each (segment, &binary->segments) {
		uint64_t inside = file_offset - segment->offset;

		if (inside >= segment->size)
			continue;
		rule.symbol = symbol_at(binary, segment->address + inside);
		read_rule(binary->frames, segment->address + inside, &rule);
	}
	return rule;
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
