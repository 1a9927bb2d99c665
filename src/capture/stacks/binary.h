/* The parts of an ELF file that name a stack's frames and lead from one to the next. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* How to find the caller's registers from one instruction. */
struct frame_rule {
	bool known;
	bool from_frame_pointer; /* else the frame's base is relative to the stack pointer */
	bool return_is_saved;	 /* else the address is still in the link register */
	bool frame_pointer_is_saved;
	int32_t base_offset;
	int32_t return_offset, frame_pointer_offset; /* from the base */
	const char *symbol;			     /* only one that has a role; else NULL */
};

struct binary;

/* Equal for copies of one build, and 0 for a file that has no build id. */
uint64_t binary_identity(int descriptor);
/* All but the unwind table. The caller may close the file. NULL for what is not ELF. */
struct binary *binary_read(int descriptor);
/* The kernel maps the same code into every process. It comes with its unwind table. */
struct binary *binary_of_vdso(void);
void binary_free(struct binary *binary);

/* Returns the memory that the unwind table takes, which is never 0. */
size_t binary_load_unwind_table(struct binary *binary, int descriptor);
void binary_drop_unwind_table(struct binary *binary);

struct frame_rule binary_rule(struct binary *binary, uint64_t file_offset);
bool binary_has_roles(const struct binary *binary);
/* See struct profile_object. */
bool binary_hides_mpi(const struct binary *binary);
bool binary_is_program(const struct binary *binary);
