/* What an ELF file's symbols and strings say of its role: MPI or a threading runtime linked in. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct binary;

/* Equal for copies of one build, and 0 for a file that has no build id. */
uint64_t binary_identity(int descriptor);
/* The caller may close the file. NULL for what is not ELF. */
struct binary *binary_read(int descriptor);
void binary_free(struct binary *binary);

/* The function at that offset, if it is one that has a role. Otherwise NULL. */
const char *binary_role_symbol(const struct binary *binary, uint64_t file_offset);
/* Whether the offset is in the function with which CPython, of any version, runs bytecode. */
bool binary_evaluates_python(const struct binary *binary, uint64_t file_offset);
bool binary_has_roles(const struct binary *binary);
/* See struct profile_object. */
bool binary_hides_mpi(const struct binary *binary);
bool binary_is_program(const struct binary *binary);
