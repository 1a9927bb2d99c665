/*
 * An ELF file's .eh_frame table. The file is mapped, so a table of any size costs only the pages
 * that are used, and the kernel can reclaim those. If the file is truncated or its server goes, it
 * reads as zeroes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The registers that are followed from frame to frame, by their DWARF numbers. */
#ifdef __x86_64__
#define DWARF_STACK_POINTER 7
#define DWARF_FRAME_POINTER 6
#define DWARF_SECOND_POINTER 3 /* rbx, which code that aligns its stack uses too */
#else
#define DWARF_STACK_POINTER 31
#define DWARF_FRAME_POINTER 29
#define DWARF_SECOND_POINTER 19
#endif

enum saved_kind {
	SAVED_UNCHANGED,
	SAVED_UNKNOWN,
	SAVED_NOTHING, /* as a return address, it marks the outermost frame */
	SAVED_FROM_BASE,
	SAVED_FROM_REGISTER,
	SAVED_IN_REGISTER, /* as vfork keeps its return address */
};

/* Where a function has put one of its caller's registers. */
struct saved_register {
	uint8_t kind, from; /* `from` is a DWARF number */
	int32_t offset;
} __attribute__((packed));

/* How to find the caller's registers from one instruction. */
struct frame_rule {
	bool known, is_signal_frame;
	/* The frame's base (CFA) is a register plus an offset, or the word there plus an addend. */
	bool base_is_loaded;
	uint8_t base_register;
	int32_t base_offset, base_addend;
	struct saved_register return_address, frame_pointer, second_pointer;
};

struct unwind_table;

/* The caller may close the file. NULL if it cannot be mapped. */
struct unwind_table *unwind_table_open(int descriptor);
struct unwind_table *unwind_table_of_vdso(void);
void unwind_table_close(struct unwind_table *table);
/* About how much of the heap it will come to take. */
size_t unwind_table_bytes(const struct unwind_table *table);

/* The table may be NULL. */
struct frame_rule unwind_table_rule(struct unwind_table *table, uint64_t file_offset);
/* Whether the instruction that ends with this byte may be a call. */
bool unwind_table_is_after_call(struct unwind_table *table, uint64_t file_offset);
