#include "capture/stacks/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/array.h"
#include "base/guarded_map.h"

#define HANDLE_BYTES (16 << 10)
/* libdw keeps each entry that it has parsed. With an index, those are the few that samples hit. */
#define MAX_INDEXED_ENTRY_BYTES (256 << 10)
/* Without one, it parses all up to the entry that it needs. */
#define UNINDEXED_BYTES_PER_CODE_BYTE 0.4
#define MAX_UNINDEXED_CODE_BYTES (32 << 20)
/* libelf takes memory for each section. */
#define MAX_SECTIONS 4096
#define MAX_CODE_SEGMENTS 64
#define LONGEST_CALL 7

struct code_segment {
	uint64_t offset, size, address;
};

struct unwind_table {
	char *image;
	size_t size, heap_bytes;
	Elf *elf;
	Dwarf_CFI *frames;
	ARRAY(struct code_segment) segments;
};

static void read_table(struct unwind_table *table)
{
	GUARD_MAP(table->image, table->size);
	const Elf64_Ehdr *header = (const void *)table->image;
	uint64_t code_bytes = 0;
	bool has_index = false;
	GElf_Phdr segment;

	table->heap_bytes = HANDLE_BYTES;
	if (header->e_shnum > MAX_SECTIONS || (!header->e_shnum && header->e_shoff))
		return;
	elf_version(EV_CURRENT);
	table->elf = elf_memory(table->image, table->size);
	for (int i = 0; i < PN_XNUM && gelf_getphdr(table->elf, i, &segment); i++) {
		has_index |= segment.p_type == PT_GNU_EH_FRAME;
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    table->segments.count == MAX_CODE_SEGMENTS)
			continue;
		array_push(&table->segments, {segment.p_offset, segment.p_filesz, segment.p_vaddr});
		code_bytes += MIN(segment.p_filesz, table->size);
	}
	if (!table->elf || (!has_index && code_bytes > MAX_UNINDEXED_CODE_BYTES))
		return;
	table->frames = dwarf_getcfi_elf(table->elf);
	table->heap_bytes += has_index ? MIN(code_bytes / 16, MAX_INDEXED_ENTRY_BYTES)
				       : (size_t)(code_bytes * UNINDEXED_BYTES_PER_CODE_BYTE);
}

static struct unwind_table *table_of_mapping(void *image, size_t size)
{
	if (image == MAP_FAILED)
		return NULL;

	struct unwind_table *table = alloc_zeroed(1, sizeof(*table));

	table->image = image;
	table->size = size;
	read_table(table);
	return table;
}

struct unwind_table *unwind_table_open(int descriptor)
{
	off_t size = lseek(descriptor, 0, SEEK_END);

	if (size < (off_t)sizeof(Elf64_Ehdr))
		return NULL;
	return table_of_mapping(mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size);
}

/* The kernel maps the same code into every process. */
struct unwind_table *unwind_table_of_vdso(void)
{
	const Elf64_Ehdr *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;

	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return table_of_mapping(copy == MAP_FAILED ? copy : memcpy(copy, header, size), size);
}

void unwind_table_close(struct unwind_table *table)
{
	if (!table)
		return;
	dwarf_cfi_end(table->frames);
	elf_end(table->elf);
	munmap(table->image, table->size);
	array_free(&table->segments);
	free(table);
}

size_t unwind_table_bytes(const struct unwind_table *table)
{
	return table ? table->heap_bytes : HANDLE_BYTES;
}

static bool is_register_step(const Dwarf_Op *step)
{
	return step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31;
}

/* libdw begins each expression with the frame's base. */
static struct saved_register find_saved(Dwarf_Frame *frame, int number)
{
	Dwarf_Op space[3], *steps;
	size_t count;

	if (dwarf_frame_register(frame, number, space, &steps, &count))
		return (struct saved_register){.kind = SAVED_UNKNOWN};
	if (!count)
		return (struct saved_register){.kind = steps ? SAVED_NOTHING : SAVED_UNCHANGED};
	if (count == 1 && steps->atom == DW_OP_regx)
		return (struct saved_register){SAVED_IN_REGISTER, MIN(steps->number, UINT8_MAX), 0};
	if (count > 2 || steps[0].atom != DW_OP_call_frame_cfa)
		return (struct saved_register){.kind = SAVED_UNKNOWN};
	if (count == 1 || steps[1].atom == DW_OP_plus_uconst)
		return (struct saved_register){SAVED_FROM_BASE, 0,
					       count == 1 ? 0 : (int32_t)steps[1].number};
	if (!is_register_step(&steps[1]))
		return (struct saved_register){.kind = SAVED_UNKNOWN};
	return (struct saved_register){SAVED_FROM_REGISTER, steps[1].atom - DW_OP_breg0,
				       (int32_t)steps[1].number};
}

/* In each 16-byte entry of x86-64's PLT, the stack is a word deeper from some instruction on. */
static bool is_plt_base(const Dwarf_Op *steps, size_t count)
{
	return count == 9 && steps[1].atom == DW_OP_breg16 && steps[2].atom == DW_OP_lit15 &&
	       steps[4].atom >= DW_OP_lit0 && steps[4].atom <= DW_OP_lit15;
}

/* These are the forms that compilers, linkers, signal frames and OpenSSL's assembly use. */
static bool read_base(const Dwarf_Op *steps, size_t count, uint64_t address,
		      struct frame_rule *rule)
{
	if (count == 1 && steps->atom == DW_OP_bregx) {
		rule->base_register = MIN(steps->number, UINT8_MAX);
		rule->base_offset = (int32_t)steps->number2;
		return true;
	}
	if (!count || !is_register_step(steps))
		return false;
	rule->base_register = steps->atom - DW_OP_breg0;
	rule->base_offset = (int32_t)steps->number;
	if (is_plt_base(steps, count)) {
		rule->base_addend = address % 16 >= (uint64_t)(steps[4].atom - DW_OP_lit0) ? 8 : 0;
		return true;
	}
	rule->base_is_loaded = count > 1 && steps[1].atom == DW_OP_deref;
	if (count == 3 && steps[2].atom == DW_OP_plus_uconst)
		rule->base_addend = (int32_t)steps[2].number;
	return count == (size_t)1 + rule->base_is_loaded + (rule->base_addend != 0);
}

static struct frame_rule read_rule(struct unwind_table *table, uint64_t address)
{
	GUARD_MAP(table->image, table->size);
	AUTO_FREE Dwarf_Frame *frame = NULL;
	struct frame_rule rule = {0};
	Dwarf_Op *base;
	size_t count;

	if (dwarf_cfi_addrframe(table->frames, address, &frame) ||
	    dwarf_frame_cfa(frame, &base, &count))
		return rule;
	rule.known = read_base(base, count, address, &rule);
	rule.return_address =
		find_saved(frame, dwarf_frame_info(frame, NULL, NULL, &rule.is_signal_frame));
	rule.frame_pointer = find_saved(frame, DWARF_FRAME_POINTER);
	rule.second_pointer = find_saved(frame, DWARF_SECOND_POINTER);
	return rule;
}

struct frame_rule unwind_table_rule(struct unwind_table *table, uint64_t file_offset)
{
	if (table && table->frames)
		array_each (segment, &table->segments)
			if (file_offset - segment->offset < segment->size)
				return read_rule(table,
						 segment->address + file_offset - segment->offset);
	return (struct frame_rule){0};
}

#ifdef __x86_64__
/* A direct call has five bytes. An indirect one is 0xff, 2 in the next byte's middle, and an
 * operand. */
static bool ends_with_call(const uint8_t *end)
{
	for (int length = 2; length <= LONGEST_CALL; length++)
		if (end[-length] == 0xff && (end[1 - length] & 0x38) == 0x10)
			return true;
	return end[-5] == 0xe8;
}
#else
/* BL, or BLR with or without pointer authentication. */
static bool ends_with_call(const uint8_t *end)
{
	uint32_t instruction;

	memcpy(&instruction, end - sizeof(instruction), sizeof(instruction));
	return instruction >> 26 == 0x25 || (instruction & 0xfefff000) == 0xd63f0000;
}
#endif

bool unwind_table_is_after_call(struct unwind_table *table, uint64_t file_offset)
{
	if (!table || file_offset < LONGEST_CALL || file_offset >= table->size)
		return false;

	GUARD_MAP(table->image, table->size);

	const uint8_t *end = (const uint8_t *)table->image + file_offset + 1;

	/* The copy of a large library has a hole in place of its code. */
	return ends_with_call(end) ||
	       !memcmp(end - LONGEST_CALL, (char[LONGEST_CALL]){0}, LONGEST_CALL);
}
